//! The part of `pvw admin` that concerns the game: its commands, messages, blobs, metrics and quarantine.

use super::Shown;
use crate::args::{AdminCommand, DeadLetterCommand, RunCommand};
use anyhow::{Context, Result, bail, ensure};
use pvw_admin::Admin;
use pvw_feed::frame::BLOB_BYTES_MAX;
use pvw_proto::v1;
use pvw_world::Suspect;
use serde_json::{Value, json};

fn list(field: &str, suspects: Vec<v1::Suspect>, prefix: &str, if_none: &str) -> Shown {
    let as_json = |v1::Suspect { number, handler, kind, entity, name, cause, stalls, since }: &v1::Suspect| {
        let entity = entity.map(|id| id.to_string());
        json!({"number": number, "handler": handler, "kind": kind, "entity": entity, "name": name, "cause": cause, "stalls": stalls, "since": since})
    };
    let rows = Value::from_iter(suspects.iter().map(as_json));
    let lines: Vec<_> = suspects
        .into_iter()
        .map(|suspect| format!("{prefix}{}: {}", suspect.number, Suspect::from(suspect.clone())))
        .collect();
    (json!({field: rows}), if lines.is_empty() { if_none.into() } else { lines.join("\n") })
}

pub async fn call(admin: &mut Admin, command: AdminCommand) -> Result<Shown> {
    Ok(match command {
        AdminCommand::Run(RunCommand { command, value, to, key, create, .. }) => {
            let request = v1::RunCommandRequest {
                to: to.unwrap_or_default(),
                command,
                json: value,
                key: key.unwrap_or_default(),
                create,
            };
            let result: Value = serde_json::from_str(&admin.run_command(request).await?.into_inner().json)?;
            let text = if result.is_null() { "done".into() } else { format!("{result:#}") };
            (result, text)
        }
        AdminCommand::Send { to, message, value, key, create } => {
            let key = key.unwrap_or_else(|| format!("{:x}", fastrand::u128(..)));
            let request = v1::SendMessageRequest { to: to.clone(), message, json: value, key: key.clone(), create };
            let v1::SendMessageResponse { repeated, created } = admin.send_message(request).await?.into_inner();
            let text = match (repeated, created) {
                (true, _) => "that key has been used, so nothing was sent".into(),
                (_, true) => {
                    format!("there was no thing {to:?}; the message is stored, and will arrive once at a new one")
                }
                _ => "the message is stored, and will arrive once".into(),
            };
            (json!({"key": key, "repeated": repeated, "created": created && !repeated}), text)
        }
        AdminCommand::DeadLetters { message, command } => {
            super::dead_letters::call(admin, message.unwrap_or_default(), command.unwrap_or(DeadLetterCommand::List))
                .await?
        }
        AdminCommand::Blob { file } => {
            let cannot_read = || format!("cannot read {}", file.display());
            let bytes = file.metadata().with_context(cannot_read)?.len();
            ensure!(
                bytes <= BLOB_BYTES_MAX as u64,
                "{} has {bytes} bytes, and the limit is {BLOB_BYTES_MAX}",
                file.display()
            );
            let content = std::fs::read(&file).with_context(cannot_read)?.into();
            let id = admin.put_blob(v1::PutBlobRequest { content }).await?.into_inner().id;
            (json!({"id": id}), id)
        }
        AdminCommand::DeleteBlob { id } => {
            let existed = admin.delete_blob(v1::DeleteBlobRequest { id: id.clone() }).await?.into_inner().existed;
            let text = if existed {
                "the blob is deleted; proxies stop serving it within a minute"
            } else {
                "there is no such blob"
            };
            (json!({"id": id, "existed": existed}), text.into())
        }
        AdminCommand::Metrics => {
            let metrics = admin.list_metrics(v1::ListMetricsRequest {}).await?.into_inner().metrics;
            let lines: Vec<_> =
                metrics.iter().map(|metric| format!("{} {}", metric.name.escape_debug(), metric.value)).collect();
            let text = if lines.is_empty() { "the game has counted nothing yet".into() } else { lines.join("\n") };
            (Value::Object(metrics.into_iter().map(|metric| (metric.name, metric.value.into())).collect()), text)
        }
        AdminCommand::Quarantine => {
            let suspects = admin.list_quarantine(v1::ListQuarantineRequest {}).await?.into_inner().suspects;
            list("quarantine", suspects, "", "nothing is in quarantine")
        }
        AdminCommand::Release { number, .. } => {
            let released = admin.release(v1::ReleaseRequest { number }).await?.into_inner().released;
            list("released", released, "released ", "nothing was in quarantine")
        }
        other => bail!("{other:?} does not concern the game"),
    })
}
