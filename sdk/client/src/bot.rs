//! A player that is a program.

use crate::{Event, Session};
use pvw_game::Game;

/// A game's own behaviour for `pvw dev --bots`, `pvw bench bots` and its tests.
#[allow(unused_variables)]
pub trait Bot<G: Game>: Send + 'static {
    /// What it joins with.
    fn options(&self) -> G::Join;

    /// Runs once for each frame, from [`Event::Ready`] on. It may leave errors alone: the next frame is another chance.
    fn act(&mut self, session: &mut Session<G>) -> Result<(), crate::Error>;

    /// Runs for each event, before the next [`act`](Self::act).
    fn hear(&mut self, session: &mut Session<G>, event: Event<G>) {}
}
