//! How long packets and store requests take, and which are lost.

use pvw_proto::Lane;
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkFault {
    /// Everything is lost.
    Cut,
    /// Everything takes this much longer, and stays in order.
    Slow(Duration),
    /// Each packet takes up to this much longer, in no order, and some are lost or come twice.
    Scrambled(Duration),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct StoreFaults {
    /// The percentage of requests that fail, and again of those that succeed and report failure.
    pub errors: u8,
    /// The percentage that are never answered.
    pub hangs: u8,
    /// Every write fails.
    pub is_full: bool,
    /// Requests go to an empty place, as when a volume is unmounted.
    pub has_vanished: bool,
    /// So many in a thousand requests, and again of replies, take `slow`.
    pub slow_per_mille: u16,
    pub slow: Duration,
}

/// A bug, made by a store that lies, so that the product has no code for it.
#[derive(Clone, Copy, Debug)]
pub enum Planted {
    /// Outbox entries leave before their record is stored.
    EarlyRelease,
    /// A deposed owner's records meet no seal.
    NoSeals,
}

#[derive(Debug)]
pub struct Network {
    pub store_faults: StoreFaults,
    pub planted: Option<Planted>,
    pub latency: Range<Duration>,
    /// For a store request to take effect, and again for its reply to come back.
    pub store_latency: Range<Duration>,
    /// For a call to one of the game's services, and how many in a hundred take effect and then fail.
    pub service_latency: Range<Duration>,
    pub service_errors: u8,
    /// Each way, between clients and proxies.
    pub client_latency: Duration,
    /// By sender and receiver, with the time at which each ends.
    faults: BTreeMap<(usize, usize), (LinkFault, Duration)>,
    last_arrival: BTreeMap<(usize, usize, Lane), Duration>,
}

pub(crate) fn pick(rng: &mut fastrand::Rng, range: &Range<Duration>) -> Duration {
    Duration::from_nanos(rng.u64(range.start.as_nanos() as u64..=range.end.as_nanos() as u64))
}

impl Default for Network {
    fn default() -> Self {
        Self {
            latency: Duration::from_micros(100)..Duration::from_micros(900),
            store_latency: Duration::from_micros(500)..Duration::from_millis(4),
            store_faults: StoreFaults::default(),
            planted: None,
            service_latency: Duration::from_millis(20)..Duration::from_millis(200),
            service_errors: 0,
            client_latency: Duration::ZERO,
            faults: BTreeMap::new(),
            last_arrival: BTreeMap::new(),
        }
    }
}

impl Network {
    pub(crate) fn set_fault(&mut self, from: usize, to: usize, fault: LinkFault, until: Duration) {
        self.faults.insert((from, to), (fault, until));
    }

    pub fn heal(&mut self) {
        self.faults.clear();
    }

    /// When each copy of a packet arrives.
    pub(crate) fn arrivals(
        &mut self,
        now: Duration,
        link: (usize, usize, Lane),
        rng: &mut fastrand::Rng,
    ) -> Vec<Duration> {
        let fault = self.faults.get(&(link.0, link.1)).filter(|(_, until)| now < *until && link.0 != link.1);
        let arrival = now + pick(rng, &self.latency);
        let arrival = match fault {
            None => arrival,
            Some((LinkFault::Slow(delay), _)) => arrival + *delay,
            Some((LinkFault::Cut, _)) => return Vec::new(),
            Some((LinkFault::Scrambled(delay), _)) => {
                let copies = [0, 1, 1, 1, 1, 1, 1, 2][rng.usize(..8)];
                return (0..copies).map(|_| arrival + pick(rng, &(Duration::ZERO..*delay))).collect();
            }
        };
        let last = self.last_arrival.entry(link).or_default();
        *last = arrival.max(*last);
        vec![*last]
    }
}
