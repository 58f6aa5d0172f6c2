//! Reads and writes whole cells and topologies in one go, for tools that may wait.

use crate::archive::{decode_segment, decode_topology, segments_of};
use crate::entries::{Entries, has_value};
use crate::journal::{History, empty_checkpoint};
use crate::names::{self, RecordId};
use crate::{Backend, Image, JournalError, Progress, Recovery, Reply, Request, StoreError, execute};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use prost::Message;
use pvw_proto::v1;
use pvw_world::{CellId, Epoch, Spaces, Time, Topology};
use std::collections::BTreeMap;

/// How many requests a tool has under way at once.
pub const REQUESTS_AT_ONCE: usize = 64;

/// The latest of each key, unread.
pub type RawImage = BTreeMap<Bytes, Option<Bytes>>;

/// The backend pauses and tries again where that is safe. This tries once more where a connection was lost.
pub async fn ask(store: &impl Backend, request: Request) -> Result<Reply, StoreError> {
    match execute(store, request.clone()).await {
        Err(StoreError::Unavailable(_)) => execute(store, request).await,
        outcome => outcome,
    }
}

/// The body of an object that must be there.
pub async fn fetch(store: &impl Backend, name: &str) -> Result<Bytes, StoreError> {
    match ask(store, Request::Get { name: name.into() }).await? {
        Reply::Found(body) => Ok(body),
        _ => Err(StoreError::missing(name)),
    }
}

/// In order of name.
pub async fn list(store: &impl Backend, folder: &str) -> Result<Vec<String>, StoreError> {
    let reply = ask(store, Request::List { folder: folder.into() }).await?;
    Ok(if let Reply::Listed(names) = reply { names } else { Vec::new() })
}

/// Runs `work` for each, [`REQUESTS_AT_ONCE`] at a time, and gives the outcomes in order.
pub async fn side_by_side<T, U>(all: impl IntoIterator<Item = T>, work: impl AsyncFn(T) -> U) -> Vec<U> {
    let Ok(outcomes) = try_side_by_side(all, async |each| Ok::<_, std::convert::Infallible>(work(each).await)).await;
    outcomes
}

/// The same, but it gives up at the first error, so that an outage is not waited out once for each object.
pub async fn try_side_by_side<T, U, E>(
    all: impl IntoIterator<Item = T>,
    work: impl AsyncFn(T) -> Result<U, E>,
) -> Result<Vec<U>, E> {
    let work = &work;
    let numbered = stream::iter(all.into_iter().enumerate());
    let numbered = numbered.map(async |(number, each)| work(each).await.map(|outcome| (number, outcome)));
    let mut outcomes: Vec<_> = numbered.buffer_unordered(REQUESTS_AT_ONCE).try_collect().await?;
    outcomes.sort_by_key(|&(number, _)| number);
    Ok(outcomes.into_iter().map(|(_, outcome)| outcome).collect())
}

/// Tells damage, which concerns one object, from a store that cannot be used.
pub fn unless_damaged<T>(outcome: Result<T, StoreError>) -> Result<Result<T, StoreError>, StoreError> {
    match outcome {
        Err(error @ StoreError::Damaged { .. }) => Ok(Err(error)),
        outcome => outcome.map(Ok),
    }
}

/// The given version, or else the latest. `None` if the store does not have it.
pub async fn read_topology(store: &impl Backend, version: Option<u64>) -> Result<Option<Topology>, StoreError> {
    let all = list(store, names::TOPOLOGIES).await?;
    let Some(name) = all
        .into_iter()
        .rfind(|name| names::number_of(name).is_some_and(|number| version.is_none_or(|version| version == number)))
    else {
        return Ok(None);
    };
    let Reply::Found(body) = ask(store, Request::Get { name: name.clone() }).await? else { return Ok(None) };
    let stored = v1::Topology::decode(body).map_err(|error| StoreError::damaged(&name, error))?;
    let mut spaces = Spaces::default();
    for segment in segments_of(&stored) {
        spaces = decode_segment(&segment, fetch(store, &segment).await?, &spaces)?;
    }
    decode_topology(&name, stored, spaces).map(Some)
}

/// The object that holds a topology with all its spaces, for a store that has no segments of them.
pub fn whole_topology(topology: &Topology) -> v1::PendingObject {
    let body = v1::Topology { space_segments: Vec::new(), ..v1::Topology::new(topology, 0) }.encode_to_vec().into();
    v1::PendingObject { name: names::numbered(names::TOPOLOGIES, topology.version), body }
}

/// With a `backup`, only up to its cut, and `None` if the cell has not marked that yet.
pub async fn read_cell<I: Image>(
    store: &impl Backend,
    topology: &Topology,
    cell: CellId,
    backup: Option<u64>,
) -> Result<Option<I>, StoreError> {
    let recovery = recover::<I>(store, topology, cell, backup).await?;
    Ok((backup.is_none() || recovery.has_reached_backup()).then(|| recovery.into_image()))
}

