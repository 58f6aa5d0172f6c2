//! Keeps the answers to the queries that clients watch current.
//!
//! An answer is worked out once for all who ask alike, and again only when something that it has read changes. It goes to
//! each proxy together with which of its players may see it, so that nobody is sent rows from after losing the right.

use super::things::Things;
use crate::entities::{Entities, Entity};
use crate::env::Env;
use crate::tables::{Reader, Tables};
use bytes::Bytes;
use pvw_game::host::rows::KeyRange;
use pvw_game::host::{Body, Extras, Fault, Question, split_path};
use pvw_game::{Refusal, Result};
use pvw_proto::{Message, v1};
use pvw_world::{Address, EntityId, Epoch, Time};
use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

/// Proxies renew twice a second.
const WATCH_LASTS: Duration = Duration::from_secs(2);
/// Further queries are refused. An answer counts for its size, and at least for this much.
const BYTES_MAX: usize = 128 << 20;
const WATCH_BYTES: usize = 2 << 10;
const TOO_MANY: &str = "too many queries are being watched; try later";
const PLAYERS_PER_PROXY_MAX: usize = 65_536;
/// Of each tick. Answers that there is no time for wait their turn.
const TIME_SHARE: u32 = 5;
/// What one run of a handler counts as, where time is simulated.
const UNITS: usize = 10;

/// A query's name and its argument.
type Asked = (String, Bytes);

/// What a handler gave, and what that depends on.
#[derive(Debug)]
struct Known<T> {
    outcome: Result<T, String>,
    ranges: Vec<KeyRange>,
    has_read_components: bool,
    is_stale: bool,
}

#[derive(Debug)]
struct Watcher {
    asked: Time,
    players: Vec<String>,
    /// The last that it was sent.
    copy: Option<v1::QueryCopy>,
}

#[derive(Debug, Default)]
struct Watch {
    rows: Option<Known<Vec<Bytes>>>,
    verdicts: BTreeMap<String, Known<()>>,
    watchers: BTreeMap<Address, Watcher>,
    /// While it is in line to be worked out, the leaves that it needs.
    needs: Option<Vec<String>>,
}

#[derive(Debug, Default)]
struct WatchedThing {
    watches: BTreeMap<Asked, Watch>,
    /// Since its watches were last marked: it has changed, or has come or gone.
    has_changed: bool,
    id: Option<EntityId>,
}

#[derive(Debug, Default)]
pub(super) struct Queries {
    epoch: Epoch,
    versions: u64,
    things: BTreeMap<String, WatchedThing>,
    /// Those whose answers may be out of date, the longest waiting first.
    line: VecDeque<(String, Asked)>,
    /// Since the last pass over the line, and since the last tick.
    has_newcomers: bool,
    has_changed_things: bool,
    bytes: usize,
    next_tick: Time,
    next_sweep: Time,
    time_left: Duration,
}

/// What answers are worked out from.
pub(super) struct Sources<'a> {
    pub things: &'a Things,
    pub entities: &'a Entities,
    pub tables: &'a Tables,
}

/// What has happened to a thing.
struct Changed<'a> {
    keys: &'a BTreeSet<Bytes>,
    components: bool,
    everything: bool,
}

impl<T> Known<T> {
    fn mark(&mut self, changed: &Changed<'_>) -> bool {
        let is_touched = |range: &KeyRange| changed.keys.range::<[u8], _>(range.bounds()).next().is_some();
        self.is_stale = self.is_stale
            || changed.everything
            || (changed.components && self.has_read_components)
            || self.ranges.iter().any(is_touched);
        self.is_stale
    }

