//! A home's part in travel between clusters.
//!
//! The two clusters never speak of a traveller. Each counts the crossings between them, and the client carries papers
//! with the next count. The side that has issued them holds the avatar to be abroad, and issues them again at every
//! login, until papers with a higher count come back. So whatever is lost, a login ends where the avatar is.

use super::Cell;
use super::durable::Key;
use crate::env::Env;
use pvw_feed::frame::NAME_BYTES_MAX;
use pvw_game::host::Call;
use pvw_game::{Arrival, Parting, Result};
use pvw_proto::v1;
use pvw_proto::v1::answer::Kind as Answer;
use pvw_world::{Address, SessionId, Tick};
use std::time::Duration;

/// For a client that may have missed its papers. Resuming shows no fresh token, so after this it must log in.
const REPEAT_FOR: Duration = Duration::from_secs(180);
/// In one home, beyond one for each of its players. Each holds the luggage of a visitor who was sent back.
const SPARE_PASSPORTS_MAX: usize = 1024;

impl Cell {
    fn passport_mut(&mut self, name: &str) -> &mut v1::Passport {
        self.recorder.touch(Key::Passport(name.into()));
        self.home.passports.entry(name.into()).or_default()
    }

    fn crossings(&self, name: &str, cluster: &str) -> v1::Crossings {
        self.home.passports.get(name).and_then(|it| it.crossings.get(cluster)).copied().unwrap_or_default()
    }

    fn abroad(&self, name: &str) -> Option<&v1::Papers> {
        self.home.passports.get(name)?.abroad.as_ref()
    }

    fn send_abroad(&mut self, name: &str, mut papers: v1::Papers) {
        let passport = self.passport_mut(name);
        let crossings = passport.crossings.entry(papers.to.clone()).or_default();
        crossings.count = crossings.count.saturating_add(1);
        papers.crossing = crossings.count;
        passport.abroad = Some(papers);
    }

    /// Ends the session with papers. False if the avatar is not abroad.
    fn issue_papers(&mut self, name: &str, session: SessionId, proxy: &Address) -> bool {
        let Some(papers) = self.abroad(name).cloned() else { return false };
        let crossings = self.passport_mut(name).crossings.entry(papers.to.clone()).or_default();
        crossings.issued += 1;
        let papers = v1::Papers { serial: crossings.issued, ..papers };
        self.recorder.end_with(session, proxy.clone(), Answer::Departed(papers));
        true
    }

    /// For a session that asks after its avatar, and may not have had its papers.
    pub(super) fn repeat_papers(&mut self, name: &str, session: SessionId, proxy: &Address, env: &Env<'_>) -> bool {
        let is_recent = |it: &v1::Passport| env.tick() - Tick(it.departed) <= env.ticks_in(REPEAT_FOR);
        self.home.players.get(name).is_some_and(|it| it.session == session.0)
            && self.home.passports.get(name).is_some_and(is_recent)
            && self.why_banned(name, env).is_none()
            && self.issue_papers(name, session, proxy)
    }

    /// The avatar is free, and has come home for this.
    pub(super) fn depart(&mut self, index: usize, cluster: &str, gate: &str, env: &mut Env<'_>) -> Result {
        let (name, avatar) = self.entities.at(index).and_then(|it| Some((it.body.name(), it.avatar.as_ref()?))).unzip();
        let (name, avatar) = name.map(String::from).zip(avatar).ok_or("only an avatar can go to another cluster")?;
        let (session, proxy) = (avatar.session, avatar.proxy.clone());
        let at_home = name.strip_suffix(cluster).and_then(|rest| rest.strip_suffix('@'));
        if at_home.is_none() && name.len() + 1 + env.settings.cluster.name.len() > NAME_BYTES_MAX {
            return Err(format!("with this cluster's added, the name would have over {NAME_BYTES_MAX} bytes").into());
        }
        let papers = v1::Papers {
            to: cluster.into(),
            player: at_home.unwrap_or(&name).into(),
            homeward: at_home.is_some(),
            gate: gate.into(),
            luggage: self.run(index, Call::Depart(cluster), env)?,
            ..Default::default()
        };
        self.send_abroad(&name, papers);
        self.passport_mut(&name).departed = env.tick().0;
        self.issue_papers(&name, session, &proxy);
        self.end_session(index, Parting::Departed, "you have gone to another cluster", env);
        Ok(())
    }

