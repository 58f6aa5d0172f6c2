//! Keeps a current copy of the answer to each query that the proxy's clients watch, and tells each client what changes.

use crate::outflow::Outflow;
use bytes::Bytes;
use pvw_feed::frame::{ARGUMENT_BYTES_MAX, NAME_BYTES_MAX, QUERIES_MAX, ToClient};
use pvw_feed::rows::write_change;
use pvw_proto::{Message, v1};
use pvw_role::Uplink;
use pvw_world::{CellId, Time};
use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// Each watch also says which copy is held, so this is how long a lost one stays lost.
const WATCH_EVERY: Duration = Duration::from_millis(500);
const ONLY_PLAYERS: &str = "an observer may watch only public queries";

/// The thing's path, the query's name, and its argument.
type Key = (String, String, Bytes);

/// One answer's rows, with a number that no other here has had.
#[derive(Debug, Default)]
struct Edition {
    number: u64,
    rows: Vec<Bytes>,
    /// What makes these rows from none, and from those of the edition before.
    whole: OnceCell<Vec<u8>>,
    change: (u64, Vec<u8>),
}

#[derive(Debug, Default)]
struct Watched {
    /// Without its rows and those who are allowed.
    copy: Option<v1::QueryCopy>,
    edition: Edition,
    allowed: BTreeSet<String>,
    /// Each with whether she has watched since the last renewal.
    players: BTreeMap<String, bool>,
    is_wanted: bool,
    asked: Option<Time>,
}

#[derive(Debug, Default)]
pub(crate) struct QueryCopies {
    watched: BTreeMap<Key, Watched>,
    editions: u64,
}

impl Watched {
    fn is_public(&self) -> bool {
        self.copy.as_ref().is_some_and(|copy| copy.public)
    }

    fn want(&mut self, player: Option<&str>) {
        self.is_wanted = true;
        match player.filter(|_| !self.is_public()).map(|player| (player, self.players.get_mut(player))) {
            Some((_, Some(has_watched))) => *has_watched = true,
            Some((player, None)) => {
                self.players.insert(player.into(), true);
                self.asked = None;
            }
            None => {}
        }
    }

    /// The rows, or why there are none. `None` until the home has judged this player.
    fn answer_for(&self, player: Option<&str>) -> Option<Result<&Edition, &str>> {
        let copy = self.copy.as_ref()?;
        match player {
            _ if copy.public || copy.unanswered => {}
            None => return Some(Err(ONLY_PLAYERS)),
            Some(player) if self.allowed.contains(player) => {}
            Some(player) => return copy.refused.get(player).map(|reason| Err(reason.as_str())),
        }
        Some(copy.failure.as_deref().map_or(Ok(&self.edition), Err))
    }
}

impl QueryCopies {
    pub fn receive(&mut self, mut copy: v1::QueryCopy) {
        let v1::QueryKey { path, name, argument } = copy.key.take().unwrap_or_default();
        let is_older = |watched: &&mut Watched| {
            watched.copy.as_ref().is_none_or(|it| (it.epoch, it.version) < (copy.epoch, copy.version))
        };
        let Some(watched) = self.watched.get_mut(&(path, name, argument)).filter(is_older) else { return };
        let rows = std::mem::take(&mut copy.rows);
        if rows != watched.edition.rows {
            self.editions += 1;
            let change = (watched.edition.number, write_change(&watched.edition.rows, &rows));
            watched.edition = Edition { number: self.editions, rows, whole: OnceCell::new(), change };
        }
        watched.allowed = std::mem::take(&mut copy.allowed).into_iter().collect();
        watched.copy = Some(copy);
    }

    /// Forgets those that no client has wanted since the last call.
    pub fn renew(&mut self, now: Time, uplink: &mut Uplink) {
        self.watched.retain(|(path, name, argument), watched| {
            if watched.is_wanted
                && watched.asked.is_none_or(|last| now - last >= WATCH_EVERY)
                && let Some(host) = uplink.topology.host_of(CellId::home_of_path(path))
            {
                watched.asked = Some(now);
                watched.players.retain(|_, has_watched| std::mem::take(has_watched));
                let (epoch, version) = watched.copy.as_ref().map_or((0, 0), |copy| (copy.epoch, copy.version));
                let key = Some(v1::QueryKey { path: path.clone(), name: name.clone(), argument: argument.clone() });
                let players = watched.players.keys().cloned().collect();
                uplink.post.send(host, Message::WatchQuery(v1::WatchQuery { key, epoch, version, players }));
            }
            std::mem::take(&mut watched.is_wanted)
        });
    }
}

#[derive(Debug, PartialEq)]
enum Sent {
    Nothing,
    Rows(u64),
    Refusal(String),
}

/// Those of one client, by its own numbers.
#[derive(Debug, Default)]
pub(crate) struct ClientQueries {
    asked: BTreeMap<u64, (Key, Sent)>,
    /// Each that nobody else watches adds one, and each tick takes one off. A home keeps an answer for some seconds after it is forgotten.
    recent: usize,
}

impl ClientQueries {
    pub fn watch(&mut self, number: u64, path: &str, name: &str, argument: &[u8]) -> Result<(), String> {
        let fits = path.len() <= 2 * NAME_BYTES_MAX + 1
            && name.len() <= NAME_BYTES_MAX
            && argument.len() <= ARGUMENT_BYTES_MAX;
        self.asked.insert(number, ((path.into(), name.into(), Bytes::copy_from_slice(argument)), Sent::Nothing));
        if fits && self.asked.len() <= QUERIES_MAX {
            return Ok(());
        }
        self.asked.clear();
        Err(format!(
            "a client watches at most {QUERIES_MAX} queries, with names of at most {NAME_BYTES_MAX} bytes and arguments of \
             {ARGUMENT_BYTES_MAX}"
        ))
    }

    pub fn forget(&mut self, number: u64) {
        self.asked.remove(&number);
    }

    /// Call it once a tick. It sends as much as the client keeps up with. An observer is no `player`.
    pub fn run(&mut self, player: Option<&str>, copies: &mut QueryCopies, out: &mut Outflow) {
        self.recent = self.recent.saturating_sub(1);
        for (&number, (key, sent)) in &mut self.asked {
            if self.recent < QUERIES_MAX && !copies.watched.contains_key(key) {
                self.recent += 1;
                copies.watched.insert(key.clone(), Watched::default());
            }
            let Some(watched) = copies.watched.get_mut(key) else { continue };
            watched.want(player);
            match watched.answer_for(player).filter(|_| out.has_room_for_extras()) {
                Some(Ok(edition)) if *sent != Sent::Rows(edition.number) => {
                    let change = match *sent == Sent::Rows(edition.change.0) {
                        true => &edition.change.1,
                        false => edition.whole.get_or_init(|| write_change(&edition.rows[..0], &edition.rows)),
                    };
                    out.tell(ToClient::Rows { number, change });
                    *sent = Sent::Rows(edition.number);
                }
                Some(Err(reason)) if !matches!(sent, Sent::Refusal(told) if told == reason) => {
                    out.tell(ToClient::QueryRefused { number, reason });
                    *sent = Sent::Refusal(reason.into());
                }
                _ => {}
            }
        }
    }
}
