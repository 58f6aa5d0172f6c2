//! Stands between a sim and the game's code: it catches panics, shows a watchdog what is running, and keeps out what
//! is quarantined.

use super::Body;
use crate::{EntityId, Refusal};
use pvw_world::{QUARANTINE_MAX, Suspect, Tick};
use rustc_hash::FxHashSet;
use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, fence};
use std::sync::{Arc, Mutex, PoisonError};

/// So many panics of one handler for one entity, between two calls of [`Guard::forgive`], quarantine it.
const STRIKES_MAX: u8 = 3;
const STRUCK_MAX: usize = 4096;

/// A handler's name, and that of the message or the variant that it handles, if any.
pub(crate) type Name = [&'static str; 2];

/// Why a handler left nothing behind.
#[derive(Debug)]
pub enum Fault {
    Refused(Refusal),
    Panicked(Refusal),
    /// It is quarantined, or cannot read what it was to handle. A later try, or a later build, may do better.
    Unable(Refusal),
    /// It failed for want of land or of ids, which are on their way.
    Early(Refusal),
    /// It needs rows that are being read from these objects. With none, it waits for an index or for room to write.
    Unread(Vec<String>),
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Refused(reason) | Fault::Panicked(reason) | Fault::Unable(reason) | Fault::Early(reason) => reason,
            Fault::Unread(_) => "its rows are not loaded yet".into(),
        }
    }
}

/// What a handler runs for.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub id: EntityId,
    pub kind: &'a Arc<str>,
    /// Only where the id says nothing to an operator.
    pub name: &'a str,
    /// When it first ran the handler without harm. Only players have that.
    pub since: Option<Tick>,
}

impl<'a> Subject<'a> {
    #[inline(always)]
    pub fn of_entity(body: &'a Body) -> Self {
        Self { id: body.id, kind: &body.kind, name: "", since: body.extras.as_ref().and_then(|it| it.first_visit) }
    }
}

#[derive(Clone, Debug, Default)]
struct Label {
    handler: Name,
    kind: Arc<str>,
    name: String,
}

impl Label {
    fn of(handler: Name, subject: Subject<'_>) -> Self {
        Self { handler, kind: subject.kind.clone(), name: subject.name.into() }
    }

    fn suspect(&self, entity: EntityId, since: Option<Tick>, cause: String, stalls: bool) -> Suspect {
        let (handler, kind) = (self.handler.join(" ").trim_end().into(), self.kind.to_string());
        Suspect { number: 0, handler, kind, entity: Some(entity), name: self.name.clone(), cause, stalls, since }
    }
}

/// What another thread can see of the game's code.
#[derive(Debug, Default)]
pub struct RunningHandler {
    /// Odd while a handler runs.
    call: AtomicU64,
    /// It counts only once `label` is unlocked, since it may be taken back until then.
    is_abandoned: AtomicBool,
    entity: AtomicU64,
    /// Plus one, or zero for none.
    since: AtomicU64,
    label: Mutex<Label>,
    /// The number of a call that a player is blamed for, and the entity that it ran for, with its kind.
    addressee: Mutex<Option<(u64, EntityId, Arc<str>)>>,
}

/// What a thread unwinds with if its handler returns after all.
struct Abandoned;

impl RunningHandler {
    /// The number of the call that is running.
    pub fn running(&self) -> Option<u64> {
        Some(self.call.load(Acquire)).filter(|call| call % 2 == 1)
    }

    /// Gives up on that call if it is still running, and names it.
    pub fn abandon(&self, call: u64, cause: String) -> Option<Vec<Suspect>> {
        let label = self.label.lock().unwrap_or_else(PoisonError::into_inner);
        self.is_abandoned.store(true, SeqCst);
        if self.call.load(SeqCst) != call {
            self.is_abandoned.store(false, SeqCst);
            return None;
        }
        let since = self.since.load(Relaxed).checked_sub(1).map(Tick);
        let blamed = label.suspect(EntityId::from_bits(self.entity.load(Relaxed)), since, cause, true);
        let addressee = self.addressee.lock().unwrap_or_else(PoisonError::into_inner).take();
        // It does not count as a stall of its own, or two players could close the handler for its whole kind.
        let addressee = addressee.filter(|it| it.0 == call).map(|(_, id, kind)| Suspect {
            entity: Some(id),
            kind: kind.to_string(),
            stalls: false,
            since: None,
            ..blamed.clone()
        });

        Some([blamed].into_iter().chain(addressee).collect())
    }

