//! Temporary folders that can be removed even when the program ends without unwinding.

use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tempfile::TempDir;

static LIVE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> std::io::Result<Self> {
        let mut live = LIVE.lock();
        let folder = tempfile::tempdir()?;
        live.push(folder.path().into());
        Ok(Self(folder))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        LIVE.lock().retain(|path| path != self.path());
    }
}

/// Removes every live folder, and then calls `end` before another can be made or dropped.
pub fn abandon<T>(end: impl FnOnce() -> T) -> T {
    let live = LIVE.lock();
    for path in live.iter() {
        std::fs::remove_dir_all(path).ok();
    }
    end()
}
