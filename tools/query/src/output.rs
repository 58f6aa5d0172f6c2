//! Writes an answer as it comes: for people, for spreadsheets or for programs.

use crate::Answer;
use anyhow::Result;
use rusqlite::types::Value;
use std::io::Write;

/// So many are read before any is written. They set the widths of a table, and an early error leaves no output.
const FIRST_ROWS: usize = 1000;
/// A longer value pushes the rest of its own line to the right.
const WIDTH_MAX: usize = 60;

#[derive(Clone, Copy, Debug)]
pub enum Format {
    Table,
    Csv,
    Json,
}

fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Integer(number) => number.to_string(),
        Value::Real(number) => format!("{number:?}"),
        Value::Text(text) => text.clone(),
        Value::Blob(bytes) => hex::encode(bytes),
    }
}

/// A spreadsheet takes text that starts with one of these for a formula, and some first drop leading blanks.
fn inert(text: String) -> String {
    let is_formula = text.starts_with(['\t', '\r', '\n'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{text}") } else { text }
}

fn json_of(value: Value) -> serde_json::Value {
    match value {
        Value::Null => serde_json::Value::Null,
        Value::Integer(number) => number.into(),
        Value::Real(number) => number.into(),
        other => text_of(&other).into(),
    }
}

/// A player's text cannot steer the terminal.
fn plain(text: &str) -> String {
    text.chars().flat_map(|it| if it.is_control() { it.escape_default().collect() } else { vec![it] }).collect()
}

fn print_table(
    columns: &[String],
    first: Vec<Vec<Value>>,
    rest: impl Iterator<Item = Result<Vec<Value>>>,
    out: &mut impl Write,
) -> Result<()> {
    let texts = |row: &[Value]| Vec::from_iter(row.iter().map(|value| plain(&text_of(value))));
    let head = Vec::from_iter(columns.iter().map(|name| plain(name)));
    let mut widths = vec![0; head.len()];
    for row in first.iter().map(|row| texts(row)).chain([head.clone()]) {
        widths.iter_mut().zip(row).for_each(|(width, text)| *width = text.chars().count().min(WIDTH_MAX).max(*width));
    }
    let is_number = |column: usize| first.iter().all(|row| !matches!(row[column], Value::Text(_) | Value::Blob(_)));
    let are_numbers = Vec::from_iter((0..head.len()).map(is_number));
    let mut write = |row: Vec<String>| {
        let pad =
            |((text, &width), &is_number)| if is_number { format!("{text:>width$}") } else { format!("{text:width$}") };
        writeln!(out, "{}", Vec::from_iter(row.iter().zip(&widths).zip(&are_numbers).map(pad)).join("  ").trim_end())
    };
    write(head)?;
    write(widths.iter().map(|&width| "-".repeat(width)).collect())?;
    first.into_iter().map(Ok).chain(rest).try_for_each(|row| Ok(write(texts(&row?))?))
}

pub fn print(Answer { columns, rows }: Answer<'_>, format: Format, mut out: impl Write) -> Result<()> {
    let first = rows.take(FIRST_ROWS).collect::<Result<Vec<_>>>()?;
    match format {
        Format::Table => print_table(&columns, first, rows, &mut out)?,
        Format::Csv => {
            // Quoted, so that a spreadsheet that splits at semicolons cannot find a formula inside a text.
            let mut csv = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(&mut out);
            csv.write_record(columns.into_iter().map(inert))?;
            let field = |value| if let Value::Text(text) = value { inert(text) } else { text_of(&value) };
            for row in first.into_iter().map(Ok).chain(rows) {
                csv.write_record(row?.into_iter().map(field)).map_err(io_error)?;
            }
            csv.flush()?;
        }
        Format::Json => {
            write!(out, "[")?;
            for (number, row) in first.into_iter().map(Ok).chain(rows).enumerate() {
                let object = serde_json::Value::from_iter(columns.iter().cloned().zip(row?.into_iter().map(json_of)));
                write!(out, "{}{object}", if number == 0 { "" } else { "," })?;
            }
            writeln!(out, "]")?;
        }
    }
    Ok(out.flush()?)
}

/// So that a closed pipe is known for one.
fn io_error(error: csv::Error) -> anyhow::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error.into(),
        other => anyhow::anyhow!("{other:?}"),
    }
}
