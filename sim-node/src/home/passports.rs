//! A home's record of its players' travel between clusters.
//!
//! The two clusters never speak of a traveller. Each counts the crossings between them, and the client carries papers
//! with the next count. The side that has issued them holds the avatar to be abroad, and issues them again at every
//! login, until papers with a higher count come back. So whatever is lost, a login ends where the avatar is.

use super::accounts::Accounts;
use crate::env::Env;
use crate::ledger::{Journaled, Ledger, tables};
use crate::stored::Key;
use pvw_game::Arrival;
use pvw_proto::v1;
use pvw_world::{Address, SessionId, Tick};
use std::collections::BTreeMap;
use std::time::Duration;

/// For a client that may have missed its papers. Resuming shows no fresh token, so after this it must log in.
const REPEAT_FOR: Duration = Duration::from_secs(180);
/// In one home, beyond one for each of its players. Each holds the luggage of a visitor who was sent back.
const SPARE_PASSPORTS_MAX: usize = 1024;

/// A session, and the proxy that it is on.
type Client<'a> = (SessionId, &'a Address);

#[derive(Debug)]
pub(super) struct Passports {
    by_name: Journaled<String, v1::Passport>,
}

tables!(Passports: by_name);

impl Passports {
    pub fn restore(all: BTreeMap<String, v1::Passport>) -> Self {
        Self { by_name: Journaled::new(Key::Passport, all) }
    }

    /// For a player who is paged out.
    pub fn take(&mut self, name: &str) -> Option<v1::Passport> {
        self.by_name.remove(name)
    }

    pub fn put_back(&mut self, name: &str, passport: v1::Passport) {
        self.by_name.insert(name.into(), passport);
    }

    fn edit(&mut self, name: &str) -> &mut v1::Passport {
        self.by_name.get_or_insert_with(name.into(), Default::default)
    }

    fn crossings(&self, name: &str, cluster: &str) -> v1::Crossings {
        self.by_name.get(name).and_then(|it| it.crossings.get(cluster)).copied().unwrap_or_default()
    }

    fn abroad(&self, name: &str) -> Option<&v1::Papers> {
        self.by_name.get(name)?.abroad.as_ref()
    }

    fn send_abroad(&mut self, name: &str, mut papers: v1::Papers) {
        let passport = self.edit(name);
        let crossings = passport.crossings.entry(papers.to.clone()).or_default();
        crossings.count = crossings.count.saturating_add(1);
        papers.crossing = crossings.count;
        passport.abroad = Some(papers);
    }

    /// Ends the session with papers. False if the avatar is not abroad.
    fn issue_papers(&mut self, name: &str, (session, proxy): Client<'_>, ledger: &mut Ledger) -> bool {
        let Some(papers) = self.abroad(name).cloned() else { return false };
        let crossings = self.edit(name).crossings.entry(papers.to.clone()).or_default();
        crossings.issued += 1;
        ledger.end_session_with(
            session,
            proxy.clone(),
            v1::answer::Kind::Departed(v1::Papers { serial: crossings.issued, ..papers }),
        );
        true
    }

    pub fn depart(&mut self, name: &str, papers: v1::Papers, client: Client<'_>, tick: Tick, ledger: &mut Ledger) {
        self.send_abroad(name, papers);
        self.edit(name).departed = tick.0;
        self.issue_papers(name, client, ledger);
    }

    /// For a session that asks after its avatar, and may not have had its papers.
    pub fn repeat_papers(
        &mut self,
        name: &str,
        client: Client<'_>,
        accounts: &Accounts,
        ledger: &mut Ledger,
        env: &Env<'_>,
    ) -> bool {
        let is_recent = |it: &v1::Passport| env.tick() - Tick(it.departed) <= env.ticks_in(REPEAT_FOR);
        accounts.get(name).is_some_and(|it| SessionId(it.session) == client.0)
            && self.by_name.get(name).is_some_and(is_recent)
            && accounts.why_banned(name, env).is_none()
            && self.issue_papers(name, client, ledger)
    }

