//! Finding and reading inputs.

use insta::assert_snapshot;

use crate::support::{Scratch, statelift};

#[test]
fn a_missing_input_is_bad_usage() {
    let run = statelift(&["typecheck", "absent.vdmsl", "--format", "json"]);
    assert_eq!((run.status, &run.json()["diagnostics"][0]["code"]), (2, &"E0001".into()));
}

#[test]
fn a_folder_without_specifications_is_refused_and_left_alone() {
    let scratch = Scratch::with(&[("specs/notes.txt", "notes")]);
    assert_snapshot!(scratch.run(&["typecheck", "specs"]));
    assert_eq!(scratch.read("specs/notes.txt"), "notes");
}

#[test]
fn a_misspelt_setting_is_located() {
    let scratch = Scratch::with(&[("a.vdmsl", ""), ("statelift.toml", "\nintegerz = [0, 1]\n")]);
    let report = scratch.run(&["typecheck", "a.vdmsl", "--format", "json"]).json();
    assert_eq!(report["diagnostics"][0]["location"]["line"], 2);
}
