//! Runs a game's engine, and tells it who has come and gone.

use super::guard::Name;
use super::logic::named;
use super::{Effects, Surroundings};
use crate::{Engine, EntityId, Game, Rules, Scene};
use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

const NAME: Name = ["engine", ""];

/// Each entity, with whether it is the cell's own.
type Present = BTreeMap<EntityId, bool>;

pub trait HostedEngine: Send {
    fn as_any(&self) -> Option<&dyn Any>;
    fn tick(&mut self, present: Present, around: &dyn Surroundings) -> BTreeMap<EntityId, Effects>;
}

pub(super) struct Running<G: Game> {
    pub game: Arc<G>,
    pub rules: Arc<Rules<G>>,
    pub kind: Arc<str>,
    /// So that a quarantine stops this cell's engine, and no other.
    pub place: String,
    /// With what it has been shown. `None` until it is made, and after a panic.
    pub state: Option<(Box<dyn Engine<G>>, Present)>,
}

impl<G: Game> HostedEngine for Running<G> {
    fn as_any(&self) -> Option<&dyn Any> {
        self.state.as_ref().map(|(engine, _)| &**engine as &dyn Any)
    }

    fn tick(&mut self, present: Present, around: &dyn Surroundings) -> BTreeMap<EntityId, Effects> {
        let (last, mut scene) =
            (self.state.take(), Scene { rules: &self.rules, surroundings: around, staged: BTreeMap::new() });
        // Each call is timed alone, since filling a new engine may well take longer than one handler may.
        let (guard, subject) = (around.guard(), named(&self.kind, &self.place));
        let run = || {
            let make = || guard.run(NAME, subject, || Some(self.rules.engine.as_ref()?(&self.game))).ok()?;
            let (mut engine, known) = last.or_else(|| Some((make()?, BTreeMap::new())))?;
            for (&id, _) in known.iter().filter(|&(id, was)| present.get(id) != Some(was)) {
                guard.run(NAME, subject, || engine.left(id)).ok()?;
            }
            let new = present.iter().filter(|&(id, is)| known.get(id) != Some(is));
            for entity in new.filter_map(|(&id, _)| around.find(id)) {
                guard.run(NAME, subject, || engine.arrived(&scene, entity)).ok()?;
            }
            guard.run(NAME, subject, || engine.tick(&mut scene)).ok()?;
            Some(engine)
        };
        let engine = run();
        self.state = engine.map(|engine| (engine, present));
        if self.state.is_some() { scene.staged } else { BTreeMap::new() }
    }
}
