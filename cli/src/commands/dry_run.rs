//! `pvw dry-run`: tries this build's migrations on a stored world.

use super::print;
use super::progress::while_reading;
use crate::args::Place;
use anyhow::{Result, ensure};
use pvw_game::host::Logic;
use pvw_keeper::{DryRun, Finding, StoredWorld};
use serde_json::{Value, json};

pub async fn run(place: &Place, logic: &dyn Logic, as_json: bool) -> Result<()> {
    let (store, _lock) = place.open_stopped().await?;
    let read = async { anyhow::Ok(DryRun::of(&StoredWorld::read(&store).await?, &store, logic).await?.findings) };
    let findings = while_reading("trying every value", read).await?;
    let (mut rows, mut lines) = (Vec::new(), Vec::new());
    for ((what, name, version), Finding { count, read_as, failed, first_failure }) in &findings {
        let fate = match read_as {
            _ if *failed > 0 => format!("{failed} cannot be read, such as that of {}", first_failure.escape_debug()),
            None => "not declared, so kept as they are".into(),
            Some(present) if present == version => "read as they are".into(),
            Some(present) => format!("read as version {present}"),
        };
        lines.push(format!("{what} {name:?}, version {version}: {count} stored, {fate}"));
        let failure = (*failed > 0).then_some(first_failure);
        rows.push(json!({"what": what, "name": name, "version": version, "count": count, "read_as": read_as, "failed": failed, "failure": failure}));
    }
    let failed: u64 = findings.values().map(|finding| finding.failed).sum();
    lines.extend((failed == 0).then(|| "this build can read the whole world; nothing was changed".into()));
    if as_json { print(json!({"ok": failed == 0, "values": Value::from(rows)})) } else { print(lines.join("\n")) }?;
    ensure!(
        failed == 0,
        "this build cannot read {failed} stored values; raise their type's VERSION and give it a migrate"
    );
    Ok(())
}