async fn recover<I: Image>(
    store: &impl Backend,
    topology: &Topology,
    cell: CellId,
    backup: Option<u64>,
) -> Result<Recovery<I>, StoreError> {
    let mut recovery = Recovery::new(cell, 0);
    recovery.has_journal = topology.placement(cell).is_some_and(|placement| placement.has_journal);
    backup.into_iter().for_each(|backup| recovery.stop_at_backup(backup));
    recovery.read_ahead();
    while recovery.progress() == Progress::Working {
        let requests = Vec::from_iter(std::iter::from_fn(|| recovery.poll_request(Time::ZERO)));
        for (ticket, outcome) in
            side_by_side(requests, async |(ticket, request)| (ticket, ask(store, request).await)).await
        {
            if let Err(JournalError::Store(error)) = recovery.handle(Time::ZERO, ticket, unless_damaged(outcome)?) {
                return Err(error);
            }
        }
    }
    recovery.check_no_hole_before_seal().map(|()| recovery)
}

/// The object that would continue the journal of a cell that is not running.
pub async fn next_record(
    store: &impl Backend,
    topology: &Topology,
    cell: CellId,
    entries: Entries,
) -> Result<v1::PendingObject, StoreError> {
    let History { last, checkpoint, backup, .. } =
        recover::<RawImage>(store, topology, cell, None).await?.into_history();
    let id = id_after(last, topology, cell);
    let record =
        v1::Record { seal: false, previous: last.map(Into::into), checkpoint, entries: entries.into_bytes(), backup };
    Ok(v1::PendingObject { name: id.name(cell), body: record.encode_to_vec().into() })
}

/// The object that would replace all that a cell has stored with `image`, whatever of that is damaged.
pub async fn replacing_record(
    store: &impl Backend,
    topology: &Topology,
    cell: CellId,
    image: &RawImage,
) -> Result<v1::PendingObject, StoreError> {
    let last = list(store, &names::cell(cell)).await?.iter().filter_map(|name| RecordId::parse(name)).max();
    let (id, mut entries) = (id_after(last, topology, cell), Entries::default());
    image.iter().filter(has_value).for_each(|(key, value)| entries.copy(key, value.as_deref()));
    let (previous, checkpoint) = (last.map(Into::into), empty_checkpoint(id.epoch, last));
    let record =
        v1::Record { seal: false, previous, checkpoint, entries: entries.into_bytes(), backup: topology.backup };
    Ok(v1::PendingObject { name: id.name(cell), body: record.encode_to_vec().into() })
}

/// Only the epochs before the one in the topology can have been sealed.
fn id_after(last: Option<RecordId>, topology: &Topology, cell: CellId) -> RecordId {
    let epoch = topology.placement(cell).map_or(Epoch::FIRST, |placement| placement.epoch);
    last.filter(|last| last.epoch >= epoch).map_or(RecordId { epoch, number: 0 }, RecordId::next)
}

/// Makes all of `pending` count at once. It is then [finished](finish_import) here, or by whoever opens the store next.
pub async fn commit_import(store: &impl Backend, pending: &v1::PendingImport) -> Result<(), StoreError> {
    let (name, body) = (String::from(names::PENDING_IMPORT), Bytes::from(pending.encode_to_vec()));
    let reply = ask(store, Request::Create { name: name.clone(), body: body.clone() }).await?;
    match reply == Reply::Created || ask(store, Request::Get { name }).await? == Reply::Found(body) {
        true => Ok(()),
        false => Err(StoreError::Unavailable("another import or repair is under way".into())),
    }
}

/// Writes what is left of an import that counts. Any number of processes may do this at once.
pub async fn finish_import(store: &impl Backend) -> Result<(), StoreError> {
    let Reply::Found(body) = ask(store, Request::Get { name: names::PENDING_IMPORT.into() }).await? else {
        return Ok(());
    };
    let pending = v1::PendingImport::decode(body).map_err(|error| StoreError::damaged(names::PENDING_IMPORT, error))?;
    for v1::PendingObject { name, body } in pending.objects {
        let is_taken = ask(store, Request::Create { name: name.clone(), body: body.clone() }).await? == Reply::Taken;
        if is_taken
            && matches!(ask(store, Request::Get { name: name.clone() }).await?, Reply::Found(other) if other != body)
        {
            ask(store, Request::Delete { names: vec![names::PENDING_IMPORT.into()] }).await?;
            return Err(StoreError::Unavailable(format!(
                "a running world has written {name}; stop it, and import again"
            )));
        }
    }
    ask(store, Request::Delete { names: vec![names::PENDING_IMPORT.into()] }).await?;
    ask(store, Request::Delete { names: pending.obsolete }).await.map(drop)
}

/// Starts a cell's journal, in a store that has none for it.
pub async fn write_cell(store: &impl Backend, cell: CellId, epoch: Epoch, image: &RawImage) -> Result<(), StoreError> {
    let (mut id, mut previous) = (RecordId { epoch, number: 0 }, None);
    for entries in Entries::parts(image.iter().filter(has_value)) {
        let body = v1::Record { previous, entries: entries.into_bytes(), ..Default::default() }.encode_to_vec().into();
        ask(store, Request::Create { name: id.name(cell), body }).await?;
        (id, previous) = (id.next(), Some(id.into()));
    }
    Ok(())
}
