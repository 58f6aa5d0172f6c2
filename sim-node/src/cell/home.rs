//! What only a home does: admit players, and know where each travelling entity is.

use super::Cell;
use super::durable::Key;
use super::entity::{Avatar, Entity};
use super::letters::GONE;
use super::returns::Undelivered;
use super::sessions::SESSION_OVER;
use crate::env::Env;
use pvw_game::Refusal;
use pvw_game::host::{Body, Call, Extras, PLAYER, Surroundings, with_display_name};
use pvw_proto::v1;
use pvw_proto::v1::answer::Kind as Answer;
use pvw_proto::v1::letter::Content;
use pvw_proto::v1::promise::Kind;
use pvw_role::stories::Story;
use pvw_world::{Address, CellId, EntityId, SessionId, Tick, check_new_name};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Default)]
pub struct Registers {
    pub players: BTreeMap<String, v1::Player>,
    pub bans: BTreeMap<String, v1::Ban>,
    pub passports: BTreeMap<String, v1::Passport>,
    pub whereabouts: BTreeMap<EntityId, v1::Whereabouts>,
    /// Avatars that have been called home for a newer login. Not stored: asking twice does no harm.
    pub evicting: BTreeSet<EntityId>,
}

impl Cell {
    /// The proxy repeats a join until it has an answer, so one that cannot be served yet is dropped.
    pub(super) fn receive_join(&mut self, join: v1::Join, env: &mut Env<'_>) {
        let (proxy, session) = (Address::from(join.proxy.as_str()), SessionId(join.session));
        if self.inspect_papers(&join, env) {
            return;
        }
        let Some(player) = self.home.players.get(&join.name).cloned() else {
            return if join.admitted {
                self.recorder.bid_farewell(session, proxy, &SESSION_OVER.into())
            } else {
                self.admit(join, None, env)
            };
        };
        let id = EntityId::from_bits(player.entity);
        let is_here = self.entities.get(id).is_some_and(|avatar| avatar.is_resident() && avatar.is_offline());
        if player.session == join.session && !is_here {
            if let Some(at) = self.home.whereabouts.get(&id).filter(|at| at.owner != self.id.0) {
                let route = v1::Route { entity: player.entity, cell: at.owner, handoffs: at.handoffs };
                env.answer(&proxy, session, Answer::Route(route));
            }
        } else if player.session == join.session || join.admitted {
            self.recorder.bid_farewell(session, proxy, &SESSION_OVER.into());
        } else if self.entities.get(id).is_some_and(|avatar| avatar.lock().is_some()) {
            // The deal is soon settled, and the proxy asks again.
        } else if join.asked > player.asked && is_here {
            self.admit(join, Some(id), env);
        } else if join.asked > player.asked && self.home.evicting.insert(id) {
            self.post_letter(id, id, Content::Evict(player.session), env);
        }
    }

    fn refuse_join(&mut self, join: &v1::Join, reason: &Refusal) {
        if !self.send_back_abroad(join, reason.to_string()) {
            self.recorder.bid_farewell(SessionId(join.session), join.proxy.as_str().into(), reason);
        }
    }

    fn admit(&mut self, mut join: v1::Join, returning: Option<EntityId>, env: &mut Env<'_>) {
        let (proxy, session) = (Address::from(join.proxy.as_str()), SessionId(join.session));
        if !self.recorder.is_healthy(env.now) {
            return;
        }
        let _traced = Story::join(&join.name, session).step(env.topology.world, "admit");
        let bad_name = || check_new_name(&join.name).err().filter(|_| returning.is_none() && join.papers.is_none());
        if let Some(reason) = self.why_banned(&join.name, env).or_else(bad_name) {
            return self.refuse_join(&join, &reason.into());
        }
        let Some(id) = returning.or_else(|| self.surroundings(env, env.tick()).fresh_id().ok()) else { return };
        let index = self.entities.index_of(id).unwrap_or_else(|| {
            let extras = Extras { name: join.name.clone(), ..Extras::default() }.boxed();
            self.entities.insert(Entity::new(Body { id, kind: PLAYER.into(), extras, ..Body::default() }))
        });
        let spaces = &env.topology.spaces;
        if let Some(avatar) = self.entities.at_mut(index).filter(|avatar| !spaces.is_open(avatar.body.space)) {
            let (space, pose) = avatar.way_out(spaces);
            avatar.relocate(space, pose, spaces);
        }
        // Papers stand in for a token, and say nothing of its groups.
        if let Some(player) = self.home.players.get(&join.name).filter(|_| join.papers.is_some()) {
            join.groups.clone_from(&player.groups);
        }
        if let Err(refusal) = self.run_join(index, &join, returning.is_none(), env) {
            if returning.is_none() {
                self.entities.remove(id);
            }
            return self.refuse_join(&join, &refusal);
        }
        self.stamp_papers(&join);
        let Some(entity) = self.entities.at_mut(index) else { return };
        // Any first number will do, and the tick differs from visit to visit.
        let first = env.tick().0;
        entity.movement = first;
        // So that the clock, after a restart, is past the time of this login.
        self.tick = self.tick.max(Tick(join.asked));
        entity.change_extras(|extras| _ = extras.first_visit.get_or_insert(env.tick()));
        let broadcast_until_ms = entity.avatar.as_ref().map_or(0, |former| former.broadcast_until_ms);
        entity.avatar = Some(Box::new(Avatar {
            session,
            broadcast_until_ms,
            proxy,
            online: true,
            last_input: first,
            stored_input: first,
            ..Avatar::default()
        }));
        self.touch(id);
        self.take_note(index, env);
        self.home.evicting.remove(&id);
        let player = v1::Player { entity: id.to_bits(), session: join.session, asked: join.asked, groups: join.groups };
        self.home.players.insert(join.name.clone(), player);
        self.recorder.touch(Key::Player(join.name));
    }

