//! Runs an operator's SQL, which may only read, and only what is of one version.

use crate::loader::{Versions, quoted, unique};
use anyhow::{Context, Result, anyhow, bail, ensure};
use rusqlite::functions::FunctionFlags;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::Value;
use rusqlite::{Connection, Error, ErrorCode};
use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use tempfile::TempPath;

const ONLY_READS: &str = "a query can only read: it cannot change the world or its copy, or open a file";
const ADVICE: &str = "give the game's own binary with --game, which migrates them; `dry-run` names any that it cannot";
/// What a view calls in place of giving a value whose versions are mixed.
const MIXED: &str = "mixed_versions";
/// Of SQLite's own instructions.
const STOP_CHECKED_EVERY: i32 = 100_000;

pub struct Database {
    connection: Connection,
    out: Option<(TempPath, PathBuf)>,
    /// A line for each component and table that has values of several versions.
    mixed: Vec<String>,
    /// Each with its columns.
    tables: Vec<String>,
}

pub struct Answer<'a> {
    /// No two are alike.
    pub columns: Vec<String>,
    pub rows: &'a mut dyn Iterator<Item = Result<Vec<Value>>>,
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''").replace('\0', ""))
}

fn describe_mixed(what: &str, name: &str, versions: &Versions) -> String {
    let each = Vec::from_iter(versions.iter().map(|(version, count)| format!("{count} of version {version}")));
    format!("the {what} {name:?} has {}", each.join(" and "))
}

fn columns_of(connection: &Connection, table: &str) -> rusqlite::Result<Vec<String>> {
    connection.prepare("SELECT name FROM pragma_table_info(?)")?.query_map([table], |row| row.get(0))?.collect()
}

fn authorize(context: AuthContext<'_>) -> Authorization {
    match context.action {
        AuthAction::Select | AuthAction::Read { .. } | AuthAction::Recursive | AuthAction::Function { .. } => {
            Authorization::Allow
        }
        AuthAction::Pragma { pragma_name: "table_info" | "table_list", .. } => Authorization::Allow,
        _ => Authorization::Deny,
    }
}

impl Database {
    pub(crate) fn open(
        connection: Connection,
        out: Option<(TempPath, PathBuf)>,
        components: BTreeMap<String, Versions>,
        tables: BTreeMap<String, Versions>,
    ) -> Result<Self> {
        connection.create_scalar_function(MIXED, 0, FunctionFlags::SQLITE_UTF8, |_| {
            Err::<Value, _>(Error::UserFunctionError(MIXED.into()))
        })?;
        let mut mixed = Vec::new();
        // A temporary view hides the table of its name.
        let mixed_components = Vec::from_iter(components.iter().filter(|(_, versions)| versions.len() > 1));
        if !mixed_components.is_empty() {
            let names = Vec::from_iter(mixed_components.iter().map(|(name, _)| literal(name))).join(", ");
            connection.execute_batch(&format!(
                "CREATE TEMP VIEW components AS \
                 SELECT entity, name, version, iif(name IN ({names}), {MIXED}(), value) AS value FROM main.components"
            ))?;
            mixed.extend(mixed_components.iter().map(|(name, versions)| describe_mixed("component", name, versions)));
        }
        for (name, versions) in tables.iter().filter(|(_, versions)| versions.len() > 1) {
            let fields = columns_of(&connection, name)?.into_iter().skip(1);
            let fields = String::from_iter(fields.map(|field| format!(", {MIXED}() AS {}", quoted(&field))));
            connection
                .execute_batch(&format!("CREATE TEMP VIEW {0} AS SELECT thing{fields} FROM main.{0}", quoted(name)))?;
            mixed.push(describe_mixed("table", name, versions));
        }
        let names = ["entities", "components"].into_iter().chain(tables.keys().map(String::as_str));
        let tables = names.map(|name| Ok(format!("{name}({})", columns_of(&connection, name)?.join(", "))));
        let tables = tables.collect::<Result<_>>()?;
        connection.pragma_update(None, "query_only", true)?;
        connection.authorizer(Some(authorize));
        Ok(Self { connection, out, mixed, tables })
    }

    /// A statement ends with an error once `is_stopped` holds.
    pub fn stop_when(&self, is_stopped: impl Fn() -> bool + Send + 'static) {
        self.connection.progress_handler(STOP_CHECKED_EVERY, Some(is_stopped));
    }

    fn mixed_versions(&self) -> anyhow::Error {
        anyhow!("values of several versions cannot be compared: {}; {ADVICE}", self.mixed.join("; "))
    }

    fn explain(&self, error: Error) -> anyhow::Error {
        let (code, message) = match &error {
            Error::SqlInputError { error, msg, .. } | Error::SqliteFailure(error, Some(msg)) => {
                (Some(error.code), msg.clone())
            }
            Error::MultipleStatement => return anyhow!("give one statement, and not several"),
            other => (other.sqlite_error_code(), other.to_string()),
        };
        match code {
            _ if message == MIXED => self.mixed_versions(),
            Some(ErrorCode::AuthorizationForStatementDenied | ErrorCode::ReadOnly) => anyhow!(ONLY_READS),
            _ if message.starts_with("not authorized") || message.ends_with("because it is a view") => {
                anyhow!(ONLY_READS)
            }
            Some(ErrorCode::OperationInterrupted) => anyhow!("stopped before it was done"),
            _ => anyhow!(
                "{message}\n       the tables are:{}",
                String::from_iter(self.tables.iter().map(|it| format!("\n         {it}")))
            ),
        }
    }

    pub fn query<T>(&self, sql: &str, take: impl FnOnce(Answer<'_>) -> Result<T>) -> Result<T> {
        let mut statement = self.connection.prepare(sql).map_err(|error| self.explain(error))?;
        ensure!(statement.readonly(), ONLY_READS);
        ensure!(
            statement.column_count() > 0,
            "that is no query; try: SELECT kind, count(*) FROM entities GROUP BY kind"
        );
        let mut taken = HashSet::new();
        let columns = Vec::from_iter(statement.column_names().into_iter().map(|name| unique(name, &mut taken)));
        let read = |row: &rusqlite::Row<'_>| {
            let value = |column| {
                row.get_ref(column).map(|value| match value {
                    rusqlite::types::ValueRef::Text(bytes) => Value::Text(String::from_utf8_lossy(bytes).into()),
                    other => other.into(),
                })
            };
            (0..taken.len()).map(value).collect()
        };
        let rows = statement.query_map([], read).map_err(|error| self.explain(error))?;
        take(Answer { columns, rows: &mut rows.map(|row| row.map_err(|error| self.explain(error))) })
    }

    /// Puts the file in its place, if it was to be kept. Other tools would not notice mixed versions.
    pub fn keep(self) -> Result<()> {
        if self.out.is_some() && !self.mixed.is_empty() {
            bail!(self.mixed_versions());
        }
        drop(self.connection);
        self.out.map_or(Ok(()), |(file, path)| {
            file.persist(&path).with_context(|| format!("cannot write {}", path.display()))
        })
    }
}
