//! Deletes the files that a process was writing when it died. A directory's store writes `NAME#1` first and then links
//! it, and never lists such a file.

use crate::names::{BLOBS, CELLS, CHUNKS, MARKERS, PAGES, REGION_INDEXES, SPACES, TOMBSTONES, TOPOLOGIES};
use std::path::Path;
use std::{fs, io};
use walkdir::WalkDir;

fn is_staged(file: &Path) -> bool {
    let suffix = file.file_name().and_then(|name| name.to_str()?.split_once('#')).map(|(_, suffix)| suffix);
    suffix.is_some_and(|suffix| suffix.parse::<u64>().is_ok())
}

/// Only those that are older than the object `marker`. Others write and delete meanwhile, so any file may vanish.
pub(crate) fn delete_staged_before(store: &Path, marker: &str) -> io::Result<()> {
    let cutoff = fs::metadata(store.join(marker))?.modified()?;
    let is_old = |file: &Path| fs::metadata(file).and_then(|it| it.modified()).is_ok_and(|at| at < cutoff);
    for folder in [BLOBS, CELLS, CHUNKS, MARKERS, PAGES, REGION_INDEXES, SPACES, TOMBSTONES, TOPOLOGIES] {
        let (top, is_of_cells) = (store.join(folder), [CELLS, PAGES].contains(&folder));
        for file in WalkDir::new(&top).into_iter().flatten().map(|entry| entry.into_path()) {
            if is_staged(&file) && is_old(&file) && fs::remove_file(&file).is_ok() && is_of_cells {
                // It stops at the first that is not empty.
                let _ = file.ancestors().skip(1).take_while(|&above| above != top).try_for_each(fs::remove_dir);
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::{Duration, UNIX_EPOCH};

    #[test]
    fn only_what_was_staged_before_the_marker_goes_and_its_folder_with_it() {
        let store = tempfile::tempdir().unwrap();
        let files = [
            ("cells/18/journal/7#1", 1),
            ("cells/1/journal/7", 1),
            ("markers/m", 2),
            ("cells/1/journal/8#1", 2),
            ("notes/a#1", 1),
        ];
        for (name, seconds) in files {
            let path = store.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::File::create(path).unwrap().set_modified(UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
        }
        delete_staged_before(store.path(), "markers/m").unwrap();
        assert!(
            !store.path().join("cells/18").exists()
                && files[1..].iter().all(|(name, _)| store.path().join(name).exists())
        );
    }
}
