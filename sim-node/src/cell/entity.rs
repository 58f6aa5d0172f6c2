//! The entities that a cell has.

use pvw_feed::{Handle, Movement, Sighting};
use pvw_game::Audience;
use pvw_game::host::{Body, Stored, Ties};
use pvw_proto::v1;
use pvw_world::{Address, CellId, EntityId, GridPoint, PackedOrientation, SessionId, Tick, Time};
use rustc_hash::FxHashMap;
use slab::Slab;
use std::collections::{BTreeMap, VecDeque};

/// An entity as the simulator's checks see it.
#[derive(Clone, Copy, Debug)]
pub struct Holding<'a> {
    pub body: &'a Body,
    pub handoffs: u64,
    /// It has been sent to another cell, and this is the copy kept until the receipt comes.
    pub in_transit: bool,
    /// It is an avatar whose session is over.
    pub is_offline: bool,
    /// Messages that wait for its player.
    pub mail: &'a [v1::Letter],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Status {
    Resident,
    /// Its durable state is frozen until the handoff's record is stored, but it still moves.
    Leaving(CellId),
    InTransit(CellId),
}

#[derive(Debug)]
pub(super) struct Entity {
    pub body: Body,
    pub handoffs: u64,
    pub status: Status,
    pub avatar: Option<Box<Avatar>>,
    pub mail: Vec<v1::Letter>,
    /// The number of the last movement applied.
    pub movement: u64,
    pub pose_unstored: bool,
    /// When it last came from a cell of the tree.
    pub arrived: Option<Time>,
    /// Its place in the cell's feeds.
    pub shown: Option<Handle>,
}

#[derive(Debug, Default)]
pub(super) struct Avatar {
    pub session: SessionId,
    pub proxy: Address,
    pub online: bool,
    pub last_input: u64,
    pub outcomes: VecDeque<v1::Outcome>,
    pub connection: u64,
    pub dropped: bool,
    pub edits_open: u64,
    // The rest is not stored.
    /// The last input whose outcome the client may be told.
    pub stored_input: u64,
    pub heard: Time,
    pub moved: Tick,
    pub wanted: Option<Movement>,
    /// Inputs that wait for the tick, for an earlier one, or for the end of a handoff.
    pub inputs: BTreeMap<u64, v1::Input>,
    pub wants_to_leave: bool,
}

impl Avatar {
    /// The last input that has been carried out in full.
    pub fn finished_input(&self) -> u64 {
        self.last_input.saturating_sub((self.edits_open > 0).into())
    }
}

/// Whatever is not here is for the server alone.
const AUDIENCES: [(Audience, v1::Audience); 3] = [
    (Audience::Public, v1::Audience::Public),
    (Audience::Group, v1::Audience::Group),
    (Audience::Owner, v1::Audience::Owner),
];

fn read_component(record: v1::Component) -> Stored {
    let audience =
        AUDIENCES.into_iter().find(|each| each.1 == record.audience()).map_or(Audience::Server, |each| each.0);
    Stored { name: record.name, version: record.version, audience, value: record.value }
}

fn write_component(Stored { name, version, audience, value }: Stored) -> v1::Component {
    let audience =
        AUDIENCES.into_iter().find(|each| each.0 == audience).map_or(v1::Audience::Unspecified, |each| each.1);
    v1::Component { name, version, audience: audience.into(), value }
}

impl Entity {
    pub fn new(body: Body) -> Self {
        Self {
            body,
            handoffs: 0,
            status: Status::Resident,
            avatar: None,
            mail: Vec::new(),
            movement: 0,
            pose_unstored: false,
            arrived: None,
            shown: None,
        }
    }

    /// A handoff that is on record counts as sent, since it may have been.
    pub fn from_record(record: v1::Entity, pose: Option<&v1::Pose>, now: Time, tick: Tick) -> Self {
        let avatar = |avatar: v1::Avatar| Avatar {
            session: SessionId(avatar.session),
            proxy: avatar.proxy.as_str().into(),
            online: avatar.online,
            last_input: avatar.last_input,
            outcomes: avatar.outcomes.into(),
            connection: avatar.connection,
            dropped: avatar.dropped,
            edits_open: avatar.edits_open,
            stored_input: avatar.last_input.saturating_sub((avatar.edits_open > 0).into()),
            // One that had dropped stays so until it is heard from.
            heard: if avatar.dropped { now - super::sessions::DROPPED_AFTER * 11 / 10 } else { now },
            moved: Tick(tick.0.saturating_sub(1)),
            ..Avatar::default()
        };
        let body = Body {
            id: EntityId::from_bits(record.id),
            kind: record.kind,
            name: record.name,
            pose: pose.map(v1::Pose::to_pose).unwrap_or_default(),
            components: record.components.into_iter().map(read_component).collect(),
            ties: Ties {
                owner: record.owner.map(EntityId::from_bits),
                groups: record.groups,
                pins: record.pins.into_iter().map(EntityId::from_bits).collect(),
            },
            ticking: record.ticking,
        };
        Self {
            handoffs: record.handoffs,
            status: record.leaving_for.map_or(Status::Resident, |to| Status::InTransit(CellId(to))),
            avatar: record.avatar.map(avatar).map(Box::new),
            mail: record.mail,
            movement: pose.map_or(0, |pose| pose.movement),
            ..Self::new(body)
        }
    }

