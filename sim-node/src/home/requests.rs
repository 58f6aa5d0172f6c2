//! Makes each admin request that changes something take effect once, and responds when a stored record holds it.

use crate::env::Env;
use crate::ledger::{Journaled, Ledger, tables};
use crate::stored::Key;
use pvw_proto::{Message, v1};
use pvw_role::Post;
use pvw_world::{Address, Tick};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

const KEYS_KEPT_FOR: Duration = Duration::from_secs(24 * 3600);
/// Further requests are refused, and beyond the second limit dropped for their coordinator to repeat.
const KEYS_MAX: usize = 262_144;
const WAITING_MAX: usize = 4096;

/// The coordinator, and its number for the request.
pub(super) type Asker = (Address, u64);

#[derive(Debug, PartialEq)]
pub(super) enum Awaited {
    Known(v1::AdminResult),
    /// Under this idempotency key.
    Keyed(String),
    /// From the command with this key, which is not stored.
    Command(String),
}

#[derive(Debug)]
pub(super) struct Response {
    pub result: Awaited,
    /// The key had been used, or there was nothing to do.
    pub is_repeat: bool,
    /// It names a player or a thing that there was not.
    pub is_unseen: bool,
}

#[derive(Debug)]
pub(super) struct AdminRequests {
    keys: Journaled<String, v1::IdempotencyRecord>,
    by_age: BTreeSet<(Tick, String)>,
    /// Each with the record that will hold its result.
    waiting: BTreeMap<Asker, (u64, Response)>,
}

tables!(AdminRequests: keys);

impl AdminRequests {
    pub fn restore(keys: BTreeMap<String, v1::IdempotencyRecord>) -> Self {
        let by_age = keys.iter().map(|(key, record)| (Tick(record.tick), key.clone())).collect();
        Self { keys: Journaled::new(Key::Idempotency, keys), by_age, waiting: BTreeMap::new() }
    }

    /// False for a repeat of one that is under way, and if there is no room.
    pub fn may_take(&self, asker: &Asker) -> bool {
        self.waiting.len() < WAITING_MAX && !self.waiting.contains_key(asker)
    }

    pub fn respond_after(&mut self, record: u64, asker: Asker, response: Response) {
        self.waiting.insert(asker, (record, response));
    }

    /// Within the last day.
    pub fn is_used(&mut self, key: &str, env: &Env<'_>) -> bool {
        while self.by_age.first().is_some_and(|&(tick, _)| env.tick() - tick > env.ticks_in(KEYS_KEPT_FOR)) {
            self.by_age.pop_first().into_iter().for_each(|(_, old)| _ = self.keys.remove(&old));
        }
        self.keys.contains_key(key)
    }

    /// A command has no result until it is [finished](Self::finish_command).
    pub fn use_key(&mut self, key: &str, tick: Tick, is_command: bool) -> pvw_game::Result {
        if self.keys.len() >= KEYS_MAX {
            return Err("too many keys have been used in the last day".into());
        }
        self.keys.insert(
            key.into(),
            v1::IdempotencyRecord { tick: tick.0, admin_result: (!is_command).then(Default::default) },
        );
        self.by_age.insert((tick, key.into()));
        Ok(())
    }

    /// `record` is the next.
    pub fn finish_command(&mut self, result: v1::AdminResult, record: u64) {
        let key = result.key.clone();
        self.keys.get_mut(&key).into_iter().for_each(|known| known.admin_result = Some(result.clone()));
        for (awaited, response) in self.waiting.values_mut() {
            match &response.result {
                Awaited::Keyed(own) if *own == key => *awaited = record,
                Awaited::Command(own) if *own == key => {
                    (*awaited, response.result) = (record, Awaited::Known(result.clone()))
                }
                _ => {}
            }
        }
    }

    pub fn respond(&mut self, ledger: &Ledger, post: &mut Post) {
        self.waiting.retain(|&(ref asker, id), (record, response)| {
            let result = match &response.result {
                Awaited::Known(result) => Some(result),
                Awaited::Command(_) => None,
                Awaited::Keyed(key) => self.keys.get(key).and_then(|known| known.admin_result.as_ref()),
            };
            let Some(result) = result.filter(|_| ledger.has_stored(*record)) else { return true };
            let (result, repeated, unseen) = (Some(result.clone()), response.is_repeat, response.is_unseen);
            post.send(
                asker,
                Message::AdminResponse(v1::AdminResponse { id, result, repeated, unseen, ..Default::default() }),
            );
            false
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Rig, changed_keys};

    #[test]
    fn a_key_counts_for_a_day_and_then_leaves_the_journal() {
        let (mut rig, mut requests) = (Rig::new(), AdminRequests::restore(BTreeMap::new()));
        requests.use_key("gift-1", rig.env().tick(), false).unwrap();
        changed_keys(&mut requests);
        rig.wait(KEYS_KEPT_FOR);
        assert!(requests.is_used("gift-1", &rig.env()));
        rig.wait(Duration::from_secs(1));
        assert!(!requests.is_used("gift-1", &rig.env()));
        assert_eq!(changed_keys(&mut requests), [Key::Idempotency("gift-1".into())]);
    }
}
