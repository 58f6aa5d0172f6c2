//! Gathers settings from a file, the environment and the command line, the later winning.

use crate::args::Common;
use crate::game::{Configuration, Constants};
use anyhow::{Context, Result, anyhow, bail};
use pvw_role::Settings;
use serde_json::{Value, json};

const VARIABLE_PREFIX: &str = "PVW_";
/// No setting, since those are passed on and printed.
pub const TOKEN_VARIABLE: &str = "PVW_TOKEN";

/// One setting as somebody gave it.
#[derive(Debug)]
struct Given {
    key: String,
    value: String,
    source: String,
}

/// Reports every fault at once.
/// All of them are then put in `common.set`, so that child processes need not read it again.
/// Of `known`, only the policies and the partitioners are used.
/// Also gives the game's own section.
pub fn load(common: &mut Common, game: Configuration, known: Settings) -> Result<(Settings, Value)> {
    let mut given = Vec::new();
    if let Some(path) = &common.config {
        let text =
            std::fs::read_to_string(path).with_context(|| format!("cannot read {} as UTF-8 text", path.display()))?;
        given = read_file(&text, &path.display().to_string())?;
    }
    for (name, value) in std::env::vars_os().filter(|(name, _)| name != TOKEN_VARIABLE) {
        if let Some(key) = name.to_string_lossy().strip_prefix(VARIABLE_PREFIX) {
            given.push(Given {
                key: key.into(),
                value: value.to_string_lossy().into(),
                source: name.to_string_lossy().into(),
            });
        }
    }
    for change in &common.set {
        let (key, value) =
            change.split_once('=').with_context(|| format!("--set {change} has no value; write --set KEY=VALUE"))?;
        given.push(Given { key: key.into(), value: value.into(), source: "--set".into() });
    }
    common.set = given.iter().map(|Given { key, value, .. }| format!("{key}={value}")).collect();
    resolve(&given, game, known)
}

/// With the game's own in its section.
pub fn defaults(game: Configuration) -> Result<Value> {
    let Constants { name, tick, is_watchable, .. } = game.constants;
    let mut all = json!(Settings::default());
    // Sections that later releases add go under `pvw`, where they can clash with no game.
    if name == "pvw" || all.get(name).is_some() {
        bail!("pvw has settings of its own under {name:?}; give the game another NAME");
    }
    all["world"]["tick_ms"] = u32::try_from(tick.as_millis()).unwrap_or(u32::MAX).into();
    (all["session"]["observers"], all["view"]["summaries"]) = (is_watchable.into(), is_watchable.into());
    all[name] = (game.defaults)()?;
    Ok(all)
}

fn resolve(
    given: &[Given],
    game: Configuration,
    Settings { policies, partitioners, .. }: Settings,
) -> Result<(Settings, Value)> {
    let (mut all, name) = (defaults(game)?, game.constants.name);
    let typed = |all: &Value| {
        let settings = serde_json::from_value::<Settings>(all.clone())?;
        (game.check)(all[name].clone())?;
        anyhow::Ok(settings)
    };
    let mut keys = Vec::new();
    list_keys("", &all, &mut keys);

    let mut faults = Vec::new();
    for Given { key, value, source } in given {
        let mut change = || {
            let key = find_key(&keys, key)?;
            let with = |reading: Value| {
                let mut changed = all.clone();
                *key.split('.').fold(&mut changed, |section, part| &mut section[part]) = reading;
                typed(&changed).map(|_| changed)
            };
            let outcomes: Vec<_> = readings(value.trim())?.into_iter().map(with).collect();
            all = outcomes
                .into_iter()
                .reduce(|first, next| first.or_else(|error| next.or(Err(error))))
                .context("it is empty")?
                .with_context(|| format!("{key} cannot be {value:?}"))?;
            anyhow::Ok(())
        };
        faults.extend(change().err().map(|error| format!("{source}: {error:#}")));
    }
    let settings = Settings { policies, partitioners, ..typed(&all)? };
    faults.extend(settings.faults());
    if !faults.is_empty() {
        bail!("{}", faults.join("\n       "));
    }
    Ok((settings, all[name].take()))
}

pub fn list_keys(key: &str, value: &Value, keys: &mut Vec<String>) {
    match value {
        Value::Object(section) => section.iter().for_each(|(name, value)| list_keys(&join(key, name), value, keys)),
        _ => keys.push(key.into()),
    }
}

fn join(section: &str, name: &str) -> String {
    if section.is_empty() { name.into() } else { format!("{section}.{name}") }
}

/// Letter case does not matter, nor which of `.`, `_` and `-` parts the words.
fn find_key<'a>(keys: &'a [String], given: &str) -> Result<&'a str> {
    let plain = |key: &str| key.trim().to_lowercase().replace(['.', '-'], "_");
    let likeness = |key: &str| {
        let without_section = key.split_once('.').map_or(key, |(_, name)| name);
        let like = |name| strsim::normalized_damerau_levenshtein(&plain(name), &plain(given));
        like(key).max(0.99 * like(without_section))
    };
    let nearest = keys.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).context("there are no settings")?;
    if plain(nearest) != plain(given) {
        bail!("there is no setting {given:?}; did you mean {nearest}?");
    }
    Ok(nearest)
}

