//! Tells a game of each component that comes, changes or goes.

use crate::{Entity, View};
use pvw_game::{Component, EntityId};
use rustc_hash::FxHashMap;

#[allow(clippy::type_complexity)]
pub(crate) enum Hook<C> {
    Add(Box<dyn FnMut(&Entity, &C) + Send>),
    #[allow(clippy::type_complexity)]
    Change(Box<dyn FnMut(&Entity, &C, &C) + Send>),
    Remove(Box<dyn FnMut(EntityId, &C) + Send>),
}

/// It is shown each entity that may differ from when it last looked.
pub(crate) type Watcher = Box<dyn FnMut(&View, EntityId) + Send>;

pub(crate) fn watcher<C: Component>(mut hook: Hook<C>) -> Watcher {
    let mut known = FxHashMap::<EntityId, (Vec<u8>, C)>::default();
    Box::new(move |view, id| {
        let entity = view.get(id);
        let bytes = entity.and_then(|entity| entity.encoded(C::NAME));
        if bytes == known.get(&id).map(|(bytes, _)| &bytes[..]) {
            return;
        }
        let (old, new) = (known.remove(&id), entity.and_then(|entity| Some((entity, entity.get::<C>()?))));
        match (&mut hook, &old, &new) {
            (Hook::Add(call), None, Some((entity, new))) => call(entity, new),
            (Hook::Change(call), Some((_, old)), Some((entity, new))) => call(entity, old, new),
            (Hook::Remove(call), Some((_, old)), None) => call(id, old),
            _ => {}
        }
        known.extend(bytes.zip(new).map(|(bytes, (_, new))| (id, (bytes.into(), new))));
    })
}
