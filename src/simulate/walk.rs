//! Random runs.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use fastrand::Rng;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashSet};
use serde::Serialize;

use super::engine::{BEYOND_BOUND, Engine, Move, Offer, Run, State, deadlock};
use crate::diagnostic::{Code, Diagnostic};
use crate::lts::Label;

/// Distinct states are counted up to here, which bounds the memory of a run.
const MOST_COUNTED: usize = 1 << 22;

/// What a simulation did.
#[derive(Debug, Default, Serialize)]
pub struct Tally {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    pub steps: u64,
    /// A run that stops properly, or at a bound, is followed by another.
    pub runs: u64,
    /// A lower bound, since they are told apart by their hashes.
    pub distinct_states: usize,
    /// How often each action was taken.
    pub actions: BTreeMap<String, u64>,
}

/// Takes one of the enabled actions, each as likely as the others, and then one of its moves. A
/// fault among those is preferred. The error says whether there may be moves beyond a bound.
pub fn random_move<'m>(
    engine: &mut (dyn Engine<'m> + 'm),
    source: Option<&State>,
    actions: &mut [usize],
    random: &mut Rng,
) -> Result<Move, Option<String>> {
    let mut below = |count: usize| random.u64(..count as u64) as usize;
    let mut known_gap = None;
    for tried in 0..if source.is_some() { actions.len() } else { 1 } {
        let Offer { mut moves, gap } = match source {
            Some(state) => {
                actions.swap(tried, tried + below(actions.len() - tried));
                engine.offer(state, actions[tried])
            }
            None => engine.starts(),
        };
        known_gap = known_gap.or(gap);
        while !moves.is_empty() {
            let faulty = moves.iter().position(|step| !step.faults.is_empty());
            let mut step = moves.swap_remove(faulty.unwrap_or_else(|| below(moves.len())));
            if engine.judge(source, &mut step) {
                return Ok(step);
            }
            known_gap.get_or_insert_with(|| BEYOND_BOUND.into());
        }
    }
    Err(known_gap)
}

/// Takes up to `steps` steps, and stops at the first finding. Gives the last run, whose moves are
/// there only if it `keeps` them: the seed can always repeat it.
pub fn walk<'m>(
    engine: &mut (dyn Engine<'m> + 'm),
    seed: u64,
    steps: u64,
    keeps: bool,
) -> Result<(Tally, Run), Diagnostic> {
    let (names, mut random) = (engine.actions(), Rng::with_seed(seed));
    let (mut actions, mut counts) = ((0..names.len()).collect_vec(), vec![0; names.len()]);
    let (mut tally, mut run) = (Tally { seed: Some(seed), ..Tally::default() }, Run::default());
    let (mut seen, mut state, mut idle_runs) = (FxHashSet::default(), None, 0);
    let (is_modelled, mut labels) = (engine.modelled().is_some(), BTreeMap::<Label, u64>::new());
    while run.findings.is_empty() && (tally.steps < steps || tally.runs == 0) {
        let step = match (random_move(engine, state.as_ref(), &mut actions, &mut random), &state) {
            (Ok(step), _) => step,
            (Err(gap), None) => return Err(no_start(engine.undecided(), gap)),
            (Err(None), Some(state)) if !engine.is_final(state) => {
                run.findings.push(deadlock());
                break;
            }
            // Where start after start leads nowhere, the steps would never be used up.
            (Err(_), Some(_)) if idle_runs >= 100 => break,
            (Err(_), Some(_)) => {
                state = None;
                continue;
            }
        };
        match step.action {
            Some(action) => {
                (tally.steps, idle_runs) = (tally.steps + 1, 0);
                match is_modelled {
                    true => counts[action] += 1,
                    false => *labels.entry(engine.label(&step)).or_default() += 1,
                }
            }
            None => {
                (tally.runs, idle_runs) = (tally.runs + 1, idle_runs + 1);
                run.moves.clear();
            }
        }
        state = step.onward().cloned();
        if seen.len() < MOST_COUNTED {
            seen.extend(state.iter().map(|state| FxBuildHasher.hash_one(state)));
        }
        run.findings.clone_from(&step.faults);
        run.moves.extend(keeps.then_some(step));
    }
    tally.distinct_states = seen.len();
    tally.actions = match is_modelled {
        true => names.into_iter().zip(counts).collect(),
        false => labels.into_iter().map(|(label, count)| (label.to_string(), count)).collect(),
    };
    Ok((tally, run))
}

pub fn no_start(undecided: Option<&Diagnostic>, gap: Option<String>) -> Diagnostic {
    undecided.cloned().unwrap_or_else(|| {
        let reason = gap.map(|gap| format!(": {gap}")).unwrap_or_default();
        Diagnostic::error(Code::NoStart, format!("the machine has no start{reason}"))
            .help("loosen `constraint`, or give `initial`")
    })
}
