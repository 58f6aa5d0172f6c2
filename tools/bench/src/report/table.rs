//! One row for each run, and one column for each of its plain fields.

use crate::results::Results;
use anyhow::Result;
use serde_json::{Map, Value};

fn flatten(name: &str, value: &Value, row: &mut Map<String, Value>) {
    match value {
        Value::Object(_) if name == "samples" => {}
        Value::Object(fields) => {
            let dot = if name.is_empty() { "" } else { "." };
            fields.iter().for_each(|(part, value)| flatten(&format!("{name}{dot}{part}"), value, row))
        }
        Value::Array(_) => {}
        plain => drop(row.insert(name.into(), plain.clone())),
    }
}

/// A spreadsheet would take some text for a formula.
fn inert(text: &str) -> String {
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text.into() }
}

pub(super) fn as_csv(results: &Results) -> Result<Vec<u8>> {
    let (mut rows, mut columns) = (Vec::new(), Map::new());
    for series in &results.cases {
        for (nth, run) in (1..).zip(&series.runs) {
            let mut row =
                Map::from_iter([("case".into(), series.case.clone().into()), ("run".into(), Value::from(nth))]);
            flatten("", run, &mut row);
            columns.extend(row.keys().map(|name| (name.clone(), Value::Null)));
            rows.push(row);
        }
    }
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(columns.keys().map(|name| inert(name)))?;
    for row in rows {
        table.write_record(columns.keys().map(|name| match row.get(name) {
            None | Some(Value::Null) => String::new(),
            Some(Value::String(text)) => inert(text),
            Some(other) => other.to_string(),
        }))?;
    }
    Ok(table.into_inner()?)
}
