use super::*;
use pvw_client::Session;
use pvw_simulator::coins::{FORTUNE, SHUT_GATE, Trip};

struct Pair([World; 2]);

impl Pair {
    fn new() -> Self {
        let world = |own, other| World::with(|setup| *setup = std::mem::take(setup).federated(own, other));
        let mut pair = Self([world("east", "west"), world("west", "east")]);
        pair.run_for(seconds(1));
        pair
    }

    fn run_for(&mut self, time: Duration) {
        let [east, west] = &mut self.0;
        (0..time.div_duration_f64(TICK) as u32).for_each(|_| east.run_beside(west, TICK));
    }

    /// Gives the papers that the player gets for it.
    fn leave(&mut self, side: usize, player: VisitorId, gate: &str) -> Vec<u8> {
        self.run_for(seconds(1));
        self.0[side].send(player, Action::Trip(Trip::Emigrate(["west", "east"][side].into(), gate.into())));
        self.papers(side, player)
    }

    fn papers(&mut self, side: usize, player: VisitorId) -> Vec<u8> {
        self.run_for(seconds(1));
        self.0[side].emigrate(player).expect("it has papers").session.papers().into()
    }

    /// In a new visit.
    fn show(&mut self, side: usize, papers: &[u8]) -> Result<VisitorId, String> {
        let mut session = Session::new("anyone", &None, self.0[side].now().as_millis() as u64).unwrap();
        session.set_papers(papers);
        let player = self.0[side].add_visitor(0, session);
        self.run_for(seconds(1));
        self.0[side].visitor(player).ended.clone().map_or(Ok(player), Err)
    }

    /// Each avatar that is being played, with its cluster and coins.
    fn players(&self) -> Vec<(usize, String, u64)> {
        let all =
            self.0.iter().enumerate().flat_map(|(side, it)| it.entities().into_iter().map(move |it| (side, it.1)));
        let playing = all.filter(|(_, it)| *it.body.kind == *"player" && !it.is_offline);
        playing.map(|(side, it)| (side, it.body.name().into(), pvw_simulator::coins::coins_of(&it))).collect()
    }
}

#[test]
fn forged_replayed_and_expired_papers_are_refused_and_a_login_at_home_gets_new_ones() {
    let mut pair = Pair::new();
    let ann = pair.0[0].enter("ann", 0.0);
    let papers = pair.leave(0, ann, "harbour");
    assert_eq!(pair.players(), []);

    for byte in [0, papers.len() - 1] {
        let mut forged = papers.clone();
        forged[byte] ^= 1;
        assert!(pair.show(1, &forged).unwrap_err().contains("not signed by"));
    }
    assert!(pair.show(1, &papers[..40]).unwrap_err().contains("cannot be read"));
    assert!(pair.show(0, &papers).unwrap_err().contains("does not list"));
    let impostor = pair.0[1].connect(0, "ann@east", &None);
    pair.run_for(seconds(121));
    assert!(pair.0[1].visitor(impostor).ended.as_ref().unwrap().contains("must come from there"));
    assert!(pair.show(1, &papers).unwrap_err().contains("have expired"));

    let again = pair.0[0].connect(0, "ann", &None);
    let papers = pair.papers(0, again);
    let visitor = pair.show(1, &papers).unwrap();
    assert!(pair.show(1, &papers).unwrap_err().contains("have been used"));
    assert_eq!(pair.players(), [(1, "ann@east".into(), 100)]);

    let homeward = pair.leave(1, visitor, "harbour");
    pair.show(0, &homeward).unwrap();
    assert!(pair.show(1, &papers).unwrap_err().contains("have been used"));
    assert_eq!(pair.players(), [(0, "ann".into(), FORTUNE)]);
}

#[test]
fn a_traveller_whom_the_other_game_refuses_comes_back_with_the_luggage() {
    let mut pair = Pair::new();
    let ann = pair.0[0].enter("ann", 0.0);
    let papers = pair.leave(0, ann, SHUT_GATE);
    let refused = pair.show(1, &papers).unwrap();
    let homeward = pair.papers(1, refused);
    pair.show(0, &homeward).unwrap();
    assert_eq!(pair.players(), [(0, "ann".into(), FORTUNE)]);
}

#[test]
fn a_session_that_has_left_gets_its_papers_again_only_for_a_while() {
    let mut pair = Pair::new();
    let session = || Session::new("ann", &None, 77).unwrap();
    let ann = pair.0[0].add_visitor(0, session());
    pair.leave(0, ann, "harbour");
    let again = pair.0[0].add_visitor(0, session());
    pair.papers(0, again);
    pair.run_for(seconds(180));
    let late = pair.0[0].add_visitor(0, session());
    pair.run_for(seconds(1));
    assert!(pair.0[0].visitor(late).ended.is_some() && pair.0[0].emigrate(late).is_none());
}

#[test]
fn nobody_leaves_for_a_cluster_that_is_down() {
    let mut pair = Pair::new();
    let ann = pair.0[0].enter("ann", 0.0);
    pair.0[1].kill("proxy-1");
    pair.run_for(seconds(4));
    pair.0[0].send(ann, Action::Trip(Trip::Emigrate("west".into(), "harbour".into())));
    pair.run_for(seconds(1));
    let is_told = |event: &Event<_>| matches!(event, Event::TurnedBack(why) if why.contains("cannot be reached"));
    assert!(pair.0[0].visitor(ann).events.iter().any(is_told));
    assert_eq!(pair.players(), [(0, "ann".into(), FORTUNE)]);
}
