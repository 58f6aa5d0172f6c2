//! What a handler can do.

use crate::component::{load, store};
use crate::host::{Body, Effects, PLAYER, Stored, Surroundings, Ties, encode};
use crate::{Component, EntityId, Game, Neighbour, Pose, Result};
use pvw_feed::frame::{BODY_BYTES_MAX, NAME_BYTES_MAX};
use pvw_world::{BLOCK_NAME_BYTES_MAX, BlockPos};
use std::marker::PhantomData;
use std::time::Duration;

const COMPONENTS_MAX: usize = 64;
const GROUPS_MAX: usize = 16;
const PINS_MAX: usize = 64;
/// Messages, events, edits and spawns together, in one call of a handler.
const EFFECTS_MAX: usize = 1024;

/// One entity, handed to a handler.
pub struct Context<'a, G> {
    body: &'a Body,
    surroundings: &'a dyn Surroundings,
    pub(crate) effects: Effects,
    game: PhantomData<G>,
}

/// An entity to [spawn](Context::spawn).
#[derive(Clone, Debug)]
pub struct NewEntity(Body);

fn put(components: &mut Vec<Stored>, component: Stored) -> Result {
    match components.iter().position(|each| each.name == component.name) {
        Some(index) => components[index] = component,
        None if components.len() < COMPONENTS_MAX => components.push(component),
        None => return Err(format!("an entity has at most {COMPONENTS_MAX} components").into()),
    }
    Ok(())
}

fn add_group(groups: &mut Vec<String>, group: &str) -> Result {
    if !(1..=NAME_BYTES_MAX).contains(&group.len()) {
        return Err(format!("a group's name has 1 to {NAME_BYTES_MAX} bytes").into());
    }
    add_once(groups, group.into(), GROUPS_MAX, "groups")
}

fn add_once<T: PartialEq>(list: &mut Vec<T>, item: T, limit: usize, what: &str) -> Result {
    match list.contains(&item) {
        true => {}
        false if list.len() < limit => list.push(item),
        false => return Err(format!("an entity has at most {limit} {what}").into()),
    }
    Ok(())
}

impl NewEntity {
    /// `kind` tells clients what it is.
    pub fn new(kind: &str, pose: Pose) -> Self {
        Self(Body { kind: kind.into(), pose, ..Body::default() })
    }

    /// Adds a component.
    pub fn with<C: Component>(mut self, component: &C) -> Result<Self> {
        put(&mut self.0.components, store(component)?).map(|()| self)
    }

    /// As [`Context::join_group`].
    pub fn in_group(mut self, group: &str) -> Result<Self> {
        add_group(&mut self.0.ties.groups, group).map(|()| self)
    }

    /// As [`Context::set_owner`].
    pub fn owned_by(mut self, avatar: EntityId) -> Self {
        self.0.ties.owner = Some(avatar);
        self
    }

    /// [`Game::tick`] will run for it.
    pub fn ticking(mut self) -> Self {
        self.0.ticking = true;
        self
    }
}

impl<'a, G: Game> Context<'a, G> {
    pub(crate) fn new(body: &'a Body, surroundings: &'a dyn Surroundings) -> Self {
        Self { body, surroundings, effects: Effects::default(), game: PhantomData }
    }

    /// The entity's id.
    pub fn id(&self) -> EntityId {
        self.body.id
    }

    /// `player` for an avatar, or what it was spawned as.
    pub fn kind(&self) -> &str {
        &self.body.kind
    }

    /// Its player's name, or empty.
    pub fn name(&self) -> &str {
        &self.body.name
    }

    /// The world's tick number. It only rises, and may skip.
    pub fn tick(&self) -> u64 {
        self.surroundings.tick().0
    }

    /// How long a tick is.
    pub fn tick_length(&self) -> Duration {
        self.surroundings.tick_length()
    }

    /// Where it is.
    pub fn pose(&self) -> Pose {
        self.effects.pose.unwrap_or(self.body.pose)
    }

    /// Moves it, any distance.
    pub fn set_pose(&mut self, pose: Pose) -> Result {
        pose.check()?;
        self.effects.pose = Some(pose);
        Ok(())
    }

    /// One of its components. Fails if the stored value is not a `C`.
    pub fn get<C: Component>(&self) -> Result<Option<C>> {
        let components = self.effects.components.as_ref().unwrap_or(&self.body.components);
        components.iter().find(|each| each.name == C::NAME).map(|found| load(found.as_ref())).transpose()
    }

    /// Adds or replaces a component. An entity has at most 64.
    pub fn set<C: Component>(&mut self, component: &C) -> Result {
        put(self.staged_components(), store(component)?)
    }

    /// Removes a component, if it is there.
    pub fn remove<C: Component>(&mut self) {
        self.staged_components().retain(|each| each.name != C::NAME);
    }

    fn staged_components(&mut self) -> &mut Vec<Stored> {
        self.effects.components.get_or_insert_with(|| self.body.components.clone())
    }

    fn ties(&self) -> &Ties {
        self.effects.ties.as_ref().unwrap_or(&self.body.ties)
    }

    fn staged_ties(&mut self) -> &mut Ties {
        self.effects.ties.get_or_insert_with(|| self.body.ties.clone())
    }

