//! One atomic step over several entities, wherever they are.
//!
//! A deal is a letter that visits its parties in one fixed order, so no two can wait for each other. It locks each and
//! takes a copy. Where it has the last, the handler runs on the copies, and the record that holds the settlements is
//! the commit. A lock is stored, travels with its entity, and ends only by a settlement.

use super::Cell;
use super::allowance::next_hop;
use super::handlers::Origin;
use super::records::{by_id, read_body, read_parcel, write_body};
use crate::env::Env;
use pvw_game::host::{Body, Changes, Effects, PLAYER};
use pvw_proto::v1;
use pvw_proto::v1::letter::Content;
use pvw_world::EntityId;

fn is_player(path: &str) -> bool {
    path.split_once('/').is_some_and(|(kind, _)| kind == PLAYER)
}

/// Players' names are turned into ids first. Then come ids, and then things by name.
fn next_seat(deal: &mut v1::Deal) -> Option<&mut v1::Seat> {
    let rank = |seat: &&mut v1::Seat| {
        let v1::Party { id, path } = seat.party.clone().unwrap_or_default();
        (!(id == 0 && is_player(&path)), id == 0, id, path)
    };
    deal.seats.iter_mut().filter(|seat| seat.copy.is_none()).min_by_key(rank)
}

fn proposer(deal: &v1::Deal) -> EntityId {
    EntityId::from_bits(deal.seats.first().and_then(|seat| seat.party.as_ref()).map_or(0, |party| party.id))
}

/// What the deal did to the party itself.
fn settlement(
    deal: u64,
    mut body: Body,
    pose: Option<pvw_world::Pose>,
    changes: Option<&mut Changes>,
) -> v1::Settlement {
    let pose = pose.map(|pose| v1::Pose::new(&pose, 0));
    let Some(changes) = changes else { return v1::Settlement { deal, pose, ..Default::default() } };
    changes.components.take().into_iter().for_each(|components| body.components = components);
    changes.extras.take().into_iter().for_each(|extras| body.extras = extras.boxed());
    body.ticking = changes.ticking.unwrap_or(body.ticking);
    v1::Settlement {
        deal,
        entity: Some(write_body(&body)),
        pose,
        teleports: changes.teleports,
        despawn: changes.despawn,
    }
}

impl Cell {
    /// Sends it to its next party, or runs it.
    pub(super) fn advance_deal(&mut self, mut deal: v1::Deal, env: &mut Env<'_>) {
        match next_seat(&mut deal).map(|seat| seat.party.clone().unwrap_or_default()) {
            Some(party) => self.post_to(proposer(&deal), party, Content::Deal(deal), env),
            None => self.run_deal(deal, env),
        }
    }

    /// The home of the player whom it asks for has found their avatar.
    pub(super) fn identify_party(&mut self, mut deal: v1::Deal, avatar: u64, env: &mut Env<'_>) {
        next_seat(&mut deal).and_then(|seat| seat.party.as_mut()).into_iter().for_each(|party| party.id = avatar);
        self.advance_deal(deal, env);
    }

