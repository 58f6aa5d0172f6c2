//! Lists of encoded components, and the changes between two.
//!
//! A change names a component by its place in the reader's own copy, and a field by its place in that value. So it needs
//! no schema, and is right whichever builds of a game are running.

use crate::delta::{Splice, splices};
use crate::wire::{Cursor, Malformed, Put};
use std::sync::Arc;

/// Far above what an entity may have, so that changes cannot make a reader's copy grow for ever.
const LIST_BYTES_MAX: usize = 1 << 20;

/// In the head of an edit.
const MORE: u8 = 1;
const LONG: u8 = 2;
/// What a long edit does.
const REMOVE: u64 = 0;
const INSERT: u64 = 1;
const SPLICE: u64 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ComponentRef<'a> {
    pub name: &'a str,
    pub version: u32,
    pub value: &'a [u8],
}

/// How far a reader's copy of one component may be behind, where its entity's tier allows as much.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ComponentBounds {
    /// In ticks.
    pub staleness: u64,
    /// What each change counts for against the tier's numerical bound.
    pub weight: f32,
    /// In patches from the centre of a view. It is a power of two.
    pub reach: u32,
}

impl<'a> ComponentRef<'a> {
    /// Two such lists, end to end, are one too.
    pub fn pack(components: impl Iterator<Item = Self>) -> Vec<u8> {
        let mut out = Vec::new();
        components.for_each(|component| component.write(None, &mut out));
        out
    }

    pub fn write(self, bounds: Option<ComponentBounds>, out: &mut Vec<u8>) {
        out.bytes(self.name.as_bytes());
        out.unsigned(u64::from(self.version) << 1 | u64::from(bounds.is_some()));
        if let Some(ComponentBounds { staleness, weight, reach }) = bounds {
            out.unsigned(staleness);
            out.raw(&weight.to_le_bytes());
            out.unsigned(reach.into());
        }
        out.bytes(self.value);
    }

    pub fn find(packed: &'a [u8], name: &'a str) -> Option<Self> {
        let Packed { version, value, .. } = Packed::all(packed).find(|each| each.name == name.as_bytes())?;
        Some(Self { name, version, value })
    }
}

/// One component where it lies in a list.
#[derive(Clone, Copy)]
struct Packed<'a> {
    whole: &'a [u8],
    /// All before its value: the next three.
    head: &'a [u8],
    name: &'a [u8],
    version: u32,
    bounds: Option<ComponentBounds>,
    value: &'a [u8],
}

impl<'a> Packed<'a> {
    #[inline]
    fn read(from: &mut Cursor<'a>) -> Result<Self, Malformed> {
        let (start, name, version) = (from.0, from.bytes()?, from.unsigned()?);
        let read_bounds = || -> Result<_, Malformed> {
            let (staleness, weight) = (from.unsigned()?, f32::from_le_bytes(from.array()?));
            Ok(ComponentBounds { staleness, weight, reach: from.small()? })
        };
        let bounds = (version & 1 == 1).then(read_bounds).transpose()?;
        let (head, value) = (&start[..start.len() - from.0.len()], from.bytes()?);
        let whole = &start[..start.len() - from.0.len()];
        Ok(Self { whole, head, name, version: (version >> 1) as u32, bounds, value })
    }

    /// Stops at the first that does not decode.
    fn all(packed: &'a [u8]) -> impl Iterator<Item = Self> + Clone {
        let mut rest = Cursor(packed);
        std::iter::from_fn(move || Self::read(&mut rest).inspect_err(|_| rest = Cursor(&[])).ok())
    }
}

/// Packed components, which all who have them share.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ComponentList(Option<Arc<[u8]>>);

impl From<&[u8]> for ComponentList {
    fn from(packed: &[u8]) -> Self {
        Self((!packed.is_empty()).then(|| packed.into()))
    }
}

impl ComponentList {
    pub const EMPTY: Self = Self(None);

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    #[inline]
    pub fn packed(&self) -> &[u8] {
        self.0.as_deref().unwrap_or_default()
    }

    #[inline]
    pub fn get<'a>(&'a self, name: &'a str) -> Option<ComponentRef<'a>> {
        ComponentRef::find(self.packed(), name)
    }

