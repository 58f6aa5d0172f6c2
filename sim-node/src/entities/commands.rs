//! Runs an operator's command for an entity, and tells the home that took it how it went.

use super::codec::read_payload;
use super::mail::returns;
use super::{Entity, Host, Scope, handlers};
use pvw_game::Refusal;
use pvw_game::host::{Call, Fault, RUNS_MAX};
use pvw_proto::v1;

/// Fails only while the command waits for land or rows.
pub(super) fn run<H: Host>(
    scope: &mut Scope<'_, '_, H>,
    index: usize,
    command: &v1::OperatorCommand,
) -> Result<(), Fault> {
    let entity = scope.entities.at(index);
    let (id, is_away) = (entity.map(Entity::id).unwrap_or_default(), entity.is_some_and(Entity::is_offline));
    if entity.zip(command.run).is_some_and(|(entity, run)| entity.body.extras().runs.contains(&run)) {
        returns::answer_command(scope, command, v1::AdminResult { repeated: true, ..Default::default() });
        return Ok(());
    }
    let call = Call::Command(&read_payload(&command.payload), is_away);
    let outcome =
        if command.dry_run { handlers::rehearse(scope, index, call) } else { handlers::run(scope, index, call, None) };
    let result = match handlers::unless_waiting(scope, index, outcome) {
        None => return Err(Fault::Early("its land is not loaded yet".into())),
        Some(Err(unread @ Fault::Unread(_))) => return Err(unread),
        Some(Err(fault)) => {
            v1::AdminResult { refused: true, text: Refusal::from(fault).to_string(), ..Default::default() }
        }
        Some(Ok(json)) => v1::AdminResult { text: String::from_utf8_lossy(&json).into(), ..Default::default() },
    };
    // It is in the record that holds what the handler did, so no crash can part the two.
    if let Some(run) = command.run.filter(|_| !result.refused && !command.dry_run)
        && let Some(entity) = scope.entities.edit_by_id(id)
    {
        entity.change_extras(|extras| {
            extras.runs.drain(..extras.runs.len().saturating_sub(RUNS_MAX - 1));
            extras.runs.push(run);
        });
    }
    returns::answer_command(scope, command, result);
    Ok(())
}
