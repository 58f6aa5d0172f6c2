//! The mechanism: who is owed what, and when it falls due.

use crate::Bounds;

/// Times are kept as 32-bit offsets from an origin, so that the loops over rows vectorise.
const SPAN: i32 = 1 << 29;
const NOTHING_OWED: i32 = i32::MAX;
const OVERDUE: i32 = i32::MIN;

/// For each row, what its unsent updates weigh and when the oldest happened.
#[derive(Debug, Default)]
struct Debts {
    weight: Vec<f32>,
    since: Vec<i32>,
    /// False only if no row is owed.
    any: bool,
}

impl Debts {
    fn resize(&mut self, rows: usize) {
        self.weight.resize(rows, 0.0);
        self.since.resize(rows, NOTHING_OWED);
    }

    fn add(&mut self, more: &Self) {
        self.weight.iter_mut().zip(&more.weight).for_each(|(weight, more)| *weight += more);
        self.since.iter_mut().zip(&more.since).for_each(|(since, more)| *since = *more.min(since));
        self.any = true;
    }
}

#[derive(Debug)]
struct Queue {
    bounds: Bounds,
    subscribers: usize,
    debts: Debts,
    /// The period in which it was last flushed.
    period: Option<u64>,
    /// What the last flush found; empty if that was nothing.
    due: Vec<bool>,
}

/// Dyconits that have the same subscribers, numbered like the elements of a `Vec`.
///
/// It holds no updates: send a row's state as it is when it falls due. Methods that take a row panic if there is none.
///
/// ```
/// use dyconit::{Bounds, Table};
///
/// let (near, far) = (Bounds::ZERO, Bounds::numerical(0.2));
/// let mut players = Table::new(0);
/// players.subscribe(near);
/// players.subscribe(far);
/// let (ann, _bob) = (players.push(), players.push());
///
/// players.update(ann, 0.15, 1);
/// assert_eq!(players.flush(near, 1), [true, false]);
/// assert_eq!(players.flush(far, 1), []);
/// players.update(ann, 0.15, 2);
/// assert_eq!(players.flush(far, 2), [true, false]);
/// ```
#[derive(Debug)]
pub struct Table {
    phase: u64,
    origin: u64,
    /// Updates that no queue has yet, so that one costs the same however many queues there are.
    fresh: Debts,
    queues: Vec<Queue>,
}

impl Table {
    /// A queue with only a staleness bound is also emptied whenever `now + phase` passes a multiple of that bound,
    /// which batches its rows. Give tables different phases to spread their batches over time.
    pub fn new(phase: u64) -> Self {
        Self { phase, origin: 0, fresh: Debts::default(), queues: Vec::new() }
    }

    fn all_debts(&mut self) -> impl Iterator<Item = &mut Debts> {
        self.queues.iter_mut().map(|queue| &mut queue.debts).chain([&mut self.fresh])
    }

    /// Adds a row that every subscriber is taken to know, and returns its number.
    pub fn push(&mut self) -> usize {
        let row = self.fresh.since.len();
        self.all_debts().for_each(|debts| debts.resize(row + 1));
        row
    }

    /// Removes a row, and gives its number to the last one.
    pub fn swap_remove(&mut self, row: usize) {
        for debts in self.all_debts() {
            debts.weight.swap_remove(row);
            debts.since.swap_remove(row);
        }
    }

    /// Adds a subscriber, who must be given the current state of every row.
    pub fn subscribe(&mut self, bounds: Bounds) {
        self.deal_out();
        match self.queues.iter_mut().find(|queue| queue.bounds == bounds) {
            Some(queue) => queue.subscribers += 1,
            None => {
                let mut debts = Debts::default();
                debts.resize(self.fresh.since.len());
                self.queues.push(Queue { bounds, subscribers: 1, debts, period: None, due: Vec::new() });
            }
        }
    }

