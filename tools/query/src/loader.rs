//! Loads a snapshot into a database on disk, so that its size is not the memory's.

use crate::Database;
use crate::values::{decode, json_of, sql_of, text_of, unsigned};
use anyhow::{Context, Result, ensure};
use pvw_proto::v1;
use rmpv::ValueRef;
use rusqlite::types::Value;
use rusqlite::{Connection, OpenFlags, OptionalExtension, params, params_from_iter};
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use tempfile::TempPath;

/// "pvw1". Only a file that has it is replaced.
const APPLICATION_ID: i32 = 0x7076_7731;
const CACHE_KIB: u32 = 32 << 10;
const COLUMNS_MAX: usize = 1000;

/// An id has no affinity, since the largest are text. `components.entity` must be alike for its index to be used.
const SCHEMA: &str = "
    PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;
    CREATE TABLE entities(id, kind TEXT, name TEXT, space TEXT, x REAL, y REAL, z REAL, online INTEGER);
    CREATE TABLE components(entity, name TEXT, version INTEGER, value TEXT);";

pub(crate) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\"").replace('\0', ""))
}

/// Makes a name that differs from all taken in more than the case of its letters, and takes it.
pub(crate) fn unique(name: &str, taken: &mut HashSet<String>) -> String {
    let candidates = std::iter::once(name.to_owned()).chain((2..).map(|number| format!("{name}_{number}")));
    candidates.into_iter().find(|candidate| taken.insert(candidate.to_lowercase())).unwrap_or_default()
}

/// How many values there are of each version.
pub(crate) type Versions = BTreeMap<u32, u64>;

/// One of the game's tables.
#[derive(Default)]
pub(crate) struct GameTable {
    /// By field. A row that is no struct has the one field `value`.
    fields: Vec<String>,
    taken: HashSet<String>,
    is_opaque: bool,
    insert: String,
    pub versions: Versions,
}

pub struct Loader {
    connection: Connection,
    /// The file that it is written to, and where that is to go.
    out: Option<(TempPath, PathBuf)>,
    components: BTreeMap<String, Versions>,
    tables: BTreeMap<String, GameTable>,
    /// The thing of the last row, with its path if it exists. Entities are indexed once there is one.
    last_thing: Option<(u64, Option<String>)>,
}

impl GameTable {
    fn create(connection: &Connection, name: &str, fields: &[String], is_declared: bool) -> Result<Self> {
        connection.execute_batch(&format!("CREATE TABLE {}(thing TEXT)", quoted(name)))?;
        let mut table =
            Self { taken: ["thing".into()].into(), is_opaque: is_declared && fields.is_empty(), ..Self::default() };
        for field in fields.iter().map(String::as_str).chain(table.is_opaque.then_some("value")) {
            table.place_of(field, connection, name)?;
        }
        Ok(table)
    }

    /// It adds a column for a field that is new.
    fn place_of(&mut self, field: &str, connection: &Connection, name: &str) -> Result<usize> {
        if let Some(place) = self.fields.iter().position(|known| known == field) {
            return Ok(place);
        }
        ensure!(
            self.fields.len() < COLUMNS_MAX,
            "the rows of the table {name:?} have over {COLUMNS_MAX} different fields"
        );
        let (table, column) = (quoted(name), quoted(&unique(field, &mut self.taken)));
        connection.execute_batch(&format!("ALTER TABLE {table} ADD COLUMN {column}"))?;
        self.fields.push(field.into());
        self.insert = format!("INSERT INTO {table} VALUES (?{})", ", ?".repeat(self.fields.len()));
        Ok(self.fields.len() - 1)
    }

    fn add(
        &mut self,
        connection: &Connection,
        thing: &str,
        v1::SnapshotValue { name, version, value }: &v1::SnapshotValue,
    ) -> Result<()> {
        let fields = match decode(value) {
            ValueRef::Map(fields) if !self.is_opaque && !fields.is_empty() => fields,
            other => vec![("value".into(), other)],
        };
        let mut row = vec![Value::Text(thing.into())];
        for (field, value) in &fields {
            let place = 1 + self.place_of(&text_of(field), connection, name)?;
            row.resize(1 + self.fields.len(), Value::Null);
            row[place] = sql_of(value);
        }
        *self.versions.entry(*version).or_default() += 1;
        Ok(connection.prepare_cached(&self.insert)?.execute(params_from_iter(row)).map(drop)?)
    }
}

