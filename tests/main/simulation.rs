//! `simulate`, its trace files and its hooks.

use insta::assert_snapshot;

use crate::support::{Run, Scratch, statelift};

pub const JUNCTION: &str = "fixtures/simulation/junction.vdmsl";
pub const LINE: &str = "fixtures/simulation/platoon1d.eventb";
pub const PLANE: &str = "fixtures/simulation/platoon2d.eventb";
const PLANE_HOOKS: &str = "fixtures/simulation/platoon2d.rhai";
pub const STORED: &str = "fixtures/simulation/junction.trace.json";

fn walk(scratch: &Scratch, input: &str, more: &[&str]) -> Run {
    scratch.run(
        &[&["simulate", input, "--steps", "40", "--seed", "1", "--format", "json"], more].concat(),
    )
}

fn message(run: &Run) -> String {
    run.json()["findings"][0]["message"].as_str().unwrap_or_else(|| panic!("{run}")).into()
}

#[test]
fn a_person_steps_undoes_and_evaluates() {
    let script =
        "ToGreen <North>\nToGreen <East>\narrive.west\nundo\neval waiting(<West>)\nhistory";
    let run = Scratch::example()
        .shell(&format!("echo '{script}' | statelift simulate {JUNCTION} --seed 1"));
    assert_snapshot!(run);
}

#[test]
fn a_seed_repeats_a_run_which_verifies_nothing() {
    let run = |seed| statelift(&["simulate", JUNCTION, "--steps", "300", "--seed", seed]);
    let first = run("5");
    assert_eq!((first.status, &first.stdout), (3, &run("5").stdout));
    assert_ne!(first.stdout.lines().nth(2), run("6").stdout.lines().nth(2));
    assert!(first.stdout.contains("inconclusive, 300 random steps with --seed 5"));
}

#[test]
fn only_the_refinement_of_the_platoon_deadlocks() {
    let scratch = Scratch::example();
    assert_eq!(walk(&scratch, LINE, &["--target", "convoy"]).status, 3);
    assert_eq!(
        walk(&scratch, LINE, &["--save", "t.json"]).json()["findings"][0]["kind"],
        "deadlock"
    );
    let replay = scratch.run(&["simulate", LINE, "--replay", "t.json", "--format", "json"]);
    assert_eq!((replay.status, &*message(&replay)), (1, "no action is enabled"));
}

#[test]
fn a_stored_trace_opens_until_the_machine_changes() {
    let scratch = Scratch::example();
    let replay = || {
        scratch
            .run(&["simulate", JUNCTION, "--replay", STORED, "--itf", "t.itf", "--format", "json"])
    };
    assert_eq!(replay().status, 0);
    let itf: serde_json::Value = scratch.read("t.itf").parse().unwrap();
    assert_eq!(
        itf["states"][1]["waiting"]["#map"][0],
        serde_json::json!(["East", {"#bigint": "1"}])
    );
    scratch.edit(JUNCTION, "waiting(a) > 0", "waiting(a) > 1");
    assert!(message(&replay()).ends_with("step 3, `cross.east`, is not possible"));
    scratch.edit(JUNCTION, "waiting(a) + 1", "waiting(a) + 2");
    assert!(message(&replay()).contains("step 1, `arrive.east`, gives waiting = {<East> |-> 2"));
    assert_eq!(replay().status, 1);
    scratch.edit(STORED, "\"version\": 1", "\"version\": 2");
    assert_eq!(replay().json()["diagnostics"][0]["code"], "E0021");
}

#[test]
fn counterexamples_replay_in_any_notation() {
    let scratch = Scratch::example();
    scratch.edit(JUNCTION, "pre waiting(a) < QUEUE", "pre waiting(a) <= QUEUE");
    scratch.write("fork.lts", "P = (a -> b -> P | a -> c -> STOP).");
    scratch.write("slip.lts", "P = (a -> b -> P | a -> b -> ERROR).");
    for (input, kind) in [(JUNCTION, "invariant"), ("fork.lts", "deadlock"), ("slip.lts", "error")]
    {
        let checked = scratch.run(&["check", input, "--format", "json"]);
        scratch.write("found.json", &checked.stdout);
        let replayed =
            scratch.run(&["simulate", input, "--replay", "found.json", "--format", "json"]).json();
        assert_eq!(replayed["findings"][0]["kind"], kind);
        assert_eq!(replayed["findings"][0]["trace"], checked.json()["findings"][0]["trace"]);
    }
}

