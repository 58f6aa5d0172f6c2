//! Puts each topology in the world's store before it takes effect, so that the store alone can rebuild a cluster.

use crate::{Reply, Request, StoreError, StoreRequests, Ticket, names};
use prost::Message;
use pvw_proto::v1;
use pvw_world::{Time, Topology};

const VERSIONS_KEPT: usize = 16;
const CELLS_ALONE: &str = "the store has cells but no topology, as after damage or an unfinished restore; \
                           move it aside, and bring back a backup with `pvw restore`";

#[derive(Debug)]
enum Step {
    /// With whether there are known to be cells, which a store gets only after its first topology.
    List(bool),
    ListCells,
    Load(String),
    Store(Box<Topology>),
    Delete,
}

#[derive(Debug)]
pub struct Archive {
    /// The newest that is stored; `None` until the store has been read.
    pub latest: Option<Topology>,
    /// A newer version than that is damaged.
    pub damaged: Option<(u64, StoreError)>,
    versions: Vec<String>,
    requests: StoreRequests<Step>,
}

impl Archive {
    /// Starts reading. `owner` goes on its tickets.
    pub fn new(owner: u64) -> Self {
        let mut archive =
            Self { latest: None, damaged: None, versions: Vec::new(), requests: StoreRequests::new(owner) };
        archive.list(false);
        archive
    }

    fn list(&mut self, has_cells: bool) {
        self.requests.start(Step::List(has_cells), Request::List { folder: names::TOPOLOGIES.into() });
    }

    pub fn is_busy(&self) -> bool {
        self.requests.tags().any(|step| !matches!(step, Step::Delete))
    }

    pub fn store(&mut self, topology: &Topology) {
        let name = names::numbered(names::TOPOLOGIES, topology.version);
        let body = v1::Topology::from(topology).encode_to_vec().into();
        let request = match self.damaged.take() {
            Some((version, _)) if version == topology.version => Request::Replace { name, body },
            _ => {
                self.versions.push(name.clone());
                Request::Create { name, body }
            }
        };
        self.requests.start(Step::Store(Box::new(topology.clone())), request);
    }

    pub fn poll_request(&mut self, now: Time) -> Option<(Ticket, Request)> {
        self.requests.poll_request(now)
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        self.requests.poll_timeout()
    }

    pub fn handle(&mut self, now: Time, ticket: Ticket, result: Result<Reply, StoreError>) -> Result<(), String> {
        let Some((step, outcome)) = self.requests.handle(now, ticket, result) else { return Ok(()) };
        let outcome = outcome.and_then(|reply| match (&step, reply) {
            (Step::Load(name), Reply::Found(body)) => {
                self.latest = Some(decode_topology(name, body.clone())?);
                Ok(Reply::Found(body))
            }
            (_, reply) => Ok(reply),
        });
        // An earlier version still says whose store this is.
        if let (Step::Load(name), Err(error @ StoreError::Damaged { .. })) = (&step, &outcome)
            && let Some(earlier) = self.versions.iter().rfind(|other| *other < name).cloned()
        {
            self.damaged.get_or_insert((names::number_of(name).unwrap_or_default(), error.clone()));
            self.requests.start(Step::Load(earlier.clone()), Request::Get { name: earlier });
            return Ok(());
        }
        // An earlier attempt has stored it, and it has been damaged since.
        if let (Step::Store(topology), Err(error @ StoreError::Damaged { .. })) = (&step, &outcome) {
            self.damaged = Some((topology.version, error.clone()));
            self.store(topology);
            return Ok(());
        }
        match (step, outcome.map_err(|error| error.to_string())?) {
            (Step::List(has_cells), Reply::Listed(mut versions)) => {
                versions.retain(|name| names::number_of(name).is_some());
                self.damaged = None;
                match versions.last() {
                    Some(name) => self.requests.start(Step::Load(name.clone()), Request::Get { name: name.clone() }),
                    None if has_cells => return Err(CELLS_ALONE.into()),
                    None => self.requests.start(Step::ListCells, Request::List { folder: names::CELLS.into() }),
                }
                self.versions = versions;
            }
            (Step::ListCells, Reply::Listed(cells)) if cells.is_empty() => self.latest = Some(Topology::default()),
            (Step::ListCells, _) => self.list(true),
            (Step::Load(_), Reply::Found(_)) => {}
            (Step::Store(topology), Reply::Created) => {
                self.latest = Some(*topology);
                if self.versions.len() >= 2 * VERSIONS_KEPT {
                    let names = self.versions.drain(..self.versions.len() - VERSIONS_KEPT).collect();
                    self.requests.start(Step::Delete, Request::Delete { names });
                }
            }
            (Step::Load(_), _) => self.list(false),
            (Step::Delete, _) => {}
            _ => return Err("another coordinator is writing to this store; give each world a store of its own".into()),
        }
        Ok(())
    }
}

pub(crate) fn decode_topology(name: &str, body: bytes::Bytes) -> Result<Topology, StoreError> {
    let topology = v1::Topology::decode(body).ok().and_then(v1::Topology::into_topology);
    topology.ok_or_else(|| StoreError::damaged(name, "it is no topology"))
}
