//! Trace files, and following one through a machine.
//!
//! Every later release must read what is written here. Add only optional fields.

use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::engine::{Engine, Move, Offer, Run};
use crate::check::{Finding, FindingKind, Trace, Valuation};
use crate::diagnostic::{Code, Diagnostic};
use crate::lts::{Label, Labels};

const FORMAT: &str = "statelift-trace";
const VERSION: u64 = 1;

/// The most states that one trace is followed through at once.
const MOST_FOLLOWED: usize = 10_000;

type Values = IndexMap<String, String>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Recording {
    format: String,
    version: u64,
    #[serde(default)]
    pub machine: String,
    /// What hooks drew their random numbers from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    /// The kind of finding that it ends in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ending: Option<String>,
    #[serde(default)]
    start: Values,
    steps: Vec<Recorded>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Recorded {
    label: String,
    /// Without them, any outcome of the step will do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    changes: Option<Values>,
}

/// What is read of a line of `check --format json`.
#[derive(Deserialize)]
struct Checked {
    #[serde(default)]
    target: String,
    #[serde(default)]
    findings: Vec<Counterexample>,
}

#[derive(Deserialize)]
struct Counterexample {
    kind: String,
    trace: Vec<String>,
    #[serde(default)]
    cycle: Vec<String>,
    #[serde(default)]
    start: Values,
    #[serde(default)]
    changes: Vec<Values>,
}

impl Recording {
    pub fn of<'m>(engine: &mut (dyn Engine<'m> + 'm), run: &Run, machine: &str, seed: u64) -> Self {
        let Trace { start, steps, .. } = run.trace(engine);
        let steps = steps.into_iter().map(|step| Recorded {
            label: step.label.to_string(),
            changes: Some(step.changes.into_iter().collect()),
        });
        Recording {
            format: FORMAT.into(),
            version: VERSION,
            machine: machine.into(),
            seed: Some(seed),
            ending: run.findings.first().map(|finding| kind_name(finding.kind)),
            start: start.into_iter().flat_map(|start| start.changes).collect(),
            steps: steps.collect(),
        }
    }

    pub fn text(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default() + "\n"
    }

    /// Whether a file begins as a trace file does.
    pub fn is_marked(head: &[u8]) -> bool {
        String::from_utf8_lossy(head).contains(FORMAT)
    }

    /// Reads a trace file, or the counterexamples that a JSON report has for a machine.
    pub fn read(name: &str, text: &str, machine: &str) -> Result<Vec<Recording>, Diagnostic> {
        let error = |reason: String| {
            Diagnostic::error(Code::Trace, format!("cannot replay {name}: {reason}"))
                .help("give a file from `simulate --save`, or the output of `check --format json`")
        };
        let damaged = |cause: serde_json::Error| error(cause.to_string());
        let (mut recordings, mut reports) = (Vec::new(), Vec::<Checked>::new());
        for document in serde_json::Deserializer::from_str(text).into_iter::<serde_json::Value>() {
            let document = document.map_err(damaged)?;
            match document["version"].as_u64() {
                _ if document["format"] != FORMAT => {
                    reports.push(serde_json::from_value(document).map_err(damaged)?);
                }
                Some(version) if version > VERSION => {
                    return Err(
                        error(format!("it is in format {version}")).help("use a later statelift")
                    );
                }
                _ => recordings.push(serde_json::from_value(document).map_err(damaged)?),
            }
        }
        let is_alone = reports.len() == 1;
        for report in reports.into_iter().filter(|report| is_alone || report.target == machine) {
            recordings.extend(report.findings.into_iter().map(|finding| {
                let mut changes = finding.changes.into_iter();
                let labels = finding.trace.into_iter().chain(finding.cycle);
                // A run that has stopped repeats a reserved label, which is no step.
                let labels = labels.filter(|label| !Labels::RESERVED[2..].contains(&&**label));
                Recording {
                    machine: report.target.clone(),
                    ending: Some(finding.kind),
                    start: finding.start,
                    steps: labels
                        .map(|label| Recorded { label, changes: changes.next() })
                        .collect(),
                    ..Recording::default()
                }
            }));
        }
        match recordings.is_empty() {
            true => Err(error(format!("it holds no trace of {machine}"))),
            false => Ok(recordings),
        }
    }

    pub fn step_count(&self) -> usize {
        self.steps.len()
    }

    /// The same steps, whatever values they lead to.
    pub(super) fn loosened(mut self) -> Self {
        self.start.clear();
        self.steps.iter_mut().for_each(|step| step.changes = None);
        self
    }

    /// Goes as far as the machine can. If that is not to the end, the last finding is a difference.
    pub fn replay<'m>(&self, engine: &mut (dyn Engine<'m> + 'm)) -> Run {
        // Several outcomes may fit a step, so each level holds them all, with where they came from.
        let mut levels: Vec<Vec<(usize, Move)>> = Vec::new();
        let (mut expected, mut failure) = (self.start.clone(), None);
        for (number, step) in [None].into_iter().chain(self.steps.iter().map(Some)).enumerate() {
            match step.map(|step| &step.changes) {
                Some(Some(changes)) => expected.extend(changes.clone()),
                Some(None) => expected.clear(),
                None => {}
            }
            let label = step.map(|step| Label::parse(&step.label));
            let mut level = successors(engine, levels.last(), label.as_ref());
            let mut mismatch = None;
            level.retain(|(_, taken)| {
                // A report gives no values for some faulty steps.
                let is_silent =
                    step.is_some_and(|it| it.changes.as_ref().is_some_and(Values::is_empty));
                let differs = difference(&expected, &engine.valuation_after(taken))
                    .filter(|_| taken.faults.is_empty() || !is_silent);
                let fits = differs.is_none();
                mismatch = mismatch.take().or(differs);
                fits
            });
            if level.is_empty() {
                let place =
                    step.map_or("the start".into(), |it| format!("step {number}, `{}`,", it.label));
                let reason = mismatch.unwrap_or_else(|| "is not possible".into());
                failure = Some(format!("the machine cannot follow the trace: {place} {reason}"));
                break;
            }
            levels.push(level);
        }
        let wants_deadlock = self.ending == Some(kind_name(FindingKind::Deadlock));
        let is_ending = |(_, step): &(usize, Move)| match step.onward() {
            Some(state) => wants_deadlock && engine.is_deadlock(state),
            None => self.ending.is_some(),
        };
        let last = levels.last().map_or(&[][..], |level| level);
        let sound = || last.iter().position(|it| it.1.onward().is_some());
        let mut chosen = last.iter().position(is_ending).or_else(sound).unwrap_or(0);
        let mut moves = Vec::new();
        for mut level in levels.into_iter().rev() {
            let (parent, step) = level.swap_remove(chosen);
            moves.push(step);
            chosen = parent;
        }
        moves.reverse();
        let mut run = Run::ended(engine, moves);
        run.findings.retain(|it| it.kind != FindingKind::Deadlock || wants_deadlock);
        run.findings
            .extend(failure.map(|it| Finding::new(FindingKind::Difference, it, Trace::default())));
        run
    }
}