    /// Fails with the leaves that it needs.
    fn work_out(
        (thing, (name, argument)): (&Body, &Asked),
        tables: &Tables,
        env: &Env<'_>,
        handler: impl FnOnce(Question<'_>) -> Result<T, Fault>,
    ) -> Result<Self, Vec<String>> {
        let (reader, has_read_components) = (Reader::of(tables, thing.id, env.now), &Cell::new(false));
        env.meter.count(UNITS);
        let outcome = handler(Question { name, argument, thing, rows: &reader, has_read_components });
        // What is damaged or quarantined may be put right at any time.
        let (outcome, is_stale) = match reader.judge(outcome, |_| None) {
            Err(Fault::Unread(leaves)) => return Err(leaves),
            Err(Fault::Unable(reason)) => (Err(reason.to_string()), true),
            outcome => (outcome.map_err(|fault| Refusal::from(fault).to_string()), false),
        };
        Ok(Self { outcome, ranges: reader.into_ranges(), has_read_components: has_read_components.get(), is_stale })
    }
}

impl Watch {
    fn bytes(&self) -> usize {
        WATCH_BYTES + self.rows.iter().flat_map(|known| &known.outcome).flatten().map(Bytes::len).sum::<usize>()
    }

    /// Says whether anything must be worked out again.
    fn mark(&mut self, changed: &Changed<'_>) -> bool {
        let is_stale = self.rows.as_mut().is_some_and(|rows| rows.mark(changed));
        self.verdicts.values_mut().fold(is_stale, |is_stale, verdict| verdict.mark(changed) || is_stale)
    }

    /// It stops short once the meter has reached `deadline`.
    fn work_out(
        &mut self,
        subject: (&Body, &Asked),
        is_public: bool,
        tables: &Tables,
        deadline: Duration,
        env: &Env<'_>,
    ) -> Result<(), Vec<String>> {
        let players =
            BTreeSet::from_iter(self.watchers.values().flat_map(|watcher| &watcher.players).filter(|_| !is_public));
        self.verdicts.retain(|player, _| players.contains(player));
        for player in players {
            if self.verdicts.get(player).is_none_or(|known| known.is_stale) {
                let allows = |question: Question<'_>| env.logic.allows_query(question, player, env.guard);
                self.verdicts.insert(player.clone(), Known::work_out(subject, tables, env, allows)?);
                if env.meter.elapsed() >= deadline {
                    return Err(Vec::new());
                }
            }
        }
        if !is_public && self.verdicts.values().all(|verdict| verdict.outcome.is_err()) {
            self.rows = None;
        } else if self.rows.as_ref().is_none_or(|known| known.is_stale) {
            self.rows =
                Some(Known::work_out(subject, tables, env, |question| env.logic.answer_query(question, env.guard))?);
        }
        Ok(())
    }

    /// Without its key and its stamp.
    fn copy_for(&self, watcher: &Watcher, public: bool) -> v1::QueryCopy {
        let mut copy = v1::QueryCopy { public, ..Default::default() };
        for (player, verdict) in watcher.players.iter().filter_map(|player| self.verdicts.get_key_value(player)) {
            match &verdict.outcome {
                Ok(()) => copy.allowed.push(player.clone()),
                Err(reason) => _ = copy.refused.insert(player.clone(), reason.clone()),
            }
        }
        match self.rows.as_ref().filter(|_| public || !copy.allowed.is_empty()).map(|known| &known.outcome) {
            Some(Ok(rows)) => copy.rows.clone_from(rows),
            Some(Err(reason)) => copy.failure = Some(reason.clone()),
            None => {}
        }
        copy
    }
}

impl Queries {
    pub fn new(epoch: Epoch) -> Self {
        Self { epoch, ..Self::default() }
    }

    pub fn is_watched(&self, path: &str) -> bool {
        self.things.contains_key(path)
    }

    /// For any entity that has changed.
    pub fn note(&mut self, entity: &Entity) {
        if !self.things.is_empty() && entity.is_placeless() {
            let path = format!("{}/{}", entity.body.kind, entity.body.name());
            if let Some(thing) = self.things.get_mut(&path) {
                (thing.has_changed, self.has_changed_things) = (true, true);
            }
        }
    }