    /// Ends this thread if it has been given up on. Call it before anything that handlers did leaves the thread.
    pub fn unwind_if_abandoned(&self) {
        fence(SeqCst);
        self.unwind_if_seen_abandoned();
    }

    /// It may miss what has only just happened. A fence after each handler would stall the processor.
    #[inline]
    fn unwind_if_seen_abandoned(&self) {
        if self.is_abandoned.load(Relaxed) {
            self.unwind_unless_taken_back();
        }
    }

    #[cold]
    fn unwind_unless_taken_back(&self) {
        let is_abandoned = {
            let _label = self.label.lock();
            self.is_abandoned.load(Relaxed)
        };
        if is_abandoned {
            resume_unwind(Box::new(Abandoned));
        }
    }
}

#[derive(Debug, Default)]
struct GuardState {
    /// What the beacon has.
    label: Label,
    listed: Vec<Suspect>,
    /// Not yet listed by the coordinator.
    accused: Vec<Suspect>,
    /// Of both lists, so that an entity that is in neither costs one look.
    entities: FxHashSet<EntityId>,
    whole_kinds: Vec<Suspect>,
    strikes: BTreeMap<(EntityId, Name), u8>,
}

impl GuardState {
    fn index(&mut self) {
        let all = || self.listed.iter().chain(&self.accused);
        self.entities = all().filter_map(|suspect| suspect.entity).collect();
        self.whole_kinds = all().filter(|suspect| suspect.entity.is_none()).cloned().collect();
    }

    #[inline]
    fn is_empty(&self) -> bool {
        self.whole_kinds.is_empty() && self.entities.is_empty()
    }

    #[inline(never)]
    fn bans(&self, [handler, detail]: Name, subject: Subject<'_>) -> bool {
        let applies = |suspect: &Suspect| {
            suspect.handler.strip_prefix(handler).is_some_and(|rest| rest.trim_start() == detail)
                && *suspect.kind == **subject.kind
                && suspect.applies_to(Some(subject.id), subject.since)
        };
        self.whole_kinds.iter().any(applies)
            || (self.entities.contains(&subject.id) && self.listed.iter().chain(&self.accused).any(applies))
    }
}

#[derive(Debug, Default)]
pub struct Guard {
    pub running_handler: Arc<RunningHandler>,
    books: RefCell<GuardState>,
}

impl Guard {
    /// Takes the coordinator's list.
    pub fn follow(&self, listed: &[Suspect]) {
        let books = &mut *self.books.borrow_mut();
        books.accused.retain(|accused| !listed.iter().any(|suspect| suspect.covers(accused)));
        books.listed = listed.into();
        books.index();
    }

    /// Keeps it out here at once, and elsewhere once the coordinator has heard.
    pub fn accuse(&self, suspect: Suspect) {
        let books = &mut *self.books.borrow_mut();
        if books.accused.len() < QUARANTINE_MAX {
            tracing::error!("quarantining {suspect}");
            books.accused.push(suspect);
            books.index();
        }
    }

    pub fn accused(&self) -> Vec<Suspect> {
        self.books.borrow().accused.clone()
    }

    pub fn forgive(&self) {
        self.books.borrow_mut().strikes.clear();
    }

    #[inline]
    pub(crate) fn run<T>(&self, handler: Name, subject: Subject<'_>, work: impl FnOnce() -> T) -> Result<T, Fault> {
        self.enter(handler, subject)?;
        self.call(subject, work).map_err(|panic| self.strike(handler, subject, &*panic))
    }