    /// Returns whether that has answered the join.
    pub(super) fn inspect_papers(&mut self, join: &v1::Join, env: &Env<'_>) -> bool {
        let (name, session, proxy) = (&join.name, SessionId(join.session), Address::from(join.proxy.as_str()));
        let (player, abroad) = (self.home.players.get(name), self.abroad(name));
        if join.admitted || player.is_some_and(|player| player.session == join.session) {
            return self.repeat_papers(name, session, &proxy, env);
        }
        let Some(papers) = &join.papers else {
            return self.why_banned(name, env).is_none() && self.issue_papers(name, session, &proxy);
        };
        let known = self.crossings(name, &papers.from);
        let (is_new, is_there) = (papers.crossing > known.count, abroad.is_some_and(|it| it.to == papers.from));
        let fault = if papers.serial < known.taken || (papers.serial == known.taken && known.session != join.session) {
            "those papers have been used; join your own world again for new ones"
        } else if (papers.homeward || (is_new && abroad.is_some())) && !is_there {
            "your avatar is not where those papers come from; join your own world again"
        } else if player.is_some() && !self.home.passports.contains_key(name) {
            "a player of this world has the name that you would have here"
        } else if let Some(ban) = self.why_banned(name, env).filter(|_| !is_new && player.is_some()) {
            self.recorder.bid_farewell(session, proxy, &ban.into());
            return true;
        } else if abroad.is_some() && !is_new {
            self.take_papers(join);
            return self.issue_papers(name, session, &proxy);
        } else {
            return false;
        };
        self.recorder.bid_farewell(session, proxy, &fault.into());
        true
    }

    fn take_papers(&mut self, join: &v1::Join) {
        if let Some(papers) = &join.papers {
            let crossings = self.passport_mut(&join.name).crossings.entry(papers.from.clone()).or_default();
            (crossings.taken, crossings.session) = (papers.serial, join.session);
        }
    }

    /// What the game is told of a join that has papers.
    pub(super) fn arrival(&self, join: &v1::Join, first_visit: bool) -> Option<Arrival> {
        let v1::Papers { from, crossing, gate, luggage, refusal, .. } = join.papers.clone()?;
        Some(match crossing > self.crossings(&join.name, &from).count {
            true => Arrival::new(from, Some(gate), luggage, first_visit, refusal),
            false => Arrival::new(from, None, Default::default(), first_visit, None),
        })
    }

    /// The avatar is in this cluster from now on.
    pub(super) fn stamp_papers(&mut self, join: &v1::Join) {
        self.take_papers(join);
        if let Some(papers) = &join.papers {
            let passport = self.passport_mut(&join.name);
            passport.crossings.entry(papers.from.clone()).and_modify(|it| it.count = it.count.max(papers.crossing));
            passport.abroad = None;
        }
    }

    /// Sends a traveller back with their luggage. False for any other join, and for one that was sent back already.
    pub(super) fn send_back_abroad(&mut self, join: &v1::Join, reason: String) -> bool {
        let is_new = |it: &v1::Papers| it.refusal.is_none() && it.crossing > self.crossings(&join.name, &it.from).count;
        let has_room = self.home.passports.contains_key(&join.name)
            || self.home.passports.len() < self.home.players.len() + SPARE_PASSPORTS_MAX;
        let Some(papers) = join.papers.clone().filter(|papers| is_new(papers) && has_room) else { return false };
        self.stamp_papers(join);
        let (to, homeward) = (papers.from.clone(), !papers.homeward);
        self.send_abroad(&join.name, v1::Papers { to, homeward, refusal: Some(reason), ..papers });
        self.issue_papers(&join.name, SessionId(join.session), &join.proxy.as_str().into())
    }
}
