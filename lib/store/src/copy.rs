//! Reads and writes whole cells and topologies in one go, for tools that may wait.

use crate::archive::decode_topology;
use crate::entries::{Entries, has_value};
use crate::journal::History;
use crate::names::{self, RecordId};
use crate::{Backend, Image, JournalError, Recovery, Reply, Request, StoreError, execute};
use bytes::Bytes;
use prost::Message;
use pvw_proto::v1;
use pvw_world::{CellId, Epoch, Time, Topology};
use std::collections::BTreeMap;

const ATTEMPTS_MAX: usize = 4;

/// The latest of each key, unread.
pub type RawImage = BTreeMap<Bytes, Option<Bytes>>;

/// Tries a few times before it calls the store unavailable.
pub async fn ask(store: &impl Backend, request: Request) -> Result<Reply, StoreError> {
    for _ in 1..ATTEMPTS_MAX {
        match execute(store, request.clone()).await {
            Err(StoreError::Unavailable(_)) => {}
            outcome => return outcome,
        }
    }
    execute(store, request).await
}

/// The given version, or else the latest. `None` if the store does not have it.
pub async fn read_topology(store: &impl Backend, version: Option<u64>) -> Result<Option<Topology>, StoreError> {
    let Reply::Listed(all) = ask(store, Request::List { folder: names::TOPOLOGIES.into() }).await? else {
        return Ok(None);
    };
    let Some(name) = all
        .into_iter()
        .rfind(|name| names::number_of(name).is_some_and(|number| version.is_none_or(|version| version == number)))
    else {
        return Ok(None);
    };
    let Reply::Found(body) = ask(store, Request::Get { name: name.clone() }).await? else { return Ok(None) };
    decode_topology(&name, body).map(Some)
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
    while let Some((ticket, request)) = recovery.poll_request(Time::ZERO) {
        if let Err(JournalError::Store(error)) = recovery.handle(Time::ZERO, ticket, Ok(ask(store, request).await?)) {
            return Err(error);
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
    // Only the epochs before the one in the topology can have been sealed.
    let epoch = topology.cells.get(&cell).map_or(Epoch::FIRST, |placement| placement.epoch);
    let id = last.filter(|last| last.epoch >= epoch).map_or(RecordId { epoch, number: 0 }, RecordId::next);
    let record =
        v1::Record { seal: false, previous: last.map(Into::into), checkpoint, entries: entries.into_bytes(), backup };
    Ok(v1::PendingObject { name: id.name(cell), body: record.encode_to_vec().into() })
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
    ask(store, Request::Delete { names: [vec![names::PENDING_IMPORT.into()], pending.obsolete].concat() })
        .await
        .map(drop)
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
