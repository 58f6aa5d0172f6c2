//! Puts each topology in the world's store before it takes effect, so that the store alone can rebuild a cluster.

use crate::sweep::Sweep;
use crate::{Reply, Request, StoreError, StoreRequests, Ticket, names};
use bytes::Bytes;
use prost::Message;
use pvw_proto::v1;
use pvw_world::{CellId, Marker, Spaces, Time, Topology};
use std::sync::Arc;

/// Older ones are deleted once there are twice as many, and at each sweep.
const VERSIONS_KEPT: usize = 16;
const CELLS_ALONE: &str = "the store has cells but no topology, as after damage or an unfinished restore; \
                           move it aside, and bring back a backup with `pvw restore`";
const TOO_MANY_CELLS: &str =
    "this world of format 1 has made over 50,331,648 cells, whose entity ids this pvw would misread";

/// A stored topology, while the segments of its spaces are being read.
#[derive(Debug)]
struct Loading {
    name: String,
    stored: v1::Topology,
    spaces: Spaces,
    segments: std::vec::IntoIter<String>,
}

#[derive(Debug)]
enum Step {
    /// With whether there are known to be cells, which a store gets only after its first topology.
    List(bool),
    ListCells,
    Load(String),
    LoadSegment(String, Box<Loading>),
    StoreSegment(Arc<Topology>),
    Store(Arc<Topology>),
    Delete,
    Mark,
    Sweep(u64),
}

#[derive(Debug)]
pub struct Archive {
    /// The newest that is stored; `None` until the store has been read.
    pub latest: Option<Arc<Topology>>,
    /// A newer version than that is damaged.
    pub damaged: Option<(u64, StoreError)>,
    /// The last marker that it has made, and the version that its last sweep went by.
    pub marked: Option<Marker>,
    pub swept: u64,
    reads_spaces: bool,
    versions: Vec<String>,
    requests: StoreRequests<Step>,
}

impl Archive {
    /// Starts reading. `owner` goes on its tickets.
    pub fn new(owner: u64) -> Self {
        let (latest, damaged, marked, versions) = Default::default();
        let requests = StoreRequests::new(owner);
        let mut archive = Self { latest, damaged, marked, swept: 0, reads_spaces: true, versions, requests };
        archive.list(false);
        archive
    }

    /// It finds out only whose store this is.
    pub fn for_identity(owner: u64) -> Self {
        Self { reads_spaces: false, ..Self::new(owner) }
    }

    fn list(&mut self, has_cells: bool) {
        self.requests.start(Step::List(has_cells), Request::List { folder: names::TOPOLOGIES.into() });
    }

    pub fn is_busy(&self) -> bool {
        self.requests.tags().any(|step| !matches!(step, Step::Delete | Step::Mark | Step::Sweep(_)))
    }

    pub fn store(&mut self, topology: Arc<Topology>) {
        match topology.space_segments.split_last().filter(|(last, _)| last.version == topology.version) {
            Some((_, earlier)) => {
                let list =
                    v1::SpaceList::from(topology.spaces.changes_since(earlier.last().map_or(0, |it| it.revision)));

                let (name, body) =
                    (names::space_segment(topology.version, topology.group), list.encode_to_vec().into());
                self.requests.start(Step::StoreSegment(topology), Request::Replace { name, body });
            }
            None => self.store_own_object(topology),
        }
    }

    fn store_own_object(&mut self, topology: Arc<Topology>) {
        let name = names::numbered(names::TOPOLOGIES, topology.version);
        let stored_spaces = topology.space_segments.last().map_or(0, |last| last.revision);
        let body = v1::Topology::new(&topology, stored_spaces).encode_to_vec().into();
        let request = match self.damaged.take() {
            Some((version, _)) if version == topology.version => Request::Replace { name, body },
            _ => {
                self.versions.push(name.clone());
                Request::Create { name, body }
            }
        };
        self.requests.start(Step::Store(topology), request);
    }

    /// What it makes shows in [`marked`](Self::marked).
    pub fn mark(&mut self, marker: Marker) {
        self.requests.start(Step::Mark, Request::Mark(marker));
    }

    pub fn sweep(&mut self, sweep: Sweep) {
        self.requests.start(Step::Sweep(sweep.topology.version), Request::Sweep(sweep));
    }

    pub fn delete_old_versions(&mut self) {
        let names = Vec::from_iter(self.versions.drain(..self.versions.len().saturating_sub(VERSIONS_KEPT)));
        if !names.is_empty() {
            self.requests.start(Step::Delete, Request::Delete { names });
        }
    }

    pub fn poll_request(&mut self, now: Time) -> Option<(Ticket, Request)> {
        self.requests.poll_request(now)
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        self.requests.poll_timeout()
    }

