//! What VDM-SL texts mean: their values, their files and their machines.

use crate::support::{Run, Scratch, statelift};

fn eval(expression: &str) -> Run {
    statelift(&["eval", "fixtures/vdm/tour.vdmsl", "--expr", expression])
}

#[track_caller]
fn gives(cases: &[(&str, &str)]) {
    for (expression, value) in cases {
        let run = eval(expression);
        assert_eq!((run.stdout.trim(), run.status), (*value, 0), "{expression}\n{run}");
    }
}

/// The numbers of states and transitions.
fn size(run: &Run) -> (u64, u64) {
    let count = |key: &str| run.json()[key].as_u64().unwrap_or_else(|| panic!("{run}"));
    (count("states"), count("transitions"))
}

fn check(text: &str) -> Run {
    Scratch::with(&[("a.vdmsl", text)]).run(&["check", "a.vdmsl", "--keep-going", "--format=json"])
}

#[test]
fn operators_group_as_the_language_says() {
    gives(&[
        ("[2 ** 3 ** 2, -2 ** 2, 7 - 2 - 1, 0x1F, 1.5e2]", "[512, -4, 4, 31, 150]"),
        ("not 1 = 2 and (false => false => false)", "true"),
        ("dom ({1} <-: {1 |-> 2, 3 |-> 4} :> {4})", "{3}"),
        ("({2 |-> 'x'} comp {1 |-> 2})(1)", "'x'"),
        ("conc [[1], [2, 3]](2, ..., 9) ++ {1 |-> 7}", "[7, 3]"),
    ]);
}

