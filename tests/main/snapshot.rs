//! Snapshots, and what `diff` says of a change.

use insta::assert_snapshot;
use itertools::Itertools;
use serde_json::json;

use crate::support::{Scratch, statelift};

const LIFT: &str = "specs/lift.vdmsl";

#[test]
fn stored_files_of_format_1_open_and_still_match() {
    let run = statelift(&["snapshot", "fixtures/snapshots", "--check", "--format", "json"]);
    assert_eq!(run.column("status"), ["unchanged"; 2], "{run}");
    assert_eq!(
        statelift(&["check", "fixtures/snapshots/tally.snap", "--format", "json"]).json()["states"],
        33
    );
}

#[test]
fn how_a_machine_is_written_changes_nothing() {
    let scratch = Scratch::example();
    scratch.run(&["snapshot", LIFT]);
    let before = scratch.read("specs/lift.snap");
    let text = scratch.read(LIFT).replace("level", "storey").replace("mk_Lift(0,", "mk_Lift(5,");
    let text = text.replace("<= 2", "<= 7").replace("< 2", "< 7").replace("> 0", "> 5");
    let (state, operations) = text.split_once("operations\n").unwrap();
    let operations = operations.split("\n\n").collect_vec().into_iter().rev().join("\n");
    scratch.write(LIFT, format!("{state}operations\n{operations}"));
    assert_eq!(scratch.run(&["snapshot", LIFT]).status, 0);
    assert_eq!(scratch.read("specs/lift.snap"), before);
}

#[test]
fn a_small_change_changes_few_lines() {
    let lines = |top: u32, before: &str, more: &str| {
        let choices = format!("when (i < {top}) up -> C[i+1] | when (i > 0) down -> C[i-1] {more}");
        let scratch =
            Scratch::with(&[("m.lts", &format!("M = {before}, C[i:0..{top}] = ({choices})."))]);
        assert_eq!(scratch.run(&["snapshot", "m.lts"]).status, 0);
        scratch.read("m.snap").lines().map(str::to_owned).collect_vec()
    };
    let old = lines(200, "C[0]", "");
    let edits = [
        lines(201, "C[0]", ""),
        lines(200, "(login -> C[0])", ""),
        lines(200, "C[0]", "| when (i == 3) jump -> C[100]"),
        lines(200, "C[0]", "| reset -> C[0]"),
    ];
    let lost = edits.map(|new| old.iter().filter(|line| !new.contains(line)).count());
    assert_eq!(lost, [0, 1, 0, 0]);
}

#[test]
fn a_change_is_explained_in_both_directions() {
    let scratch = Scratch::example();
    scratch.shell("statelift snapshot specs; git init -q .; git add specs; git commit -qm first");
    scratch.edit(LIFT, "not open and level < 2", "level < 2");
    scratch.edit(LIFT, "Down", "Sink");
    let runs = [
        scratch.run(&["snapshot", LIFT, "--check"]),
        scratch.run(&["diff", "--git", "HEAD", "specs", "--format", "markdown"]),
    ];
    assert_snapshot!(runs.iter().join("\n\n"));
    let renamed = scratch.run(&[
        "diff",
        "specs/lift.snap",
        LIFT,
        "--rename",
        "sink=down",
        "--format",
        "json",
    ]);
    assert_eq!(renamed.json()["change"]["behaviour"], "grew");
    assert_eq!(renamed.json()["findings"][0]["trace"], json!(["open", "up"]));
    for revision in ["--git=--output=x", "--git=$(touch x)"] {
        assert_eq!(scratch.run(&["diff", revision, LIFT]).status, 2);
    }
    assert!(!scratch.path("x").exists());
}

#[test]
fn an_edit_cannot_move_the_bounds_and_hide_itself() {
    let scratch = Scratch::example();
    scratch.write("specs/statelift.toml", "constraint = 'level <= 1'");
    scratch.run(&["snapshot", LIFT]);
    scratch.write("specs/statelift.toml", "constraint = 'level <= 0'");
    let check = |options: &[&str]| {
        scratch.run(&[&["snapshot", LIFT, "--check", "--format", "json"], options].concat())
    };
    assert_eq!(check(&[]).json()["status"], "unchanged");
    assert_eq!(check(&["--set-size", "3"]).json()["status"], "incomparable");
    scratch.edit(LIFT, "level > 0", "level > 1");
    assert_eq!(check(&[]).json()["status"], "stale");
}

#[test]
fn what_cannot_be_compared_fails_and_what_is_unfinished_is_not_stored() {
    let scratch = Scratch::example();
    assert_eq!(scratch.run(&["snapshot", LIFT, "--max-states", "3"]).status, 3);
    assert!(!scratch.path("specs/lift.snap").exists());
    scratch.run(&["snapshot", "specs/water"]);
    scratch.shell("cp specs/water/lock.lock.snap specs/gone.snap");
    scratch.edit("specs/water/lock.lock.snap", "format = 1", "format = 2");
    scratch.edit("specs/water/lock.sluice.snap", "\nstart\n", "\n<<<<<<< HEAD\nstart\n");
    let run = scratch.run(&["snapshot", "specs", "--check", "--format", "json"]);
    assert_eq!(run.column("status"), ["missing", "incomparable", "incomparable", "orphaned"]);
    assert_eq!(run.status, 1);
}

#[test]
fn an_unbounded_machine_gets_a_recorded_instance() {
    let text = "state Tally of a : nat b : nat init s == s = mk_Tally(0, 0) end
        operations A : () ==> () A() == a := a + 1; B : () ==> () B() == b := b + 1;";
    let scratch = Scratch::with(&[("t.vdmsl", text)]);
    assert_eq!(
        scratch.run(&["snapshot", "t.vdmsl", "--format", "json"]).json()["fidelity"],
        "bounded"
    );
    assert!(scratch.read("t.snap").contains("a <= 10"));
    assert_eq!(scratch.run(&["diff", "t.vdmsl", "t.snap"]).status, 0);
    scratch.edit("t.vdmsl", "b + 1", "b + 1 pre a <> 7");
    assert_eq!(scratch.run(&["snapshot", "t.vdmsl", "--check"]).status, 1);
}

#[test]
fn a_large_snapshot_notices_a_change_beyond_its_stored_steps() {
    let scratch = Scratch::example();
    let check = || {
        scratch
            .run(&["snapshot", "fixtures/snapshots/ladder.lts", "--check", "--format", "json"])
            .json()
    };
    scratch.edit("fixtures/snapshots/ladder.lts", "i != 0", "i != 1900");
    assert_eq!(check()["findings"][0]["trace"], json!(["rest"]));
    scratch.edit("fixtures/snapshots/ladder.lts", "i != 1900", "i != 0 && i != 1900");
    assert_eq!(check()["change"]["behaviour"], "changed");
}
