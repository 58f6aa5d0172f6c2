//! Which of the game's handlers no sim may run. The list is in the topology, so a cell never moves ahead of it.

use crate::changes::Draft;
use pvw_proto::v1;
use pvw_world::{QUARANTINE_MAX, Suspect, Tick};

/// With so many entities of one kind accused, a handler is kept from all of that kind, but for the players who have
/// used it without harm. A stall costs a sim a second.
const STALLS_FOR_ALL: usize = 2;
const PANICS_FOR_ALL: usize = 16;
/// Beyond so many stalls, it is spared only for players who have used it for longer than those who stall it.
const STALLS_OF_THE_SPARED: usize = 8;
const PLAYER: &str = "player";
/// Clients can set these off at will, and must not be able to turn them off for others by a mere panic.
const CLIENTS_OWN: [&str; 12] = [
    "depart", "arrive", "input", "update", "join", "movement", "step", "deal", "message", "returned", "answered",
    "query",
];

/// Keeps a handler from more than those who are accused, once that is called for.
fn widen(listed: &mut Vec<Suspect>, suspect: &Suspect, now: Tick) -> Option<Suspect> {
    let is_akin = |other: &&Suspect| other.is_akin(suspect) && other.stalls == suspect.stalls && other.entity.is_some();
    let accused = 1 + listed.iter().filter(is_akin).count();
    let is_clients_own = suspect.handler.split(' ').next().is_some_and(|handler| CLIENTS_OWN.contains(&handler));
    let former = listed.iter().find(|other| other.is_akin(suspect) && other.entity.is_none());
    let since = match (suspect.stalls, former) {
        (false, _) if accused >= PANICS_FOR_ALL && !is_clients_own => None,
        (true, None) if accused >= STALLS_FOR_ALL => (suspect.kind == PLAYER).then_some(now),
        // The margin doubles, so the stalls end soon even if the handler stalls for every player.
        (true, Some(_)) if accused > STALLS_OF_THE_SPARED => {
            let margin = 1 << (accused - STALLS_OF_THE_SPARED - 1).min(63);
            suspect.since.map(|since| Tick(since.0.saturating_sub(margin)))
        }
        _ => return None,
    };
    let all = Suspect { entity: None, name: String::new(), since, ..suspect.clone() };
    // Players who have used it stay listed, since their number sets the margin.
    listed.retain(|other| !other.is_akin(&all) || (other.entity.is_some() && since.and(other.since).is_some()));
    Some(all)
}

impl Draft {
    pub fn quarantine(&mut self, suspect: Suspect, now: Tick) {
        let listed = &mut self.topology.quarantine;
        if listed.iter().any(|other| other.covers(&suspect)) {
            return;
        }
        let wider = widen(listed, &suspect, now);
        let is_kept = wider.as_ref().is_none_or(|all| all.since.and(suspect.since).is_some());
        is_kept.then_some(suspect).into_iter().chain(wider).for_each(|suspect| self.list_suspect(suspect));
    }

    fn list_suspect(&mut self, suspect: Suspect) {
        let listed = &mut self.topology.quarantine;
        // A stall must be listed, or it would take down the next sim too. A panic harms only itself.
        if listed.len() >= QUARANTINE_MAX && suspect.stalls {
            let least = listed.iter().enumerate().min_by_key(|(_, other)| (other.stalls, other.entity.is_none()));
            listed.remove(least.map_or(0, |(index, _)| index));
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
            draft.quarantine(Suspect { number, handler, kind, entity, name, cause, stalls, since: None }, Tick(0));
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

    const NOW: Tick = Tick(100_000);

    /// Each player stalls the input if it still runs for her. Gives the number of stalls, and the list.
    fn stalls_by(players: impl Iterator<Item = Option<u64>>) -> (usize, Vec<Suspect>) {
        let (mut draft, mut stalls) = (Draft::after(&Topology::default()), 0);
        for (id, since) in (1..).zip(players) {
            let suspect = player(id, since);
            stalls += usize::from(!draft.topology.quarantine.iter().any(|listed| listed.covers(&suspect)));
            draft.quarantine(suspect, NOW);
        }
        (stalls, draft.topology.quarantine)
    }

    fn player(id: u64, since: Option<u64>) -> Suspect {
        let (handler, entity, (number, name, cause)) =
            ("input Fly".into(), Some(EntityId::from_bits(id)), Default::default());
        Suspect { number, handler, kind: PLAYER.into(), entity, name, cause, stalls: true, since: since.map(Tick) }
    }

    fn runs_for(listed: &[Suspect], since: u64) -> bool {
        !listed.iter().any(|it| it.covers(&player(u64::MAX, Some(since))))
    }

    #[test]
    fn new_names_stall_an_input_twice_and_it_still_runs_for_all_who_have_used_it() {
        let (stalls, listed) = stalls_by(std::iter::repeat_n(None, 100));
        assert_eq!((stalls, runs_for(&listed, NOW.0 - 1), runs_for(&listed, NOW.0)), (2, true, false));
    }

    #[test]
    fn names_that_have_used_an_input_cannot_take_it_from_players_twice_as_senior() {
        let (stalls, listed) = stalls_by((1..=100).map(|age| Some(NOW.0 - age * 10)));
        assert!(stalls <= 20 && runs_for(&listed, NOW.0 - 2100), "{stalls}: {listed:?}");
    }

    #[test]
    fn an_input_that_stalls_for_everyone_soon_runs_for_nobody() {
        let (stalls, _) = stalls_by((0..NOW.0).rev().step_by(10).map(Some));
        assert!(stalls <= 26, "{stalls}");
    }
}
