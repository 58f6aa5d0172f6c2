//! Reads values that another version of the game wrote, and writes values that it can read.

use crate::host::{check_size, decode, encode};
use crate::{Data, Result};
use bytes::Bytes;
use rmpv::Value;
use serde::de::DeserializeOwned;

type Renames = &'static [(&'static str, &'static str)];

/// A value that an earlier version of the game wrote.
#[derive(Clone, Copy, Debug)]
pub struct Old<'a> {
    name: &'static str,
    renamed: Renames,
    version: u32,
    value: &'a [u8],
}

impl Old<'_> {
    /// The `VERSION` that it was written with.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// Reads it as any type that has its fields. A renamed field is there under both of its names.
    #[inline]
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        match self.renamed {
            [] => decode(self.name, self.value),
            // An older program changes only the old name, so that one is never stale.
            renamed => decode(self.name, &copy_fields(self.value, renamed.iter().copied())?),
        }
    }
}

/// What components and messages have in common.
pub(crate) struct Format<T> {
    pub name: &'static str,
    pub version: u32,
    pub renamed: Renames,
    pub migrate: fn(Old<'_>) -> Result<T>,
}

impl<T: Data> Format<T> {
    #[inline]
    pub fn read(&self, version: u32, value: &[u8]) -> Result<T> {
        let old = Old { name: self.name, renamed: self.renamed, version, value };
        let outcome = if version < self.version { (self.migrate)(old) } else { old.read() };
        outcome.map_err(|cause| match version == self.version {
            true => cause,
            false => {
                format!("version {version} of {} cannot be read as version {}: {cause}", self.name, self.version).into()
            }
        })
    }

    pub fn write(&self, value: &T, limit: usize) -> Result<Bytes> {
        let bytes = encode(self.name, value, limit)?;
        if self.renamed.is_empty() {
            return Ok(bytes);
        }
        check_size(self.name, copy_fields(&bytes, self.renamed.iter().rev().map(|&(old, new)| (new, old)))?, limit)
    }

    /// `ours`, with the fields of `newer` that do not survive being read and written here.
    pub fn keep_unknown(&self, newer: &[u8], ours: &[u8]) -> Result<Bytes> {
        let known = self.write(&self.read(u32::MAX, newer)?, usize::MAX)?;
        let mut ours = parse(ours)?;
        graft(parse(newer)?, &parse(&known)?, &mut ours);
        print(&ours).map(Bytes::from)
    }
}

fn parse(mut bytes: &[u8]) -> Result<Value> {
    rmpv::decode::read_value(&mut bytes).map_err(|error| error.to_string().into())
}

fn print(value: &Value) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, value).map_err(|error| error.to_string())?;
    Ok(bytes)
}

fn copy_fields(bytes: &[u8], pairs: impl Iterator<Item = (&'static str, &'static str)>) -> Result<Vec<u8>> {
    let mut value = parse(bytes)?;
    if let Value::Map(fields) = &mut value {
        for (from, to) in pairs {
            if let Some((_, copy)) = fields.iter().find(|(name, _)| name.as_str() == Some(from)).cloned() {
                fields.retain(|(name, _)| name.as_str() != Some(to));
                fields.push((to.into(), copy));
            }
        }
    }
    print(&value)
}

fn graft(newer: Value, known: &Value, ours: &mut Value) {
    match (newer, known, ours) {
        (Value::Map(newer), Value::Map(known), Value::Map(ours)) => {
            for (key, value) in newer {
                match (known.iter().find(|each| each.0 == key), ours.iter_mut().find(|each| each.0 == key)) {
                    (Some((_, known)), Some((_, ours))) => graft(value, known, ours),
                    (None, None) => ours.push((key, value)),
                    _ => {}
                }
            }
        }
        // An item that is unchanged is found wherever it has moved. A changed one is taken for what was in its place.
        (Value::Array(newer), Value::Array(known), Value::Array(ours)) => {
            let mut before: Vec<_> = newer.into_iter().zip(known).map(Some).collect();
            let mut take_equal = |item: &Value| before.iter_mut().find_map(|old| old.take_if(|old| old.1 == item));
            let matches: Vec<_> = ours.iter().map(&mut take_equal).collect();
            let is_aligned = before.len() == ours.len();
            for (index, (item, found)) in ours.iter_mut().zip(matches).enumerate() {
                if let Some((newer, known)) = found.or_else(|| before.get_mut(index).filter(|_| is_aligned)?.take()) {
                    graft(newer, known, item);
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use crate::component::{load, store};
    use crate::host::Components;
    use crate::{Component, Old, Result};
    use serde::{Deserialize, Serialize};
    use std::collections::BTreeMap;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Bag1 {
        coins: u32,
        items: Vec<Item1>,
        notes: BTreeMap<String, u8>,
    }

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Item1 {
        name: String,
    }

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Bag2 {
        gold: u32,
        items: Vec<Item2>,
        notes: BTreeMap<String, u8>,
        slots: u32,
    }

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Item2 {
        name: String,
        #[serde(default)]
        wear: u8,
    }

    impl Component for Bag1 {
        const NAME: &'static str = "bag";
    }

    impl Component for Bag2 {
        const NAME: &'static str = "bag";
        const VERSION: u32 = 2;
        const RENAMED: &'static [(&'static str, &'static str)] = &[("coins", "gold")];

        fn migrate(old: Old<'_>) -> Result<Self> {
            let Bag1 { coins, items, notes } = old.read()?;
            Ok(Self { gold: coins, items: items.into_iter().map(|old| item(&old.name, 0)).collect(), notes, slots: 8 })
        }
    }

    fn item(name: &str, wear: u8) -> Item2 {
        Item2 { name: name.into(), wear }
    }

    fn read<C: Component>(all: &Components) -> C {
        load(all.get("bag").unwrap()).unwrap()
    }

    #[test]
    fn an_older_program_changes_what_it_knows_and_keeps_the_rest() {
        let notes = BTreeMap::from([("a".into(), 1), ("b".into(), 2)]);
        let newer = Bag2 { gold: 5, items: vec![item("axe", 3), item("bow", 7)], notes, slots: 20 };
        let stored = store(&Components::default(), &newer).unwrap();

        let mut older: Bag1 = read(&stored);
        older.coins += 1;
        older.items.remove(0);
        older.items.push(Item1 { name: "cap".into() });
        older.notes.remove("a");

        let expected =
            Bag2 { gold: 6, items: vec![item("bow", 7), item("cap", 0)], notes: [("b".into(), 2)].into(), slots: 20 };
        assert_eq!(read::<Bag2>(&store(&stored, &older).unwrap()), expected);
    }

    #[test]
    fn an_earlier_version_is_migrated() {
        let stored = store(&Components::default(), &Bag1 { coins: 4, items: vec![], notes: BTreeMap::new() }).unwrap();
        assert_eq!(read::<Bag2>(&stored), Bag2 { gold: 4, items: vec![], notes: BTreeMap::new(), slots: 8 });
    }
}
