//! Shows operators the rows of a home's tables, and erases a player's.

use super::HomeScope;
use crate::entities::{Entity, paging};
use crate::env::Env;
use crate::ledger::Unread;
use crate::tables::{Reader, Tables};
use bytes::Bytes;
use pvw_game::Result;
use pvw_game::host::rows::{KeyRange, Lookup, RowChanges, RowKey, StoredRow, index_prefix, just_after, replace_row};
use pvw_proto::v1;

const FIRST_ROWS: usize = 10;
const ROWS_AT_ONCE: usize = 256;
/// Of a player's, each of which may be in other leaves.
const SCATTERED_ROWS_AT_ONCE: usize = 8;
const UNSETTLED: &str = "the tables are being indexed anew after a change of the game; try again when that is done, and see `pvw admin quarantine` if it never is";

type PlayerRows = Vec<(RowKey, Bytes)>;
/// The outer error says that it must be tried again.
type Outcome<T> = Result<Result<T>, Unread>;

fn scan(tables: &Tables, range: KeyRange, limit: usize, env: &Env<'_>) -> Result<Vec<(Bytes, Bytes)>, Unread> {
    Reader::read(tables, &Lookup::Scan { range, is_reversed: false, limit }, env.now).map(|found| found.rows)
}

fn listed(thing: &Entity, table: &str, value: &Bytes, env: &Env<'_>) -> v1::ListedRow {
    let row = StoredRow::read(value).ok();
    v1::ListedRow {
        thing: format!("{}/{}", thing.body.kind, thing.body.name()),
        table: table.into(),
        version: row.as_ref().map_or(0, |row| row.version),
        json: row.and_then(|row| env.logic.row_as_json(table, &row, env.guard)),
    }
}

pub(super) fn describe(thing: &Entity, tables: &Tables, env: &Env<'_>) -> Result<Vec<v1::InspectedTable>, Unread> {
    let describe_one = |state: &pvw_game::host::TableState| {
        let range = KeyRange::with_prefix(&index_prefix(thing.id(), &state.name, ""));
        let (count, first) =
            (Reader::read(tables, &Lookup::Count(range.clone()), env.now), scan(tables, range, FIRST_ROWS, env));
        Ok(v1::InspectedTable {
            name: state.name.clone(),
            count: count?.count,
            first_rows: first?.iter().map(|(_, value)| listed(thing, &state.name, value, env)).collect(),
            reindexing: tables.upkeep.is_outdated(state),
        })
    };
    // All are tried before any error is given, so that their leaves are read side by side.
    Vec::from_iter(thing.body.extras().tables.iter().map(describe_one)).into_iter().collect()
}

/// A thing that is named is in memory, if there is any.
pub(super) fn list(scope: &mut HomeScope<'_, '_>, request: &v1::ListRowsRequest) -> Outcome<v1::ListRowsResponse> {
    if !request.player.is_empty() {
        return list_of_player(scope, &request.player, &request.from);
    }
    let Some(thing) = scope.host.things.get(&request.thing).and_then(|id| scope.entities.get(id)) else {
        return Ok(Err(format!("there is no thing {:?}", request.thing).into()));
    };
    let mut range = KeyRange::with_prefix(&index_prefix(thing.id(), &request.table, ""));
    range.raise(&request.from);
    let found = scan(&scope.host.tables, range, ROWS_AT_ONCE, scope.env)?;
    Ok(Ok(v1::ListRowsResponse {
        rows: found.iter().map(|(_, value)| listed(thing, &request.table, value, scope.env)).collect(),
        next: found.get(ROWS_AT_ONCE - 1).map(|(last, _)| just_after(last).into()),
    }))
}

/// Some of a player's rows, and the key to go on from if there may be more.
fn rows_of_player(
    tables: &Tables,
    name: &str,
    from: &[u8],
    env: &Env<'_>,
) -> Result<(PlayerRows, Option<Bytes>), Unread> {
    let mut range = KeyRange::of_player(name);
    let prefix_bytes = range.from.len();
    range.raise(from);
    let pointers = scan(tables, range, SCATTERED_ROWS_AT_ONCE, env)?;
    let get = |key: RowKey| {
        Ok(Reader::read(tables, &Lookup::Get(key.bytes().clone()), env.now)?.rows.pop().map(|it| (key, it.1)))
    };
    let rows =
        Vec::from_iter(pointers.iter().filter_map(|(pointer, _)| RowKey::parse(&pointer[prefix_bytes..])).map(get));
    let next = pointers.get(SCATTERED_ROWS_AT_ONCE - 1).map(|(last, _)| just_after(last).into());
    Ok((rows.into_iter().filter_map(Result::transpose).collect::<Result<_, _>>()?, next))
}

fn list_of_player(scope: &mut HomeScope<'_, '_>, name: &str, from: &[u8]) -> Outcome<v1::ListRowsResponse> {
    if !scope.host.tables.upkeep.is_settled() {
        return Ok(Err(UNSETTLED.into()));
    }
    let (found, next) = rows_of_player(&scope.host.tables, name, from, scope.env)?;
    let mut rows = Vec::new();
    for (key, value) in found {
        paging::page_in_by_id(scope, key.thing())?;
        rows.extend(scope.entities.get(key.thing()).map(|thing| listed(thing, key.table(), &value, scope.env)));
    }
    Ok(Ok(v1::ListRowsResponse { rows, next }))
}

/// Removes as many as are at hand, and says whether there were any. So it is repeated until there are none.
pub(super) fn erase(scope: &mut HomeScope<'_, '_>, name: &str) -> Outcome<bool> {
    let (tables, mut erased) = (&mut scope.host.tables, 0);
    if !tables.upkeep.is_settled() {
        return Ok(Err(UNSETTLED.into()));
    }
    while erased < ROWS_AT_ONCE {
        // A deal counts on the rows of a thing that it has locked.
        let is_locked = |key: &RowKey| scope.entities.get(key.thing()).is_some_and(|thing| !thing.is_free());
        let found = match rows_of_player(tables, name, &[], scope.env) {
            Ok((found, _)) if found.is_empty() => break,
            Ok((found, _)) if tables.levels.has_room() && !found.iter().any(|(key, _)| is_locked(key)) => found,
            _ if erased > 0 => break,
            outcome => return Err(outcome.err().unwrap_or(Unread::Loading)),
        };
        let mut changes = RowChanges::new();
        for (key, value) in &found {
            replace_row(&mut changes, key, Some(&StoredRow::read(value).or(Err(Unread::Damaged))?), None);
        }
        tables.apply(changes);
        erased += found.len();
    }
    // Leaves may also hold rows of hers that the game has removed since.
    if !tables.levels.is_empty() {
        tables.upkeep.note_erasure(scope.env);
    }
    Ok(Ok(erased > 0))
}
