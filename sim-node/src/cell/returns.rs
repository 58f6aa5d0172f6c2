//! What becomes of a letter that took no effect: it goes back to its sender, becomes a dead letter, or is only counted.

use super::Cell;
use super::dead_letters::{addressee_of, dead_parcel, home_of};
use super::durable::Key;
use super::inquiries::SHOWN_BYTES_MAX;
use super::records::{by_id, read_message};
use crate::env::Env;
use pvw_game::host::{block_in_path, is_own, split_path};
use pvw_game::{Refusal, Result};
use pvw_proto::v1;
use pvw_proto::v1::dead_letter::Content as Dead;
use pvw_proto::v1::land_order::Kind as Order;
use pvw_proto::v1::letter::Content;
use pvw_proto::v1::promise::Kind;
use pvw_world::{BlockPos, EntityId, SpaceId, Tick};

/// Why a letter took no effect.
pub(super) enum Undelivered {
    /// Its addressee is gone, or its handler has refused it. That is ordinary play.
    Refused(Refusal),
    /// Its addressee's mail is full, or its handler has panicked.
    Unjudged(Refusal),
}

impl Undelivered {
    pub fn into_return(self, parcel: Option<v1::Parcel>, to: v1::Party) -> v1::Returned {
        v1::Returned {
            parcel,
            to: Some(to),
            reason: self.reason(),
            unjudged: matches!(self, Self::Unjudged(_)),
            space: 0,
        }
    }

    fn reason(&self) -> String {
        let (Self::Refused(reason) | Self::Unjudged(reason)) = self;
        reason.to_string()
    }
}

pub(super) fn message_name(returned: &v1::Returned) -> &str {
    returned.parcel.as_ref().map_or("", |parcel| &parcel.name)
}

impl Cell {
    pub(super) fn send_back(&mut self, letter: v1::Letter, why: Undelivered, env: &mut Env<'_>) {
        let why = if letter.redirected { Undelivered::Unjudged(why.reason().into()) } else { why };
        let (to, reason) = (v1::Party { id: letter.to, path: letter.path }, why.reason());
        match letter.content {
            Some(Content::Message(parcel)) if is_own(&parcel.name) => {}
            Some(Content::Message(parcel)) if letter.from == 0 && !letter.from_block => {
                let content = Some(Dead::Returned(why.into_return(Some(parcel), to)));
                self.make_dead_letter(
                    v1::DeadLetter { content, reason: "a backend sent it".into(), ..Default::default() },
                    env,
                );
            }
            Some(Content::Message(parcel)) => self.return_to(letter.from, why.into_return(Some(parcel), to), env),
            Some(Content::Deal(deal)) => self.call_off(deal, to, reason, env),
            Some(Content::Order(order)) => self.give_verdict(&order, Err(reason), env),
            Some(Content::Returned(returned)) => {
                self.give_up_return(to.id, returned, format!("its sender did not take it back: {reason}"), env)
            }
            Some(Content::Answered(answer)) => {
                let (content, reason) = (Some(Dead::Answered(answer)), format!("its caller did not take it: {reason}"));
                self.make_dead_letter(v1::DeadLetter { from: to.id, content, reason, ..Default::default() }, env);
            }
            _ => {}
        }
    }

    /// `sender` is zero for a block, which has no id to find it by.
    pub(super) fn return_to(&mut self, sender: u64, returned: v1::Returned, env: &mut Env<'_>) {
        match sender {
            0 => self.give_up_return(0, returned, "a block sent it".into(), env),
            _ => self.post_letter(EntityId::default(), EntityId::from_bits(sender), Content::Returned(returned), env),
        }
    }

    /// For a return that its sender will never handle.
    pub(super) fn give_up_return(&mut self, sender: u64, returned: v1::Returned, reason: String, env: &mut Env<'_>) {
        if returned.unjudged || env.logic.may_handle_return(message_name(&returned)) {
            let content = Some(Dead::Returned(returned));
            self.make_dead_letter(
                v1::DeadLetter { from: sender, from_block: sender == 0, content, reason, tick: 0 },
                env,
            );
        } else {
            env.failures.note_dropped(message_name(&returned));
        }
    }

