//! What everyone in sight may know of an entity, pose aside. Feeds pass it on without reading it.

use crate::wire::{Cursor, Put};
use bytes::Bytes;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ComponentRef<'a> {
    pub name: &'a str,
    pub version: u32,
    pub value: &'a [u8],
}

/// A kind, a name, and public components.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Appearance(pub(crate) Bytes);

impl Appearance {
    pub fn new<'a>(kind: &str, name: &str, components: impl Iterator<Item = ComponentRef<'a>>) -> Self {
        let mut out = Vec::new();
        out.bytes(kind.as_bytes());
        out.bytes(name.as_bytes());
        for component in components {
            out.bytes(component.name.as_bytes());
            out.unsigned(component.version.into());
            out.bytes(component.value);
        }
        Self(out.into())
    }

    /// Whatever does not decode reads as empty.
    fn parts(&self) -> (&str, &str, Cursor<'_>) {
        let mut rest = Cursor(&self.0);
        (rest.text().unwrap_or_default(), rest.text().unwrap_or_default(), rest)
    }

    pub fn kind(&self) -> &str {
        self.parts().0
    }

    pub fn name(&self) -> &str {
        self.parts().1
    }

    pub fn component(&self, name: &str) -> Option<ComponentRef<'_>> {
        let mut rest = self.parts().2;
        let next =
            || Some(ComponentRef { name: rest.text().ok()?, version: rest.small().ok()?, value: rest.bytes().ok()? });
        std::iter::from_fn(next).find(|component| component.name == name)
    }
}
