//! The serving end of a cell's streams, in the cell itself or in one of its shadows.

use crate::{Interest, Publisher};
use pvw_proto::v1;
use pvw_world::{Address, Tick, Time};
use std::collections::BTreeMap;
use std::time::Duration;

/// Readers renew once a second.
const SUBSCRIPTION_LASTS: Duration = Duration::from_secs(4);
/// An empty cell tells its neighbours so only this often. Proxies hear every tick, because their frames wait for it.
const QUIET_TICKS: u64 = 10;

#[derive(Debug, Default)]
struct Subscription {
    stream: u64,
    /// The latest request, until it is granted.
    asked: Option<(u64, Interest)>,
    revision: u64,
    wanted: Interest,
    /// What the last publication served, if that differs.
    given: Option<Interest>,
    last_sent: Option<Tick>,
    renewed: Time,
}

/// By process, and by the cell there whose ghosts it is for.
#[derive(Debug, Default)]
pub struct Subscribers(BTreeMap<(Address, u64), Subscription>);

impl Subscribers {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns whether it asks for anything new.
    pub fn subscribe(&mut self, now: Time, from: &Address, request: &v1::Subscribe) -> bool {
        let key = (from.clone(), request.reader);
        if request.runs.is_empty() {
            if self.0.get(&key).is_some_and(|subscription| subscription.stream == request.stream) {
                self.0.remove(&key);
            }
            return false;
        }
        let subscription = self.0.entry(key).or_default();
        if subscription.stream != request.stream {
            *subscription = Subscription { stream: request.stream, ..Subscription::default() };
        }
        subscription.renewed = now;
        let is_new = request.revision > subscription.asked.as_ref().map_or(subscription.revision, |asked| asked.0);
        if is_new {
            subscription.asked = Some((request.revision, Interest::from_message(&request.runs)));
        }
        is_new
    }

    pub fn forget_lapsed(&mut self, now: Time) {
        self.0.retain(|_, subscription| now - subscription.renewed < SUBSCRIPTION_LASTS);
    }

    /// Serves each request from now on, if the publisher has all that it asks for.
    pub fn grant(&mut self, is_held: impl Fn(&Interest) -> bool) {
        for subscription in self.0.values_mut() {
            if let Some((revision, wanted)) = subscription.asked.take_if(|(_, wanted)| is_held(wanted)) {
                subscription.revision = revision;
                subscription.given.get_or_insert(std::mem::replace(&mut subscription.wanted, wanted));
            }
        }
    }

    /// Each with whether it is for a cell's ghosts.
    pub fn interests(&self) -> impl Iterator<Item = (&Interest, bool)> {
        self.0.iter().flat_map(|((_, reader), it)| {
            it.asked.iter().map(|(_, asked)| asked).chain([&it.wanted]).map(|one| (one, *reader != 0))
        })
    }

    /// All that is served or asked for, exactly.
    pub(crate) fn needs(&self) -> Interest {
        let each = self.0.values().flat_map(|it| it.asked.iter().map(|(_, asked)| asked).chain([&it.wanted]));
        Interest::exact_union(each)
    }

    /// Every stream begins again with snapshots, once it is granted again.
    pub(crate) fn start_over(&mut self) {
        for old in self.0.values_mut() {
            let asked = old.asked.take().or_else(|| Some((old.revision, std::mem::take(&mut old.wanted))));
            *old = Subscription { stream: old.stream, asked, renewed: old.renewed, ..Subscription::default() };
        }
    }

    /// Each reader's process and stream.
    pub(crate) fn streams(&self) -> impl Iterator<Item = (&Address, u64)> {
        self.0.iter().map(|((address, _), subscription)| (address, subscription.stream))
    }

    /// Sends each its batches of the tick that has just been published, with all that is `common`.
    pub fn serve(
        &mut self,
        publisher: &mut Publisher,
        common: &v1::Publication,
        is_quiet: bool,
        mut send: impl FnMut(&Address, v1::Publication),
    ) {
        let tick = Tick(common.tick);
        for ((address, reader), subscription) in self.0.iter_mut().filter(|(_, it)| !it.wanted.is_empty()) {
            let Subscription { stream, revision, last_sent: previous, .. } = *subscription;
            let (given, mut batches) = (subscription.given.take(), Vec::new());
            publisher.write(given.as_ref().unwrap_or(&subscription.wanted), &subscription.wanted, &mut batches);
            let has_heard_lately = *reader != 0 && previous.is_some_and(|last| tick - last < QUIET_TICKS);
            if is_quiet && batches.is_empty() && given.is_none() && has_heard_lately {
                continue;
            }
            subscription.last_sent = Some(tick);
            let (previous, batches) = (previous.map(|tick| tick.0), batches.into());
            send(address, v1::Publication { reader: *reader, stream, revision, previous, batches, ..common.clone() });
        }
    }
}
