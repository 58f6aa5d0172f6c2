//! What a home is asked from outside: a backend's message, an operator's command, a blob to keep. Each is taken once,
//! and answered when a stored record holds it.

use super::Cell;
use super::durable::Key;
use super::mail::{self, MAIL_FULL};
use super::records::{read_parcel, write_parcel};
use crate::env::Env;
use pvw_game::Refusal;
use pvw_game::host::{Call, Fault, PLAYER, SPACE, WORLD};
use pvw_proto::v1::letter::Content;
use pvw_proto::v1::petition::Kind as Asked;
use pvw_proto::v1::promise::Kind;
use pvw_proto::{Message, v1};
use pvw_world::{Address, BlockedSend, CellId, EntityId, Tick};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

const KEYS_KEPT_FOR: Duration = Duration::from_secs(24 * 3600);
const KEY_BYTES_MAX: usize = 128;
/// Further petitions are refused, and beyond the second limit dropped for their coordinator to repeat.
const KEYS_MAX: usize = 262_144;
const WAITING_MAX: usize = 4096;

#[derive(Debug, PartialEq)]
enum Awaited {
    Known(v1::Verdict),
    /// Under this key among those that were heard.
    Heard(String),
}

#[derive(Debug)]
struct Waiting {
    verdict: Awaited,
    is_repeat: bool,
    /// It names a player or a thing that there was not.
    is_unseen: bool,
    /// The record that will hold the verdict.
    record: u64,
}

#[derive(Debug, Default)]
pub(super) struct Petitions {
    pub heard: BTreeMap<String, v1::Heard>,
    by_age: BTreeSet<(Tick, String)>,
    waiting: BTreeMap<(Address, u64), Waiting>,
}

impl Petitions {
    pub fn new(heard: BTreeMap<String, v1::Heard>) -> Self {
        let by_age = heard.iter().map(|(key, heard)| (Tick(heard.tick), key.clone())).collect();
        Self { heard, by_age, waiting: BTreeMap::new() }
    }
}

/// Whether a thing of this kind is more likely meant to be a player, the world or a space.
fn is_misspelt(kind: &str) -> bool {
    let plain = kind.trim().to_lowercase();
    [PLAYER, SPACE, "world"].contains(&plain.strip_suffix('s').unwrap_or(&plain))
}

fn verdict(key: &str, outcome: Result<String, String>) -> v1::Verdict {
    v1::Verdict { key: key.into(), refused: outcome.is_err(), text: outcome.unwrap_or_else(|reason| reason) }
}

impl Cell {
    pub(super) fn receive_petition(&mut self, from: &Address, petition: v1::Petition, env: &mut Env<'_>) {
        let asker = (from.clone(), petition.id);
        if self.petitions.waiting.len() >= WAITING_MAX || self.petitions.waiting.contains_key(&asker) {
            return;
        }
        let done = |has_acted: bool| (Awaited::Known(v1::Verdict::default()), !has_acted);
        let mut is_unseen = false;
        let taken = match petition.kind {
            Some(Asked::Message(v1::SendMessageRequest { to, message, json, key, create })) => {
                is_unseen = self.is_new_thing(&to);
                self.take_petition((to, create), (&message, &json, false), &key, env)
            }
            Some(Asked::Command(v1::RunCommandRequest { to, command, json, key, create })) => {
                self.take_petition((to, create), (&command, &json, true), &key, env)
            }
            Some(Asked::DeadLetters(request)) => {
                let (verdict, dead_letters) = (Some(v1::Verdict::default()), self.list_dead_letters(&request, env));
                return env.post.send(
                    from,
                    Message::Ruling(v1::Ruling { id: petition.id, verdict, dead_letters, ..Default::default() }),
                );
            }
            Some(Asked::Retry(request)) => self.retry_dead_letter(request, env).map(done),
            Some(Asked::Drop(request)) => Ok(done(self.take_dead_letter(request.id).is_some())),
            Some(Asked::Blob(bytes)) => Ok((Awaited::Known(verdict("", Ok(self.keep_blob(bytes).into()))), false)),
            Some(Asked::Inquiry(inquiry)) => return self.answer_inquiry(from, petition.id, inquiry, env),
            Some(Asked::RollCall(call)) => return self.answer_roll_call(from, petition.id, call, env),
            Some(Asked::Players(request)) => return self.list_players(from, petition.id, &request, env),
            Some(Asked::Kick(request)) => self.kick(request, env).map(done),
            Some(Asked::Ban(request)) => {
                let is_stored = self.home.players.contains_key(&request.name);
                self.ban(request, env).inspect(|was_here| is_unseen = !(is_stored || *was_here)).map(done)
            }
            Some(Asked::Unban(request)) => Ok(done(self.unban(request.name, env))),
            Some(Asked::Edit(request)) => self.edit_player(request, env).map(done),
            Some(Asked::Erase(request)) => self.erase_player(request.name, env).map(done),
            None => return,
        };
        // A refusal waits for a record too, so that a deposed owner cannot give one.
        let (verdict, is_repeat) =
            taken.unwrap_or_else(|reason: Refusal| (Awaited::Known(verdict("", Err(reason.to_string()))), false));
        self.petitions
            .waiting
            .insert(asker, Waiting { verdict, is_repeat, is_unseen, record: self.recorder.next_record() });
    }