    /// Removes a subscriber. A queue goes with its last one.
    pub fn unsubscribe(&mut self, bounds: Bounds) {
        self.queues.retain_mut(|queue| {
            queue.subscribers -= usize::from(queue.bounds == bounds);
            queue.subscribers > 0
        });
    }

    /// Notes that `row` changed by `weight` at `time`. A negative weight, or NaN, counts as infinite.
    ///
    /// A relay adds what may have been held back upstream to the weight, and passes the time at which the change may
    /// first have happened there. It then spends only the slack that is left.
    #[inline]
    pub fn update(&mut self, row: usize, weight: f32, time: u64) {
        let since = self.offset_of(time);
        self.owe(row, if weight >= 0.0 { weight } else { f32::INFINITY }, since);
    }

    /// Makes `row` due at every queue's next flush, whatever its bounds.
    pub fn hurry(&mut self, row: usize) {
        self.owe(row, 0.0, OVERDUE);
    }

    #[inline]
    fn owe(&mut self, row: usize, weight: f32, since: i32) {
        self.fresh.weight[row] += weight;
        self.fresh.since[row] = self.fresh.since[row].min(since);
        self.fresh.any = true;
    }

    /// For each row, whether the subscribers with these bounds must be sent it now. Empty if they need none.
    pub fn flush(&mut self, bounds: Bounds, now: u64) -> &[bool] {
        self.deal_out();
        let (offset, phase) = (self.offset_of(now), self.phase);
        let Some(queue) = self.queues.iter_mut().find(|queue| queue.bounds == bounds) else { return &[] };
        // Beside a numerical bound a period would only add sends, and make them uneven.
        let period = now.wrapping_add(phase).checked_div(bounds.staleness).filter(|_| bounds.numerical.is_infinite());
        let has_period_ended = std::mem::replace(&mut queue.period, period).is_some_and(|last| Some(last) != period);
        let latest_due = match bounds.staleness {
            u64::MAX => OVERDUE,
            _ if has_period_ended => NOTHING_OWED - 1,
            staleness => offset - staleness.min(SPAN as u64) as i32,
        };
        queue.take_due(latest_due)
    }

    fn deal_out(&mut self) {
        if std::mem::take(&mut self.fresh.any) {
            self.queues.iter_mut().for_each(|queue| queue.debts.add(&self.fresh));
            self.fresh.weight.fill(0.0);
            self.fresh.since.fill(NOTHING_OWED);
        }
    }

    /// Whatever is more than `SPAN` old is due by any staleness bound, so how much more does not matter.
    #[inline]
    fn offset_of(&mut self, time: u64) -> i32 {
        match time.checked_sub(self.origin) {
            Some(offset) if offset <= SPAN as u64 => offset as i32,
            Some(_) => {
                self.move_origin(time);
                0
            }
            None => -((self.origin - time).min(SPAN as u64) as i32),
        }
    }

    #[cold]
    fn move_origin(&mut self, to: u64) {
        let shift = (to - std::mem::replace(&mut self.origin, to)).min(2 * SPAN as u64) as i32;
        for since in self.all_debts().flat_map(|debts| &mut debts.since) {
            if !matches!(*since, NOTHING_OWED | OVERDUE) {
                *since = (*since - shift).max(-SPAN);
            }
        }
    }
}

impl Queue {
    fn take_due(&mut self, latest_due: i32) -> &[bool] {
        let Debts { weight, since, any } = &mut self.debts;
        if !*any {
            return &[];
        }
        self.due.resize(since.len(), false);
        let (numerical, mut any_due, mut any_owed) = (self.bounds.numerical, false, false);
        for ((weight, since), due) in weight.iter_mut().zip(since).zip(&mut self.due) {
            *due = (*since <= latest_due) | (*weight > numerical);
            (*weight, *since) = if *due { (0.0, NOTHING_OWED) } else { (*weight, *since) };
            any_due |= *due;
            any_owed |= *since != NOTHING_OWED;
        }
        *any = any_owed;
        if any_due { &self.due } else { &[] }
    }
}