    /// Looks at a join's papers, or at whether its player is abroad. Returns whether that has answered the join.
    pub fn check(&mut self, join: &v1::Join, accounts: &Accounts, ledger: &mut Ledger, env: &Env<'_>) -> bool {
        let (name, proxy) = (&join.name, Address::from(join.proxy.as_str()));
        let (client, player, abroad) = ((SessionId(join.session), &proxy), accounts.get(name), self.abroad(name));
        if join.admitted || player.is_some_and(|player| player.session == join.session) {
            return self.repeat_papers(name, client, accounts, ledger, env);
        }
        let Some(papers) = &join.papers else {
            return accounts.why_banned(name, env).is_none() && self.issue_papers(name, client, ledger);
        };
        let known = self.crossings(name, &papers.from);
        let (is_new, is_there) = (papers.crossing > known.count, abroad.is_some_and(|it| it.to == papers.from));
        let fault = if papers.serial < known.taken || (papers.serial == known.taken && known.session != join.session) {
            "those papers have been used; join your own world again for new ones".into()
        } else if (papers.homeward || (is_new && abroad.is_some())) && !is_there {
            "your avatar is not where those papers come from; join your own world again".into()
        } else if player.is_some() && !self.by_name.contains_key(name) {
            "a player of this world has the name that you would have here".into()
        } else if let Some(ban) = accounts.why_banned(name, env).filter(|_| !is_new && player.is_some()) {
            ban.into()
        } else if abroad.is_some() && !is_new {
            self.mark_used(join, papers);
            return self.issue_papers(name, client, ledger);
        } else {
            return false;
        };
        ledger.end_session(client.0, proxy, &fault);
        true
    }

    fn mark_used(&mut self, join: &v1::Join, papers: &v1::Papers) -> &mut v1::Crossings {
        let crossings = self.edit(&join.name).crossings.entry(papers.from.clone()).or_default();
        (crossings.taken, crossings.session) = (papers.serial, join.session);
        crossings
    }

    /// What the game is told of a join that has papers.
    pub fn arrival(&self, join: &v1::Join, first_visit: bool) -> Option<Arrival> {
        let v1::Papers { from, crossing, gate, luggage, refusal, .. } = join.papers.clone()?;
        Some(match crossing > self.crossings(&join.name, &from).count {
            true => Arrival::new(from, Some(gate), luggage, first_visit, refusal),
            false => Arrival::new(from, None, Default::default(), first_visit, None),
        })
    }

    /// If the join has papers, its avatar is in this cluster from now on.
    pub fn accept(&mut self, join: &v1::Join) {
        if let Some(papers) = &join.papers {
            let crossings = self.mark_used(join, papers);
            crossings.count = crossings.count.max(papers.crossing);
            self.edit(&join.name).abroad = None;
        }
    }

    /// Sends a traveller back with their luggage. False for any other join, and for one that was sent back already.
    pub fn send_back(&mut self, join: &v1::Join, reason: String, players: usize, ledger: &mut Ledger) -> bool {
        let is_new = |it: &v1::Papers| it.refusal.is_none() && it.crossing > self.crossings(&join.name, &it.from).count;
        let has_room = self.by_name.contains_key(&join.name) || self.by_name.len() < players + SPARE_PASSPORTS_MAX;
        let Some(papers) = join.papers.clone().filter(|papers| is_new(papers) && has_room) else { return false };
        self.accept(join);
        let (to, homeward) = (papers.from.clone(), !papers.homeward);
        self.send_abroad(&join.name, v1::Papers { to, homeward, refusal: Some(reason), ..papers });
        self.issue_papers(&join.name, (SessionId(join.session), &join.proxy.as_str().into()), ledger)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Rig;
    use pvw_world::CellId;

    #[test]
    fn papers_let_in_one_session_and_no_other() {
        let (mut rig, mut passports) = (Rig::new(), Passports::restore(BTreeMap::new()));
        let (mut ledger, accounts) = (rig.ledger(CellId(2)), Accounts::restore(BTreeMap::new(), BTreeMap::new()));
        let papers = Some(v1::Papers { from: "east".into(), crossing: 1, serial: 1, ..Default::default() });
        let [first, second] = [1, 2].map(|session| v1::Join {
            name: "ann@east".into(),
            session,
            papers: papers.clone(),
            ..Default::default()
        });
        assert!(!passports.check(&first, &accounts, &mut ledger, &rig.env()));
        passports.accept(&first);
        assert_eq!(
            [first, second].map(|join| passports.check(&join, &accounts, &mut ledger, &rig.env())),
            [false, true]
        );
    }
}
