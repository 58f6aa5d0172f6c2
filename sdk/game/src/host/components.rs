//! One entity's components: encoded, as they are stored and sent, and decoded once a handler has borrowed them.

use crate::component::load;
use crate::{Audience, Component, Result};
use pvw_feed::ComponentRef;
use pvw_world::prefetch_start;
use std::any::Any;
use std::fmt;
use std::sync::OnceLock;

const COMPONENTS_MAX: usize = 64;
const COMPONENTS_BYTES_MAX: usize = 256 << 10;

const AUDIENCES: [Audience; 4] = [Audience::Public, Audience::Group, Audience::Owner, Audience::Server];

/// All of an entity's components in one allocation. Each is its audience, the lengths of its name and its value, its
/// version, its name and its value.
#[derive(Debug, Default)]
pub struct Components {
    packed: Box<[u8]>,
    decoded: Chain,
}

/// The values that handlers have borrowed. Each is decoded once, and kept until its bytes change. The next value then
/// takes its place, so those of entities that were made together stay together in memory.
type Chain = OnceLock<Box<Decoded<dyn Slot>>>;

#[derive(Debug)]
struct Decoded<T: ?Sized> {
    name: &'static str,
    next: Chain,
    slot: T,
}

trait Slot: Any + Send + Sync {
    fn clear(&mut self);
}

impl<C: Component + Sync> Slot for OnceLock<C> {
    fn clear(&mut self) {
        self.take();
    }
}

impl fmt::Debug for dyn Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Slot")
    }
}

impl Clone for Components {
    fn clone(&self) -> Self {
        Self { packed: self.packed.clone(), decoded: Chain::new() }
    }
}

impl PartialEq for Components {
    fn eq(&self, other: &Self) -> bool {
        self.packed == other.packed
    }
}

struct Packed<'a> {
    audience: u8,
    version: u32,
    name: &'a [u8],
    value: &'a [u8],
}

impl<'a> Packed<'a> {
    #[inline]
    fn split_off(rest: &mut &'a [u8]) -> Option<Self> {
        let (&[audience, name, a, b, c, d, version @ ..], tail) = rest.split_first_chunk::<10>()?;
        let (name, tail) = tail.split_at_checked(name.into())?;
        let value;
        (value, *rest) = tail.split_at_checked(u32::from_le_bytes([a, b, c, d]) as usize)?;
        Some(Self { audience, version: u32::from_le_bytes(version), name, value })
    }
}

impl<'a> FromIterator<(Audience, ComponentRef<'a>)> for Components {
    fn from_iter<I: IntoIterator<Item = (Audience, ComponentRef<'a>)>>(all: I) -> Self {
        let mut out = Vec::with_capacity(256);
        for (audience, ComponentRef { name, version, value }) in all {
            let name = &name[..name.floor_char_boundary(u8::MAX.into())];
            out.extend([audience as u8, name.len() as u8]);
            out.extend([value.len() as u32, version].map(u32::to_le_bytes).as_flattened());
            [name.as_bytes(), value].into_iter().for_each(|bytes| out.extend_from_slice(bytes));
        }
        // A copy, since shrinking in place leaves the allocator a gap behind each.
        Self { packed: out[..].into(), decoded: Chain::new() }
    }
}

impl Components {
    #[inline]
    fn packed(&self) -> impl Iterator<Item = Packed<'_>> {
        let mut rest = &self.packed[..];
        std::iter::from_fn(move || Packed::split_off(&mut rest))
    }

    pub fn iter(&self) -> impl Iterator<Item = (Audience, ComponentRef<'_>)> {
        self.packed().map(|Packed { audience, version, name, value }| {
            (
                AUDIENCES[usize::from(audience)],
                ComponentRef { name: str::from_utf8(name).unwrap_or_default(), version, value },
            )
        })
    }

    pub fn meant_for(&self, audience: Audience) -> impl Iterator<Item = ComponentRef<'_>> {
        self.iter().filter(move |each| each.0 == audience).map(|each| each.1)
    }

    #[inline]
    pub fn get<'a>(&'a self, name: &'a str) -> Option<ComponentRef<'a>> {
        let found = self.packed().find(|each| each.name == name.as_bytes())?;
        Some(ComponentRef { name, version: found.version, value: found.value })
    }

    #[inline]
    fn slot<C: Component>(&self) -> Option<&OnceLock<C>> {
        let mut all = std::iter::successors(self.decoded.get(), |last| last.next.get());
        all.find_map(|each| (&each.slot as &dyn Any).downcast_ref())
    }

    /// If it has been [borrowed](Self::borrow) since it changed.
    #[inline]
    pub(crate) fn decoded<C: Component>(&self) -> Option<&C> {
        self.slot()?.get()
    }

    pub(crate) fn borrow<C: Component + Sync>(&self) -> Result<Option<&C>> {
        if let Some(found) = self.get(C::NAME).filter(|_| self.decoded::<C>().is_none()) {
            let value = load::<C>(found)?;
            if self.slot::<C>().is_none() {
                self.keep(Box::new(Decoded { name: C::NAME, next: Chain::new(), slot: OnceLock::<C>::new() }));
            }
            return Ok(self.slot().map(|slot| slot.get_or_init(|| value)));
        }
        Ok(self.decoded())
    }

    fn keep(&self, decoded: Box<Decoded<dyn Slot>>) {
        let links = std::iter::successors(Some(&self.decoded), |link| Some(&link.get()?.next));
        links.last().unwrap_or(&self.decoded).get_or_init(|| decoded);
    }

    /// Keeps the decoded values of those that are the same in `new`.
    pub fn replace(&mut self, new: Self) {
        let mut old = std::mem::replace(self, Self { decoded: Chain::new(), ..new });
        let mut next = old.decoded.take();
        while let Some(mut decoded) = next {
            next = decoded.next.take();
            let Some(now) = self.get(decoded.name) else { continue };
            if Some(now) != old.get(decoded.name) {
                decoded.slot.clear();
            }
            self.keep(decoded);
        }
    }

    /// Of what a handler is likely to read.
    #[inline]
    pub fn prefetch(&self) {
        match self.decoded.get() {
            Some(decoded) => prefetch_start::<64>(&**decoded),
            None => prefetch_start::<64>(&*self.packed),
        }
    }

    pub fn bytes(&self) -> usize {
        self.packed.len()
    }

    /// One that is replaced keeps its place, so that writing the same value changes nothing.
    pub(crate) fn with(&self, audience: Audience, new: ComponentRef<'_>) -> Result<Self> {
        let replaced = self.iter().map(|old| if old.1.name == new.name { (audience, new) } else { old });
        let all: Self = replaced.chain(self.get(new.name).is_none().then_some((audience, new))).collect();
        if all.packed().count() > COMPONENTS_MAX || all.bytes() > COMPONENTS_BYTES_MAX {
            let limit = format!("{COMPONENTS_MAX} components, of {COMPONENTS_BYTES_MAX} bytes together");
            return Err(format!("{} does not fit: an entity has at most {limit}", new.name).into());
        }
        Ok(all)
    }

    pub fn without(&self, name: &str) -> Self {
        self.iter().filter(|(_, each)| each.name != name).collect()
    }
}