    /// Itself if that is what `packed` has, so that comparing the two takes no time.
    pub fn replaced_by(&self, packed: &[u8]) -> Self {
        if self.packed() == packed { self.clone() } else { packed.into() }
    }

    /// Those that reach so many patches.
    pub fn within(&self, distance: u32) -> Self {
        let reaches = |each: &Packed<'_>| each.bounds.is_none_or(|bounds| distance <= bounds.reach);
        if Packed::all(self.packed()).all(|each| reaches(&each)) {
            return self.clone();
        }
        Vec::from_iter(Packed::all(self.packed()).filter(reaches).map(|each| each.whole)).concat()[..].into()
    }

    /// The bounds of each component that has come, gone or changed since `before`.
    pub(crate) fn changed_bounds<'a>(&'a self, before: &'a Self) -> impl Iterator<Item = ComponentBounds> {
        let (old, new) = (Packed::all(before.packed()), Packed::all(self.packed()));
        let (all_old, all_new) = (old.clone(), new.clone());
        let gone = old.filter(move |old| all_new.clone().all(|new| new.head != old.head));
        new.filter(move |new| all_old.clone().all(|old| old.whole != new.whole)).chain(gone).filter_map(|it| it.bounds)
    }

    /// Writes what turns `before` into this.
    pub fn write_change(&self, before: &Self, out: &mut Vec<u8>) {
        let old = Packed::all(before.packed());
        let (count, mut new) = (old.clone().count(), Cursor(self.packed()));
        let mut edits = Edits { out, places: count + 1, last_head: None };
        for (index, old) in old.enumerate() {
            let mut ahead = new;
            let same = std::iter::from_fn(|| Packed::read(&mut ahead).ok()).find(|new| new.head == old.head);
            let Some(same) = same else {
                edits.start_long(index, 0, REMOVE);
                continue;
            };
            let added = &new.0[..new.0.len() - ahead.0.len() - same.whole.len()];
            if !added.is_empty() {
                edits.start_long(index, 0, INSERT).bytes(added);
            }
            if old.value != same.value {
                splices(old.value, same.value).for_each(|splice| edits.splice(index, splice));
            }
            new = ahead;
        }
        // A change has at least one edit.
        if !new.0.is_empty() || edits.last_head.is_none() {
            edits.start_long(count, 0, INSERT).bytes(new.0);
        }
    }

    /// This, with a change that is all of `bytes`.
    pub fn changed_by(&self, bytes: &[u8]) -> Result<Self, Malformed> {
        self.read_change(&mut Cursor(bytes))
    }

    pub(crate) fn read_change(&self, from: &mut Cursor<'_>) -> Result<Self, Malformed> {
        let places = Packed::all(self.packed()).count() as u32 + 1;
        let out = Vec::with_capacity(self.packed().len());
        let mut merge = Merge { old: Cursor(self.packed()), next: 0, open: None, value: Vec::new(), out };
        loop {
            let head = from.small()?;
            let (index, kept) = ((head >> 2) % places, ((head >> 2) / places) as usize);
            match (head as u8 & LONG != 0).then(|| from.small()).transpose()?.map(u64::from) {
                None => merge.splice(index, Splice { kept, removed: 1, inserted: from.take(1)? })?,
                Some(REMOVE) => merge.advance_to(index).and_then(|()| merge.take_next()).map(drop)?,
                Some(INSERT) => merge.advance_to(index).and_then(|()| from.bytes()).map(|it| merge.out.raw(it))?,
                Some(code) => {
                    merge.splice(index, Splice { kept, removed: (code - SPLICE) as usize, inserted: from.bytes()? })?
                }
            }
            if head as u8 & MORE == 0 {
                return merge.finish();
            }
        }
    }
}

/// One change being written.
struct Edits<'a> {
    out: &'a mut Vec<u8>,
    /// One for each old component, and one for the end.
    places: usize,
    last_head: Option<usize>,
}

