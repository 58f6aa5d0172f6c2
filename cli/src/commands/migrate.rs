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
pub struct GameBinary(std::path::PathBuf, std::process::Child);

#[cfg(feature = "query")]
impl GameBinary {
    pub fn start(path: &std::path::Path) -> Result<Self> {
        use std::process::{Command, Stdio};
        let child = Command::new(path).arg("migrate-values").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        Ok(Self(path.into(), child.map_err(|cause| anyhow::anyhow!("cannot run {}: {cause}", path.display()))?))
    }

    pub fn apply(&mut self, part: &mut Part) -> Result<()> {
        let pipes = self.1.stdin.as_mut().zip(self.1.stdout.as_mut());
        let migrated = pipes.and_then(|(to, from)| write_part(part, to).ok().and_then(|()| read_part(from).ok()));
        let advice = "it must be this world's game, built on a pvw that has `query`";
        *part = migrated.ok_or_else(|| anyhow::anyhow!("{} gave no migrated values; {advice}", self.0.display()))?;
        Ok(())
    }
}

#[cfg(feature = "query")]
impl Drop for GameBinary {
    fn drop(&mut self) {
        let _ = self.1.kill().and_then(|()| self.1.wait());
    }
}