#[test]
fn arguments_beyond_the_defaults_are_saved_and_replayed() {
    let text = "types R :: n : real  s : seq of char;
        state S of last : [map int to R] init s == s = mk_S(nil) end
        operations Put : map int to R ==> () Put(m) == last := m;";
    let scratch = Scratch::with(&[("m.vdmsl", text)]);
    let put = r#"Put {-99999999999 |-> mk_R(2.5, "A b_x"), 70 |-> mk_R(1, "")}"#;
    assert_eq!(
        scratch.shell(&format!("echo '{put}' | statelift simulate m.vdmsl --save t.json")).status,
        0
    );
    let replay = scratch.run(&["simulate", "m.vdmsl", "--replay", "t.json"]);
    assert!(replay.stdout.contains("ok, replayed 1 step"), "{replay}");
}

#[test]
fn what_hooks_give_is_checked() {
    let distance = "(hypot(p.x - q.x, p.y - q.y) * 100.0 - 0.000001).ceiling().to_int()";
    let cases = [
        ("hypot(p.x - q.x, p.y", "hypot((p.x - q.x).max(0.0), p.y", "break the axiom `symmetry`"),
        ("12.0 - 3.0 * car", "12.0 - 3.0 * car.min(3)", "break the axiom `parked`"),
        (distance, "-1", "gives a result that breaks `distance`"),
        (distance, "\"far\"", "which is not a `int`"),
        (distance, "loop {}", "takes more than 1000000 steps"),
        (distance, "sleep(1000)", "may not sleep"),
        ("random(0.6, 1.3)", "9.0", "for `lead`, but `reach` is false"),
        ("#{ goal: toward", "#{ gaol: toward", "`gaol`, which is no parameter"),
    ];
    let scratch = Scratch::example();
    let sound = scratch.read(PLANE_HOOKS);
    assert_eq!(walk(&scratch, PLANE, &[]).json()["simulation"]["steps"], 40);
    for (old, new, expected) in cases {
        scratch.write(PLANE_HOOKS, &sound);
        scratch.edit(PLANE_HOOKS, old, new);
        let run = walk(&scratch, PLANE, &[]);
        assert!(message(&run).contains(expected) && run.status == 1, "{expected}: {run}");
        assert_eq!(run.json()["findings"][0]["kind"], "hook");
    }
    scratch.write(PLANE_HOOKS, sound.replace("3.0 * car", "3.0 * car.min(3)"));
    scratch.edit(PLANE, "GAP = 200", "GAP ∈ {100, 200}");
    let conflict = walk(&scratch, PLANE, &[]);
    assert!(conflict.status == 2 && conflict.stdout.contains("or the hooks"), "{conflict}");
    for refused in ["import \"other\" as other;", "fn depot() { eval(\"1\") }"] {
        scratch.write(PLANE_HOOKS, refused);
        assert_eq!(walk(&scratch, PLANE, &[]).json()["diagnostics"][0]["code"], "E0020");
    }
}

#[test]
fn samples_do_not_decide_a_formula_about_the_whole_set() {
    let scratch = Scratch::example();
    scratch.edit(
        PLANE,
        "@turn turn",
        "@small ∀p · p ∈ Point ⇒ distance(p ↦ place(1)) < 99999\n@turn turn",
    );
    let report = walk(&scratch, PLANE, &[]).json();
    assert!(!report["reasons"][0].as_str().unwrap().contains("no fault was met"), "{report}");
    assert_eq!(report["verdict"], "inconclusive");
}

#[test]
fn hooks_implement_the_functions_that_vdm_leaves_open() {
    let text = "functions
        root(n : nat) r : nat post r * r <= n and n < (r + 1) * (r + 1);
        next : nat -> nat  next(n) == is not yet specified;
        state S of x : nat init s == s = mk_S(1000000) end
        operations Step : () ==> () Step() == x := next(root(x));";
    let scratch = Scratch::with(&[("m.vdmsl", text)]);
    assert_eq!(scratch.run(&["init", "--hooks", "m.vdmsl"]).status, 0);
    assert!(["fn root(x1)", "fn next(x1)"].iter().all(|it| scratch.read("m.rhai").contains(it)));
    scratch.write("m.rhai", "fn root(n) { n.to_float().sqrt().to_int() } fn next(n) { n + 7 }");
    assert_eq!(walk(&scratch, "m.vdmsl", &[]).json()["simulation"]["steps"], 40);
    scratch.edit("m.rhai", ".sqrt()", "");
    let expected = "the hook `root` gives a result that breaks `post_root`";
    assert_eq!(message(&walk(&scratch, "m.vdmsl", &[])), expected);
}

#[test]
fn stubs_are_written_for_just_what_is_missing() {
    assert_snapshot!(statelift(&["init", "--hooks", PLANE, "-o", "-"]));
    assert!(
        statelift(&["init", "--hooks", LINE, "-o", "-"]).stdout.starts_with("nothing is missing")
    );
}
