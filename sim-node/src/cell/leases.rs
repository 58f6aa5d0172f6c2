//! Secondary engines' leases. None is stored: each lapses unless it is repeated, and the game's handlers take over.

use super::CellScope;
use crate::entities::{Entities, Entity, effects};
use crate::env::Env;
use crate::ledger::Ledger;
use pvw_game::host::{Body, Changes, Effects, PLAYER};
use pvw_game::{Refusal, Result};
use pvw_proto::{Message, v1};
use pvw_world::{Aabb, Address, CellId, EntityId, PatchRect, Time};
use std::collections::BTreeMap;
use std::time::Duration;

const LEASE_LASTS: Duration = Duration::from_secs(1);
const LEASES_MAX: usize = 64;
const SUBJECTS_MAX: usize = 10_000;
const REFUSALS_PER_TICK_MAX: usize = 8;

#[derive(Debug)]
struct Holder {
    gateway: Address,
    number: u64,
    renewed: Time,
    /// `None` once it has ended. It is remembered a while, so that a late renewal cannot bring it back.
    lease: Option<(Aabb, v1::Lease)>,
    refusals: Vec<String>,
}

/// By engine, the oldest first.
#[derive(Debug, Default)]
pub(super) struct Leases(BTreeMap<u64, Holder>);

fn takes(lease: &v1::Lease, body: &Body, component: Option<&str>) -> bool {
    component.map_or(lease.pose && *body.kind != *PLAYER, |name| lease.components.iter().any(|it| it == name))
}

impl Leases {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn regions(&self) -> impl Iterator<Item = PatchRect> {
        self.0.values().filter_map(|holder| Some(PatchRect::covering(&holder.lease.as_ref()?.0)))
    }

    fn holders(&self, body: &Body) -> Vec<(u64, &v1::Lease)> {
        let mut holders = Vec::<(u64, &v1::Lease)>::new();
        for (&engine, (region, lease)) in self.0.iter().filter_map(|(engine, it)| Some((engine, it.lease.as_ref()?))) {
            let is_of_kind = lease.kinds.is_empty() || lease.kinds.iter().any(|kind| **kind == *body.kind);
            let wanted = lease.components.iter().map(|name| Some(&name[..])).chain([None]);
            let mut wanted = wanted.filter(|&part| takes(lease, body, part)).peekable();
            let is_free = |part| holders.iter().all(|(_, older)| !takes(older, body, part));
            if region.contains(body.pose.position) && is_of_kind && wanted.peek().is_some() && wanted.all(is_free) {
                holders.push((engine, lease));
            }
        }
        holders
    }

    /// Of a component, or with `None` of the pose.
    pub fn has(&self, body: &Body, component: Option<&str>) -> bool {
        self.holders(body).iter().any(|(_, lease)| takes(lease, body, component))
    }

    fn held_by(&self, engine: u64, body: &Body) -> Option<&v1::Lease> {
        self.holders(body).into_iter().find(|&(holder, _)| holder == engine).map(|(_, lease)| lease)
    }

    fn refuse(&mut self, cell: CellId, engine: u64, gateway: &Address, fault: String, env: &mut Env<'_>) {
        self.0.remove(&engine);
        env.post.send(gateway, Message::Subjects(v1::Subjects { cell: cell.0, engine, fault, ..Default::default() }));
    }