    pub fn record(&self) -> v1::Entity {
        let avatar = |avatar: &Avatar| v1::Avatar {
            session: avatar.session.0,
            proxy: avatar.proxy.to_string(),
            online: avatar.online,
            last_input: avatar.last_input,
            outcomes: avatar.outcomes.iter().cloned().collect(),
            connection: avatar.connection,
            dropped: avatar.dropped,
            edits_open: avatar.edits_open,
        };
        v1::Entity {
            id: self.body.id.to_bits(),
            handoffs: self.handoffs,
            kind: self.body.kind.clone(),
            name: self.body.name.clone(),
            components: self.body.components.iter().cloned().map(write_component).collect(),
            owner: self.body.ties.owner.map(EntityId::to_bits),
            groups: self.body.ties.groups.clone(),
            pins: self.body.ties.pins.iter().map(|pin| pin.to_bits()).collect(),
            ticking: self.body.ticking,
            avatar: self.avatar.as_deref().map(avatar),
            leaving_for: self.destination().map(|to| to.0),
            mail: self.mail.clone(),
        }
    }

    pub fn pose_record(&self) -> v1::Pose {
        v1::Pose::new(&self.body.pose, self.movement)
    }

    pub fn sighting(&self) -> Sighting {
        Sighting {
            id: self.body.id,
            handoffs: self.handoffs,
            point: GridPoint::nearest(self.body.pose.position),
            orientation: PackedOrientation::pack(self.body.pose.orientation),
            appearance: self.body.appearance(),
        }
    }

    pub fn holding(&self) -> Holding<'_> {
        Holding {
            body: &self.body,
            handoffs: self.handoffs,
            in_transit: self.is_in_transit(),
            is_offline: self.is_offline(),
            mail: &self.mail,
        }
    }

    pub fn is_resident(&self) -> bool {
        self.status == Status::Resident
    }

    pub fn is_in_transit(&self) -> bool {
        matches!(self.status, Status::InTransit(_))
    }

    pub fn is_offline(&self) -> bool {
        self.avatar.as_ref().is_some_and(|avatar| !avatar.online)
    }

    pub fn destination(&self) -> Option<CellId> {
        match self.status {
            Status::Resident => None,
            Status::Leaving(to) | Status::InTransit(to) => Some(to),
        }
    }

    /// Roughly what it takes to store or send.
    pub fn size(&self) -> usize {
        200 + self.body.components.iter().map(|component| component.value.len()).sum::<usize>()
    }
}

/// An entity keeps its index for as long as it is here, so handlers may add and remove others during a tick.
#[derive(Debug, Default)]
pub(super) struct Entities {
    slab: Slab<Entity>,
    by_id: FxHashMap<EntityId, usize>,
    slots: usize,
}

impl Entities {
    pub fn len(&self) -> usize {
        self.slab.len()
    }

    pub fn is_empty(&self) -> bool {
        self.slab.is_empty()
    }

    /// Every index is below this.
    pub fn slots(&self) -> usize {
        self.slots
    }

    pub fn index_of(&self, id: EntityId) -> Option<usize> {
        self.by_id.get(&id).copied()
    }

    pub fn at(&self, index: usize) -> Option<&Entity> {
        self.slab.get(index)
    }

    pub fn at_mut(&mut self, index: usize) -> Option<&mut Entity> {
        self.slab.get_mut(index)
    }

    pub fn get(&self, id: EntityId) -> Option<&Entity> {
        self.at(self.index_of(id)?)
    }

    pub fn get_mut(&mut self, id: EntityId) -> Option<&mut Entity> {
        self.at_mut(self.index_of(id)?)
    }

    pub fn insert(&mut self, entity: Entity) -> usize {
        let (id, index) = (entity.body.id, self.slab.insert(entity));
        assert!(self.by_id.insert(id, index).is_none(), "entity {id} would be in one cell twice");
        self.slots = self.slots.max(index + 1);
        index
    }

    pub fn remove(&mut self, id: EntityId) -> Option<Entity> {
        self.by_id.remove(&id).map(|index| self.slab.remove(index))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Entity> {
        self.slab.iter().map(|(_, entity)| entity)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Entity> {
        self.slab.iter_mut().map(|(_, entity)| entity)
    }
}