    pub(super) fn why_hopeless(&self, index: usize, deal: &v1::Deal, env: &Env<'_>) -> Option<&'static str> {
        if self.entities.at(index)?.lock() == Some(deal.id) {
            Some("it is named twice in the deal")
        } else {
            (env.tick().0 > deal.deadline).then_some("it could not be had in time")
        }
    }

    /// The entity is free.
    pub(super) fn join_deal(&mut self, index: usize, mut deal: v1::Deal, env: &mut Env<'_>) {
        let Some(entity) = self.entities.at_mut(index) else { return };
        let rare = entity.rare();
        (rare.lock, rare.locked_at) = (Some(deal.id), env.tick());
        if let Some(seat) = next_seat(&mut deal) {
            (seat.copy, seat.pose, seat.away) =
                (Some(write_body(&entity.body)), Some(entity.pose_record()), entity.is_offline());
        }
        let id = entity.id();
        self.touch(id);
        self.advance_deal(deal, env);
    }

    fn run_deal(&mut self, deal: v1::Deal, env: &mut Env<'_>) {
        let party = |seat: &v1::Seat| Some((read_body(seat.copy.as_ref()?, seat.pose.as_ref()), seat.away));
        let (parties, serial): (Vec<_>, _) =
            (deal.seats.iter().filter_map(party).collect(), self.mint.next_serial.get());
        let mut around = self.surroundings(env, env.tick());
        (around.is_placed, around.cause) = (false, deal.cause);
        let mut all = match env.logic.deal(&read_parcel(&deal.parcel), &parties, &around) {
            Ok(all) => all,
            Err(reason) => {
                self.mint.next_serial.set(serial);
                let name = deal.parcel.as_ref().map_or("", |parcel| &parcel.name);
                parties
                    .iter()
                    .take(1)
                    .for_each(|(proposer, _)| env.failures.note(env.now, ["deal", name], proposer, &reason));
                let last = deal.seats.last().and_then(|seat| seat.party.clone()).unwrap_or_default();
                return self.call_off(deal, last, reason.to_string(), env);
            }
        };
        parties.iter().zip(&all).for_each(|((body, _), effects)| self.charges.note(env.now, deal.cause, effects, body));
        let origin = Origin { cause: deal.cause.and_then(next_hop), input_of: None };
        let ids: Vec<_> = parties.iter().map(|(body, _)| (body.id, body.space)).collect();
        for ((body, _), Effects { pose, changes }) in parties.into_iter().zip(&mut all) {
            let id = body.id;
            self.post_letter(
                id,
                id,
                Content::Settlement(settlement(deal.id, body, *pose, changes.as_deref_mut())),
                env,
            );
        }
        for (id, changes) in ids.into_iter().zip(all).filter_map(|(id, effects)| Some((id, effects.changes?))) {
            changes.outgoing.into_iter().for_each(|one| self.send_out(id, one, origin, env));
        }
    }

    /// Frees the parties that it has, and returns it to its proposer.
    pub(super) fn call_off(&mut self, deal: v1::Deal, at: v1::Party, reason: String, env: &mut Env<'_>) {
        let from = proposer(&deal);
        for id in deal.seats.iter().filter_map(|seat| Some(EntityId::from_bits(seat.copy.as_ref()?.id))) {
            self.post_letter(
                from,
                id,
                Content::Settlement(v1::Settlement { deal: deal.id, ..Default::default() }),
                env,
            );
        }
        self.post_to(
            from,
            by_id(from),
            Content::Returned(v1::Returned { parcel: deal.parcel, to: Some(at), reason, ..Default::default() }),
            env,
        );
    }

    pub(super) fn settle(&mut self, index: usize, settlement: v1::Settlement, env: &mut Env<'_>) {
        let v1::Settlement { deal, entity: settled, pose, teleports, despawn } = settlement;
        let Some(entity) = self.entities.at_mut(index).filter(|entity| entity.lock() == Some(deal)) else { return };
        let (id, rare) = (entity.id(), entity.rare());
        (rare.lock, rare.is_untouched) = (None, rare.is_untouched && settled.is_none());
        // Or a queue of deals would keep its inputs, ticks and timers from ever running.
        if rare.locked_at < env.tick() {
            rare.rests_until = env.tick() + 1;
            self.agenda.book(id, rare.rests_until);
        }
        let changes = settled.map(|settled| read_body(&settled, None)).map(|body| Changes {
            extras: Some(body.extras().clone()),
            components: Some(body.components),
            ticking: Some(body.ticking),
            teleports,
            despawn,
            ..Changes::default()
        });
        self.touch(id);
        self.apply(index, Effects { pose: pose.map(|pose| pose.to_pose()), changes: changes.map(Box::new) }, env);
        self.open_mail(id, env);
    }
}
