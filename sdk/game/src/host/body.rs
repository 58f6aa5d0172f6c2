//! The part of an entity that a game sees. It is laid out for a cell to hold a great many plain ones.

use crate::message::wrap;
use crate::{Audience, Component, EntityId, Message, Pose, Result};
use bytes::Bytes;
use pvw_feed::frame::NAME_BYTES_MAX;
use pvw_feed::{Appearance, ComponentRef, Secrets};
use pvw_world::{Place, SpaceId, Tick};
use std::sync::{Arc, LazyLock};

const COMPONENTS_MAX: usize = 64;
const COMPONENTS_BYTES_MAX: usize = 256 << 10;
const NAMES_MAX: usize = 16;
/// What it controls is pinned too.
const PINS_MAX: usize = 63;
pub const TIMERS_MAX: usize = 64;
const TIMER_BYTES_MAX: usize = 4 << 10;
const AUDIENCES: [Audience; 4] = [Audience::Public, Audience::Group, Audience::Owner, Audience::Server];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Body {
    pub id: EntityId,
    pub kind: Arc<str>,
    pub space: SpaceId,
    pub pose: Pose,
    pub components: Components,
    pub extras: Option<Box<Extras>>,
    pub ticking: bool,
}

/// What most entities have none of.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Extras {
    pub name: String,
    /// `None` if it is its own, here and below.
    pub owner: Option<EntityId>,
    pub controls: Option<EntityId>,
    pub groups: Vec<String>,
    pub channels: Vec<String>,
    pub pins: Vec<EntityId>,
    /// The first that is due comes first.
    pub timers: Vec<Timer>,
    pub journey: Option<Box<Journey>>,
    /// Where an avatar goes if its space is deleted: the first of these that still exists.
    pub ways_out: Vec<Place>,
    /// When it last went through a portal.
    pub passed: Tick,
    /// Of an avatar: when it first joined, and when it first ran each input without harm. Quarantine spares the senior.
    pub first_visit: Option<Tick>,
    pub inputs_used: std::collections::BTreeMap<String, Tick>,
}

/// Where an entity is bound for.
#[derive(Clone, Debug, PartialEq)]
pub struct Journey {
    pub cluster: Option<String>,
    /// With a cluster, a gate there.
    pub space: String,
    pub pose: Pose,
    pub began: Tick,
}

/// An encoded message.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Payload {
    pub name: String,
    pub version: u32,
    pub value: Bytes,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Timer {
    pub due: Tick,
    pub is_deferred: bool,
    pub payload: Payload,
}

impl Timer {
    pub(crate) fn new(message: &impl Message) -> Result<Self> {
        Ok(Self { due: Tick::default(), is_deferred: false, payload: wrap(message, TIMER_BYTES_MAX)? })
    }
}

fn add_once<T: PartialEq>(list: &mut Vec<T>, item: T, limit: usize, what: &str) -> Result {
    match list.contains(&item) {
        true => {}
        false if list.len() < limit => list.push(item),
        false => return Err(format!("an entity has at most {limit} {what}s").into()),
    }
    Ok(())
}

fn add_name(names: &mut Vec<String>, name: &str, what: &str) -> Result {
    if !(1..=NAME_BYTES_MAX).contains(&name.len()) {
        return Err(format!("a {what}'s name has 1 to {NAME_BYTES_MAX} bytes").into());
    }
    add_once(names, name.into(), NAMES_MAX, what)
}

impl Extras {
    pub fn join_group(&mut self, group: &str) -> Result {
        add_name(&mut self.groups, group, "group")
    }

    pub(crate) fn listen(&mut self, channel: &str) -> Result {
        add_name(&mut self.channels, channel, "channel")
    }

    pub(crate) fn pin(&mut self, entity: EntityId) -> Result {
        add_once(&mut self.pins, entity, PINS_MAX, "pin")
    }

    pub fn add_timer(&mut self, timer: Timer) -> Result {
        if self.timers.len() >= TIMERS_MAX {
            return Err(format!("an entity has at most {TIMERS_MAX} timers").into());
        }
        self.timers.insert(self.timers.partition_point(|each| each.due <= timer.due), timer);
        Ok(())
    }

    /// As a body holds them.
    pub fn boxed(self) -> Option<Box<Self>> {
        (self != Self::default()).then(|| self.into())
    }
}

impl Body {
    #[inline]
    pub fn extras(&self) -> &Extras {
        static NONE: LazyLock<Extras> = LazyLock::new(Extras::default);
        self.extras.as_deref().unwrap_or_else(|| &NONE)
    }

    #[inline]
    pub fn name(&self) -> &str {
        self.extras.as_ref().map_or("", |extras| &extras.name)
    }

    #[inline]
    pub fn is_block(&self) -> bool {
        self.id == EntityId::default()
    }

    /// If it has one that can be read.
    pub fn get<C: Component>(&self) -> Option<C> {
        crate::component::load(self.components.get(C::NAME)?).ok()
    }

    pub fn appearance(&self) -> Appearance {
        let mut appearance = Appearance::new(&self.kind, self.name(), self.components.meant_for(Audience::Public));
        let [for_groups, for_owner] =
            [Audience::Group, Audience::Owner].map(|few| ComponentRef::pack(self.components.meant_for(few)));
        let Extras { owner, controls, groups, channels, pins, .. } = self.extras();
        let pins = pins.iter().copied().chain(controls.filter(|id| !pins.contains(id))).collect();
        let (groups, channels) = (groups.clone(), channels.clone());
        let secrets =
            Secrets { owner: EntityId::default(), controls: *controls, groups, channels, pins, for_groups, for_owner };
        if secrets != Secrets::default() {
            appearance.secrets = Some(Secrets { owner: owner.unwrap_or(self.id), ..secrets }.into());
        }
        appearance
    }
}

/// All of an entity's components in one allocation. Each is its audience, the lengths of its name and its value, its
/// version, its name and its value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Components(Box<[u8]>);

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
        let mut out = Vec::new();
        for (audience, ComponentRef { name, version, value }) in all {
            let name = &name[..name.floor_char_boundary(u8::MAX.into())];
            out.extend([audience as u8, name.len() as u8]);
            out.extend([value.len() as u32, version].map(u32::to_le_bytes).as_flattened());
            [name.as_bytes(), value].into_iter().for_each(|bytes| out.extend_from_slice(bytes));
        }
        // A copy, since shrinking in place leaves the allocator a gap behind each.
        Self(out[..].into())
    }
}

impl Components {
    #[inline]
    fn packed(&self) -> impl Iterator<Item = Packed<'_>> {
        let mut rest = &self.0[..];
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

    /// Reads its first byte and its last, which brings a small one into the cache.
    #[inline]
    pub fn ends(&self) -> u8 {
        self.0.first().zip(self.0.last()).map_or(0, |(first, last)| first ^ last)
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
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