fn check_replaceable(path: &Path) -> Result<()> {
    let read_id = || {
        Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?.pragma_query_value(
            None,
            "application_id",
            |row| row.get(0),
        )
    };
    let is_free =
        path.metadata().map_or(true, |file| file.is_file() && (file.len() == 0 || read_id() == Ok(APPLICATION_ID)));
    ensure!(is_free, "{} is there already, and is not from `pvw query --out`; give another name", path.display());
    Ok(())
}

impl Loader {
    /// Without `out`, the database is in a temporary file that goes when the process ends.
    pub fn new(out: Option<&Path>) -> Result<Self> {
        let beside = |path: &Path| {
            check_replaceable(path)?;
            let path = std::path::absolute(path)?;
            let file = tempfile::Builder::new().prefix(".pvw-query-").tempfile_in(path.parent().unwrap_or(&path));
            anyhow::Ok((file.with_context(|| format!("cannot write {}", path.display()))?.into_temp_path(), path))
        };
        let out = out.map(beside).transpose()?;
        let connection = Connection::open(out.as_ref().map_or(Path::new(""), |(file, _)| file))?;
        connection.execute_batch(&format!(
            "PRAGMA application_id = {APPLICATION_ID}; PRAGMA cache_size = -{CACHE_KIB}; {SCHEMA}"
        ))?;
        Ok(Self { connection, out, components: BTreeMap::new(), tables: BTreeMap::new(), last_thing: None })
    }

    pub fn take(&mut self, v1::GetSnapshotResponse { header, entities, rows }: v1::GetSnapshotResponse) -> Result<()> {
        for v1::SnapshotTable { name, columns } in header.into_iter().flat_map(|header| header.tables) {
            self.tables.insert(name.clone(), GameTable::create(&self.connection, &name, &columns, true)?);
        }
        self.take_entities(entities)?;
        for v1::SnapshotRow { thing, value } in rows {
            self.look_up(thing)?;
            let (Some((_, Some(path))), Some(value)) = (&self.last_thing, value) else { continue };
            if !self.tables.contains_key(&value.name) {
                self.tables.insert(value.name.clone(), GameTable::create(&self.connection, &value.name, &[], false)?);
            }
            self.tables.get_mut(&value.name).map_or(Ok(()), |table| table.add(&self.connection, path, &value))?;
        }
        Ok(())
    }

    fn take_entities(&mut self, entities: Vec<v1::SnapshotEntity>) -> Result<()> {
        let mut add_entity = self.connection.prepare_cached("INSERT INTO entities VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?;
        let mut add_component = self.connection.prepare_cached("INSERT INTO components VALUES (?, ?, ?, ?)")?;
        for v1::SnapshotEntity { id, kind, name, space, position, online, components } in entities {
            let (id, [x, y, z]) = (unsigned(id), position.map_or([None; 3], |at| [at.x, at.y, at.z].map(Some)));
            add_entity.execute(params![id, kind, name, position.map(|_| space), x, y, z, online])?;
            for v1::SnapshotValue { name, version, value } in components {
                add_component.execute(params![id, name, version, json_of(&decode(&value))])?;
                *self.components.entry(name).or_default().entry(version).or_default() += 1;
            }
        }
        Ok(())
    }

    /// Afterwards, since sorting once costs less than keeping an index in order.
    fn index_entities(&self) -> Result<()> {
        Ok(self.connection.execute_batch("CREATE INDEX IF NOT EXISTS \"entities by id\" ON entities(id)")?)
    }

    fn look_up(&mut self, thing: u64) -> Result<()> {
        if self.last_thing.as_ref().is_none_or(|(last, _)| *last != thing) {
            self.last_thing.is_none().then(|| self.index_entities()).transpose()?;
            let mut find = self.connection.prepare_cached("SELECT kind || '/' || name FROM entities WHERE id = ?")?;
            self.last_thing = Some((thing, find.query_row([unsigned(thing)], |row| row.get(0)).optional()?));
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Database> {
        self.index_entities()?;
        self.connection.execute_batch("CREATE INDEX \"components by entity\" ON components(entity, name); COMMIT")?;
        let tables = self.tables.into_iter().map(|(name, table)| (name, table.versions)).collect();
        Database::open(self.connection, self.out, self.components, tables)
    }
}
