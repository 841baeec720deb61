//! Verification of any transition system.

mod finding;
mod safety;

pub use finding::{Finding, FindingKind, Step, Trace, Valuation};
pub use safety::doubts;

use crate::diagnostic::Diagnostic;
use crate::lts::{ActionInfo, Counts, Goal, Limit, Limits, TransitionSystem, explore};

#[derive(Clone, Default)]
pub struct Request {
    /// Explore everything and report each distinct violation, not just the first.
    pub keep_going: bool,
    pub limits: Limits,
}

#[derive(Debug)]
pub struct Results {
    pub counts: Counts,
    /// Whether every reachable state was expanded.
    pub complete: bool,
    /// How many states lost a step to a bound.
    pub cut_states: usize,
    pub findings: Vec<Finding>,
    pub doubts: Vec<Doubt>,
    pub idle_actions: Vec<ActionInfo>,
}

/// A reason why a result is inconclusive.
#[derive(Clone, Debug)]
pub enum Doubt {
    Limit {
        limit: Limit,
        /// Which variable keeps growing, and what would bound it.
        growth: Option<String>,
    },
    /// The trace ends with the step that could not be decided.
    Undecided {
        reason: Diagnostic,
        trace: Trace,
    },
    /// The findings rest on a guessed start, which this value of `initial` would confirm.
    GuessedStart(String),
    Abstract,
}

impl Doubt {
    /// Whether it casts doubt on what was found, as well as on what was not.
    pub fn undermines_findings(&self) -> bool {
        matches!(self, Doubt::GuessedStart(_) | Doubt::Abstract)
    }
}

pub fn check(system: &dyn TransitionSystem, request: &Request) -> Results {
    let goal = Goal { first_violation: !request.keep_going, graph: false };
    let found = explore(system, goal, &request.limits);
    let most = if request.keep_going { usize::MAX } else { 1 };
    let mut results = Results {
        counts: found.counts,
        complete: found.complete,
        cut_states: found.cut_states,
        findings: safety::findings(system, &found, most),
        doubts: doubts(system, &found),
        idle_actions: safety::idle_actions(system, &found),
    };
    if !results.findings.is_empty() {
        results.doubts.extend(system.guessed_start().map(Doubt::GuessedStart));
    }
    results
}
