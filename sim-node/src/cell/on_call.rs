//! What an operator does to players, at their home: listing, kicking, banning, editing and erasing them.

use super::Cell;
use super::durable::Key;
use super::observers::verdicts;
use crate::env::Env;
use pvw_game::Result;
use pvw_game::host::{Changes, Effects};
use pvw_proto::v1::letter::Content;
use pvw_proto::v1::list_players_request::Which;
use pvw_proto::{Message, v1};
use pvw_role::settings::millis;
use pvw_world::{Address, EntityId};
use std::ops::Bound;
use std::time::Duration;

/// In one home, of sixteen.
const BANS_MAX: usize = 65_536;
const NOBODY: &str = "no player of that name has been here";

fn with_reason(what: &str, reason: &str) -> String {
    if reason.is_empty() { what.into() } else { format!("{what}: {reason}") }
}

/// Each change says whether there was anything to do, so that a repeat of it is no fault.
impl Cell {
    fn is_online(&self, player: &v1::Player) -> bool {
        self.entities.get(EntityId::from_bits(player.entity)).is_none_or(|avatar| !avatar.is_offline())
    }

    fn ban_of(&self, name: &str, env: &Env<'_>) -> Option<v1::BanTerms> {
        let v1::Ban { reason, until } = self.home.bans.get(name)?;
        let ticks_left = until.map(|until| until.saturating_sub(env.tick().0));
        let seconds = |ticks| (ticks as f64 * env.clock.tick_length().as_secs_f64()).ceil() as u64;
        (ticks_left != Some(0)).then(|| v1::BanTerms { reason: reason.clone(), seconds: ticks_left.map(seconds) })
    }

    /// What a player who is banned is told.
    pub(super) fn why_banned(&self, name: &str, env: &Env<'_>) -> Option<String> {
        let v1::BanTerms { reason, seconds } = self.ban_of(name, env)?;
        let term = seconds.map(|seconds| format!(" for {} more minutes", seconds.div_ceil(60))).unwrap_or_default();
        Some(with_reason(&format!("you are banned{term}"), &reason))
    }

    pub(super) fn list_players(&self, from: &Address, id: u64, request: &v1::ListPlayersRequest, env: &mut Env<'_>) {
        let later = (Bound::Excluded(request.after.as_str()), Bound::Unbounded);
        let names: Box<dyn Iterator<Item = &String>> = match request.which() {
            Which::Banned => Box::new(
                self.home.bans.range::<str, _>(later).map(|it| it.0).filter(|it| self.ban_of(it, env).is_some()),
            ),
            which => {
                let players = self.home.players.range::<str, _>(later);
                Box::new(
                    players.filter(move |(_, player)| which == Which::All || self.is_online(player)).map(|it| it.0),
                )
            }
        };
        let describe = |name: &String| {
            let player = self.home.players.get(name);
            let (entity, online) = (player.map(|it| it.entity), player.is_some_and(|it| self.is_online(it)));
            v1::ListedPlayer { name: name.clone(), entity, online, ban: self.ban_of(name, env) }
        };
        let players = names.take(request.limit as usize).map(describe).collect();
        let verdict = Some(v1::Verdict::default());
        env.post.send(from, Message::Ruling(v1::Ruling { id, verdict, players, ..Default::default() }));
    }

    fn send_off(&mut self, name: &str, reason: String, env: &mut Env<'_>) -> bool {
        let was_observing = self.observers.expel(env.now, name, &reason, env.post);
        let Some(player) = self.home.players.get(name).filter(|it| self.is_online(it)) else { return was_observing };
        let (id, kick) = (EntityId::from_bits(player.entity), v1::Kick { session: player.session, reason });
        self.post_letter(id, id, Content::Kick(kick), env);
        true
    }

    pub(super) fn judge_observers(&mut self, proxy: &Address, observers: Vec<v1::Observer>, env: &mut Env<'_>) {
        let (when, mut all) = ((env.now, millis(env.settings.session.timeout_ms)), Vec::new());
        for observer in observers {
            let (session, ban) = (observer.session, self.why_banned(&observer.name, env));
            all.extend(self.observers.judge(when, proxy, observer, ban).map(|verdict| (session, verdict)));
        }
        if !all.is_empty() {
            env.post.send(proxy, verdicts(all));
        }
    }

    pub(super) fn kick(
        &mut self,
        v1::KickPlayerRequest { name, reason }: v1::KickPlayerRequest,
        env: &mut Env<'_>,
    ) -> Result<bool> {
        let was_here = self.send_off(&name, with_reason("an operator has sent you off", &reason), env);
        if was_here || self.home.players.contains_key(&name) { Ok(was_here) } else { Err(NOBODY.into()) }
    }

    pub(super) fn ban(
        &mut self,
        v1::BanPlayerRequest { name, terms }: v1::BanPlayerRequest,
        env: &mut Env<'_>,
    ) -> Result<bool> {
        let now = env.tick().0;
        for (lapsed, _) in self.home.bans.extract_if(.., |_, ban| ban.until.is_some_and(|until| until <= now)) {
            self.recorder.touch(Key::Ban(lapsed));
        }
        if self.home.bans.len() >= BANS_MAX && !self.home.bans.contains_key(&name) {
            return Err(format!("this name's home holds {BANS_MAX} bans already; lift some").into());
        }
        let v1::BanTerms { reason, seconds } = terms.unwrap_or_default();
        let until = seconds.map(|seconds| now + env.ticks_in(Duration::from_secs(seconds.min(u32::MAX.into()))));
        self.home.bans.insert(name.clone(), v1::Ban { reason, until });
        self.recorder.touch(Key::Ban(name.clone()));
        Ok(self.why_banned(&name, env).is_some_and(|reason| self.send_off(&name, reason, env)))
    }

    pub(super) fn unban(&mut self, name: String, env: &Env<'_>) -> bool {
        let was_banned = self.ban_of(&name, env).is_some();
        self.home.bans.remove(&name);
        self.recorder.touch(Key::Ban(name));
        was_banned
    }

    fn absent_avatar(&self, name: &str) -> Result<(EntityId, usize)> {
        let id = EntityId::from_bits(self.home.players.get(name).ok_or(NOBODY)?.entity);
        match self.entities.get(id).zip(self.entities.index_of(id)) {
            Some((avatar, index)) if avatar.is_offline() && avatar.is_free() => Ok((id, index)),
            Some((avatar, _)) if avatar.is_offline() => Err("the player is in a deal; try again in a moment".into()),
            _ => Err("the player is in the world; kick or ban them first".into()),
        }
    }

    pub(super) fn edit_player(&mut self, request: v1::EditPlayerRequest, env: &mut Env<'_>) -> Result<bool> {
        let (id, index) = self.absent_avatar(&request.name)?;
        let all = &self.entities.get(id).ok_or(NOBODY)?.body.components;
        let components = Some(env.logic.component_from_json(all, &request.component, &request.json, env.guard)?);
        let changes = Some(Changes { components, ..Changes::default() }.into());
        self.apply(index, Effects { pose: None, changes }, env);
        Ok(true)
    }

    pub(super) fn erase_player(&mut self, name: String, env: &mut Env<'_>) -> Result<bool> {
        if !self.home.players.contains_key(&name) {
            return Ok(false);
        }
        let (id, _) = self.absent_avatar(&name)?;
        self.home.players.remove(&name);
        self.recorder.touch(Key::Player(name));
        self.despawn(id, env);
        Ok(true)
    }
}