    pub fn handle(&mut self, now: Time, ticket: Ticket, result: Result<Reply, StoreError>) -> Result<(), String> {
        let Some((step, outcome)) = self.requests.handle(now, ticket, result) else { return Ok(()) };
        match (step, outcome) {
            (Step::Load(_), Ok(Reply::Missing)) => self.list(false),
            (Step::Load(name), outcome) => {
                let read = |reply| match reply {
                    Reply::Found(body) => v1::Topology::decode(body).map_err(|error| StoreError::damaged(&name, error)),
                    _ => Err(StoreError::missing(&name)),
                };
                let loaded = outcome.and_then(read).and_then(|stored| {
                    let segments = segments_of(&stored).into_iter();
                    self.load_on(Loading { name: name.clone(), stored, spaces: Spaces::default(), segments })
                });
                loaded.or_else(|error| self.load_before(&name, error))?;
            }
            (Step::LoadSegment(name, mut loading), outcome) => {
                let read = |reply| match reply {
                    Reply::Found(body) => decode_segment(&name, body, &loading.spaces),
                    _ => Err(StoreError::missing(&name)),
                };
                match outcome.and_then(read) {
                    Ok(spaces) => {
                        loading.spaces = spaces;
                        self.load_on(*loading).map_err(|error| error.to_string())?;
                    }
                    // Earlier versions share the segment. The Raft log has the list too.
                    Err(error) => {
                        self.damaged.get_or_insert((loading.stored.version, error));
                        self.latest = Some(identity_of(&loading.stored, loading.stored.version.saturating_sub(1)));
                    }
                }
            }
            // An earlier attempt has stored it, and it has been damaged since.
            (Step::Store(topology), Err(error @ StoreError::Damaged { .. })) => {
                self.damaged = Some((topology.version, error));
                self.store_own_object(topology);
            }
            (_, Err(error)) => return Err(error.to_string()),
            (Step::List(has_cells), Ok(Reply::Listed(mut versions))) => {
                versions.retain(|name| names::number_of(name).is_some());
                self.damaged = None;
                match versions.last() {
                    Some(name) => self.requests.start(Step::Load(name.clone()), Request::Get { name: name.clone() }),
                    None if has_cells => return Err(CELLS_ALONE.into()),
                    None => self.requests.start(Step::ListCells, Request::List { folder: names::CELLS.into() }),
                }
                self.versions = versions;
            }
            (Step::ListCells, Ok(Reply::Listed(cells))) if cells.is_empty() => self.latest = Some(Arc::default()),
            (Step::ListCells, _) => self.list(true),
            (Step::StoreSegment(topology), _) => self.store_own_object(topology),
            (Step::Store(topology), Ok(Reply::Created)) => {
                self.latest = Some(topology);
                if self.versions.len() >= 2 * VERSIONS_KEPT {
                    self.delete_old_versions();
                }
            }
            (Step::Mark, Ok(Reply::Marked(marker))) => self.marked = Some(marker),
            (Step::Sweep(version), _) => self.swept = version,
            (Step::Delete, _) => {}
            _ => return Err("another coordinator is writing to this store; give each world a store of its own".into()),
        }
        match self.latest.as_ref().is_some_and(|it| it.format == 1 && it.next_cell > CellId::FIRST_LATE) {
            true => Err(TOO_MANY_CELLS.into()),
            false => Ok(()),
        }
    }

    fn load_on(&mut self, mut loading: Loading) -> Result<(), StoreError> {
        match loading.segments.next() {
            _ if !self.reads_spaces => self.latest = Some(identity_of(&loading.stored, loading.stored.version)),
            Some(name) => self.requests.start(Step::LoadSegment(name.clone(), loading.into()), Request::Get { name }),
            None => self.latest = Some(decode_topology(&loading.name, loading.stored, loading.spaces)?.into()),
        }
        Ok(())
    }

    /// An earlier version still says whose store this is.
    fn load_before(&mut self, name: &String, error: StoreError) -> Result<(), String> {
        let is_damage = matches!(error, StoreError::Damaged { .. });
        let earlier = self.versions.iter().rfind(|other| *other < name && is_damage).cloned();
        let earlier = earlier.ok_or_else(|| error.to_string())?;
        self.damaged.get_or_insert((names::number_of(name).unwrap_or_default(), error));
        self.requests.start(Step::Load(earlier.clone()), Request::Get { name: earlier });
        Ok(())
    }
}

/// With no cells and no members.
fn identity_of(stored: &v1::Topology, version: u64) -> Arc<Topology> {
    Topology {
        world: stored.world,
        version,
        cluster: stored.cluster.clone(),
        group: stored.group,
        ..Topology::default()
    }
    .into()
}

pub(crate) fn segments_of(stored: &v1::Topology) -> Vec<String> {
    stored.space_segments.iter().map(|segment| names::space_segment(segment.version, stored.group)).collect()
}

pub(crate) fn decode_segment(name: &str, body: Bytes, before: &Spaces) -> Result<Spaces, StoreError> {
    let spaces = v1::SpaceList::decode(body).ok().and_then(|list| list.onto(before));
    spaces.ok_or_else(|| StoreError::damaged(name, "it does not go on from the list of spaces before it"))
}

/// `spaces` is what its segments hold.
pub(crate) fn decode_topology(name: &str, stored: v1::Topology, spaces: Spaces) -> Result<Topology, StoreError> {
    let mut topology = Topology { spaces, ..Topology::default() };
    stored.apply_to(&mut topology).map(|()| topology).ok_or_else(|| StoreError::damaged(name, "it is no topology"))
}
