//! What the solver finds, and how honest the results are about it.

use insta::assert_snapshot;
use itertools::Itertools;

use crate::support::{Run, Scratch};

fn run(file: &str, text: &str, config: &str, command: &[&str]) -> Run {
    Scratch::with(&[(file, text), ("statelift.toml", config)])
        .run(&[&command[..1], &[file], &command[1..]].concat())
}

/// A VDM-SL machine with one variable `x`.
fn machine(ty: &str, start: &str, rest: &str) -> String {
    format!("state S of x : {ty} init s == s = mk_S({start}) end\n{rest}")
}

/// The labels of the steps from the start.
fn first_steps(text: &str) -> String {
    let lts = run("s.vdmsl", text, "", &["lts", "--to", "aut"]);
    assert_eq!(lts.status, 0, "{lts}");
    lts.stdout
        .lines()
        .filter(|line| line.starts_with("(0,"))
        .filter_map(|line| line.split('"').nth(1))
        .join(" ")
}

fn arguments(ty: &str, precondition: &str) -> String {
    first_steps(&machine(
        "bool",
        "true",
        &format!("operations A(d : {ty}) == skip pre {precondition};"),
    ))
}

/// The results of an implicit operation.
fn results(ty: &str, postcondition: &str) -> String {
    let types = "types R :: a : nat b : nat;";
    first_steps(&machine(
        "bool",
        "true",
        &format!("{types} operations A() r : {ty} ext rd x post {postcondition};"),
    ))
}

fn event_b_value(axioms: &str, expression: &str) -> Run {
    run(
        "c.eventb",
        &format!("context c sets S constants f axioms {axioms} end"),
        "",
        &["eval", "--expr", expression],
    )
}

#[test]
fn a_bound_in_the_specification_replaces_that_end_of_the_default_integers() {
    assert_eq!(arguments("int", "true"), "a.-1 a.0 a.1 a.2 a.3");
    assert_eq!(arguments("int", "d > 0"), "a.1 a.2 a.3");
    assert_eq!(arguments("int", "d > 10"), "a.11 a.12 a.13 a.14");
    assert_eq!(arguments("int", "d < -5"), "a.-9 a.-8 a.-7 a.-6");
    assert_eq!(arguments("nat", "2 * d + 1 < 12"), "a.0 a.1 a.2 a.3 a.4 a.5");
    assert_eq!(arguments("int", "d = 40 or d in set {-70}"), "a.-70 a.40");
}

#[test]
fn postconditions_are_solved_far_from_the_defaults() {
    assert_eq!(results("int", "3 * r + 4 = 1000"), "a.332");
    assert_eq!(results("real", "4 * r = 1"), "a.ratio.1.4");
    assert_eq!(results("nat", "r * r <= 1000000 and 1000000 < (r + 1) * (r + 1)"), "a.1000");
    assert_eq!(results("R", "r.a = 70 and r.b = r.a + 1"), "a.r.70.71");
    assert_eq!(results("set of nat", "r union {8} = {8, 9}"), "a.setOf.1.9 a.setOf.2.8.9");
    assert_eq!(
        results("seq of nat", "len r = 2 and forall i in set inds r & r(i) = 50 * i"),
        "a.seqOf.2.50.100"
    );
    assert_eq!(results("map nat to nat", "dom r = {7} and r(7) = 90"), "a.mapOf.1.7.90");
    assert_eq!(results("nat", "exists k in set {20, 30} & r = k + 1"), "a.21 a.31");
}

#[test]
fn every_kind_of_value_has_a_label_of_its_own() {
    let values = r#"{nil, <nil>, <Red>, <red>, <set>, "Red", "a b", 'x', 2 ** 40, mk_(1, true), mk_token(1), [], {|->}}"#;
    assert_snapshot!(arguments("?", &format!("d in set {values}")).replace(' ', "\n"));
}

#[test]
fn a_later_false_conjunct_does_not_hide_an_undefined_one() {
    let text = machine(
        "map nat to nat",
        "{1 |-> 1}",
        "operations A(k : nat) == skip pre x(k) > 0 and k in set dom x;",
    );
    let report = run("s.vdmsl", &text, "", &["check", "--format", "json"]).json();
    assert_eq!(
        (&report["findings"][0]["kind"], &report["findings"][0]["trace"][0]),
        (&"undefined".into(), &"a.0".into())
    );
}

#[test]
fn a_formula_that_cannot_be_decided_is_never_ok() {
    let check = |precondition| {
        let text = machine(
            "bool",
            "true",
            &format!("operations A() == skip pre {precondition}; B() == skip;"),
        );
        run("s.vdmsl", &text, "", &["check"]).status
    };
    assert_eq!(check("forall n : nat & n * n <> 2 * n * n + 1"), 3);
    assert_eq!(check("forall n : nat & n < 5000000"), 0);
}

