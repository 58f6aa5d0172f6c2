//! What may be known of an entity, pose aside.

use crate::wire::{Cursor, Malformed, Put};
use crate::{ComponentList, ComponentRef, Secrets};
use pvw_world::{prefetch, prefetch_start};
use std::sync::Arc;

/// One of the four lists that an entity's components are sent in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// Public, and sent at once.
    Exact,
    /// Public, and with bounds. Each feed has its own copy, so no snapshot holds these.
    Bounded,
    Group,
    Owner,
}

impl Part {
    pub const ALL: [Self; 4] = [Self::Exact, Self::Bounded, Self::Group, Self::Owner];
}

/// What one update replaces.
#[derive(Clone, Debug, PartialEq)]
pub enum Restyle {
    Exact(ComponentList),
    Bounded(ComponentList),
    Secrets(Option<Arc<Secrets>>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Public {
    /// The kind, and then the name.
    label: Arc<str>,
    kind_bytes: usize,
    exact: ComponentList,
    bounded: ComponentList,
}

/// A kind, a name and public components; and between servers, any secrets.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Appearance {
    public: Arc<Public>,
    pub secrets: Option<Arc<Secrets>>,
}

/// All of an appearance that a [`Restyle`] can replace. Keeping these does not make the appearance copy itself.
#[derive(Debug)]
pub(crate) struct Style {
    pub exact: ComponentList,
    pub bounded: ComponentList,
    pub secrets: Option<Arc<Secrets>>,
}

/// Whom a feed is for. The form that clients get has no place for secrets, or for cells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Readers {
    #[default]
    Clients,
    Servers,
}

impl Appearance {
    pub fn new(kind: &str, name: &str, [exact, bounded]: [ComponentList; 2]) -> Self {
        let label = [kind, name].concat().into();
        Self { public: Public { label, kind_bytes: kind.len(), exact, bounded }.into(), secrets: None }
    }

    #[inline]
    pub fn kind(&self) -> &str {
        &self.public.label[..self.public.kind_bytes]
    }

    #[inline]
    pub fn name(&self) -> &str {
        &self.public.label[self.public.kind_bytes..]
    }

    /// Among the public ones.
    pub fn component<'a>(&'a self, name: &'a str) -> Option<ComponentRef<'a>> {
        self.public.exact.get(name).or_else(|| self.public.bounded.get(name))
    }

    #[inline]
    pub fn exact(&self) -> &ComponentList {
        &self.public.exact
    }

    #[inline]
    pub fn bounded(&self) -> &ComponentList {
        &self.public.bounded
    }

    #[inline]
    pub fn layer(&self) -> u16 {
        self.secrets.as_ref().map_or(0, |secrets| secrets.ties.layer)
    }

    pub(crate) fn style(&self) -> Style {
        Style { exact: self.exact().clone(), bounded: self.bounded().clone(), secrets: self.secrets.clone() }
    }

    pub fn looks_like(&self, other: &Self) -> bool {
        self.public == other.public
    }

    /// No change can turn one into the other unless they have.
    pub fn has_label_of(&self, other: &Self) -> bool {
        (&self.public.label, self.public.kind_bytes) == (&other.public.label, other.public.kind_bytes)
    }

    /// Says whether that is news.
    pub fn restyle(&mut self, restyle: Restyle) -> bool {
        match restyle {
            Restyle::Exact(list) if list != self.public.exact => Arc::make_mut(&mut self.public).exact = list,
            Restyle::Bounded(list) if list != self.public.bounded => Arc::make_mut(&mut self.public).bounded = list,
            Restyle::Secrets(secrets) if secrets != self.secrets => self.secrets = secrets,
            _ => return false,
        }
        true
    }

    #[inline]
    pub(crate) fn prefetch(&self) {
        prefetch(&*self.public);
    }

    /// Of what [`write`](Self::write) reads. It waits for what [`prefetch`](Self::prefetch) has asked for.
    #[inline]
    pub(crate) fn prefetch_parts(&self) {
        prefetch_start::<32>(&*self.public.label);
        prefetch_start::<192>(self.exact().packed());
    }

    /// Without its bounded components.
    pub(crate) fn write(&self, readers: Readers, out: &mut Vec<u8>) {
        [self.kind().as_bytes(), self.name().as_bytes(), self.exact().packed()]
            .into_iter()
            .for_each(|it| out.bytes(it));
        if readers == Readers::Servers {
            Secrets::write_change(None, self.secrets.as_deref(), out);
        }
    }

    pub(crate) fn read(readers: Readers, from: &mut Cursor<'_>) -> Result<Self, Malformed> {
        let public = Self::new(from.text()?, from.text()?, [from.bytes()?.into(), ComponentList::EMPTY]);
        Ok(Self {
            secrets: if readers == Readers::Servers { Secrets::read_change(None, from)? } else { None },
            ..public
        })
    }
}
