//! One entity, as its cell has it.

use pvw_feed::{Handle, Movement, Sighting};
use pvw_game::host::Body;
use pvw_proto::v1;
use pvw_world::{
    Aabb, Address, CellId, DVec3, EntityId, Geometry, GridPoint, PATCH_METRES, PackedOrientation, SessionId, Tick, Time,
};
use std::collections::{BTreeMap, VecDeque};

/// An entity is fast from the first speed on, until it falls under the second. In metres a second.
const FAST: (f32, f32) = (50.0, 25.0);

/// An entity as the simulator's checks see it.
#[derive(Clone, Copy, Debug)]
pub struct Holding<'a> {
    pub body: &'a Body,
    pub handoffs: u64,
    /// It has been sent to another cell, and this is the copy kept until the receipt comes.
    pub in_transit: bool,
    /// It is an avatar whose session is over.
    pub is_offline: bool,
    pub is_placeless: bool,
    pub is_locked: bool,
    /// Letters that it cannot take yet.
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
    pub rare: Option<Box<Rare>>,
    /// The number of the last movement applied.
    pub movement: u64,
    /// Until then, a leaf keeps it wherever it goes.
    pub newcomer_until: Time,
    /// Its place in the cell's feeds.
    pub shown: Option<Handle>,
    /// Both follow from its components.
    pub is_mounted: bool,
    pub is_large: bool,
    /// It follows from the velocity that the game gives it.
    pub is_fast: bool,
    /// It was spawned for another space, and is only passing through.
    pub is_foreign: bool,
}

/// What most entities have none of.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Rare {
    pub mail: Vec<v1::Letter>,
    pub lock: Option<u64>,
    pub locked_at: Tick,
    /// It joins no deal before this tick has run.
    pub rests_until: Tick,
    pub is_placeless: bool,
    pub is_untouched: bool,
    pub driver: SessionId,
    pub stepped: Tick,
    /// Since when a letter, and since when any other handler, has been waiting for land. Neither is stored.
    pub mail_waits_since: Option<Tick>,
    pub waits_since: Option<Tick>,
    /// The seed of each handler that waits for land, so that it looks at the same random place when it runs again.
    pub seeds: BTreeMap<String, u64>,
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
    /// Until then, what it has caused others to be sent uses up its allowance.
    pub broadcast_until_ms: u64,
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

impl Entity {
    pub fn new(body: Body) -> Self {
        let (handoffs, avatar, rare, movement, newcomer_until, shown, is_mounted, is_large, is_fast) =
            Default::default();
        Self {
            body,
            handoffs,
            status: Status::Resident,
            avatar,
            rare,
            movement,
            newcomer_until,
            shown,
            is_mounted,
            is_large,
            is_fast,
            is_foreign: false,
        }
    }

    pub fn rare(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }

    pub fn mail(&self) -> &[v1::Letter] {
        self.rare.as_ref().map_or(&[], |rare| &rare.mail)
    }

    pub fn take_mail(&mut self) -> Vec<v1::Letter> {
        self.rare.as_mut().map(|rare| std::mem::take(&mut rare.mail)).unwrap_or_default()
    }

    #[inline]
    pub fn lock(&self) -> Option<u64> {
        self.rare.as_ref()?.lock
    }

    pub fn is_placeless(&self) -> bool {
        self.rare.as_ref().is_some_and(|rare| rare.is_placeless)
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
            is_placeless: self.is_placeless(),
            is_locked: self.lock().is_some(),
            mail: self.mail(),
        }
    }

    #[inline]
    pub fn is_resident(&self) -> bool {
        self.status == Status::Resident
    }

    /// More than its pose may change.
    #[inline]
    pub fn is_free(&self) -> bool {
        self.is_resident() && self.lock().is_none()
    }

    #[inline]
    pub fn is_in_transit(&self) -> bool {
        matches!(self.status, Status::InTransit(_))
    }

    /// It has neither gone to another cell, nor left the world with its player.
    #[inline]
    pub fn is_present(&self) -> bool {
        !self.is_in_transit() && !self.is_offline() && !self.is_foreign
    }

    #[inline]
    pub fn is_offline(&self) -> bool {
        self.avatar.as_ref().is_some_and(|avatar| !avatar.online)
    }

    pub fn destination(&self) -> Option<CellId> {
        match self.status {
            Status::Resident => None,
            Status::Leaving(to) | Status::InTransit(to) => Some(to),
        }
    }

    fn radius(&self) -> f64 {
        self.body.get::<pvw_game::Extent>().unwrap_or_default().radius()
    }

    pub fn note_size(&mut self) {
        self.is_large = self.radius() > PATCH_METRES / 2.0;
    }

    /// Returns whether that has changed.
    #[inline]
    pub fn note_speed(&mut self) -> bool {
        let is_fast = self.body.pose.velocity.length_squared() >= if self.is_fast { FAST.1 } else { FAST.0 }.powi(2);
        std::mem::replace(&mut self.is_fast, is_fast) != is_fast
    }

    /// It may belong to an interior cell, though its position is inside a leaf.
    #[inline]
    pub fn roams(&self) -> bool {
        self.is_large || self.is_fast
    }

    /// What its owner must enclose. A small one counts as a point, or each border would cost it two handoffs.
    pub fn bounds(&self, geometry: Geometry) -> Aabb {
        let (centre, reach) = (self.charted(geometry), DVec3::splat(if self.is_large { self.radius() } else { 0.0 }));
        Aabb { min: centre - reach, max: centre + reach }
    }

    pub fn layer(&self) -> u16 {
        self.body.get::<pvw_game::Layer>().unwrap_or_default().0
    }

    /// Where it is for the tree.
    pub fn charted(&self, geometry: Geometry) -> DVec3 {
        geometry.chart(self.body.pose.position, || self.layer())
    }

    pub fn id(&self) -> EntityId {
        self.body.id
    }

    /// Roughly what it takes to store or send.
    pub fn size(&self) -> usize {
        let timers = self.body.extras().timers.iter().map(|timer| 100 + timer.parcel.value.len());
        let mail = self.mail().iter().map(prost::Message::encoded_len);
        200 + self.body.components.bytes() + timers.chain(mail).sum::<usize>()
    }
}