/// What a text may stand for, likeliest first. The setting's type decides.
fn readings(text: &str) -> Result<Vec<Value>> {
    let is_number = text.replace(',', ".").parse::<f64>().is_ok();
    if is_number && text.split_once(',').is_some_and(|(whole, fraction)| fraction.len() == 3 && whole != "0") {
        bail!("{text} may be thousands or a fraction; write it with no comma, or with a decimal point");
    }
    let literal = if is_number { text.replace(',', ".") } else { text.to_lowercase() };
    let whole = literal.parse::<f64>().ok().filter(|number| number.fract() == 0.0).map(|number| json!(number as i64));
    let parsed = [text, &literal].into_iter().filter_map(|text| serde_json::from_str(text).ok());
    Ok(parsed.chain(whole).chain([json!(text), json!(literal)]).collect())
}

/// Reads TOML, and forgives what people and their editors do to it: a title on top, and values left unquoted.
fn read_file(text: &str, name: &str) -> Result<Vec<Given>> {
    let mut lines: Vec<String> =
        text.trim_start_matches('\u{feff}').replace("\r\n", "\n").split(['\n', '\r']).map(String::from).collect();
    let is_title = |line: &&mut String| {
        !line.contains(['=', '[']) && !line.split_whitespace().any(looks_like_a_key) || line.starts_with('#')
    };
    let title = lines.iter_mut().take_while(is_title).map(std::mem::take).collect::<Vec<_>>();
    for line in &mut lines {
        if let Some((key, value)) = line.split_once('=').filter(|_| line.parse::<toml::Table>().is_err()) {
            let value = value.split('#').next().unwrap_or_default().trim();
            if !value.is_empty() && value.chars().all(|c| c.is_alphanumeric() || ",.-".contains(c)) {
                *line = format!("{key}= \"{value}\"");
            }
        }
    }
    let table: toml::Table = lines.join("\n").parse().map_err(|error| anyhow!("{name}: {error}"))?;
    let mut given = Vec::new();
    flatten("", table.into(), name, &mut given);
    if let Some(line) = title
        .iter()
        .position(|line| !line.trim().is_empty() && !line.trim().starts_with('#'))
        .filter(|_| given.is_empty())
    {
        bail!("{name}: line {} is no setting, and none follows; write TOML, such as partition.auto = false", line + 1);
    }
    Ok(given)
}

/// So that a setting which lacks its `=` is an error, and not taken for a title.
fn looks_like_a_key(word: &str) -> bool {
    word.split_once(['.', '_'])
        .is_some_and(|(a, b)| a.ends_with(char::is_alphabetic) && b.starts_with(char::is_alphabetic))
}

fn flatten(key: &str, value: toml::Value, source: &str, given: &mut Vec<Given>) {
    let value = match value {
        toml::Value::Table(table) => {
            return table.into_iter().for_each(|(name, value)| flatten(&join(key, &name), value, source, given));
        }
        toml::Value::String(text) => text,
        other => other.to_string(),
    };
    given.push(Given { key: key.into(), value, source: source.into() });
}

#[cfg(test)]
mod tests {
    use super::*;
    use pvw_sandbox::Sandbox;

    fn from_file(text: &str) -> Result<(f64, u32, String, bool)> {
        let (settings, game) = resolve(
            &read_file(text, "pvw.toml")?,
            crate::erase(Sandbox::default()).configuration(),
            Settings::default(),
        )?;
        Ok((
            settings.partition.max_cost_ms,
            settings.partition.max_entities,
            settings.view.policy.to_lowercase(),
            game["creative"] == true,
        ))
    }

    #[test]
    fn files_as_people_save_them_read_like_clean_ones() {
        let clean = "[partition]\nmax_cost_ms = 7.5\nmax_entities = 60\n[view]\npolicy = \"zero\"\n[sandbox]\ncreative = true\n";
        for text in [
            clean.into(),
            format!("\u{feff}{}", clean.replace('\n', "\r\n\r\n")),
            format!("Our world, 25.12.2026\n\n{clean}"),
            clean.to_uppercase(),
            clean.replace("7.5", "7,5 # ms").replace('"', "").replace("60", "\"60\""),
        ] {
            assert_eq!(from_file(&text).unwrap(), (7.5, 60, "zero".into(), true), "{text:?}");
        }
    }

    #[test]
    fn faults_are_all_named_with_their_fix() {
        let fault = |text| from_file(text).unwrap_err().to_string();
        let several = fault(
            "max_entities = 1\n[partition]\natuo = false\nmax_entities = -1\n[view]\npolicy = 'all'\ndistance_m = 0",
        );
        for expected in [
            "no setting \"max_entities\"; did you mean partition.max_entities?",
            "did you mean partition.auto?",
            "partition.max_entities cannot be \"-1\"",
            "there is no policy \"all\"; use one of: graded, zero,",
            "view.distance_m is 0, but must be from 1 to 1024",
        ] {
            assert!(several.contains(expected), "{several}");
        }
        assert!(fault("partition.max_entities = 1,000").contains("thousands or a fraction"));
        assert!(fault("sandbox:\n  creative: true").contains("line 1 is no setting"));
        assert!(fault("partition.auto false").contains("line 1"));
        assert!(fault("partition.max_cost_ms = nan").contains("cannot be"));
    }

    #[test]
    fn the_manual_lists_every_setting_with_its_default() {
        let mut all = json!(Settings::default());
        all["sandbox"] = json!(pvw_sandbox::Settings::default());
        let mut keys = Vec::new();
        list_keys("", &all, &mut keys);
        for key in keys {
            let default = key.split('.').fold(&all, |section, part| &section[part]).to_string().replace('"', "");
            let shown = if default.is_empty() { "empty".into() } else { format!("`{default}`") };
            assert!(
                include_str!("../../docs/settings.md").contains(&format!("| `{key}` | {shown} |")),
                "{key} = {default}"
            );
        }
    }
}