    fn make_dead_letter(&mut self, letter: v1::DeadLetter, env: &Env<'_>) {
        match (home_of(&letter), v1::DeadLetter { tick: env.tick().0, ..letter }) {
            (home, letter) if home == self.id => self.keep_dead_letter(letter),
            (home, letter) => self.promise(home, Kind::DeadLetter(letter), env),
        }
    }

    pub(super) fn keep_dead_letter(&mut self, letter: v1::DeadLetter) {
        if self.dead_letters.count_held() == 0 {
            let name = dead_parcel(&letter).map_or("", |parcel| &parcel.name);
            tracing::warn!("a message {name:?} could not be delivered or returned; `pvw admin dead-letters` lists it");
        }
        let id = self.dead_letters.add(self.id, letter);
        self.recorder.touch(Key::DeadLetter(id));
    }

    pub(super) fn list_dead_letters(
        &self,
        request: &v1::ListDeadLettersRequest,
        env: &Env<'_>,
    ) -> Vec<v1::ListedDeadLetter> {
        let describe = |(id, letter): (u64, &v1::DeadLetter)| {
            let parcel = dead_parcel(letter).filter(|it| request.message.is_empty() || it.name == request.message)?;
            let is_shown = parcel.value.len() <= SHOWN_BYTES_MAX;
            Some(v1::ListedDeadLetter {
                id,
                message: parcel.name.clone(),
                json: is_shown.then(|| env.logic.parcel_as_json(&read_message(parcel), env.guard)).flatten(),
                sender: (letter.from != 0).then_some(letter.from),
                to: addressee_of(letter),
                reason: match &letter.content {
                    Some(Dead::Returned(returned)) => format!("{}; {}", returned.reason, letter.reason),
                    _ => letter.reason.clone(),
                },
                age_s: ((env.tick() - Tick(letter.tick)) as f64 * env.clock.tick_length().as_secs_f64()) as u64,
            })
        };
        self.dead_letters.after(request.after).filter_map(describe).take(request.limit as usize).collect()
    }

    pub(super) fn take_dead_letter(&mut self, id: u64) -> Option<v1::DeadLetter> {
        self.recorder.touch(Key::DeadLetter(id));
        self.dead_letters.remove(id)
    }

    /// A message goes to its addressee again, and back from there if need be. A deal's return and a service's answer go
    /// to the entity that they were for. Says whether there was such a letter.
    pub(super) fn retry_dead_letter(&mut self, request: v1::RetryDeadLetterRequest, env: &mut Env<'_>) -> Result<bool> {
        let other = (!request.to.is_empty()).then_some(v1::Party { id: 0, path: request.to });
        other.iter().try_for_each(|to| self.check_addressee(&to.path, env).map(drop))?;
        let Some(v1::DeadLetter { from, from_block, content: Some(content), .. }) = self.take_dead_letter(request.id)
        else {
            return Ok(false);
        };
        let redirected = other.is_some();
        let letter = |v1::Party { id, path }, content| v1::Letter {
            to: if path.is_empty() { id } else { 0 },
            path,
            content,
            redirected,
            ..Default::default()
        };
        let sender = by_id(EntityId::from_bits(from));
        match content {
            Dead::Answered(answer) => self.post(letter(other.unwrap_or(sender), Some(Content::Answered(answer))), env),
            Dead::Returned(returned) if env.logic.is_deal(message_name(&returned)) => {
                self.post(letter(other.unwrap_or(sender), Some(Content::Returned(returned))), env)
            }
            Dead::Returned(v1::Returned { parcel, to, space, .. }) => {
                let to = other.or(to).unwrap_or_default();
                if let Some(BlockPos { chunk, index }) = block_in_path(&to.path).and_then(BlockPos::of) {
                    let letter = v1::BlockLetter { index, from, parcel, ..Default::default() };
                    self.order(SpaceId(space), chunk, Order::Letter(letter), env);
                } else {
                    self.post(v1::Letter { from, from_block, ..letter(to, parcel.map(Content::Message)) }, env);
                }
            }
        }
        Ok(true)
    }

    /// Fails for what no operator can mean. Gives the kind.
    pub(super) fn check_addressee<'a>(&self, path: &'a str, env: &Env<'_>) -> Result<&'a str> {
        let (kind, name) =
            split_path(path).map_err(|_| "the addressee is player/NAME or KIND/NAME, each of at most 64 bytes")?;
        if kind == pvw_game::host::SPACE {
            env.topology.spaces.open(name)?;
        }
        Ok(kind)
    }
}
