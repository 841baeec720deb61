//! Every way of running a specification gives the same machine.

use std::sync::Arc;

use statelift::check::{Request, check};
use statelift::eval::{Instance, System};
use statelift::fast::FastSystem;
use statelift::ground::{Options, ground};
use statelift::lts::{Equivalence, Goal, Limits, TransitionSystem, Watch, compare, explore};
use statelift::project::LoadOptions;

use crate::random::{Notation, seeds, specification};
use crate::support::Scratch;
use crate::twin;

/// Says which specification a failed assertion was about.
struct Culprit(String);

impl Drop for Culprit {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.0);
        }
    }
}

/// Runs a test on random specifications. It says whether it applied, and most must.
pub fn on_random(usual: u64, test: impl Fn(&Scratch, &str, &Arc<Instance>) -> bool) {
    let mut applied = 0;
    for (seed, notation) in itertools::iproduct!(seeds(usual), [Notation::Vdm, Notation::EventB]) {
        let text = specification(notation, seed);
        let _culprit = Culprit(format!("{notation:?}, seed {seed}:\n{text}"));
        let scratch = Scratch::with(&[(notation.file(), &text)]);
        // The type checker rightly refuses a few, such as a negative index written out.
        if let Ok(instance) = twin::instance(&scratch.path(notation.file()), LoadOptions::default())
        {
            applied += usize::from(test(&scratch, notation.file(), &instance));
        }
    }
    assert!(4 * applied >= 3 * 2 * seeds(usual).count(), "only {applied} applied");
}

/// The two documented reasons for which a small machine is abstracted.
pub fn has_no_exact_form(fsp: &str) -> bool {
    ["no step succeeds with the default", "is a formula over constants"]
        .iter()
        .any(|reason| fsp.contains("Fidelity: abstract") && fsp.contains(reason))
}

#[test]
fn grounded_models_step_as_the_evaluator_does() {
    on_random(30, |_, _, instance| {
        [None, Some(1)].into_iter().all(|unroll| twin::compare(instance, unroll, 30).is_ok())
    });
}

#[test]
fn the_fsp_read_back_is_the_same_machine() {
    on_random(10, |scratch, file, _| {
        let written = scratch.run(&["fsp", file, "-o", "random.lts", "--format", "json"]);
        assert_eq!(written.status, 0, "{written}");
        if has_no_exact_form(&scratch.read("random.lts")) {
            return false;
        }
        let compared = scratch.run(&["diff", file, "random.lts"]);

        assert_eq!(compared.status, 0, "{compared}\n{}", scratch.read("random.lts"));
        true
    });
}

#[test]
fn spin_finds_what_the_evaluator_finds() {
    on_random(3, |scratch, file, instance| {
        // Such a machine is only tabulated, and refused if it is large.
        if instance.opaque_constants().next().is_some()
            && scratch.run(&["promela", file]).status == 2
        {
            return false;
        }
        let check = |flags: &[&str]| {
            let report = scratch
                .run(&[&["check", file, "--keep-going", "--format", "json"], flags].concat())
                .json();
            let kinds = report["findings"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|finding| finding["kind"] == "deadlock");
            let (deadlocks, faults): (Vec<_>, Vec<_>) = kinds.partition(|is_deadlock| *is_deadlock);
            let states = (report["verdict"] == "ok").then(|| report["states"].clone());
            (
                report["verdict"].clone(),
                faults.is_empty(),
                faults.is_empty() && deadlocks.is_empty(),
                states,
            )
        };
        assert_eq!(check(&["--with", "spin"]), check(&[]));
        true
    });
}

#[test]
fn the_circuit_finds_what_the_evaluator_finds() {
    let limits = Limits::default();
    let graph = |system: &dyn TransitionSystem| {
        explore(system, Goal { graph: true, ..Goal::default() }, &limits).graph.unwrap()
    };
    let outcome = |system: &dyn TransitionSystem| {
        let results = check(system, &Request { keep_going: true, ..Request::default() });
        let mut findings: Vec<_> = results
            .findings
            .iter()
            .map(|it| (it.span, it.name.clone(), it.trace.steps.len()))
            .collect();
        findings.sort();
        (results.counts, results.cut_states, findings)
    };
    on_random(30, |_, _, instance| {
        let general = || System::new(instance.clone(), Vec::new()).unwrap();
        let (wanted, behaviour) = (outcome(&general()), graph(&general()));
        [false, true].into_iter().all(|check_after_each| {
            let Ok(model) = ground(instance, &Options { check_after_each, ..Options::default() })
            else {
                return false;
            };
            let Ok(fast) = FastSystem::new(general(), model, check_after_each) else {
                return false;
            };
            assert_eq!(outcome(&fast), wanted);
            assert!(
                compare(&graph(&fast), &behaviour, Equivalence::Strong, &mut Watch::new(&limits))
                    .unwrap()
                    .is_none()
            );
            true
        })
    });
}

#[test]
fn a_random_run_is_a_trace_of_the_search_and_replays() {
    on_random(10, |scratch, file, _| {
        let walked =
            scratch.run(&["simulate", file, "--steps", "20", "--seed", "1", "--save", "run.json"]);
        let run: serde_json::Value = scratch.read("run.json").parse().unwrap();
        let steps = run["steps"].as_array().unwrap();
        let line = |(index, step): (usize, &serde_json::Value)| {
            let is_fault = index + 1 == steps.len() && walked.status == 1;
            (!is_fault).then(|| format!("({index}, {}, {})\n", step["label"], index + 1))
        };
        let lines: Vec<_> = steps.iter().enumerate().filter_map(line).collect();
        scratch.write(
            "run.aut",
            format!("des (0, {}, {})\n{}", lines.len(), lines.len() + 1, lines.concat()),
        );
        let compared = scratch.run(&["refines", file, "run.aut"]);
        // A machine whose every start is faulty has no traces.
        assert!(compared.status == 0 || lines.is_empty(), "{walked}\n{compared}");
        let replayed = scratch.run(&["simulate", file, "--replay", "run.json"]);
        assert_eq!(replayed.status == 1, walked.status == 1, "{walked}\n{replayed}");
        true
    });
}
