//! `pvw admin dead-letters`.

use super::Shown;
use super::output::plain;
use crate::args::{DeadLetterCommand, WhichDeadLetters};
use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use pvw_admin::Admin;
use pvw_proto::v1;
use serde_json::{Value, json};
use std::time::Duration;

const PAGE: u32 = 100;
const CALLS_AT_ONCE: usize = 64;

async fn list(admin: &mut Admin, message: String) -> Result<Vec<v1::ListedDeadLetter>> {
    let (mut all, mut has_more) = (Vec::<v1::ListedDeadLetter>::new(), true);
    while has_more {
        let after = all.last().map_or(0, |last| last.id);
        let request = v1::ListDeadLettersRequest { after, limit: PAGE, message: message.clone() };
        let page = admin.list_dead_letters(request).await?.into_inner().dead_letters;
        has_more = page.len() == PAGE as usize;
        all.extend(page);
    }
    Ok(all)
}

fn show(letters: &[v1::ListedDeadLetter]) -> Shown {
    let as_json = |it: &v1::ListedDeadLetter| {
        let value = it.json.as_deref().and_then(|json| serde_json::from_str::<Value>(json).ok());
        let sender = it.sender.map(|id| id.to_string());
        json!({"id": it.id, "message": it.message, "value": value, "sender": sender, "to": it.to, "reason": it.reason, "age_s": it.age_s})
    };
    let line = |it: &v1::ListedDeadLetter| {
        let from = it.sender.map(|id| format!(" from entity {id}")).unwrap_or_default();
        let to = if it.to.is_empty() { String::new() } else { format!(" to {}", it.to) };
        let (age, value) =
            (humantime::format_duration(Duration::from_secs(it.age_s)), it.json.as_deref().unwrap_or("(not shown)"));
        plain(&format!("{}: {} {value}{from}{to}, {age} ago: {}", it.id, it.message, it.reason)) + "\n"
    };
    let text = if letters.is_empty() { "there are no dead letters".into() } else { letters.iter().map(line).collect() };
    (json!({"dead_letters": Value::from_iter(letters.iter().map(as_json))}), text)
}

pub async fn call(admin: &mut Admin, message: String, command: DeadLetterCommand) -> Result<Shown> {
    let (WhichDeadLetters { mut ids, all }, retry_to) = match command {
        DeadLetterCommand::List => return Ok(show(&list(admin, message).await?)),
        DeadLetterCommand::Retry { which, to } => (which, Some(to.unwrap_or_default())),
        DeadLetterCommand::Drop(which) => (which, None),
    };
    ensure!(all || message.is_empty(), "--message chooses among all dead letters, so it needs --all in place of ids");
    if all {
        ids = list(admin, message).await?.iter().map(|letter| letter.id).collect();
    }
    let settle = async |id| {
        let existed = match retry_to.clone() {
            Some(to) => admin.clone().retry_dead_letter(v1::RetryDeadLetterRequest { id, to }).await?.get_ref().existed,
            None => admin.clone().drop_dead_letter(v1::DropDeadLetterRequest { id }).await?.get_ref().existed,
        };
        anyhow::Ok((id, existed))
    };
    let outcomes: Vec<_> = stream::iter(ids).map(settle).buffered(CALLS_AT_ONCE).try_collect().await?;
    let [done, missing] =
        [true, false].map(|sort| Vec::from_iter(outcomes.iter().filter(|it| it.1 == sort).map(|it| it.0)));
    let verb = if retry_to.is_some() { "retried" } else { "dropped" };
    ensure!(all || missing.is_empty(), "{verb} {}, but there is no dead letter with the ids {missing:?}", done.len());
    Ok((json!({verb: done}), format!("{verb} {}", done.len())))
}