impl Edits<'_> {
    fn start(&mut self, index: usize, kept: usize, form: u8) -> &mut Vec<u8> {
        self.last_head.replace(self.out.len()).into_iter().for_each(|last| self.out[last] |= MORE);
        self.out.unsigned(((kept * self.places + index) as u64) << 2 | u64::from(form));
        self.out
    }

    fn start_long(&mut self, index: usize, kept: usize, code: u64) -> &mut Vec<u8> {
        self.start(index, kept, LONG).unsigned(code);
        self.out
    }

    fn splice(&mut self, index: usize, Splice { kept, removed, inserted }: Splice<'_>) {
        match (removed, inserted) {
            (1, &[byte]) => self.start(index, kept, 0).push(byte),
            _ => self.start_long(index, kept, SPLICE + removed as u64).bytes(inserted),
        }
    }
}

/// One change being applied, in one pass over the old list.
struct Merge<'a> {
    old: Cursor<'a>,
    /// The index of the first component in `old`.
    next: u32,
    /// What is left of the value that is being edited, whose new bytes gather in `value`.
    open: Option<Cursor<'a>>,
    value: Vec<u8>,
    out: Vec<u8>,
}

impl<'a> Merge<'a> {
    fn take_next(&mut self) -> Result<Packed<'a>, Malformed> {
        self.next += 1;
        Packed::read(&mut self.old).map_err(|_| Malformed("a change names a component that is not there"))
    }

    fn close(&mut self) {
        if let Some(rest) = self.open.take() {
            self.value.raw(rest.0);
            self.out.bytes(&self.value);
            self.value.clear();
        }
    }

    fn advance_to(&mut self, index: u32) -> Result<(), Malformed> {
        self.close();
        if index < self.next {
            return Err(Malformed("a change has its edits out of order"));
        }
        (self.next..index).try_for_each(|_| self.take_next().map(|kept| self.out.raw(kept.whole)))
    }

    fn splice(&mut self, index: u32, splice: Splice<'_>) -> Result<(), Malformed> {
        let mut rest = match self.open.take_if(|_| index + 1 == self.next) {
            Some(rest) => rest,
            None => {
                self.advance_to(index)?;
                let old = self.take_next()?;
                self.out.raw(old.head);
                Cursor(old.value)
            }
        };
        splice.apply(&mut rest, &mut self.value).map(|()| self.open = Some(rest))
    }

    fn finish(mut self) -> Result<ComponentList, Malformed> {
        self.close();
        self.out.raw(self.old.0);
        if self.out.len() > LIST_BYTES_MAX {
            Err(Malformed("components take over 1 MiB"))
        } else {
            Ok(self.out[..].into())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn list<'a>(components: impl IntoIterator<Item = (&'a str, u32, &'a [u8])>) -> ComponentList {
        let each = components.into_iter().map(|(name, version, value)| ComponentRef { name, version, value });
        ComponentRef::pack(each)[..].into()
    }

    #[test]
    fn one_byte_beside_2000_costs_two() {
        let [old, new] = [1, 2].map(|byte| list([("story", 1, &[9; 2000][..]), ("health", 1, &[0xcc, byte])]));
        let mut change = Vec::new();
        new.write_change(&old, &mut change);
        assert_eq!((change.len(), old.changed_by(&change)), (2, Ok(new)));
    }

    fn any_list() -> impl Strategy<Value = ComponentList> {
        let component = (0..5usize, 1..3u32, prop::collection::vec(0..3u8, 0..150));
        prop::collection::vec(component, 0..6).prop_map(|all| {
            list(all.iter().map(|(name, version, value)| (&"abcde"[*name..][..1], *version, &value[..])))
        })
    }

    proptest! {
        #[test]
        fn a_change_turns_any_list_into_any_other(old in any_list(), new in any_list()) {
            for new in [new, old.clone()] {
                let mut change = Vec::new();
                new.write_change(&old, &mut change);
                let mut from = Cursor(&change);
                prop_assert_eq!((old.read_change(&mut from), from.0.len()), (Ok(new), 0));
            }
        }

        #[test]
        fn noise_is_refused_or_adds_no_more_than_it_has(old in any_list(), noise in prop::collection::vec(0..24u8, 0..12)) {
            let grown = old.changed_by(&noise).map_or(0, |new| new.packed().len());
            prop_assert!(grown <= old.packed().len() + noise.len());
        }
    }
}
