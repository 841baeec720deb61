//! Searches on one thread that stop after so much work, and so always at the same point.

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::abstraction::size;
use crate::eval::{Stepper, System};
use crate::lts::{
    ERROR, Edge, Expander, Graph, LabelId, Outcome, StateId, Steps, TransitionSystem,
};

/// What a step costs beyond its evaluation, which may be remembered.
const STEP_COST: u64 = 10;

const EXCERPT_STATES: usize = 24;
const EXCERPT_STARTS: usize = 3;
const EXCERPT_BUDGET: u64 = 1_000_000;

/// An excerpt has at most this many steps of one action from one state, and this many new targets.
const EXCERPT_STEPS: usize = 12;
const EXCERPT_TARGETS: usize = 2;

/// In segments. Nobody reads a longer one.
const LONGEST_LABEL: usize = 200;

type States = IndexSet<Vec<u64>, FxBuildHasher>;

/// The number of states, if every step can be decided with so much work.
pub fn count_states(system: &System, budget: u64) -> Option<usize> {
    let (mut stepper, mut steps) = (Stepper::new(system), Steps::default());
    let (mut states, mut expanded, mut stored) = (States::default(), 0, 0);
    stepper.evaluator().ration(budget);
    system.start(&mut steps);
    loop {
        stored += STEP_COST * (1 + steps.moves.len() + steps.incidents.len()) as u64;
        for (_, target) in steps.iter(system.width()) {
            if !states.contains(target) {
                stored += system.decode(target).1.iter().map(size).sum::<usize>() as u64;
                states.insert(target.to_vec());
            }
        }
        let is_undecided =
            steps.incidents.iter().any(|it| matches!(it.outcome, Outcome::Undecided(_)));
        if is_undecided || stepper.evaluator().spent() + stored >= budget {
            return None;
        }
        let Some(state) = states.get_index(expanded) else { return Some(expanded) };
        steps.clear();
        stepper.expand(state, &mut steps);
        expanded += 1;
    }
}

/// A few states near the start, and some of the steps among them. Every step is one of the
/// machine's, and a state that lacks any has a `beyondBound` loop.
pub struct Excerpt {
    pub graph: Graph,
    /// Those of the graph, after its root if it has one.
    pub states: States,
}

impl Excerpt {
    /// Gives nothing unless some step leads from one state to another.
    pub fn new(system: &System) -> Option<Excerpt> {
        let (mut stepper, mut steps) = (Stepper::new(system), Steps::default());
        let (mut states, mut edges) = (States::default(), Vec::new());
        system.start(&mut steps);
        let faults = steps.incidents.iter().filter(|it| matches!(it.outcome, Outcome::Fault(_)));
        let faults = faults.map(|it| (0, Edge::error(it.label))).take(EXCERPT_STARTS).collect_vec();
        let root = StateId::from(steps.moves.len() != 1 || !faults.is_empty());
        for (step, target) in steps.iter(system.width()).take(EXCERPT_STARTS) {
            let target = states.insert_full(target.to_vec()).0 as StateId + root;
            edges.extend((root == 1).then_some((0, Edge { label: step.label, target })));
        }
        edges.extend(faults);
        let (mut expanded, mut has_moved) = (0, false);
        let mut actions = FxHashMap::default();
        while let Some(state) = states.get_index(expanded).cloned() {
            let source = expanded as StateId + root;
            let mut add = |label, target| edges.push((source, Edge { label, target }));
            let left = EXCERPT_BUDGET.saturating_sub(stepper.evaluator().spent());
            steps.clear();
            if left > 0 {
                stepper.evaluator().ration(left);
                stepper.expand(&state, &mut steps);
            }
            let (faults, others): (Vec<_>, Vec<_>) =
                steps.incidents.iter().partition(|it| matches!(it.outcome, Outcome::Fault(_)));
            let mut is_cut = left == 0 || !others.is_empty();
            let moves = steps.iter(system.width()).map(|(step, target)| (step.label, Some(target)));
            let mut taken = FxHashMap::<_, (usize, usize)>::default();
            for (label, target) in moves.chain(faults.iter().map(|it| (it.label, None))) {
                let action = || system.instance.action_of(&system.labels().get(label));
                let action = *actions.entry(label).or_insert_with(action);
                let (shown, opened) = taken.entry((action, target.is_some())).or_default();
                let is_new = target.is_some_and(|target| !states.contains(target));
                let is_full = *opened == EXCERPT_TARGETS || states.len() == EXCERPT_STATES;
                let is_long = system.labels().get(label).0.len() > LONGEST_LABEL;
                if *shown == EXCERPT_STEPS || is_new && is_full || is_long {
                    is_cut = true;
                    continue;
                }
                (*shown, *opened) = (*shown + 1, *opened + usize::from(is_new));
                has_moved |= is_new;
                let number = |it: &[u64]| states.insert_full(it.to_vec()).0 as StateId + root;
                add(label, target.map_or(ERROR, number));
            }
            if is_cut {
                add(LabelId::BEYOND_BOUND, source);
            }
            if system.is_final(&state) {
                add(LabelId::FINISHED, source);
            }
            expanded += 1;
        }
        let mut graph = Graph::from_edges(states.len() + root as usize, edges, system.labels());
        graph.rooted = root == 1;
        has_moved.then_some(Excerpt { graph, states })
    }
}
