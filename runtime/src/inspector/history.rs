//! The cluster's load in each of the last seconds, so that the charts are full when the page opens.

use pvw_proto::v1;
use serde::Serialize;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;
use tokio::time::{Instant, MissedTickBehavior, interval_at};

/// The oldest is dropped.
const SECONDS_KEPT: usize = 120;
/// The instability ratio is taken over so many. A cell that has not ticked in them is forgotten.
const ISR_SECONDS: usize = 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Second {
    /// The mean tick of the busiest cell, and the longest of any.
    tick_ms: f64,
    longest_tick_ms: f64,
    /// The mean tick of the busiest proxy.
    proxy_ms: f64,
    /// Of the least steady cell.
    isr: f64,
    /// Between all proxies and their clients, in a second.
    sent_bytes: f64,
    received_bytes: f64,
}

#[derive(Debug, Default)]
struct Ticks {
    count: u32,
    total_ms: f64,
    longest_ms: f64,
}

impl Ticks {
    fn add(&mut self, sample: &v1::TickSample) -> f64 {
        let ms = sample.duration_us as f64 / 1000.0;
        (self.count, self.total_ms) = (self.count.saturating_add(1), self.total_ms + ms);
        self.longest_ms = self.longest_ms.max(ms);
        ms
    }

    fn mean_ms(&self) -> f64 {
        self.total_ms / f64::from(self.count.max(1))
    }
}

#[derive(Debug, Default)]
struct CellTally {
    ticks: Ticks,
    /// How long its last tick took, or the budget if that is more.
    last_ms: Option<f64>,
    /// The differences between one such length and the next, summed for each second, the present one first.
    jumps_ms: [f64; ISR_SECONDS],
    idle_seconds: usize,
}

/// A proxy's clock in microseconds, and the bytes that it had sent and received by then.
type Reading = [u64; 3];

#[derive(Debug)]
struct ProxyTally {
    ticks: Ticks,
    first: Reading,
    last: Reading,
}

/// The second that is under way.
#[derive(Debug, Default)]
struct Tally {
    budget_ms: f64,
    cells: BTreeMap<u64, CellTally>,
    proxies: BTreeMap<(String, u64), ProxyTally>,
}

impl Tally {
    fn add(&mut self, report: v1::WatchLoadResponse) {
        for (cell, sample) in report.cells.iter().flat_map(|it| it.ticks.iter().map(|sample| (it.cell, sample))) {
            let tally = self.cells.entry(cell).or_default();
            let ms = tally.ticks.add(sample).max(self.budget_ms);
            tally.jumps_ms[0] += (ms - tally.last_ms.replace(ms).unwrap_or(ms)).abs();
        }
        if let Some(load) = report.proxy {
            let reading = [report.clock_us, load.sent_bytes, load.received_bytes];
            let new = ProxyTally { ticks: Ticks::default(), first: reading, last: reading };
            let tally = self.proxies.entry((report.name, report.process)).or_insert(new);
            load.ticks.iter().for_each(|sample| _ = tally.ticks.add(sample));
            tally.last = reading;
        }
    }

    fn finish_second(&mut self) -> Second {
        let mut second = Second::default();
        self.cells.retain(|_, cell| {
            let ticks = std::mem::take(&mut cell.ticks);
            second.tick_ms = second.tick_ms.max(ticks.mean_ms());
            second.longest_tick_ms = second.longest_tick_ms.max(ticks.longest_ms);
            let isr = cell.jumps_ms.iter().sum::<f64>() / (2000.0 * ISR_SECONDS as f64);
            second.isr = second.isr.max(isr.min(1.0));
            cell.jumps_ms.rotate_right(1);
            (cell.jumps_ms[0], cell.idle_seconds) = (0.0, if ticks.count == 0 { cell.idle_seconds + 1 } else { 0 });
            cell.idle_seconds < ISR_SECONDS
        });
        // By the proxy's own clock, since a second may hold one of its reports more or less.
        self.proxies.retain(|_, proxy| {
            let [us, sent, received] = [0, 1, 2].map(|at| proxy.last[at].saturating_sub(proxy.first[at]) as f64);
            second.proxy_ms = second.proxy_ms.max(std::mem::take(&mut proxy.ticks).mean_ms());
            second.sent_bytes += (sent * 1e6 / us.max(1.0)).round();
            second.received_bytes += (received * 1e6 / us.max(1.0)).round();
            proxy.first = proxy.last;
            us > 0.0
        });
        second
    }
}

#[derive(Clone, Default)]
pub struct History(Arc<Mutex<VecDeque<Second>>>);

impl History {
    /// Call it inside a runtime.
    pub fn record(mut reports: Receiver<v1::WatchLoadResponse>, budget_ms: f64) -> Self {
        let (history, period) = (Self::default(), Duration::from_secs(1));
        let (kept, mut tally) = (history.clone(), Tally { budget_ms, ..Tally::default() });
        let mut seconds = interval_at(Instant::now() + period, period);
        seconds.set_missed_tick_behavior(MissedTickBehavior::Delay);
        tokio::spawn(async move {
            loop {
                tokio::select! {
                    _ = seconds.tick() => kept.push(tally.finish_second()),
                    report = reports.recv() => match report {
                        Ok(report) => tally.add(report),
                        Err(RecvError::Lagged(_)) => {}
                        Err(RecvError::Closed) => break,
                    },
                }
            }
        });
        history
    }

    fn push(&self, second: Second) {
        let mut seconds = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if seconds.len() == SECONDS_KEPT {
            seconds.pop_front();
        }
        seconds.push_back(second);
    }

    /// The oldest first.
    pub fn seconds(&self) -> VecDeque<Second> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ticks(cell: u64, ms: &[u64]) -> v1::WatchLoadResponse {
        let ticks = ms.iter().map(|ms| v1::TickSample { duration_us: ms * 1000, ..Default::default() }).collect();
        v1::WatchLoadResponse { cells: vec![v1::CellLoad { cell, ticks, handoffs: 0 }], ..Default::default() }
    }

    #[test]
    fn one_long_tick_shows_in_the_instability_ratio_for_ten_seconds() {
        let mut tally = Tally { budget_ms: 50.0, ..Tally::default() };
        tally.add(ticks(1, &[10, 550, 10]));
        tally.add(ticks(2, &[40, 1, 40]));
        let expected = Second { tick_ms: 190.0, longest_tick_ms: 550.0, isr: 0.05, ..Second::default() };
        assert_eq!(tally.finish_second(), expected);
        let later = [(); 10].map(|()| tally.finish_second().isr);
        assert_eq!((later[8], later[9], tally.cells.len()), (0.05, 0.0, 0));
    }

    #[test]
    fn bandwidth_goes_by_the_clock_of_the_proxy_and_not_by_when_its_reports_come() {
        let mut tally = Tally::default();
        let rates = [&[0, 1][..], &[2, 3, 4], &[5]].map(|halves| {
            for &half in halves {
                let proxy = Some(v1::ProxyLoad { sent_bytes: 7000 + half * 500, ..Default::default() });
                tally.add(v1::WatchLoadResponse { clock_us: half * 500_000, proxy, ..Default::default() });
            }
            tally.finish_second().sent_bytes
        });
        assert_eq!(rates, [1000.0; 3]);
    }
}
