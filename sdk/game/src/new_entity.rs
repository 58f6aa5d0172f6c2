//! An entity before it is spawned.

use crate::component::{Hidden, store};
use crate::host::{BLOCK, Body, Extras, PLAYER, Timer};
use crate::{Audience, Component, EntityId, Extent, Message, Mount, Pose, Result, Vec3};
use pvw_feed::frame::NAME_BYTES_MAX;
use std::time::Duration;

/// An entity to [spawn](crate::Context::spawn), which is also where any fault in it is reported.
#[derive(Clone, Debug)]
#[must_use]
pub struct NewEntity {
    pub(crate) body: Result<Body>,
    pub(crate) timers: Vec<(Duration, Timer)>,
    pub(crate) space: Option<String>,
}

impl NewEntity {
    /// `kind` tells clients what it is. It has at most 64 bytes, and is not `player` or `block`.
    pub fn new(kind: &str, pose: Pose) -> Self {
        let body = match pose.check() {
            Err(fault) => Err(fault.into()),
            Ok(()) if [PLAYER, BLOCK].contains(&kind) || kind.len() > NAME_BYTES_MAX => {
                Err(format!("a kind has at most {NAME_BYTES_MAX} bytes, and `{PLAYER}` and `{BLOCK}` are pvw's own")
                    .into())
            }
            Ok(()) => Ok(Body { kind: kind.into(), pose, ..Body::default() }),
        };
        Self { body, timers: Vec::new(), space: None }
    }

    fn change(self, change: impl FnOnce(&mut Body) -> Result) -> Self {
        Self { body: self.body.and_then(|mut body| change(&mut body).map(|()| body)), ..self }
    }

    fn change_extras(self, change: impl FnOnce(&mut Extras) -> Result) -> Self {
        self.change(|body| change(body.extras.get_or_insert_default()))
    }

    /// In a space that [is there](crate::Context::has_space), in place of its maker's.
    pub fn in_space(self, space: &str) -> Self {
        Self { space: Some(space.into()), ..self }
    }

    /// Adds a component.
    pub fn with<C: Component>(self, component: &C) -> Self {
        self.change(|body| store(&body.components, component).map(|all| body.components = all))
    }

    /// As [`Context::set_extent`](crate::Context::set_extent).
    pub fn extent(self, extent: Extent) -> Self {
        self.change(|_| extent.check().map(drop)).with(&extent)
    }

    /// As [`Context::attach`](crate::Context::attach).
    pub fn attached(self, parent: EntityId, offset: Vec3) -> Self {
        self.change(|body| store(&body.components, &Mount::new(parent, offset)?).map(|all| body.components = all))
    }

    /// As [`Context::set_audience`](crate::Context::set_audience).
    pub fn audience(self, audience: Audience) -> Self {
        match Hidden::of(audience) {
            Some(hidden) => self.with(&hidden),
            None => self.change(|body| {
                body.components = body.components.without(Hidden::NAME);
                Ok(())
            }),
        }
    }

    /// As [`Context::join_group`](crate::Context::join_group).
    pub fn in_group(self, group: &str) -> Self {
        self.change_extras(|extras| extras.join_group(group))
    }

    /// As [`Context::set_owner`](crate::Context::set_owner).
    pub fn owned_by(self, avatar: EntityId) -> Self {
        self.change_extras(|extras| {
            extras.owner = Some(avatar);
            Ok(())
        })
    }

    /// [`Game::tick`](crate::Game::tick) will run for it.
    pub fn ticking(mut self) -> Self {
        self.body.iter_mut().for_each(|body| body.ticking = true);
        self
    }

    /// As [`Context::after`](crate::Context::after).
    pub fn after<M: Message>(mut self, delay: Duration, message: &M) -> Self {
        match Timer::new(message) {
            Ok(timer) => self.timers.push((delay, timer)),
            Err(fault) => self.body = Err(fault),
        }
        self
    }
}
