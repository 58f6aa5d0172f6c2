//! The messages of a test's world that could be neither delivered nor returned.

use super::World;
use pvw_coordinator::{Answer, Call};
use pvw_game::{EntityId, Game, Message};
use pvw_proto::v1;
use pvw_world::CellId;

/// One of them, as `pvw admin dead-letters` lists it.
#[derive(Clone, Debug)]
pub struct DeadLetter(v1::ListedDeadLetter);

impl DeadLetter {
    /// The message's `NAME`.
    pub fn name(&self) -> &str {
        &self.0.message
    }

    /// What was sent. `None` if it is no `M`, or has more than 16 KiB.
    pub fn message<M: Message>(&self) -> Option<M> {
        serde_json::from_str(self.0.json.as_ref().filter(|_| self.name() == M::NAME)?).ok()
    }

    /// `None` for a backend or a block.
    pub fn sender(&self) -> Option<EntityId> {
        self.0.sender.map(EntityId::from_bits)
    }

    /// Its addressee's `KIND/NAME`, or id.
    pub fn to(&self) -> &str {
        &self.0.to
    }

    /// Why it was not delivered, and why not returned.
    pub fn reason(&self) -> &str {
        &self.0.reason
    }
}

impl<G: Game> World<G> {
    /// The messages that could be neither delivered nor returned. A game that loses nothing has none.
    pub fn dead_letters(&mut self) -> Vec<DeadLetter> {
        let request = v1::ListDeadLettersRequest { limit: u32::MAX, ..Default::default() };
        let mut of_home = |home| match self.ask(Call::DeadLetters(home, request.clone())) {
            Ok(Answer::DeadLetters(letters)) => letters,
            other => panic!("{home} did not list its dead letters: {other:?}"),
        };
        let mut all: Vec<_> = CellId::homes().flat_map(&mut of_home).collect();
        all.sort_by_key(|letter| letter.id);
        all.into_iter().map(DeadLetter).collect()
    }

    /// Sends one again as an operator would, and runs until that is stored. False if it was no longer there.
    pub fn retry(&mut self, letter: &DeadLetter) -> bool {
        let request = v1::RetryDeadLetterRequest { id: letter.0.id, to: String::new() };
        matches!(self.ask(Call::RetryDeadLetter(request)), Ok(Answer::RetryDeadLetter(done)) if done.existed)
    }
}
