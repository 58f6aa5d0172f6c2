//! The addressees that a query has given. They are kept in a file until the run is done, since the run itself may change
//! what the query gives.

use anyhow::{Context, Result};
use pvw_proto::v1;
use pvw_runtime::Stop;
use std::path::PathBuf;

pub struct Selection<'a> {
    address: &'a str,
    sql: &'a str,
    file: PathBuf,
}

impl<'a> Selection<'a> {
    pub fn new(address: &'a str, sql: &'a str, request: &v1::RunCommandForManyRequest) -> Result<Self> {
        let home = std::env::home_dir().context("--to-query keeps its list in your home folder; set HOME")?;
        let name = pvw_game::BlobId::of(format!("{:?}", [address, sql, &request.command, &request.key]).as_bytes());
        Ok(Self { address, sql, file: home.join(".pvw/runs").join(format!("{name}.json")) })
    }

    /// Those of a run that was cut short, or else the query's. A dry run keeps none.
    pub async fn addressees(&self, is_dry: bool, stop: &Stop) -> Result<Vec<String>> {
        let file = self.file.display();
        if self.file.exists() {
            tracing::info!("going on with those whom the query gave before; to ask it anew, delete {file}");
            let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(&self.file)?)?);
            return read().with_context(|| format!("cannot read {file}"));
        }
        let all = self.ask(stop).await?;
        if !is_dry {
            self.keep(&all)
                .with_context(|| format!("cannot write {file}; set HOME to a folder that can be written"))?;
        }
        Ok(all)
    }

    fn keep(&self, all: &[String]) -> Result<()> {
        let folder = self.file.with_file_name("");
        std::fs::create_dir_all(&folder)?;
        let draft = tempfile::NamedTempFile::new_in(folder)?;
        std::fs::write(&draft, serde_json::to_vec(all)?).and_then(|()| draft.as_file().sync_all())?;
        Ok(draft.persist(&self.file).map(drop)?)
    }

    /// Every addressee has had the command.
    pub fn discard(&self) {
        let _ = std::fs::remove_file(&self.file);
    }

    /// Each only once.
    #[cfg(feature = "query")]
    async fn ask(&self, stop: &Stop) -> Result<Vec<String>> {
        use pvw_query::Value::Text;
        let path = |row: Result<Vec<_>>| match &row?[..] {
            [Text(kind), Text(name)] if !kind.contains('/') => Ok(format!("{kind}/{name}")),
            [Text(path)] if path.contains('/') => Ok(path.clone()),
            other => anyhow::bail!("the query must give a kind and a name, or one KIND/NAME, and it gave {other:?}"),
        };
        let database = crate::commands::query::load_running(self.address, stop).await?;
        let paths = database
            .query(self.sql, |answer| answer.rows.map(path).collect::<Result<std::collections::BTreeSet<_>>>())?;
        Ok(paths.into_iter().collect())
    }

    #[cfg(not(feature = "query"))]
    async fn ask(&self, _: &Stop) -> Result<Vec<String>> {
        let _ = (self.address, self.sql);
        Err(crate::commands::needs_query("--to-query"))
    }
}
