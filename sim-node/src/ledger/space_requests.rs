//! What the game asks of the coordinator: to make and delete spaces. Each request is reported once it is stored, until
//! the topology says that it is done.

use super::recorder::Recorder;
use super::{Draft, Table};
use pvw_proto::v1;
use pvw_proto::v1::space_request::Kind;
use std::collections::VecDeque;

/// At this many, the cell takes no inputs and runs no tick handlers until the coordinator has caught up.
const OPEN_MAX: usize = 4096;

#[derive(Debug, Default)]
pub(crate) struct SpaceRequests {
    /// Each with the record that holds it.
    open: VecDeque<(u64, v1::SpaceRequest)>,
    last: u64,
    /// The last that has caused a report.
    announced: u64,
    has_changes: bool,
}

impl SpaceRequests {
    pub(super) fn restore(header: &v1::CellHeader) -> Self {
        let open = header.space_requests.iter().map(|request| (0, request.clone())).collect();
        Self { open, last: header.last_space_request, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    #[inline]
    pub(super) fn has_room(&self) -> bool {
        self.open.len() < OPEN_MAX
    }

    pub fn creations(&self) -> usize {
        self.open.iter().filter(|(_, request)| matches!(request.kind, Some(Kind::Create(_)))).count()
    }

    /// Whether the last that names this space is to make it, or to delete it.
    pub fn last_creates(&self, space: &str) -> Option<bool> {
        self.open.iter().rev().find_map(|(_, request)| match request.kind.as_ref()? {
            Kind::Create(blueprint) => (blueprint.name == space).then_some(true),
            Kind::Delete(name) => (name == space).then_some(false),
        })
    }

    pub(super) fn push(&mut self, record: u64, kind: Kind) {
        (self.last, self.has_changes) = (self.last + 1, true);
        self.open.push_back((record, v1::SpaceRequest { number: self.last, kind: Some(kind) }));
    }

    pub(super) fn forget_through(&mut self, done: u64) {
        while self.open.pop_front_if(|(_, request)| request.number <= done).is_some() {
            self.has_changes = true;
        }
    }

    pub(super) fn stored(&self, recorder: &Recorder) -> impl Iterator<Item = &v1::SpaceRequest> {
        self.open.iter().take_while(|&&(record, _)| recorder.has_stored(record)).map(|(_, request)| request)
    }

    /// Whether any has been stored since the last call.
    pub(super) fn has_news(&mut self, recorder: &Recorder) -> bool {
        let last = self.stored(recorder).last().map(|request| request.number);
        last.is_some_and(|last| std::mem::replace(&mut self.announced, last) < last)
    }
}

impl Table for SpaceRequests {
    fn has_changes(&self) -> bool {
        self.has_changes
    }

    fn write(&mut self, draft: &mut Draft) {
        draft.header.space_requests = self.open.iter().map(|(_, request)| request.clone()).collect();
        (draft.header.last_space_request, self.has_changes) = (self.last, false);
    }
}
