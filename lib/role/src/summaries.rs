//! Both ends of a watch on a cell's summary. Each is sent whole, once a second, so a lost one needs no repair.

use crate::Post;
use pvw_feed::summary::Summary;
use pvw_proto::{Message, v1};
use pvw_world::{Address, CellId, Time, Topology};
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::time::Duration;

const RENEW_EVERY: Duration = Duration::from_secs(1);
const LASTS: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Topic {
    pub cell: CellId,
    /// It leaves out what the cell's children have.
    pub own: bool,
}

#[derive(Debug)]
pub struct HeldSummary {
    pub copy: v1::SummaryCopy,
    decoded: OnceCell<Summary>,
}

impl HeldSummary {
    /// One that cannot be read counts as empty.
    pub fn summary(&self) -> &Summary {
        self.decoded.get_or_init(|| Summary::from_bytes(&self.copy.summary).unwrap_or_default())
    }
}

#[derive(Debug, Default)]
struct Watch {
    held: Option<HeldSummary>,
    wanted: Time,
    /// With the version of the topology at the time.
    asked: Option<(Time, u64)>,
    /// When one last came, or the wait began; and how many servers it has passed over for their silence.
    heard: Option<Time>,
    detour: usize,
}

#[derive(Debug, Default)]
pub struct SummaryCopies(BTreeMap<Topic, Watch>);

impl SummaryCopies {
    pub fn cells(&self) -> impl Iterator<Item = CellId> {
        self.0.keys().map(|topic| topic.cell)
    }

    /// Keeps it current for a while.
    pub fn want(&mut self, now: Time, topic: Topic) {
        self.0.entry(topic).or_default().wanted = now;
    }

    pub fn get(&self, topic: Topic) -> Option<&HeldSummary> {
        self.0.get(&topic)?.held.as_ref()
    }

    /// False if it is not wanted, or is old.
    pub fn receive(&mut self, copy: &v1::SummaryCopy) -> bool {
        let is_older = |held: &HeldSummary| (held.copy.epoch, held.copy.tick) < (copy.epoch, copy.tick);
        let watch = self.0.get_mut(&Topic { cell: CellId(copy.cell), own: copy.own });
        let watch = watch.filter(|watch| watch.held.as_ref().is_none_or(is_older));
        let held = HeldSummary { copy: copy.clone(), decoded: OnceCell::new() };
        watch.map(|watch| (watch.held, watch.heard) = (Some(held), None)).is_some()
    }

    /// A cell reads under its id and with no name, and a proxy or a shadow under its name.
    pub fn renew(&mut self, now: Time, (reader, name): (CellId, &str), topology: &Topology, post: &mut Post) {
        self.0.retain(|topic, watch| now - watch.wanted < LASTS && topology.cells.contains_key(&topic.cell));
        for (&Topic { cell, own }, watch) in &mut self.0 {
            if now - *watch.heard.get_or_insert(now) > LASTS {
                (watch.detour, watch.heard) = (watch.detour + 1, None);
            }
            if watch.asked.is_none_or(|(at, version)| now - at >= RENEW_EVERY || version != topology.version) {
                if watch.asked.replace((now, topology.version)).is_some_and(|(_, last)| last != topology.version) {
                    watch.detour = 0;
                }
                let request = Message::WatchSummary(v1::WatchSummary { cell: cell.0, own, reader: reader.0 });
                if let Some(server) = topology.servers_of(cell, name).iter().cycle().nth(watch.detour) {
                    post.send(server, request);
                }
            }
        }
    }
}

/// Each with when it last asked.
#[derive(Debug, Default)]
pub struct SummaryWatchers(BTreeMap<(Topic, Address, u64), Time>);

impl SummaryWatchers {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn wants(&self, topic: Topic) -> bool {
        self.0.keys().any(|(wanted, ..)| *wanted == topic)
    }

    /// A new watcher is sent the `latest` at once.
    pub fn watch(
        &mut self,
        now: Time,
        from: &Address,
        v1::WatchSummary { cell, own, reader }: v1::WatchSummary,
        latest: Option<&v1::SummaryCopy>,
        post: &mut Post,
    ) {
        let is_new = self.0.insert((Topic { cell: CellId(cell), own }, from.clone(), reader), now).is_none();
        if let Some(copy) = latest.filter(|_| is_new) {
            post.send(from, Message::Summary(v1::SummaryCopy { reader, ..copy.clone() }));
        }
    }

    pub fn forget_lapsed(&mut self, now: Time) {
        self.0.retain(|_, asked| now - *asked < LASTS);
    }

    pub fn send(&self, copy: &v1::SummaryCopy, post: &mut Post) {
        let topic = Topic { cell: CellId(copy.cell), own: copy.own };
        for (_, to, reader) in self.0.keys().filter(|(wanted, ..)| *wanted == topic) {
            post.send(to, Message::Summary(v1::SummaryCopy { reader: *reader, ..copy.clone() }));
        }
    }
}
