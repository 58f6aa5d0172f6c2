//! An entity's ties to others: who owns, sees, carries and steers it.

use crate::component::Hidden;
use crate::host::PLAYER;
use crate::{Audience, Component, Context, EntityId, Game, Mount, Result, Vec3};

impl<G: Game> Context<'_, G> {
    fn check_avatar(&self, action: &str) -> Result {
        if self.kind() == PLAYER { Ok(()) } else { Err(format!("only an avatar can {action}").into()) }
    }

    /// Which clients may see it at all. At first, that is [`Audience::Public`].
    pub fn audience(&self) -> Audience {
        Hidden::audience(self.components().get(Hidden::NAME))
    }

    /// Hides the whole entity from all other clients, or shows it again. Nothing of it reaches them, even if they have
    /// pinned it. A player always sees her own avatar, and handlers still [find](crate::Neighbour::audience) it.
    pub fn set_audience(&mut self, audience: Audience) -> Result {
        if !self.has_place() {
            return Err("a thing or a block cannot be hidden; give its components an AUDIENCE".into());
        }
        match Hidden::of(audience) {
            Some(hidden) => self.set(&hidden)?,
            None => self.remove::<Hidden>(),
        }
        Ok(())
    }

    /// The groups that it is in.
    pub fn groups(&self) -> impl Iterator<Item = &str> {
        self.extras().groups.iter().map(String::as_str)
    }

    /// Players see the [group](crate::Audience::Group) components of all that share a group with their avatar.
    /// An entity is in at most 16, and a name has 1 to 64 bytes.
    pub fn join_group(&mut self, group: &str) -> Result {
        self.staged_extras().join_group(group)
    }

    /// Clients that may no longer see a component forget it.
    pub fn leave_group(&mut self, group: &str) {
        self.staged_extras().groups.retain(|each| each != group);
    }

    /// The channels that this avatar listens to.
    pub fn channels(&self) -> impl Iterator<Item = &str> {
        self.extras().channels.iter().map(String::as_str)
    }

    /// Has this avatar's player hear what is [told to a channel](crate::Listeners::Channel), from the next tick on.
    /// It listens to at most 16, and a name has 1 to 64 bytes.
    pub fn listen(&mut self, channel: &str) -> Result {
        self.check_avatar("listen to a channel")?;
        self.staged_extras().listen(channel)
    }

    /// The reverse of [`listen`](Self::listen).
    pub fn stop_listening(&mut self, channel: &str) {
        self.staged_extras().channels.retain(|each| each != channel);
    }

    /// The avatar whose player sees its [owner](crate::Audience::Owner) components, and may [control](Self::control)
    /// it. At first, that is itself.
    pub fn owner(&self) -> EntityId {
        self.extras().owner.unwrap_or(self.id())
    }

    /// Gives it to an avatar, or back to itself.
    pub fn set_owner(&mut self, owner: EntityId) {
        self.staged_extras().owner = Some(owner).filter(|&owner| owner != self.id());
    }

    /// The entities that this avatar has pinned.
    pub fn pins(&self) -> impl Iterator<Item = EntityId> {
        self.extras().pins.iter().copied()
    }

    /// Has this avatar's player see an entity exactly, at any distance, whenever it is in the world. At most 63.
    pub fn pin(&mut self, entity: EntityId) -> Result {
        self.check_avatar("pin an entity")?;
        self.staged_extras().pin(entity)
    }

    /// The entity is then seen like any other.
    pub fn unpin(&mut self, entity: EntityId) {
        self.staged_extras().pins.retain(|&each| each != entity);
    }

    /// What this avatar's player moves. At first, that is the avatar.
    pub fn controlled(&self) -> EntityId {
        self.extras().controls.unwrap_or(self.id())
    }

    /// Has this avatar's player move another entity, at any distance, or the avatar again. That works while the avatar
    /// [owns](Self::set_owner) the entity. The player's view stays with the avatar, so attach it to what it drives.
    pub fn control(&mut self, entity: EntityId) -> Result {
        self.check_avatar("control an entity")?;
        self.staged_extras().controls = Some(entity).filter(|&entity| entity != self.id());
        Ok(())
    }

    /// What it is attached to.
    pub fn mount(&self) -> Option<Mount> {
        self.get().ok().flatten()
    }

    /// Has `parent` carry it at `offset`, and turn it as the parent turns. A stack of up to 8 moves as one.
    /// It [falls off](Game::detached) a parent that is gone or out of range, and an avatar when its player leaves.
    pub fn attach(&mut self, parent: EntityId, offset: Vec3) -> Result {
        if parent == self.id() {
            return Err("an entity cannot be attached to itself".into());
        }
        self.set(&Mount::new(parent, offset)?)
    }

    /// It stays where it is, and moves by itself again.
    pub fn detach(&mut self) {
        self.remove::<Mount>();
    }
}
