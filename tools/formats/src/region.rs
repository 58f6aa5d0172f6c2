//! Region files: a table, and up to 1,024 chunks that are each compressed. Only one chunk is in memory at a time.

use crate::{Piece, Source, anvil, nbt};
use anyhow::{Context, Result, bail, ensure};
use flate2::read::{GzDecoder, ZlibDecoder};
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

const SECTOR_BYTES: u64 = 4096;
const CHUNK_BYTES_MAX: u64 = 16 << 20;
/// Added to a chunk's compression if it is too large for the region, and lies in a file beside it.
const IS_APART: u8 = 128;

fn has_ending(path: &Path, ending: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(ending))
}

/// A world's folder, or its `region` folder.
pub(crate) fn open_folder(world: &Path) -> Result<Source> {
    let folder = Some(world.join("region")).filter(|inner| inner.is_dir()).unwrap_or(world.into());
    let mut files = std::fs::read_dir(&folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    ensure!(!world.join("db").is_dir(), "it is a Bedrock world, and only Java worlds are read");
    // macOS leaves a hidden twin of each file in an archive.
    files.retain(|file| {
        has_ending(file, "mca") && !file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"._"))
    });
    ensure!(
        !files.is_empty(),
        "there is no .mca file in {}; give the folder that has `region` in it",
        folder.display()
    );
    files.sort();
    open(files)
}

pub(crate) fn open(files: Vec<PathBuf>) -> Result<Source> {
    let count =
        |file: &PathBuf| slots(file).map(|slots| slots.len() as u64).with_context(|| file.display().to_string());
    let count = files.iter().map(count).sum::<Result<_>>()?;
    let pieces = files.into_iter().flat_map(|file| {
        let slots = slots(&file).map_or_else(|error| vec![Err(error)], |slots| slots.into_iter().map(Ok).collect());
        slots.into_iter().map(move |slot| {
            let read = |(slot, offset)| {
                read_chunk(&file, slot, offset).with_context(|| format!("its chunk {}, {}", slot % 32, slot / 32))
            };
            slot.and_then(read).with_context(|| format!("cannot import {}", file.display()))
        })
    });
    Ok(Source { count, pieces: Box::new(pieces) })
}

/// Each chunk's number, and where it starts.
fn slots(file: &Path) -> Result<Vec<(i64, u64)>> {
    let mut table = Vec::new();
    File::open(file)?.take(2 * SECTOR_BYTES).read_to_end(&mut table)?;
    ensure!(table.is_empty() || table.len() as u64 == 2 * SECTOR_BYTES, "it is cut short within its table of chunks");
    let offsets = table.as_chunks().0.iter().map(|&entry| u64::from(u32::from_be_bytes(entry) >> 8) * SECTOR_BYTES);
    Ok((0..1024).zip(offsets).filter(|&(_, offset)| offset > 0).collect())
}

fn read_chunk(path: &Path, slot: i64, offset: u64) -> Result<Option<Piece>> {
    let (mut file, mut head) = (File::open(path)?, [0; 5]);
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(&mut head).context("the file is cut short, or is no region")?;
    let [length @ .., compression] = head;
    let length = u64::from(u32::from_be_bytes(length)).saturating_sub(1);
    ensure!(offset + 5 + length <= file.metadata()?.len(), "the file is cut short, or is no region");
    let packed = BufReader::new(if compression & IS_APART == 0 {
        file.take(length)
    } else {
        open_apart(path, slot)?.take(u64::MAX)
    });
    let inflated: Box<dyn Read> = match compression & !IS_APART {
        1 => Box::new(GzDecoder::new(packed)),
        2 => Box::new(ZlibDecoder::new(packed)),
        3 => Box::new(packed),
        4 => Box::new(lz4_java_wrc::Lz4BlockInput::new(packed)),
        other => bail!("it has the compression {other}, and only gzip, zlib, LZ4 and none are read"),
    };
    anvil::read(&nbt::read(inflated, CHUNK_BYTES_MAX)?)
}

fn open_apart(region: &Path, slot: i64) -> Result<File> {
    let name = region.file_name().unwrap_or_default().to_string_lossy();
    let numbers: Vec<_> = name.split('.').filter_map(|part| part.parse::<i32>().ok()).map(i64::from).collect();
    let [x, z] = numbers[..] else {
        bail!("it lies in a .mcc file, which is found only if the region is named r.X.Z.mca")
    };
    let path = region.with_file_name(format!("c.{}.{}.mcc", x * 32 + slot % 32, z * 32 + slot / 32));
    File::open(&path).with_context(|| format!("it lies in {}", path.display()))
}
