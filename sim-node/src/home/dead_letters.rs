//! The messages that could be neither delivered nor returned. Their sender's home keeps them for an operator.

use crate::entities::codec::read_message;
use crate::entities::inspection::SHOWN_BYTES_MAX;
use crate::entities::mail::returns::addressee_of;
use crate::env::Env;
use crate::ledger::{Draft, Journaled, Table};
use crate::stored::Key;
use pvw_proto::v1;
use pvw_proto::v1::dead_letter::Content;
use pvw_world::{BLOCKED_SENDS_MAX, BlockedSend, CellId, EntityId, Tick};
use std::collections::{BTreeMap, BTreeSet};

/// At so many of one kind in a home, new sends fail: from one sender to one addressee, from one sender, and from all.
const LIMITS: [usize; 3] = [256, 4096, 262_144];
/// Once a home has so many of a kind, each sender gets only a small share, so that a few cannot use up the rest.
const KIND_CROWDED: usize = 16_384;
const OWN_WHEN_CROWDED: usize = 16;
/// A message counts once more for each so many bytes.
const BYTES_PER_COUNT: usize = 1 << 10;

#[derive(Debug)]
pub(super) struct DeadLetters {
    home: CellId,
    all: Journaled<u64, v1::DeadLetter>,
    /// How many it has ever taken.
    taken: u64,
    counts: BTreeMap<BlockedSend, usize>,
    blocked: BTreeSet<BlockedSend>,
}

/// The message, or the request that an answer is for.
pub fn dead_payload(letter: &v1::DeadLetter) -> Option<&v1::Payload> {
    match letter.content.as_ref()? {
        Content::Returned(returned) => returned.payload.as_ref(),
        Content::Answered(answer) => answer.request.as_ref(),
    }
}

impl DeadLetters {
    pub fn restore(home: CellId, taken: u64, all: BTreeMap<u64, v1::DeadLetter>) -> Self {
        let none = Journaled::new(Key::DeadLetter, BTreeMap::new());
        let mut letters = Self { home, all: none, taken, counts: BTreeMap::new(), blocked: BTreeSet::new() };
        all.values().for_each(|letter| letters.count(letter, usize::saturating_add));
        Self { all: Journaled::new(Key::DeadLetter, all), ..letters }
    }

    fn count(&mut self, letter: &v1::DeadLetter, change: fn(usize, usize) -> usize) {
        let (message, sender) =
            (dead_payload(letter).map_or("", |it| &it.name), Some(EntityId::from_bits(letter.from)));
        let scopes = [(sender, Some(addressee_of(letter))), (sender, None), (None, None)];
        for ((sender, to), limit) in scopes.into_iter().zip(LIMITS) {
            let scope = BlockedSend { message: message.into(), sender, to };
            let weight = 1 + prost::Message::encoded_len(letter) / BYTES_PER_COUNT;
            let count = change(self.counts.remove(&scope).unwrap_or(0), weight);
            if count >= limit {
                _ = self.blocked.insert(scope.clone())
            } else {
                _ = self.blocked.remove(&scope)
            }
            self.counts.extend((count > 0).then_some((scope, count)));
        }
    }

    /// It is taken even beyond the limits, since its send was accepted. Gives its id.
    pub fn add(&mut self, letter: v1::DeadLetter) -> u64 {
        if self.all.is_empty() {
            let name = dead_payload(&letter).map_or("", |payload| &payload.name);
            tracing::warn!("a message {name:?} could not be delivered or returned; `pvw admin dead-letters` lists it");
        }
        let id = self.home.dead_letter_id(self.taken);
        self.taken += 1;
        self.count(&letter, usize::saturating_add);
        self.all.insert(id, letter);
        id
    }

    pub fn remove(&mut self, id: u64) -> Option<v1::DeadLetter> {
        self.all.remove(&id).inspect(|letter| self.count(letter, usize::saturating_sub))
    }

