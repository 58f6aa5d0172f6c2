//! Lets one binary have another's game migrate a snapshot's values. Each part goes to `migrate-values` on its stdin,
//! after its length, and comes back alike.

use anyhow::Result;
use prost::Message;
use pvw_keeper::Migrator;
use pvw_proto::v1::GetSnapshotResponse as Part;
use pvw_runtime::hooks::HostedGame;
use std::io::{self, BufRead, Read, Write};

const PART_BYTES_MAX: usize = 64 << 20;

fn write_part(part: &Part, out: &mut impl Write) -> io::Result<()> {
    out.write_all(&(part.encoded_len() as u32).to_le_bytes())?;
    out.write_all(&part.encode_to_vec())?;
    out.flush()
}

fn read_part(from: &mut impl Read) -> Result<Part> {
    let mut length = [0; 4];
    from.read_exact(&mut length)?;
    let length = u32::from_le_bytes(length) as usize;
    anyhow::ensure!(length <= PART_BYTES_MAX, "that is no part of a snapshot");
    let mut bytes = vec![0; length];
    from.read_exact(&mut bytes)?;
    Ok(Part::decode(prost::bytes::Bytes::from(bytes))?)
}

pub fn serve(game: &HostedGame) -> Result<()> {
    let (migrator, mut from) = (Migrator::new(game.name, &*game.logic), io::stdin().lock());
    while !from.fill_buf()?.is_empty() {
        let mut part = read_part(&mut from)?;
        migrator.apply(&mut part)?;
        write_part(&part, &mut io::stdout().lock())?;
    }
    Ok(())
}

/// A game's binary, running `migrate-values`.
#[cfg(feature = "query")]
pub struct GameBinary {
    path: std::path::PathBuf,
    child: std::process::Child,
    /// What it writes to stderr. A pipe would fill up.
    log: tempfile::NamedTempFile,
}

#[cfg(feature = "query")]
impl GameBinary {
    pub fn start(path: &std::path::Path) -> Result<Self> {
        use std::process::{Command, Stdio};
        let (mut command, log) = (Command::new(path), tempfile::NamedTempFile::new()?);
        command.arg("migrate-values").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.reopen()?);
        let child = command.spawn().map_err(|cause| anyhow::anyhow!("cannot run {}: {cause}", path.display()))?;
        Ok(Self { path: path.into(), child, log })
    }

    pub fn apply(&mut self, part: &mut Part) -> Result<()> {
        let pipes = self.child.stdin.as_mut().zip(self.child.stdout.as_mut());
        let migrated = pipes.and_then(|(to, from)| write_part(part, to).ok().and_then(|()| read_part(from).ok()));
        *part = migrated.ok_or_else(|| {
            let log = std::fs::read_to_string(&self.log).unwrap_or_default();
            let cause = log.lines().find_map(|line| line.strip_prefix("error: ")).unwrap_or("it gave no values");
            let advice = "it must be this world's game, built on a pvw that has `query`";
            anyhow::anyhow!("{} cannot migrate the world: {cause}; {advice}", self.path.display())
        })?;
        Ok(())
    }
}

#[cfg(feature = "query")]
impl Drop for GameBinary {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