#[test]
fn a_state_that_only_larger_arguments_could_leave_is_no_deadlock() {
    let text = machine("bool", "true", "operations A(d : nat) == skip pre d mod 100 = 99;");
    let report = run("s.vdmsl", &text, "", &["check", "--format", "json"]).json();
    assert_eq!((&report["verdict"], &report["fidelity"]), (&"ok".into(), &"bounded".into()));
}

#[test]
fn an_endless_search_names_what_grows() {
    let text = machine("seq of bool", "[]", "operations A(b : bool) == x := x ^ [b];");
    assert_snapshot!(run("s.vdmsl", &text, "", &["check", "--max-states", "500"]));
    assert_eq!(
        run("s.vdmsl", &text, "constraint = 'len x <= 3'", &["check", "--format", "json"]).json()["states"],
        15
    );
}

#[test]
fn a_broken_invariant_shows_its_conjunct_and_element() {
    let text = include_str!("../../fixtures/vdm/level-crossing.vdmsl")
        .replace(" and barrier = <Down>;", ";");
    assert_snapshot!(run("crossing.vdmsl", &text, "", &["check"]));
}

#[test]
fn a_finding_from_a_guessed_start_is_inconclusive_until_it_is_confirmed() {
    let text = "state S of x : nat end operations Down() == x := x - 1 pre x = 2;";
    assert_snapshot!(run("s.vdmsl", text, "", &["check"]));
    assert_eq!(run("s.vdmsl", text, "initial = 'mk_S(2)'", &["check"]).status, 1);
}

#[test]
fn recursive_definitions_unfold_when_applied() {
    let by_comprehension = "@f f = {n·n ∈ ℕ1 ∣ n ↦ n ∗ f(n − 1)} ∪ {0 ↦ 1}";
    let typed = "@t f ∈ ℕ → ℕ";
    assert_eq!(
        event_b_value(&format!("{typed} {by_comprehension}"), "f(25)").stdout,
        "15511210043330985984000000\n"
    );
    let by_axioms = "@a f(0) = 0 @b f(1) = 1 @c ∀n·n ∈ ℕ ⇒ f(n + 2) = f(n + 1) + f(n)";
    assert_eq!(
        event_b_value(&format!("{typed} {by_axioms}"), "f(90)").stdout,
        "2880067194370816120\n"
    );
    let runaway = event_b_value(&format!("{typed} @f f = (λn·n ∈ ℕ ∣ f(n + 1))"), "f(0)");
    assert!(runaway.status == 3 && runaway.stderr.contains("calls deep"), "{runaway}");
}

#[test]
fn functions_are_chosen_point_by_point() {
    let queens = "@f f ∈ 1‥8 ↣ 1‥8 @d ∀a, b·a ∈ 1‥8 ∧ b ∈ 1‥a − 1 ⇒ f(a) − f(b) ≠ a − b ∧ f(b) − f(a) ≠ a − b";
    let text = format!(
        "context c constants f axioms {queens} end machine m sees c events event idle end end"
    );
    assert_eq!(run("m.eventb", &text, "", &["check", "--format", "json"]).json()["states"], 92);
}

#[test]
fn carrier_sets_grow_to_meet_the_axioms() {
    let run = event_b_value("@f f ∈ 1‥4 ↣ S", "card(S)");
    assert!(
        run.stdout == "4\n" && run.stderr.contains("S has 4 elements, to meet the axioms"),
        "{run}"
    );
}

#[test]
fn conflicting_axioms_are_named() {
    assert_snapshot!(event_b_value(
        "@typed f ∈ ℕ @large f > 7 @even f mod 2 = 0 @small f < 5",
        "f"
    ));
}

#[test]
fn a_choice_from_a_set_faults_if_its_condition_is_undefined_for_a_member() {
    for set in ["{1, 2}", "{1, ..., 100}"] {
        let text = format!(
            "state S of x : nat init s == s = mk_S(0) end
             operations Pick() == let n in set {set} be st {{1 |-> 1}}(n) = 1 and n = 1 in x := n;"
        );
        assert_eq!(run("s.vdmsl", &text, "", &["check"]).status, 1, "{set}");
    }
}

#[test]
fn a_value_that_doubles_by_sharing_is_refused() {
    let text = "types T = [seq of T];
        functions f : nat * T -> T f(n, t) == if n = 0 then t else f(n - 1, [t, t]);
        state S of x : T init s == s = mk_S(nil) end
        operations Grow() == x := f(80, nil);";
    assert_eq!(run("s.vdmsl", text, "", &["check"]).status, 3);
}

#[test]
fn an_action_that_a_machine_lacks_is_a_difference_from_any_start() {
    let text = "state S of x : bool end operations Flip() == x := not x;";
    let scratch = Scratch::with(&[("s.vdmsl", text)]);
    scratch.write("other.lts", "P = (jump -> P).");
    scratch.write("short.lts", "P = (flip -> STOP).");
    assert_eq!(scratch.run(&["diff", "s.vdmsl", "other.lts"]).status, 1);
    assert_eq!(scratch.run(&["diff", "s.vdmsl", "short.lts"]).status, 3);
}
