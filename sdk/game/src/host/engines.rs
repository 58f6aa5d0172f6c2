//! Runs a game's engine, and tells it who has come and gone.

use super::logic::named;
use super::{Effects, Surroundings};
use crate::{Engine, EntityId, Game, Rules, Scene};
use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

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
        let run = || {
            let (mut engine, known) =
                last.or_else(|| Some((self.rules.engine.as_ref()?(&self.game), BTreeMap::new())))?;
            known.iter().filter(|&(id, was)| present.get(id) != Some(was)).for_each(|(&id, _)| engine.left(id));
            let new = present.iter().filter(|&(id, is)| known.get(id) != Some(is));
            new.filter_map(|(&id, _)| around.find(id)).for_each(|entity| engine.arrived(&scene, entity));
            engine.tick(&mut scene);
            Some(engine)
        };
        let engine = around.guard().run(["engine", ""], named(&self.kind, ""), run).ok().flatten();
        self.state = engine.map(|engine| (engine, present));
        if self.state.is_some() { scene.staged } else { BTreeMap::new() }
    }
}