    /// The thing is in memory, if there is any.
    pub fn watch(&mut self, proxy: &Address, request: v1::WatchQuery, env: &mut Env<'_>) {
        let v1::WatchQuery { key: Some(key), epoch, version, mut players } = request else { return };
        let asked = (key.name.clone(), Bytes::copy_from_slice(&key.argument));
        let is_new = self.things.get(&key.path).is_none_or(|thing| !thing.watches.contains_key(&asked));
        let check = || match split_path(&key.path).and_then(|(kind, _)| env.logic.is_public_query(&key.name, kind)) {
            Ok(_) if self.bytes >= BYTES_MAX => Err(TOO_MANY.into()),
            outcome => outcome,
        };
        if let Some(Err(reason)) = is_new.then(check) {
            self.versions += 1;
            let (key, failure, epoch, version) = (Some(key), Some(reason.to_string()), self.epoch.0, self.versions);
            let copy = v1::QueryCopy { key, failure, epoch, version, unanswered: true, ..Default::default() };
            return env.post.send(proxy, Message::Query(copy));
        }
        self.bytes += if is_new { WATCH_BYTES } else { 0 };
        players.truncate(PLAYERS_PER_PROXY_MAX);
        let watch = self.things.entry(key.path.clone()).or_default().watches.entry(asked.clone()).or_default();
        let watcher =
            watch.watchers.entry(proxy.clone()).or_insert(Watcher { asked: env.now, players: Vec::new(), copy: None });
        let has_news = watcher.copy.as_ref().is_none_or(|copy| !copy.public && watcher.players != players);
        (watcher.asked, watcher.players) = (env.now, players);
        if let Some(copy) = watcher.copy.as_ref().filter(|copy| (copy.epoch, copy.version) != (epoch, version)) {
            env.post.send(proxy, Message::Query(copy.clone()));
        }
        if has_news && watch.needs.is_none() {
            watch.needs = Some(Vec::new());
            self.line.push_back((key.path, asked));
            self.has_newcomers = true;
        }
    }

    /// Gives whether the changed keys have been seen, and can be forgotten. `has_news` says that a leaf has come.
    pub fn publish(&mut self, sources: &Sources<'_>, has_news: bool, env: &mut Env<'_>) -> bool {
        let is_tick = self.next_tick <= env.now;
        if is_tick && !self.things.is_empty() {
            self.next_tick = env.now + env.clock.tick_length();
            self.time_left = env.clock.tick_length() / TIME_SHARE;
            let is_sweep = self.next_sweep <= env.now;
            if is_sweep {
                self.forget_lapsed(env.now);
            }
            self.mark_all(sources, is_sweep);
        }
        let (started, mut waiting) = (env.meter.elapsed(), Vec::new());
        if std::mem::take(&mut self.has_newcomers) || is_tick || has_news {
            while env.meter.elapsed().saturating_sub(started) < self.time_left
                && let Some(entry) = self.line.pop_front()
            {
                let is_ready =
                    self.needs_of(&entry).is_some_and(|leaves| sources.tables.levels.cache().is_worth_a_try(leaves));
                let is_done = self.needs_of(&entry).is_none()
                    || (is_ready && self.answer(&entry, sources, started + self.time_left, env));
                waiting.extend((!is_done).then_some(entry));
            }
            self.line.extend(waiting);
            self.time_left = self.time_left.saturating_sub(env.meter.elapsed().saturating_sub(started));
        }
        is_tick || self.things.is_empty()
    }

    fn needs_of(&self, (path, asked): &(String, Asked)) -> Option<&[String]> {
        self.things.get(path)?.watches.get(asked)?.needs.as_deref()
    }

    fn forget_lapsed(&mut self, now: Time) {
        self.next_sweep = now + WATCH_LASTS / 4;
        for watches in self.things.values_mut().map(|thing| &mut thing.watches) {
            watches.values_mut().for_each(|it| it.watchers.retain(|_, watcher| now - watcher.asked < WATCH_LASTS));
            let lapsed = watches.extract_if(.., |_, watch| watch.watchers.is_empty());
            self.bytes -= lapsed.map(|(_, watch)| watch.bytes()).sum::<usize>();
        }
        self.things.retain(|_, thing| !thing.watches.is_empty());
    }