/// The moves with a label from any of some states, or else the starts.
fn successors<'m>(
    engine: &mut (dyn Engine<'m> + 'm),
    level: Option<&Vec<(usize, Move)>>,
    label: Option<&Label>,
) -> Vec<(usize, Move)> {
    let (Some(level), Some(label)) = (level, label) else {
        let starts = engine.starts();
        return engine
            .judged(None, starts, MOST_FOLLOWED)
            .moves
            .into_iter()
            .map(|it| (0, it))
            .collect();
    };
    let states = level.iter().enumerate().filter_map(|(at, it)| Some((at, it.1.onward()?)));
    let found = states.flat_map(|(parent, state)| {
        let mut moves = engine.offer_labelled(state, label).moves;
        moves.retain(|step| engine.label(step) == *label);
        let offer = engine.judged(Some(state), Offer { moves, gap: None }, MOST_FOLLOWED);
        offer.moves.into_iter().map(move |step| (parent, step))
    });
    found.unique_by(|(_, step)| step.target.clone()).take(MOST_FOLLOWED).collect()
}

/// Variables that only one side has are passed over, so a trace outlives a new variable.
fn difference(expected: &Values, actual: &Valuation) -> Option<String> {
    actual.iter().find_map(|(name, value)| {
        let recorded = expected.get(name).filter(|recorded| *recorded != value)?;
        Some(format!("gives {name} = {value}, where the trace has {recorded}"))
    })
}

pub fn kind_name(kind: FindingKind) -> String {
    serde_json::to_value(kind).unwrap_or_default().as_str().unwrap_or_default().into()
}
