//! FSP and Aldebaran inputs. The counts are those of LTSA 3.0.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Run, Scratch, statelift};

pub fn check(text: &str, options: &[&str]) -> Run {
    Scratch::with(&[("p.lts", text)]).run(&[&["check", "p.lts", "--keep-going"], options].concat())
}

pub fn report(text: &str, options: &[&str]) -> Value {
    check(text, &[options, &["--format", "json"]].concat()).json()
}

pub fn kinds(report: &Value) -> String {
    let findings = report["findings"].as_array().unwrap_or_else(|| panic!("{report}"));
    findings.iter().map(|it| it["kind"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_construct_counts_as_in_ltsa() {
    let cases = [
        ("P = (in[0..2] -> out -> P).", 4, 6, ""),
        ("P = (a -> STOP | b -> STOP | c -> END).", 3, 3, "deadlock"),
        ("P = N[0], N[i:0..1] = (up -> N[i+1]).", 2, 2, "error"),
        (
            "P = Q['m[1]], Q[x:{m[0..1]}] = (when (x == 'm[1]) say[x] -> Q['m[0]]).",
            2,
            1,
            "deadlock",
        ),
        ("A = (a -> END). P = A; A; P.", 2, 2, ""),
        ("A = (a -> END). B = (b -> STOP). ||P = (A || B).", 4, 4, "deadlock"),
        (
            "A = (a -> END | b -> END). property B = (a -> b -> B | b -> a -> B). ||P = (A || B).",
            2,
            2,
            "",
        ),
        ("A = (when (0) a -> A | b -> A) + {a}. B = (a -> B). ||P = (A || B).", 1, 1, ""),
        ("A = (a -> A | b -> A). ||P = A \\ {a, b}.", 1, 1, ""),
        ("A = (a -> t -> A) \\ {t}. ||P = {x, y}::A.", 2, 3, ""),
        ("P = (a -> b -> P) / {x/a, y/a}.", 2, 3, ""),
        ("A = (a -> A | b -> c -> A). ||P = A << {a}.", 1, 1, ""),
        ("A(I=0) = (a[I] -> A). ||P(N=2) = if N > 0 then (A(N) || P(N-1)).", 1, 2, ""),
        ("A = (a -> b -> A | a -> c -> A). deterministic ||P = A.", 2, 3, ""),
        ("A = (a -> b -> A). property ||P = A.", 2, 4, "error"),
        (
            "A = ({a,b,c} -> A). fluent F = <a,b> constraint C = [](F -> !c) ||P = (A || C).",
            2,
            5,
            "",
        ),
    ];
    for (text, states, transitions, found) in cases {
        let report = report(text, &[]);
        assert_eq!(
            json!([report["states"], report["transitions"]]),
            json!([states, transitions]),
            "{text}"
        );
        assert_eq!(kinds(&report), found, "{text}");
    }
}

#[test]
fn mistakes_are_located() {
    let texts = [
        "P = (set -> P).",
        "P = (a -> Pp), Ppp = (b[1..0] -> P).",
        "P = (a[0..2000000000] -> P).",
        "A = (a -> A). ||P = (A || P).",
        "property P = (a -> P | a -> STOP).",
        "P = (a -> P). /* open",
    ];
    assert_snapshot!(texts.map(|text| check(text, &[]).to_string()).join("\n\n"));
}

#[test]
fn long_chains_need_no_stack_and_wide_states_stay_exact() {
    assert_eq!(report(&format!("P = ({}P).", "a -> ".repeat(20_000)), &[])["states"], 20_000);
    let ring = "C(I=0) = (t[I] -> t[I+1] -> C). ||P = (forall[i:0..199] C(i) || GATE). GATE = (t[0] -> t[200] -> GATE).";
    assert_eq!(report(ring, &[])["states"], 201);
}

#[test]
fn generated_fsp_is_read_with_its_header_and_marks() {
    let text = "P = (initialise[i:0..1] -> S[i]), S[0] = (beyondBound -> S[0]), S[1] = (finished -> S[1]).";
    let bounded = format!("// Fidelity: bounded.\n// Assumes: N = 2\n{text}");
    let scratch = Scratch::with(&[("p.lts", &bounded)]);
    scratch.run(&["lts", "p.lts", "--to", "aut", "-o", "p.aut"]);
    for input in ["p.lts", "p.aut"] {
        let it = scratch.run(&["check", input, "--format", "json"]).json();
        assert_eq!(
            json!([it["verdict"], it["fidelity"], it["states"], it["transitions"]]),
            json!(["ok", "bounded", 2, 0])
        );
    }
    assert_eq!(scratch.run(&["diff", "p.lts", "p.aut"]).status, 0);
    assert_eq!(check("// Fidelity: abstract.\nP = (a -> STOP).", &[]).status, 3);
}

#[test]
fn error_survives_aldebaran_and_import() {
    let scratch = Scratch::with(&[
        ("p.lts", "P = (a -> ERROR | b -> P)."),
        ("q.lts", "import Q = \"p.aut\""),
    ]);
    scratch.run(&["lts", "p.lts", "--to", "aut", "-o", "p.aut"]);
    assert_eq!(kinds(&scratch.run(&["check", "q.lts", "--format", "json"]).json()), "error");
    scratch.write("p.aut", "des (0, 2, 1)\n(0, a, 0)\n");
    assert_eq!(scratch.run(&["check", "p.aut"]).status, 2);
}

#[test]
fn a_relay_minimises_to_a_queue() {
    assert_snapshot!(statelift(&[
        "lts",
        "fixtures/fsp/relay.lts",
        "--set",
        "N=2",
        "--minimise",
        "weak"
    ]));
}

#[test]
fn a_shared_step_with_too_many_outcomes_is_inconclusive() {
    let text = "COIN = (toss -> COIN | toss -> show -> COIN).
        ||COINS = ([i:1..40]:COIN)/{toss/[1..40].toss}.";
    for outer in ["", "minimal ||INNER = (COINS). ||OUTER = (INNER || COIN)."] {
        let run = Scratch::with(&[("c.lts", &format!("{text}\n{outer}"))]).run(&["check", "c.lts"]);
        assert!(
            run.status == 3 && run.to_string().contains("`toss` has more than 1000000 outcomes"),
            "{run}"
        );
    }
}