#[test]
fn patterns_take_values_apart() {
    gives(&[
        ("mk_(first, second)", r#"mk_(5, "two")"#),
        ("cases [1, 2, 3, 1]: [x] ^ m ^ [x] -> m end", "[2, 3]"),
        ("cases [1, 0, 2]: a ^ [0] ^ b -> b ^ a end", "[2, 1]"),
        ("let {a, 1} = {1, 2} in a", "2"),
        ("let {1 |-> v} munion rest = {1 |-> 5, 2 |-> 6} in rest(2) + v", "11"),
        ("cases 3: 1, 2 -> 'a', (later - 1) -> 'b', others -> 'c' end", "'b'"),
        ("{w | mk_Leaf(w) in set {mk_Leaf(1), nil}}", "{1}"),
        ("total({1, ..., 40})", "820"),
    ]);
}

#[test]
fn binds_range_over_sets_sequences_and_types() {
    gives(&[
        ("[x * x | x in set {3, 1, 2} & x > 1]", "[4, 9]"),
        ("[t.weight | t in seq [mk_Fork(mk_Leaf(1), mk_Leaf(2), 3), mk_Leaf(4)]]", "[3, 4]"),
        ("card {mk_(a, b) | a, b : bool}", "4"),
        ("exists1 x in set {1, 2, 3} & x > 2", "true"),
        ("iota x in set {1, 2, 3} & is_(x, Even)", "2"),
        ("let x in set {1, 2} be st x > 1 in x", "2"),
    ]);
}

#[test]
fn functions_are_values() {
    gives(&[
        ("twice[nat](add(3), 1)", "7"),
        ("(add(1) comp add(2) ** 3)(0)", "7"),
        (
            "[pre_add(10)(1), pre_(add(1), 1), post_halve(2, 1), inv_Even(3)]",
            "[false, true, true, false]",
        ),
        ("let f : nat -> nat f(n) == if n = 0 then 1 else n * f(n - 1) in f(5)", "120"),
        ("let f : nat -> nat f(n) == n pre n > 1 in pre_f(0)", "false"),
        ("root(49)", "7"),
    ]);
}

#[test]
fn equality_and_order_follow_their_clauses() {
    gives(&[
        ("[card days, card (days union {15, 3}), card (days \\ {9})]", "[3, 4, 2]"),
        ("[monday = 1, monday in set {15}, monday < 2, monday >= 1]", "[true, true, true, true]"),
        ("(duty ++ {monday |-> 'z'})(15)", "'z'"),
        ("[d mod 7 | d in set days]", "[1, 2, 6]"),
        ("max_Day(8, 2)", "2"),
        (r#"[mk_Note(1, "a")] = [mk_Note(1, "b")]"#, "true"),
    ]);
}

#[test]
fn statements_run_in_order() {
    gives(&[
        ("[Bump(2), Bump(3), Grow(4), count]", "[2, 5, 5, 9]"),
        ("Shift()", "mk_Span(5, 6)"),
        ("Loops()", "[7, 4, 1, 8, 9, 3, 1, 3]"),
        ("[Rescue(), Relay()]", "[7, 20]"),
        ("[Both(), Settle()]", "[3, 6]"),
        ("mk_({x | x in set Next()}, count)", "mk_({1, 50}, 1)"),
        ("post_Bump(1, 9, mk_Store(1, {|->}), mk_Store(2, {|->}))", "true"),
    ]);
}

#[test]
fn broken_contracts_are_faults() {
    let faults = [
        "halve(3)",
        "halve(-2)",
        "add(10)(1)",
        "Bump(0)",
        "Bump(100)",
        "Tear()",
        "mk_Span(2, 1)",
        "root(2)",
        "stuck(1)",
        "let [x] = tl [1] in x",
        "twice[nat](lambda n : int & n - 1, 1)",
    ];
    for expression in faults {
        assert_eq!(eval(expression).status, 1, "{expression}");
    }
    assert_eq!(eval("unknown()").status, 3);
}

#[test]
fn comments_and_literate_text_are_passed_over() {
    let texts = [
        "values v = 1 /* a /* b */ c */ + 1",
        "values v = 1 /* a /* b */ + 1",
        "It's prose.\n\\begin{vdm_al}\nvalues\u{A0}v = 2\r\n\\end{vdm_al}\n\"More",
        "values eq = 2; --@Warning(5000)\n v = eq traces T: let x in set {1} in f(x){1, 2}",
    ];
    for text in texts {
        let run = Scratch::with(&[("a.vdmsl", text)]).run(&["eval", "a.vdmsl", "--expr", "v"]);
        assert_eq!(run.stdout.trim(), "2", "{text}\n{run}");
    }
}

#[test]
fn a_file_pulls_in_only_the_siblings_that_it_needs() {
    let folder = Scratch::with(&[
        ("a.vdmsl", "values v : T = w + 1"),
        ("b.vdmsl", "types T = nat values w = M`k + floor MATH`sqrt(9)"),
        ("m.vdmsl", "module M exports all definitions values k = 1 end M"),
        ("other.vdmsl", "values v = broken +"),
    ]);
    assert_eq!(folder.run(&["eval", "a.vdmsl", "--expr", "v"]).stdout.trim(), "5");
}

#[test]
fn a_stub_of_a_library_is_bound_to_the_built_in_one() {
    let text = "module A imports from MATH functions fac renamed f exports all end A
        module MATH exports all definitions
        functions fac : nat -> nat1 fac(n) == is not yet specified end MATH";
    let run = Scratch::with(&[("a.vdmsl", text)]).run(&["eval", "a.vdmsl", "--expr", "f(4)"]);
    assert_eq!(run.stdout.trim(), "24", "{run}");
}

#[test]
fn functions_that_pass_a_record_are_a_machine() {
    let run = statelift(&["check", "fixtures/vdm/turnstile.vdmsl", "--format=json"]);
    assert_eq!((size(&run), &run.json()["target"]), ((6, 9), &"Gate".into()));
}

#[test]
fn imported_state_is_part_of_the_machine() {
    let run = check(
        "module Top imports from Lamp all exports operations Press : () ==> () definitions
         state S of held : bool init s == s = mk_S(false) end
         operations
           Press() == (held := not held; if held then Lamp`Flip());
           Hidden() == held := true
         end Top
         module Lamp exports all definitions
         state L of lit : bool init l == l = mk_L(false) end
         operations Flip() == lit := not lit
         end Lamp",
    );
    assert_eq!(size(&run), (4, 4));
}

#[test]
fn loose_starts_and_postconditions_give_every_state_that_the_invariant_allows() {
    let run = check(
        "state S of n : nat inv s == s.n < 3 init s == s.n < 2 end
         operations Rise() ext wr n pre n < 2 post n > n~",
    );
    assert_eq!(size(&run), (3, 3));
}

#[test]
fn statements_in_any_order_give_every_outcome() {
    let run = check(
        "state S of n : nat init s == s = mk_S(1) end
         operations Mix() == || (n := n + 1, n := n * 3) pre n = 1",
    );
    assert_eq!(size(&run), (3, 2));
}
