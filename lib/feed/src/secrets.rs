//! What a proxy must know of an entity to decide who sees what. It is never written to a client whole.

use crate::ComponentList;
use crate::wire::{Cursor, Malformed, Put};
use pvw_world::EntityId;
use std::sync::Arc;

/// What a change to secrets has.
const SOME: u8 = 1;
const TIES: u8 = 2;
const LISTS: [u8; 2] = [4, 8];

/// Which players may see an entity at all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Visibility {
    #[default]
    All,
    /// Its owner, and those who share a group with it.
    Group,
    Owner,
    Nobody,
}

/// The part of an entity's secrets that seldom changes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ties {
    /// The avatar whose player sees all of it that any client may.
    pub owner: EntityId,
    pub visibility: Visibility,
    pub layer: u16,
    /// What an avatar's player moves, if not the avatar.
    pub controls: Option<EntityId>,
    pub groups: Vec<String>,
    pub channels: Vec<String>,
    /// What an avatar's player follows exactly, at any distance.
    pub pins: Vec<EntityId>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Secrets {
    pub ties: Arc<Ties>,
    /// For its groups, and for its owner.
    pub private: [ComponentList; 2],
}

impl Secrets {
    pub(crate) fn write_change(before: Option<&Self>, now: Option<&Self>, out: &mut Vec<u8>) {
        let head = out.len();
        out.push(if now.is_some() { SOME } else { 0 });
        let Some(now) = now else { return };
        if before.is_none_or(|before| before.ties != now.ties) {
            out[head] |= TIES;
            now.ties.write(out);
        }
        let none = [ComponentList::EMPTY; 2];
        for ((old, new), flag) in before.map_or(&none, |it| &it.private).iter().zip(&now.private).zip(LISTS) {
            if old != new {
                out[head] |= flag;
                new.write_change(old, out);
            }
        }
    }

    pub(crate) fn read_change(before: Option<&Self>, from: &mut Cursor<'_>) -> Result<Option<Arc<Self>>, Malformed> {
        let flags = from.byte()?;
        if flags & SOME == 0 {
            return Ok(None);
        }
        let ties = if flags & TIES != 0 { Some(Ties::read(from)?.into()) } else { before.map(|it| it.ties.clone()) };
        let mut private = before.map(|before| before.private.clone()).unwrap_or_default();
        for (list, _) in private.iter_mut().zip(LISTS).filter(|(_, flag)| flags & flag != 0) {
            *list = list.read_change(from)?;
        }
        Ok(Some(Self { ties: ties.ok_or(Malformed("secrets have no owner"))?, private }.into()))
    }
}

impl Ties {
    fn write(&self, out: &mut Vec<u8>) {
        [self.owner, self.controls.unwrap_or_default()].into_iter().for_each(|id| out.unsigned(id.to_bits()));
        out.unsigned(u64::from(self.layer) << 2 | self.visibility as u64);
        for names in [&self.groups, &self.channels] {
            out.unsigned(names.len() as u64);
            names.iter().for_each(|name| out.bytes(name.as_bytes()));
        }
        out.unsigned(self.pins.len() as u64);
        self.pins.iter().for_each(|pin| out.unsigned(pin.to_bits()));
    }

    fn read(from: &mut Cursor<'_>) -> Result<Self, Malformed> {
        use Visibility::*;
        let names = |from: &mut Cursor<'_>| -> Result<_, Malformed> {
            (0..from.unsigned()?).map(|_| from.text().map(String::from)).collect()
        };
        let (owner, controls, sight) = (from.entity()?, from.entity()?, from.small()?);
        Ok(Self {
            owner,
            visibility: [All, Group, Owner, Nobody][sight as usize % 4],
            layer: (sight >> 2) as u16,
            controls: Some(controls).filter(|&id| id != EntityId::default()),
            groups: names(from)?,
            channels: names(from)?,
            pins: (0..from.unsigned()?).map(|_| from.entity()).collect::<Result<_, _>>()?,
        })
    }
}