    pub fn list(&self, request: &v1::ListDeadLettersRequest, env: &Env<'_>) -> Vec<v1::ListedDeadLetter> {
        let describe = |(&id, letter): (&u64, &v1::DeadLetter)| {
            let payload = dead_payload(letter).filter(|it| request.message.is_empty() || it.name == request.message)?;
            let is_shown = payload.value.len() <= SHOWN_BYTES_MAX;
            Some(v1::ListedDeadLetter {
                id,
                message: payload.name.clone(),
                json: is_shown.then(|| env.logic.payload_as_json(&read_message(payload), env.guard)).flatten(),
                sender: (letter.from != 0).then_some(letter.from),
                to: addressee_of(letter),
                reason: match &letter.content {
                    Some(Content::Returned(returned)) => format!("{}; {}", returned.reason, letter.reason),
                    _ => letter.reason.clone(),
                },
                age_s: ((env.tick() - Tick(letter.tick)) as f64 * env.clock.tick_length().as_secs_f64()) as u64,
            })
        };
        self.all.range(request.after.saturating_add(1)..).filter_map(describe).take(request.limit as usize).collect()
    }

    pub fn report(&self, report: &mut v1::CellReport) {
        (report.dead_letters, report.blocked_sends) =
            (self.all.len() as u64, self.blocked().cloned().map(Into::into).collect());
    }

    fn blocked(&self) -> impl Iterator<Item = &BlockedSend> {
        let wide = || self.counts.iter().take_while(|(scope, _)| scope.to.is_none());
        let kinds = wide().take_while(|(scope, _)| scope.sender.is_none());
        let crowded = Vec::from_iter(kinds.filter(|&(_, &count)| count >= KIND_CROWDED).map(|(it, _)| &it.message));
        let senders = wide().take_while(|_| !crowded.is_empty()).filter(|(scope, _)| scope.sender.is_some());
        let over_share =
            senders.filter(|&(scope, &count)| count >= OWN_WHEN_CROWDED && crowded.contains(&&scope.message));
        BTreeSet::from_iter(self.blocked.iter().chain(over_share.map(|(scope, _)| scope)))
            .into_iter()
            .take(BLOCKED_SENDS_MAX)
    }
}

impl Table for DeadLetters {
    fn has_changes(&self) -> bool {
        self.all.has_changes()
    }

    fn write(&mut self, draft: &mut Draft) {
        draft.header.dead_letters = self.taken;
        self.all.write(draft);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn letter(to: u64) -> v1::DeadLetter {
        let (payload, to) =
            (v1::Payload { name: "gift".into(), ..Default::default() }, v1::Party { id: to, path: String::new() });
        let returned = v1::Returned { payload: Some(payload), to: Some(to), ..Default::default() };
        v1::DeadLetter { from: 7, content: Some(Content::Returned(returned)), ..Default::default() }
    }

    #[test]
    fn sends_are_blocked_for_one_addressee_first_and_free_again_once_letters_are_removed() {
        let mut all = DeadLetters::restore(CellId(5), 0, BTreeMap::new());
        let may_send = |all: &DeadLetters, from, to: u64| {
            let blocked = Vec::from_iter(all.blocked().cloned());
            BlockedSend::check(&blocked, "gift", EntityId::from_bits(from), || to.to_string()).is_ok()
        };
        let ids = Vec::from_iter((0..256).map(|_| all.add(letter(1))));
        assert!(ids.iter().all(|&id| CellId::home_of_dead_letter(id) == CellId(5)));
        assert_eq!([(7, 1), (7, 2), (8, 1)].map(|(from, to)| may_send(&all, from, to)), [false, true, true]);
        all.remove(ids[0]);
        assert!(may_send(&all, 7, 1));
        (0..4096).for_each(|to| _ = all.add(letter(10 + to)));
        let all = DeadLetters::restore(CellId(5), all.taken, all.all.clone());
        assert_eq!([(7, 2), (8, 2)].map(|(from, to)| may_send(&all, from, to)), [false, true]);
    }

    #[test]
    fn senders_who_fill_a_home_block_only_themselves() {
        let mut all = DeadLetters::restore(CellId(5), 0, BTreeMap::new());
        for (from, count) in (100..120).map(|from| (from, 4096)).chain([(7, 15), (8, 16)]) {
            (0..count).for_each(|to| _ = all.add(v1::DeadLetter { from, ..letter(to) }));
        }
        let blocked = Vec::from_iter(all.blocked().cloned());
        let may_send = |from| BlockedSend::check(&blocked, "gift", EntityId::from_bits(from), String::new).is_ok();
        assert_eq!([100, 8, 7, 6].map(may_send), [false, false, true, true]);
    }
}
