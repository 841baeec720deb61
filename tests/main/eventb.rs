//! Event-B in each of its forms, and the checks along a refinement chain.

use crate::support::{Scratch, statelift};

const LOCK: &str = include_str!("../../fixtures/eventb/lock.eventb");

fn counts(arguments: &[&str]) -> String {
    let report = statelift(&[&["check", "--format", "json"], arguments].concat()).json();
    format!("{} {} {}", report["verdict"], report["states"], report["transitions"])
}

/// The kind and name of the first finding in the lock, after one edit.
fn finding_after(old: &str, new: &str) -> String {
    assert!(LOCK.contains(old));
    let scratch = Scratch::with(&[("lock.eventb", &LOCK.replacen(old, new, 1))]);
    let report = scratch.run(&["check", "lock.eventb", "--format", "json"]).json();
    format!("{} {}", report["findings"][0]["kind"], report["findings"][0]["name"]).replace('"', "")
}

#[test]
fn rodin_files_and_packages_give_the_same_machine() {
    assert_eq!(counts(&["fixtures/eventb/rodin"]), r#""ok" 3 3"#);
    assert_eq!(counts(&["fixtures/eventb/dial-package.eventb"]), r#""ok" 3 3"#);
}

#[test]
fn a_set_constant_wins_over_its_value_comment() {
    assert_eq!(counts(&["fixtures/eventb/lock.eventb"]), r#""ok" 6 6"#);
    assert_eq!(counts(&["fixtures/eventb/lock.eventb", "--set", "DEPTH=5"]), r#""ok" 12 12"#);
}

#[test]
fn each_way_to_break_a_refinement_is_named() {
    assert_eq!(finding_after("TRUE ⇔ level = low", "TRUE ⇔ level = high"), "invariant glue");
    assert_eq!(finding_after("goal = high", "goal = low"), "refinement sluice/top/g/GRD");
    assert_eq!(finding_after("goal = high", "goal ∈ ∅"), "refinement sluice/top/WFIS");
    assert_eq!(finding_after("water + 1", "water"), "refinement sluice/fill/VAR");
    assert_eq!(
        finding_after("level ≔ low", "level :∈ {high}"),
        "refinement sluice/INITIALISATION/SIM"
    );
}

#[test]
fn constants_are_found_from_equations_between_sets() {
    let text = "context c constants n floors axioms @a floors = 0..n - 1 @b n > 1 end
        machine m sees c variables x invariants @i x : floors
        events event INITIALISATION then @a x := 0 end event go then @a x :: floors end end";
    let report =
        Scratch::with(&[("m.eventb", text)]).run(&["check", "m.eventb", "--format", "json"]).json();
    assert_eq!(report["states"], 2 + 3);
}

#[test]
fn one_run_reports_an_error_in_each_formula() {
    let text = "machine m\nvariables x\ninvariants\n  @a x ∈ ℕ\n  @b x > 0 ∧ x < 2 ∨ x = 5\n  @c x = TRUE\n  \
        @d x + ∈ ℕ\n  @e y = 1\nend\n";
    insta::assert_snapshot!(Scratch::with(&[("m.eventb", text)]).run(&["typecheck", "m.eventb"]));
}

#[test]
fn an_error_in_a_rodin_file_underlines_the_formula() {
    let text = include_str!("../../fixtures/eventb/rodin/dial.bum").replace("mod 3", "mod TRUE");
    insta::assert_snapshot!(Scratch::with(&[("dial.bum", &text)]).run(&["typecheck", "dial.bum"]));
}

#[test]
fn deep_nesting_is_refused() {
    for formula in ["(".repeat(20_000), "¬".repeat(20_000) + "⊤", "1 + ".repeat(20_000) + "1 = 1"]
    {
        let text = format!("context c axioms @a {formula} end");
        let run = Scratch::with(&[("c.eventb", &text)]).run(&["typecheck", "c.eventb"]);
        assert!(run.status == 2 && run.stderr.contains("E0007"));
    }
}

fn starts(context: &str) -> serde_json::Value {
    let machine = "machine m sees c events event INITIALISATION end event idle end end";
    let scratch = Scratch::with(&[("m.eventb", &format!("context c {context} end {machine}"))]);
    scratch.run(&["check", "m.eventb", "--format", "json"]).json()
}

#[test]
fn a_length_is_chosen_before_the_array_that_it_bounds() {
    assert_eq!(starts("constants f n axioms @f f ∈ 1‥n → ℕ @n n ∈ ℕ1")["states"], 4 + 16 + 64);
}

#[test]
fn carrier_sets_grow_by_different_amounts() {
    let report = starts("sets A B axioms @both 100 ∗ card(A) + card(B) = 305");
    assert_eq!(report["assumptions"][1], "B has 5 elements, to meet the axioms");
}

#[test]
fn a_function_held_as_a_formula_follows_each_valuation() {
    for axioms in ["@f f = (λy·y ∈ ℕ ∣ y + N)", "@t f ∈ ℕ → ℕ @f ∀y·y ∈ ℕ ⇒ f(y) = y + N"]
    {
        let text = format!(
            "context c constants f N axioms @n N ∈ {{0, 100, 200}} {axioms} end
machine m sees c variables x invariants @x x ∈ 0‥400 events
  event INITIALISATION then @a x ≔ 0 end
  event up where @g x < 400 ∧ f(x) < 400 then @a x ≔ x + 1 end
  event rest where @g f(0) > 0 end
end"
        );
        let scratch = Scratch::with(&[("m.eventb", &text)]);
        let report = scratch.run(&["check", "m.eventb", "--keep-going", "--format", "json"]).json();
        assert_eq!(report["states"], 401 + 301 + 201);
        for style in ["auto", "abstract"] {
            let run = scratch.run(&["fsp", "m.eventb", "--style", style, "--verify"]);
            assert_eq!(run.status, 0, "{run}");
        }
    }
}