    /// Shows each engine all that is in its region.
    pub fn serve(&mut self, entities: &Entities, ledger: &Ledger, env: &mut Env<'_>) {
        self.0.retain(|_, holder| env.now - holder.renewed < LEASE_LASTS);
        for engine in Vec::from_iter(self.0.keys().copied()) {
            let Holder { gateway, lease: Some((region, lease)), .. } = &self.0[&engine] else { continue };
            // Those in transit too, so that an engine never finds one in no cell.
            let inside = entities
                .iter()
                .filter(|it| !it.is_offline() && !it.local.is_foreign && region.contains(it.body.pose.position));
            let (inside, gateway) = (Vec::from_iter(inside.take(SUBJECTS_MAX + 1)), gateway.clone());
            if inside.len() > SUBJECTS_MAX {
                let fault = format!("one sim has over {SUBJECTS_MAX} entities in the region; lease a smaller one");
                self.refuse(ledger.id(), engine, &gateway, fault, env);
                continue;
            }
            env.meter.count(inside.len());
            let subject = |Entity { body, .. }: &Entity| {
                let shown = |name: &String| Some((name.clone(), env.logic.component_as_json(body, name, env.guard)?));
                v1::Subject {
                    entity: body.id.to_bits(),
                    kind: body.kind.to_string(),
                    name: body.name().into(),
                    pose: Some((&body.pose).into()),
                    components: lease.components.iter().chain(&lease.reads).filter_map(shown).collect(),
                    held: self.held_by(engine, body).is_some(),
                }
            };
            let (subjects, handoffs) = inside.into_iter().map(|entity| (subject(entity), entity.handoffs)).unzip();
            let refusals = self.0.get_mut(&engine).map(|it| std::mem::take(&mut it.refusals)).unwrap_or_default();
            let (cell, tick, fault) = (ledger.id().0, ledger.tick().0, String::new());
            env.post.send(
                &gateway,
                Message::Subjects(v1::Subjects { cell, engine, tick, subjects, handoffs, refusals, fault }),
            );
        }
    }
}

/// Takes an engine's lease, and then its writes.
pub(super) fn renew(scope: &mut CellScope<'_, '_>, from: &Address, renewal: v1::LeaseRenewal) {
    let (v1::LeaseRenewal { engine, number, lease, writes, .. }, leases) = (renewal, &mut scope.host.leases);
    let mut names = lease.iter().flat_map(|lease| lease.components.iter().chain(&lease.reads));
    let fault = match (leases.0.get(&engine), names.try_for_each(|name| scope.env.logic.check_component(name))) {
        (Some(known), _) if known.number >= number => return,
        (_, Err(unknown)) => Some(unknown.to_string()),
        (known, _) => (known.is_none() && leases.0.len() >= LEASES_MAX)
            .then(|| format!("one place has at most {LEASES_MAX} engines")),
    };
    if let Some(fault) = fault {
        return leases.refuse(scope.ledger.id(), engine, from, fault, scope.env);
    }
    let mut refusals = leases.0.remove(&engine).map(|known| known.refusals).unwrap_or_default();
    let lease = lease.map(|lease| (lease.region(), lease));
    leases.0.insert(engine, Holder { gateway: from.clone(), number, renewed: scope.env.now, lease, refusals: vec![] });
    for one in writes {
        if let (Err(reason), true) = (write(scope, engine, &one), refusals.len() < REFUSALS_PER_TICK_MAX) {
            refusals.push(format!("entity {}: {reason}", one.entity));
        }
    }
    scope.host.leases.0.entry(engine).and_modify(|holder| holder.refusals = refusals);
}

fn write(scope: &mut CellScope<'_, '_>, engine: u64, write: &v1::Write) -> Result {
    let may_change = |(_, it): &(usize, &Entity)| it.is_present() && (it.is_free() || write.components.is_empty());
    let Some((index, Entity { body, .. })) = scope.entities.find(EntityId::from_bits(write.entity)).filter(may_change)
    else {
        return Ok(());
    };
    let Some(lease) = scope.host.leases.held_by(engine, body) else { return Ok(()) };
    let mut parts = write.components.keys().map(|name| Some(&name[..])).chain(write.pose.as_ref().map(|_| None));
    if let Some(part) = parts.find(|&part| !takes(lease, body, part)) {
        return Err(format!("the lease does not take its {:?}", part.unwrap_or("pose")).into());
    }
    let mut components = None;
    for (name, json) in &write.components {
        let all = components.as_ref().unwrap_or(&body.components);
        components = Some(scope.env.logic.component_from_json(all, name, json, scope.env.guard)?);
    }
    let pose = write.pose.as_ref().map(v1::Placing::to_pose).transpose().map_err(Refusal::from)?;
    let changes = components.is_some().then(|| Changes { components, ..Changes::default() }.into());
    effects::apply(scope, index, Effects { pose, changes });
    Ok(())
}