    /// The groups that it is in.
    pub fn groups(&self) -> impl Iterator<Item = &str> {
        self.ties().groups.iter().map(String::as_str)
    }

    /// Players see the [group](crate::Audience::Group) components of all that share a group with their avatar.
    /// An entity is in at most 16, and a name has 1 to 64 bytes.
    pub fn join_group(&mut self, group: &str) -> Result {
        add_group(&mut self.staged_ties().groups, group)
    }

    /// Clients that may no longer see a component forget it.
    pub fn leave_group(&mut self, group: &str) {
        self.staged_ties().groups.retain(|each| each != group);
    }

    /// The avatar whose player sees its [owner](crate::Audience::Owner) components. At first, that is itself.
    pub fn owner(&self) -> EntityId {
        self.ties().owner.unwrap_or(self.body.id)
    }

    /// Gives it to an avatar, or back to itself.
    pub fn set_owner(&mut self, owner: EntityId) {
        self.staged_ties().owner = Some(owner).filter(|&owner| owner != self.body.id);
    }

    /// The entities that this avatar has pinned.
    pub fn pins(&self) -> impl Iterator<Item = EntityId> {
        self.ties().pins.iter().copied()
    }

    /// Has this avatar's player see an entity exactly, at any distance, whenever it is in the world. At most 64.
    pub fn pin(&mut self, entity: EntityId) -> Result {
        if self.body.kind != PLAYER {
            return Err("only an avatar can pin an entity".into());
        }
        add_once(&mut self.staged_ties().pins, entity, PINS_MAX, "pins")
    }

    /// The entity is then seen like any other.
    pub fn unpin(&mut self, entity: EntityId) {
        self.staged_ties().pins.retain(|&each| each != entity);
    }

    /// Whether [`Game::tick`] runs for it.
    pub fn set_ticking(&mut self, ticking: bool) {
        self.effects.ticking = Some(ticking);
    }

    /// Removes it from the world for good. An avatar cannot be despawned.
    pub fn despawn(&mut self) -> Result {
        if self.body.kind == PLAYER {
            return Err("an avatar cannot be despawned".into());
        }
        self.effects.despawn = true;
        Ok(())
    }

    /// Makes an entity, anywhere.
    pub fn spawn(&mut self, NewEntity(body): NewEntity) -> Result<EntityId> {
        self.check_room()?;
        body.pose.check()?;
        if body.kind == PLAYER || body.kind.len() > NAME_BYTES_MAX {
            return Err(format!("a kind has at most {NAME_BYTES_MAX} bytes, and `{PLAYER}` is kept for avatars").into());
        }
        let id = self.surroundings.fresh_id(self.effects.spawns.len() as u64);
        let id = id.ok_or("too many entities were spawned here since the store last answered")?;
        self.effects.spawns.push(Body { id, ..body });
        Ok(id)
    }

    /// Sends a message of at most 60 KiB, which arrives exactly once or is [returned](Game::returned).
    pub fn send(&mut self, to: EntityId, message: &G::Message) -> Result {
        self.check_room()?;
        self.effects.messages.push((to, encode("the message", message, BODY_BYTES_MAX)?));
        Ok(())
    }

    /// Tells every client that is connected now, at once. At most 60 KiB.
    pub fn broadcast(&mut self, event: &G::Event) -> Result {
        self.check_room()?;
        self.effects.events.push(encode("the event", event, BODY_BYTES_MAX)?);
        Ok(())
    }

    /// Changes a block, anywhere, exactly once. Its name has 1 to 64 bytes. An input is committed only once all its
    /// edits are, and the player's next input waits for that, so a player's edits take effect in order.
    pub fn set_block(&mut self, position: [i64; 3], block: &str) -> Result {
        self.check_room()?;
        BlockPos::new(position)?;
        if !(1..=BLOCK_NAME_BYTES_MAX).contains(&block.len()) {
            return Err(format!("a block's name has 1 to {BLOCK_NAME_BYTES_MAX} bytes").into());
        }
        // Edits that cross a seam may overtake each other, so only the last to one block is kept.
        self.effects.edits.retain(|(earlier, _)| *earlier != position);
        self.effects.edits.push((position, block.into()));
        Ok(())
    }

    fn check_room(&self) -> Result {
        let Effects { spawns, messages, events, edits, .. } = &self.effects;
        if spawns.len() + messages.len() + events.len() + edits.len() >= EFFECTS_MAX {
            return Err(format!("one handler makes at most {EFFECTS_MAX} messages, events, edits and spawns").into());
        }
        Ok(())
    }

    /// The other entities within `metres`, which is capped at [`Game::RANGE`], in order of id.
    /// An avatar has no neighbours yet in [`Game::join`].
    pub fn nearby(&self, metres: f64) -> Vec<Neighbour> {
        let (centre, metres) = (self.pose().position, metres.min(G::RANGE));
        let mut found = Vec::new();
        self.surroundings.visit(centre, metres, &mut |sighting, age| {
            if sighting.id != self.body.id && sighting.point.metres().distance(centre) <= metres {
                found.push(Neighbour { sighting: sighting.clone(), age });
            }
        });
        found.sort_by_key(|neighbour| (neighbour.id(), neighbour.age));
        found.dedup_by_key(|neighbour| neighbour.id());
        found
    }
}
