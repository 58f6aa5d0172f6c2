//! Works out what feeds show of an entity.

use super::{Body, Extras, GameInfo};
use crate::{Audience, Layer};
use pvw_feed::{Appearance, ComponentBounds, ComponentList, Part, Restyle, Secrets, Ties, Visibility};
use pvw_world::Patch;
use std::collections::BTreeMap;
use std::time::Duration;

/// What a component declares.
#[derive(Clone, Copy, Debug)]
pub struct DeclaredBounds {
    pub staleness: Duration,
    pub weight: f32,
    pub reach_metres: f64,
}

/// The bounds of a game's components, in ticks and patches. A component that this build does not know has none.
#[derive(Debug, Default)]
pub struct Looks(BTreeMap<&'static str, ComponentBounds>);

impl Looks {
    pub fn new(info: &GameInfo, tick: Duration) -> Self {
        let bounds = |DeclaredBounds { staleness, weight, reach_metres }| ComponentBounds {
            staleness: (staleness.as_nanos() / tick.as_nanos().max(1)).try_into().unwrap_or(u64::MAX),
            weight,
            reach: Patch::radius_for(reach_metres).checked_next_power_of_two().unwrap_or(1 << 31),
        };
        Self(info.bounds.iter().map(|&(name, declared)| (name, bounds(declared))).collect())
    }

    pub fn of(&self, body: &Body) -> Appearance {
        self.after(body, Appearance::new(&body.kind, body.name(), Default::default()))
    }

    /// It shares all that is unchanged with `looks`, which is how the entity looked before.
    pub fn after(&self, body: &Body, mut looks: Appearance) -> Appearance {
        let mut parts = <[Vec<u8>; 4]>::default();
        for (audience, component) in body.components.iter() {
            let (part, bounds) = match audience {
                Audience::Public if let Some(&bounds) = self.0.get(component.name) => (Part::Bounded, Some(bounds)),
                Audience::Public => (Part::Exact, None),
                Audience::Group => (Part::Group, None),
                Audience::Owner => (Part::Owner, None),
                Audience::Server => continue,
            };
            let part = &mut parts[part as usize];
            part.reserve(body.components.bytes().min(256));
            component.write(bounds, part);
        }
        let [exact, bounded, for_groups, for_owner] = parts;
        looks.restyle(Restyle::Exact(looks.exact().replaced_by(&exact)));
        looks.restyle(Restyle::Bounded(looks.bounded().replaced_by(&bounded)));

        let (ties, last) = (ties_of(body), looks.secrets.as_deref());
        let has_none = ties == Ties { owner: ties.owner, ..Ties::default() } && for_groups.len() + for_owner.len() == 0;
        let secrets = (!has_none).then(|| {
            let [groups, owner] = last.map_or(const { &[ComponentList::EMPTY; 2] }, |last| &last.private);
            let ties = last.filter(|last| *last.ties == ties).map_or_else(|| ties.into(), |last| last.ties.clone());
            Secrets { ties, private: [groups.replaced_by(&for_groups), owner.replaced_by(&for_owner)] }.into()
        });
        looks.restyle(Restyle::Secrets(secrets));
        looks
    }
}

fn ties_of(body: &Body) -> Ties {
    let Extras { owner, controls, groups, channels, pins, .. } = body.extras();
    Ties {
        owner: owner.unwrap_or(body.id),
        visibility: match body.audience() {
            Audience::Public => Visibility::All,
            Audience::Group => Visibility::Group,
            Audience::Owner => Visibility::Owner,
            Audience::Server => Visibility::Nobody,
        },
        layer: body.get::<Layer>().unwrap_or_default().0,
        controls: *controls,
        groups: groups.clone(),
        channels: channels.clone(),
        pins: pins.iter().copied().chain(controls.filter(|id| !pins.contains(id))).collect(),
    }
}
