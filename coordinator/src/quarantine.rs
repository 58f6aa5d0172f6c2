//! Which of the game's handlers no sim may run. The list is in the topology, so a cell never moves ahead of it.

use crate::changes::Draft;
use pvw_proto::v1;
use pvw_world::{QUARANTINE_MAX, Suspect};

/// With so many entities of one kind accused, a handler is kept from all of that kind. A stall costs a sim a second.
const STALLS_FOR_ALL: usize = 2;
const PANICS_FOR_ALL: usize = 16;
/// Clients can set these off at will, and must not be able to turn them off for others by a mere panic.
const CLIENTS_OWN: [&str; 11] =
    ["depart", "arrive", "input", "update", "join", "movement", "step", "deal", "message", "returned", "answered"];

impl Draft {
    pub fn quarantine(&mut self, mut suspect: Suspect) {
        let listed = &mut self.topology.quarantine;
        if listed.iter().any(|other| other.covers(&suspect)) {
            return;
        }
        let akin = 1 + listed.iter().filter(|other| other.is_akin(&suspect) && other.stalls == suspect.stalls).count();
        let is_clients_own = suspect.handler.split(' ').next().is_some_and(|handler| CLIENTS_OWN.contains(&handler));
        if if suspect.stalls { akin >= STALLS_FOR_ALL } else { akin >= PANICS_FOR_ALL && !is_clients_own } {
            (suspect.entity, suspect.name) = (None, String::new());
            listed.retain(|other| !suspect.covers(other));
        }
        // A stall must be listed, or it would take down the next sim too. A panic harms only itself.
        if listed.len() >= QUARANTINE_MAX && suspect.stalls {
            listed.remove(listed.iter().position(|other| !other.stalls).unwrap_or(0));
        }
        if listed.len() < QUARANTINE_MAX {
            self.topology.suspects += 1;
            listed.push(Suspect { number: self.topology.suspects, ..suspect.clone() });
            self.because(format!("quarantined {suspect}"));
        }
    }

    pub fn release_suspects(&mut self, number: Option<u64>) -> Result<Vec<v1::Suspect>, String> {
        let released: Vec<_> =
            self.topology.quarantine.extract_if(.., |suspect| number.is_none_or(|it| it == suspect.number)).collect();
        match number {
            Some(number) if released.is_empty() => {
                Err(format!("nothing in quarantine has the number {number}; `pvw admin quarantine` lists what is"))
            }
            _ => {
                self.because(format!("an operator released {} from quarantine", released.len()));
                Ok(released.into_iter().map(Into::into).collect())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pvw_world::{EntityId, Topology};

    fn listed_after(handler: &str, stalls: bool, entities: u64) -> Vec<bool> {
        let mut draft = Draft::after(&Topology::default());
        for id in (1..=entities).flat_map(|id| [id, id]) {
            let (handler, entity, (number, kind, name, cause)) =
                (handler.into(), Some(EntityId::from_bits(id)), Default::default());
            draft.quarantine(Suspect { number, handler, kind, entity, name, cause, stalls });
        }
        draft.topology.quarantine.iter().map(|suspect| suspect.entity.is_none()).collect()
    }

    #[test]
    fn a_handler_that_fails_for_many_is_kept_from_all_unless_clients_could_abuse_that() {
        assert_eq!(listed_after("tick", true, 1), [false]);
        assert_eq!(listed_after("input Fly", true, 5), [true]);
        assert_eq!(listed_after("tick", false, 15), [false; 15]);
        assert_eq!(listed_after("tick", false, 99), [true]);
        assert_eq!(listed_after("message gift", false, 99), [false; 99]);
        assert_eq!(listed_after("input Fly", false, 300), [false; QUARANTINE_MAX]);
    }
}