    /// A sweep also finds those that have met damage or a quarantine.
    fn mark_all(&mut self, sources: &Sources<'_>, is_sweep: bool) {
        self.has_changed_things = false;
        let keys = &sources.tables.levels.changed;
        for (path, thing) in &mut self.things {
            let id = sources.things.get(path);
            let (everything, components) =
                (std::mem::replace(&mut thing.id, id) != id, std::mem::take(&mut thing.has_changed));
            let has_rows = id.is_some_and(|id| keys.range::<[u8], _>(KeyRange::of_thing(id).bounds()).next().is_some());
            let is_looked_at = everything || components || has_rows || is_sweep;
            for (asked, watch) in thing.watches.iter_mut().filter(|_| is_looked_at) {
                if watch.mark(&Changed { keys, components, everything }) && watch.needs.is_none() {
                    watch.needs = Some(Vec::new());
                    self.line.push_back((path.clone(), asked.clone()));
                }
            }
        }
    }

    /// False if it must wait.
    fn answer(
        &mut self,
        (path, asked): &(String, Asked),
        sources: &Sources<'_>,
        deadline: Duration,
        env: &mut Env<'_>,
    ) -> bool {
        let Some((thing, (kind, name))) = self.things.get_mut(path).zip(path.split_once('/')) else { return true };
        let (id, Some(watch)) = (sources.things.get(path), thing.watches.get_mut(asked)) else { return true };
        // A verdict must be as new as the rows that go with it.
        let keys = &sources.tables.levels.changed;
        watch.mark(&Changed { keys, components: thing.has_changed, everything: thing.id != id });
        let blank = || Body {
            kind: kind.into(),
            extras: Extras { name: name.into(), ..Extras::default() }.boxed(),
            ..Body::default()
        };
        let existing =
            id.and_then(|id| sources.entities.get(id)).map(|entity| std::borrow::Cow::Borrowed(&entity.body));
        let body = existing.unwrap_or_else(|| std::borrow::Cow::Owned(blank()));
        let is_public = env.logic.is_public_query(&asked.0, kind).unwrap_or(false);
        let before = watch.bytes();
        self.bytes -= before;
        watch.needs = watch.work_out((&body, asked), is_public, sources.tables, deadline, env).err();
        if watch.bytes() > before.max(BYTES_MAX.saturating_sub(self.bytes))
            && let Some(rows) = &mut watch.rows
        {
            (rows.outcome, rows.is_stale) = (Err(TOO_MANY.into()), true);
        }
        self.bytes += watch.bytes();
        if watch.needs.is_some() {
            return false;
        }
        let copies = Vec::from_iter(watch.watchers.values().map(|watcher| watch.copy_for(watcher, is_public)));
        for ((proxy, watcher), copy) in watch.watchers.iter_mut().zip(copies) {
            let key = Some(v1::QueryKey { path: path.clone(), name: asked.0.clone(), argument: asked.1.clone() });
            let copy = v1::QueryCopy {
                key,
                epoch: self.epoch.0,
                version: watcher.copy.as_ref().map_or(0, |it| it.version),
                ..copy
            };
            if watcher.copy.as_ref() != Some(&copy) {
                self.versions += 1;
                let copy = watcher.copy.insert(v1::QueryCopy { version: self.versions, ..copy });
                env.post.send(proxy, Message::Query(copy.clone()));
            }
        }
        true
    }

    pub fn poll_timeout(&self, has_changed_rows: bool) -> Option<Time> {
        let has_work = has_changed_rows || !self.line.is_empty() || self.has_changed_things;
        (!self.things.is_empty()).then_some(if has_work { self.next_tick } else { self.next_sweep.max(self.next_tick) })
    }
}