    /// The handler finds the avatar in this token's groups, and no longer in the last one's.
    fn run_join(&mut self, index: usize, join: &v1::Join, first_visit: bool, env: &mut Env<'_>) -> pvw_game::Result {
        let body = &mut self.entities.at_mut(index).ok_or(GONE)?.body;
        let (former, mut extras) = (self.home.players.get(&join.name), body.extras().clone());
        extras.groups.retain(|group| former.is_none_or(|player| !player.groups.contains(group)));
        join.groups.iter().try_for_each(|group| extras.join_group(group))?;
        let components = with_display_name(&body.components, &join.display_name);
        let before =
            (std::mem::replace(&mut body.extras, extras.boxed()), std::mem::replace(&mut body.components, components));
        let arrival = self.arrival(join, first_visit);
        let outcome = self.run(
            index,
            arrival.as_ref().map_or(Call::Join { options: &join.options, first_visit }, Call::Arrive),
            env,
        );
        if let Some(entity) = self.entities.at_mut(index).filter(|_| outcome.is_err()) {
            (entity.body.extras, entity.body.components) = before;
        }
        Ok(outcome.map(drop)?)
    }

    pub(super) fn tell_home(&mut self, notice: v1::Notice, env: &Env<'_>) {
        match CellId::home_of_entity(EntityId::from_bits(notice.id)) {
            home if home == self.id => self.note_whereabouts(notice),
            home => self.promise(home, Kind::Notice(notice), env),
        }
    }

    pub(super) fn note_whereabouts(&mut self, notice: v1::Notice) {
        let id = EntityId::from_bits(notice.id);
        let at = self.home.whereabouts.entry(id).or_default();
        match notice.owner {
            Some(owner) if notice.handoffs > at.handoffs => (at.owner, at.notices) = (owner, at.notices + 1),
            Some(_) => at.notices += 1,
            None => at.gone = true,
        }
        at.handoffs = at.handoffs.max(notice.handoffs);
        if at.gone && at.notices >= at.handoffs {
            self.home.whereabouts.remove(&id);
        }
        self.recorder.touch(Key::Whereabouts(id));
    }

    /// With the entity's count of handoffs there. `None` if it is gone.
    pub(super) fn last_known_owner(&self, id: EntityId, env: &Env<'_>) -> Option<(CellId, u64)> {
        match self.home.whereabouts.get(&id) {
            Some(at) => (!at.gone).then_some((CellId(at.owner), at.handoffs)),
            None => env.topology.placement(id.birth_cell()).map(|_| (id.birth_cell(), 0)),
        }
    }

    /// Sends a letter on to the entity's owner. A cell that no longer has the entity sends its notice before it sends
    /// the letter back, so a letter that returns with nothing new learnt is for an entity that is gone.
    pub(super) fn direct(&mut self, letter: v1::Letter, env: &mut Env<'_>) {
        let owner = self.last_known_owner(EntityId::from_bits(letter.to), env);
        match owner.filter(|&(cell, handoffs)| cell != self.id && letter.tried < Some(handoffs)) {
            Some((cell, handoffs)) => {
                self.promise(cell, Kind::Letter(v1::Letter { tried: Some(handoffs), ..letter }), env)
            }
            None => self.send_back(letter, Undelivered::Refused(GONE.into()), env),
        }
    }
}
