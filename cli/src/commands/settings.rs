//! `pvw config`: every setting, with what the manual says of it.

use super::print;
use crate::config::{defaults, list_keys};
use crate::game::Configuration;
use anyhow::Result;
use serde_json::{Value, json};

/// From the manual's table, without its links.
fn meaning_of(key: &str, manual: &str) -> Option<String> {
    let row = manual.lines().find(|row| row.starts_with(&format!("| `{key}` |")))?;
    let text = row.trim_end_matches('|').rsplit('|').next()?.trim();
    let mut parts = text.split("](");
    let first = parts.next().into_iter();
    Some(first.chain(parts.filter_map(|part| Some(part.split_once(')')?.1))).collect::<String>().replace('[', ""))
}

/// `values` has a section for each of pvw's, and one for the game's.
pub fn run(values: &Value, game: Configuration, manual: &str, as_json: bool) -> Result<()> {
    let (defaults, mut keys) = (defaults(game)?, Vec::new());
    list_keys("", &defaults, &mut keys);
    let rows = keys.iter().map(|key| {
        let [default, value] = [&defaults, values].map(|all| key.split('.').fold(all, |section, part| &section[part]));
        (key, default, value, meaning_of(key, manual).unwrap_or_else(|| "One of the game's own.".into()))
    });
    if as_json {
        let row = |(key, default, value, meaning)| json!({"key": key, "default": default, "value": value, "meaning": meaning});
        return print(json!({"settings": Value::from_iter(rows.map(row))}));
    }
    let paragraph = |(key, default, value, meaning): (_, &Value, &Value, _)| {
        let changed = if value == default { String::new() } else { format!("\n{key} = {value}") };
        format!("# {meaning}\n# {key} = {default}{changed}")
    };
    print(Vec::from_iter(rows.map(paragraph)).join("\n\n"))
}