    /// For calls of one handler that follow each other, with no other between them.
    #[inline]
    pub(crate) fn series(&self, handler: Name) -> Series<'_> {
        Series { guard: self, handler, cleared_kind: None }
    }

    #[inline(always)]
    fn call<T>(&self, subject: Subject<'_>, work: impl FnOnce() -> T) -> std::thread::Result<T> {
        let running = &*self.running_handler;
        let call = running.call.load(Relaxed) + 1;
        running.entity.store(subject.id.to_bits(), Relaxed);
        running.since.store(subject.since.map_or(0, |tick| tick.0.saturating_add(1)), Relaxed);
        running.call.store(call, Release);
        let outcome = catch_unwind(AssertUnwindSafe(work));
        running.call.store(call + 1, Release);
        running.unwind_if_seen_abandoned();
        outcome
    }

    /// If the next call does not return, this entity is quarantined beside its subject, since its state may be the cause.
    pub(crate) fn implicate(&self, entity: Subject<'_>) {
        let next = (self.running_handler.call.load(Relaxed) + 1, entity.id, entity.kind.clone());
        *self.running_handler.addressee.lock().unwrap_or_else(PoisonError::into_inner) = Some(next);
    }

    /// Fails if the handler is quarantined for this subject.
    #[inline(always)]
    pub(crate) fn admit(&self, handler: Name, subject: Subject<'_>) -> Result<(), Fault> {
        let books = self.books.borrow();
        if !books.is_empty() && books.bans(handler, subject) {
            return Err(Fault::Unable("the game's handler is quarantined".into()));
        }
        Ok(())
    }

    #[inline(always)]
    fn enter(&self, handler: Name, subject: Subject<'_>) -> Result<(), Fault> {
        self.admit(handler, subject)?;
        let books = &mut *self.books.borrow_mut();
        let Label { handler: [first, second], kind, name } = &books.label;
        let is_same = std::ptr::eq(*first, handler[0]) && std::ptr::eq(*second, handler[1]);
        if !(is_same && Arc::ptr_eq(kind, subject.kind) && name.is_empty() && subject.name.is_empty()) {
            self.relabel(&mut books.label, handler, subject);
        }
        Ok(())
    }

    #[inline(never)]
    fn relabel(&self, label: &mut Label, handler: Name, subject: Subject<'_>) {
        *label = Label::of(handler, subject);
        self.running_handler.label.lock().unwrap_or_else(PoisonError::into_inner).clone_from(label);
    }

    #[cold]
    fn strike(&self, handler: Name, subject: Subject<'_>, panic: &(dyn Any + Send)) -> Fault {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        let text = text.unwrap_or("with no message");
        let suspect = Label::of(handler, subject).suspect(
            subject.id,
            subject.since,
            Refusal::from(format!("it panicked: {text}")).to_string(),
            false,
        );
        let is_out = {
            let strikes = &mut self.books.borrow_mut().strikes;
            if strikes.len() >= STRUCK_MAX {
                strikes.pop_last();
            }
            let count = strikes.remove(&(subject.id, handler)).unwrap_or(0) + 1;
            strikes.extend((count < STRIKES_MAX).then_some(((subject.id, handler), count)));
            count >= STRIKES_MAX
        };
        if is_out {
            self.accuse(suspect)
        } else {
            tracing::warn!("dropping the work of {suspect}")
        }
        Fault::Panicked("the game's handler panicked".into())
    }
}

/// Looks at the quarantine, and tells the watchdog the handler's name, only when the kind of entity changes.
pub(crate) struct Series<'a> {
    guard: &'a Guard,
    handler: Name,
    cleared_kind: Option<&'a Arc<str>>,
}

impl<'a> Series<'a> {
    #[inline(always)]
    pub fn run<T>(&mut self, body: &'a Body, work: impl FnOnce() -> T) -> Result<T, Fault> {
        if !self.cleared_kind.is_some_and(|kind| Arc::ptr_eq(kind, &body.kind)) {
            self.clear(body)?;
        }
        self.guard.call(Subject::of_entity(body), work).map_err(|panic| {
            self.cleared_kind = None;
            self.guard.strike(self.handler, Subject::of_entity(body), &*panic)
        })
    }

    fn clear(&mut self, body: &'a Body) -> Result<(), Fault> {
        self.cleared_kind = self.guard.books.borrow().is_empty().then_some(&body.kind);
        self.guard.enter(self.handler, Subject::of_entity(body))
    }
}
