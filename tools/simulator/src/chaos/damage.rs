//! Flips bits in stored objects, and puts them right again.

use bytes::Bytes;
use pvw_store::{MemoryStore, names};

/// An object that has been damaged, with its good and its bad bytes.
pub(super) struct Damage(String, Bytes, Bytes);

impl std::fmt::Debug for Damage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl Damage {
    /// Each folder is as likely as any other. Of the topologies it takes the newest, if there is one before that.
    pub fn inflict(store: &MemoryStore, rng: &mut fastrand::Rng, spares_topology: bool) -> Option<Self> {
        let folders = [
            names::CHUNKS,
            names::REGION_INDEXES,
            names::CELLS,
            names::CELLS,
            names::PAGES,
            names::TABLES,
            names::TOMBSTONES,
            names::TOPOLOGIES,
        ];
        let (folder, objects) = (rng.choice(folders)?, &mut *store.objects.borrow_mut());
        let inside = Vec::from_iter(objects.keys().filter(|name| name.starts_with(folder)).cloned());
        let name = match folder {
            names::TOPOLOGIES => inside.into_iter().skip(1).next_back().filter(|_| !spares_topology)?,
            _ => rng.choice(inside)?,
        };
        let (good, mut bad) = (objects[&name].clone(), objects[&name].to_vec());
        bad[rng.usize(..good.len())] ^= 1 << rng.u8(..8);
        objects.insert(name.clone(), bad.clone().into());
        Some(Self(name, good, bad.into()))
    }

    /// Unless the world has deleted or replaced it meanwhile.
    pub fn put_right(self, store: &MemoryStore) {
        let Self(name, good, bad) = self;
        store
            .objects
            .borrow_mut()
            .get_mut(&name)
            .filter(|object| **object == bad)
            .into_iter()
            .for_each(|it| *it = good.clone());
    }
}
