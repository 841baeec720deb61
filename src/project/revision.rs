//! The inputs as a git revision has them, copied to a temporary folder.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use super::notation::extension;
use super::outputs::unwritable;
use super::{CONFIG_FILE, Notation};
use crate::diagnostic::{Code, Diagnostic};
use crate::scratch::Scratch;

pub struct Revision {
    /// Stands for the top of the repository.
    pub root: Scratch,
    /// The copy of the input.
    pub input: PathBuf,
}

impl Revision {
    /// Copies an input, the files beside it that it may need, and the configurations above it.
    pub fn export(revision: &str, input: &Path) -> Result<Revision, Diagnostic> {
        let (folder, name) = match input.is_dir() {
            true => (input.to_owned(), Path::new("")),
            false => (
                Path::new(".").join(input.parent().unwrap_or(input)),
                Path::new(input.file_name().unwrap_or_default()),
            ),
        };
        let text = |arguments: &[&str]| {
            git(&folder, arguments).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        };
        let prefix = PathBuf::from(text(&["rev-parse", "--show-prefix"])?.trim_end_matches('\n'));
        let tree = text(&[
            "rev-parse",
            "--verify",
            "--end-of-options",
            &format!("{revision}^{{tree}}"),
        ])
        .map_err(|_| {
            Diagnostic::error(Code::Revision, format!("git knows no revision `{revision}`")).help(
                "name a commit, a branch or a tag; a shallow clone may need `git fetch` first",
            )
        })?;
        let root = Scratch::new().map_err(|error| unwritable(&std::env::temp_dir(), error))?;
        let is_wanted = |path: &Path| {
            let parent = path.parent().unwrap_or(path);
            let is_near = if input.is_dir() { path.starts_with(&prefix) } else { parent == prefix };
            let is_input = Notation::of(path).is_some() || extension(path) == "zip";
            match path.file_name() == Some(OsStr::new(CONFIG_FILE)) {
                true => is_near || prefix.starts_with(parent),
                false => is_near && is_input || path == prefix.join(name),
            }
        };
        for line in text(&["ls-tree", "-r", "-z", "--full-tree", tree.trim()])?.split('\0') {
            let Some((facts, path)) = line.split_once('\t') else { continue };
            let path = Path::new(path);
            // Links and submodules have other modes.
            if let ["100644" | "100755", _, object] = facts.split(' ').collect::<Vec<_>>()[..]
                && path.components().all(|part| matches!(part, Component::Normal(_)))
                && is_wanted(path)
            {
                let (copy, bytes) =
                    (root.path().join(path), git(&folder, &["cat-file", "blob", object])?);
                (copy.parent().map_or(Ok(()), std::fs::create_dir_all))
                    .and_then(|()| std::fs::write(&copy, bytes))
                    .map_err(|error| unwritable(&copy, error))?;
            }
        }
        let copy: PathBuf = root.path().join(prefix).join(name).components().collect();
        if !copy.exists() {
            let message = format!("revision `{revision}` does not have {}", input.display());
            return Err(Diagnostic::error(Code::Revision, message).help(
                "if it was moved, use `git show` to get the old file, and compare with that",
            ));
        }
        Ok(Revision { root, input: copy })
    }
}

fn git(folder: &Path, arguments: &[&str]) -> Result<Vec<u8>, Diagnostic> {
    let failed = |message: String| Diagnostic::error(Code::Revision, message);
    let output =
        (Command::new("git").arg("-C").arg(folder).args(arguments).stdin(Stdio::null()).output())
            .map_err(|error| failed(format!("cannot run git: {error}")))?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => {
            Err(failed(format!("git says: {}", String::from_utf8_lossy(&output.stderr).trim())))
        }
    }
}