    /// The world and each space have their thing, whether or not it has been used.
    pub(super) fn is_new_thing(&self, path: &str) -> bool {
        self.look_up(path).is_none() && path != WORLD && path.split_once('/').is_some_and(|(kind, _)| kind != SPACE)
    }

    /// Also says whether the key was known.
    fn take_petition(
        &mut self,
        (path, may_create): (String, bool),
        (name, json, is_command): (&str, &str, bool),
        key: &str,
        env: &Env<'_>,
    ) -> pvw_game::Result<(Awaited, bool)> {
        let kind = self.check_addressee(&path, env)?;
        if !(1..=KEY_BYTES_MAX).contains(&key.len()) {
            return Err(
                format!("the key needs 1 to {KEY_BYTES_MAX} bytes that no other message to {path:?} has").into()
            );
        }
        self.forget_old_keys(env);
        let key = format!("{}{}:{path}{key}", u8::from(is_command), path.len());
        if self.petitions.heard.contains_key(&key) {
            return Ok((Awaited::Heard(key), true));
        }
        let parcel =
            env.logic.parse_json(name, if json.trim().is_empty() { "null" } else { json }, is_command, env.guard)?;
        BlockedSend::check(&env.topology.blocked_sends, name, EntityId::default(), || path.clone())?;
        match self.look_up(&path).map(|id| self.entities.get(id)) {
            None if kind == PLAYER => return Err("no player of that name has been here".into()),
            None if self.is_new_thing(&path) && !may_create && (is_command || is_misspelt(kind)) => {
                return Err(format!(
                    "there is no thing {path:?}; a player is player/NAME, and --create makes a new thing"
                )
                .into());
            }
            Some(Some(entity)) if !mail::has_room(entity.mail(), 0, name) => return Err(MAIL_FULL.into()),
            _ if self.petitions.heard.len() >= KEYS_MAX => {
                return Err("too many keys have been used in the last day".into());
            }
            _ => {}
        }
        let content = match write_parcel(parcel) {
            parcel if is_command => {
                Content::Order(v1::Order { key: key.clone(), home: self.id.0, parcel: Some(parcel) })
            }
            parcel => Content::Message(parcel),
        };
        self.post_to(EntityId::default(), v1::Party { id: 0, path }, content, env);
        self.petitions
            .heard
            .insert(key.clone(), v1::Heard { tick: env.tick().0, verdict: (!is_command).then(v1::Verdict::default) });
        self.petitions.by_age.insert((env.tick(), key.clone()));
        self.recorder.touch(Key::Heard(key.clone()));
        Ok((Awaited::Heard(key), false))
    }

    fn forget_old_keys(&mut self, env: &Env<'_>) {
        while self.petitions.by_age.first().is_some_and(|&(tick, _)| env.tick() - tick > env.ticks_in(KEYS_KEPT_FOR)) {
            let Some((_, key)) = self.petitions.by_age.pop_first() else { break };
            self.petitions.heard.remove(&key);
            self.recorder.touch(Key::Heard(key));
        }
    }

    /// Fails only while the command waits for land.
    pub(super) fn obey(&mut self, index: usize, order: &v1::Order, env: &mut Env<'_>) -> Result<(), Fault> {
        let is_offline = self.entities.at(index).is_some_and(|entity| entity.is_offline());
        let outcome = self.run_or_wait(index, Call::Command(&read_parcel(&order.parcel), is_offline), env);
        let outcome = outcome.ok_or_else(|| Fault::Early("its land is not loaded yet".into()))?;
        let outcome =
            outcome.map(|json| String::from_utf8_lossy(&json).into()).map_err(|fault| Refusal::from(fault).to_string());
        self.give_verdict(order, outcome, env);
        Ok(())
    }

    pub(super) fn give_verdict(&mut self, order: &v1::Order, outcome: Result<String, String>, env: &Env<'_>) {
        match CellId(order.home) {
            home if home == self.id => self.receive_verdict(verdict(&order.key, outcome)),
            home => self.promise(home, Kind::Verdict(verdict(&order.key, outcome)), env),
        }
    }

    pub(super) fn receive_verdict(&mut self, verdict: v1::Verdict) {
        let (key, record) = (verdict.key.clone(), self.recorder.next_record());
        self.petitions.heard.entry(key.clone()).and_modify(|heard| heard.verdict = Some(verdict));
        let waiting = self
            .petitions
            .waiting
            .values_mut()
            .filter(|waiting| matches!(&waiting.verdict, Awaited::Heard(awaited) if *awaited == key));
        waiting.for_each(|waiting| waiting.record = record);
        self.recorder.touch(Key::Heard(key));
    }

    pub(super) fn answer_petitions(&mut self, env: &mut Env<'_>) {
        let Petitions { heard, waiting, .. } = &mut self.petitions;
        waiting.retain(|(asker, id), waiting| {
            let verdict = match &waiting.verdict {
                Awaited::Known(verdict) => Some(verdict),
                Awaited::Heard(key) => heard.get(key).and_then(|heard| heard.verdict.as_ref()),
            };
            let Some(verdict) = verdict.filter(|_| self.recorder.has_stored(waiting.record)) else { return true };
            let (verdict, repeated, unseen) = (Some(verdict.clone()), waiting.is_repeat, waiting.is_unseen);
            env.post
                .send(asker, Message::Ruling(v1::Ruling { id: *id, verdict, repeated, unseen, ..Default::default() }));
            false
        });
    }
}
