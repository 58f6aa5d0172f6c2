//! Repeats store requests until their outcome is known.

use crate::{Reply, Request, StoreError};
use pvw_world::{Marker, Time};
use std::collections::BTreeMap;
use std::time::Duration;

/// A request with no answer is made again after this long, then after twice as long, and so on.
const PATIENCE: Duration = Duration::from_secs(1);
/// These take longer, and one that is made again while it still runs doubles the work.
const BATCH_PATIENCE: Duration = Duration::from_secs(10);
const MERGE_PATIENCE: Duration = Duration::from_secs(60);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(25);
const PAUSE_DOUBLINGS_MAX: u32 = 5;
/// A late answer still counts, so waiting longer would only put off the recovery from a request that was lost.
const PATIENCE_DOUBLINGS_MAX: u32 = 3;

/// Comes back with the reply. Every attempt at one request has the same ticket, so a late reply still counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket {
    /// Tells one core's sets of requests apart.
    pub owner: u64,
    number: u64,
}

#[derive(Debug)]
struct Pending<T> {
    tag: T,
    request: Request,
    /// The name was taken, and it is not yet known by whom.
    reading_back: bool,
    attempts: u32,
    /// Those since the last answer of any kind.
    unanswered: u32,
    /// `None` while it is held back.
    due: Option<Time>,
}

/// The requests that one part of a core has in flight, each with a tag that says what it is for.
#[derive(Debug)]
pub struct StoreRequests<T> {
    owner: u64,
    started: u64,
    open: BTreeMap<u64, Pending<T>>,
    /// Why the latest request failed, unless one has succeeded since.
    failure: Option<String>,
}

impl<T> StoreRequests<T> {
    pub fn new(owner: u64) -> Self {
        Self { owner, started: 0, open: BTreeMap::new(), failure: None }
    }

    /// A new set with the same owner, which ignores replies to this one.
    pub fn successor<U>(&self) -> StoreRequests<U> {
        StoreRequests { started: self.started, ..StoreRequests::new(self.owner) }
    }

    /// A set with the same owner that can be used beside this one.
    pub fn sibling<U>(&self) -> StoreRequests<U> {
        StoreRequests { started: self.started + (1 << 56), ..StoreRequests::new(self.owner) }
    }

    /// Whether a reply with this ticket is awaited.
    pub fn awaits(&self, ticket: Ticket) -> bool {
        ticket.owner == self.owner && self.open.contains_key(&ticket.number)
    }

    pub fn start(&mut self, tag: T, request: Request) {
        self.start_at(Time::ZERO, tag, request);
    }

    pub fn start_at(&mut self, due: Time, tag: T, request: Request) {
        self.add(Some(due), tag, request);
    }

    /// It is made once it is [released](Self::release).
    pub fn hold(&mut self, tag: T, request: Request) {
        self.add(None, tag, request);
    }

    pub fn release(&mut self, may_start: impl Fn(&Request) -> bool) {
        let held = self.open.values_mut().filter(|pending| pending.due.is_none() && may_start(&pending.request));
        held.for_each(|pending| pending.due = Some(Time::ZERO));
    }

    fn add(&mut self, due: Option<Time>, tag: T, request: Request) {
        self.started += 1;
        self.open.insert(self.started, Pending { tag, request, reading_back: false, attempts: 0, unanswered: 0, due });
    }

    /// Why the store is unavailable, if it is.
    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn tags(&self) -> impl Iterator<Item = &T> {
        self.open.values().map(|pending| &pending.tag)
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        self.open.values().filter_map(|pending| pending.due).min()
    }

    pub fn poll_request(&mut self, now: Time) -> Option<(Ticket, Request)> {
        let (&number, pending) = self.open.iter_mut().find(|(_, pending)| pending.due.is_some_and(|due| due <= now))?;
        let patience = match pending.request {
            Request::Merge(_) | Request::Update(_) | Request::Compact(_) | Request::Sweep(_) => MERGE_PATIENCE,
            Request::Delete { .. } | Request::Verify { .. } | Request::Replace { .. } => BATCH_PATIENCE,
            _ => PATIENCE,
        };
        pending.due = Some(now + patience * (1 << pending.unanswered.min(PATIENCE_DOUBLINGS_MAX)));
        (pending.attempts, pending.unanswered) =
            (pending.attempts.saturating_add(1), pending.unanswered.saturating_add(1));
        let request = match &pending.request {
            Request::Create { name, .. } if pending.reading_back => Request::ReadBack { name: name.clone() },
            &Request::Mark(first) => {
                Request::Mark(Marker { nonce: first.nonce.wrapping_add(pending.attempts.into()), ..first })
            }
            request => request.clone(),
        };
        Some((Ticket { owner: self.owner, number }, request))
    }

    /// Returns the request's final outcome, which is never [`StoreError::Unavailable`].
    pub fn handle(
        &mut self,
        now: Time,
        ticket: Ticket,
        result: Result<Reply, StoreError>,
    ) -> Option<(T, Result<Reply, StoreError>)> {
        let pending = self.open.get_mut(&ticket.number).filter(|_| ticket.owner == self.owner)?;
        let pause = PAUSE_AFTER_ERROR * (1 << pending.attempts.min(PAUSE_DOUBLINGS_MAX));
        pending.unanswered = 0;
        let outcome = match (result, &pending.request) {
            (Err(StoreError::Unavailable(cause)), _) => {
                if self.failure.is_none() {
                    tracing::warn!("the store is unavailable, so commits and logins wait until it is back: {cause}");
                }
                self.failure = Some(cause);
                pending.due = Some(now + pause);
                return None;
            }
            (Ok(Reply::Taken), _) => {
                (pending.reading_back, pending.due) = (true, Some(now));
                return None;
            }
            (Ok(Reply::Missing), Request::Create { .. }) => {
                (pending.reading_back, pending.due) = (false, Some(now + pause));
                return None;
            }
            (Ok(Reply::Found(found)), Request::Create { body, .. }) => {
                Ok(if found == *body { Reply::Created } else { Reply::Taken })
            }
            (outcome, _) => outcome,
        };
        if self.failure.take().is_some() {
            tracing::info!("the store is back");
        }
        Some((self.open.remove(&ticket.number)?.tag, outcome))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_that_hangs_after_many_errors_is_made_again_within_a_second() {
        let (mut requests, mut now) = (StoreRequests::new(1), Time::ZERO);
        requests.start((), Request::Get { name: "a".into() });
        for _ in 0..10 {
            let (ticket, _) = requests.poll_request(now).unwrap();
            requests.handle(now, ticket, Err(StoreError::Unavailable("full".into())));
            now = requests.poll_timeout().unwrap();
        }
        requests.poll_request(now).unwrap();
        assert_eq!(requests.poll_timeout(), Some(now + PATIENCE));
    }
}
