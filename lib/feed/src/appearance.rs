//! What may be known of an entity, pose aside.

use crate::wire::{Cursor, Malformed, Put};
use pvw_world::EntityId;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ComponentRef<'a> {
    pub name: &'a str,
    pub version: u32,
    pub value: &'a [u8],
}

impl<'a> ComponentRef<'a> {
    /// Two such lists, end to end, are one too.
    pub fn pack(components: impl Iterator<Item = Self>) -> Vec<u8> {
        let mut out = Vec::new();
        for component in components {
            out.bytes(component.name.as_bytes());
            out.unsigned(component.version.into());
            out.bytes(component.value);
        }
        out
    }

    pub fn all(packed: &'a [u8]) -> impl Iterator<Item = Self> {
        let mut rest = Cursor(packed);
        std::iter::from_fn(move || {
            Some(Self { name: rest.text().ok()?, version: rest.small().ok()?, value: rest.bytes().ok()? })
        })
    }

    pub fn find(packed: &'a [u8], name: &str) -> Option<Self> {
        Self::all(packed).find(|component| component.name == name)
    }
}

/// What a proxy must know of an entity to decide who sees what. It is never written to a client whole.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Secrets {
    /// The avatar whose player sees all of it that any client may.
    pub owner: EntityId,
    /// What an avatar's player moves, if not the avatar.
    pub controls: Option<EntityId>,
    pub groups: Vec<String>,
    pub channels: Vec<String>,
    /// What an avatar's player follows exactly, at any distance.
    pub pins: Vec<EntityId>,
    /// Packed components.
    pub for_groups: Vec<u8>,
    pub for_owner: Vec<u8>,
}

/// A kind, a name and public components; and between servers, any secrets.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Appearance {
    pub(crate) public: Arc<[u8]>,
    pub secrets: Option<Arc<Secrets>>,
}

impl Appearance {
    pub fn new<'a>(kind: &str, name: &str, components: impl Iterator<Item = ComponentRef<'a>>) -> Self {
        let mut out = Vec::new();
        out.bytes(kind.as_bytes());
        out.bytes(name.as_bytes());
        out.raw(&ComponentRef::pack(components));
        Self { public: out.into(), secrets: None }
    }

    /// Whatever does not decode reads as empty.
    fn parts(&self) -> (&str, &str, &[u8]) {
        let mut rest = Cursor(&self.public);
        (rest.text().unwrap_or_default(), rest.text().unwrap_or_default(), rest.0)
    }

    pub fn kind(&self) -> &str {
        self.parts().0
    }

    pub fn name(&self) -> &str {
        self.parts().1
    }

    /// Among the public ones.
    pub fn component(&self, name: &str) -> Option<ComponentRef<'_>> {
        ComponentRef::find(self.parts().2, name)
    }

    pub fn components(&self) -> impl Iterator<Item = ComponentRef<'_>> {
        ComponentRef::all(self.parts().2)
    }

    pub fn looks_like(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.public, &other.public) || self.public == other.public
    }

    pub(crate) fn write(&self, readers: Readers, out: &mut Vec<u8>) {
        out.bytes(&self.public);
        if readers == Readers::Servers {
            out.push(self.secrets.is_some().into());
            self.secrets.iter().for_each(|secrets| secrets.write(out));
        }
    }

    pub(crate) fn read(readers: Readers, from: &mut Cursor<'_>) -> Result<Self, Malformed> {
        let public = from.bytes()?.into();
        let has_secrets = readers == Readers::Servers && from.byte()? != 0;
        Ok(Self { public, secrets: has_secrets.then(|| Secrets::read(from).map(Arc::new)).transpose()? })
    }
}

/// Whom a feed is for. The form that clients get has no place for secrets, or for cells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Readers {
    #[default]
    Clients,
    Servers,
}

impl Secrets {
    fn write(&self, out: &mut Vec<u8>) {
        [self.owner, self.controls.unwrap_or_default()].into_iter().for_each(|id| out.unsigned(id.to_bits()));
        for names in [&self.groups, &self.channels] {
            out.unsigned(names.len() as u64);
            names.iter().for_each(|name| out.bytes(name.as_bytes()));
        }
        out.unsigned(self.pins.len() as u64);
        self.pins.iter().for_each(|pin| out.unsigned(pin.to_bits()));
        out.bytes(&self.for_groups);
        out.bytes(&self.for_owner);
    }

    fn read(from: &mut Cursor<'_>) -> Result<Self, Malformed> {
        let names = |from: &mut Cursor<'_>| -> Result<_, Malformed> {
            (0..from.unsigned()?).map(|_| from.text().map(String::from)).collect()
        };
        Ok(Self {
            owner: from.entity()?,
            controls: Some(from.entity()?).filter(|&id| id != EntityId::default()),
            groups: names(from)?,
            channels: names(from)?,
            pins: (0..from.unsigned()?).map(|_| from.entity()).collect::<Result<_, _>>()?,
            for_groups: from.bytes()?.into(),
            for_owner: from.bytes()?.into(),
        })
    }
}
