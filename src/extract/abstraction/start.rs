//! What is known of the starts, cell by cell.

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use super::interpreter::Interpreter;
use super::value::Abstract::{self, Any, Known};
use crate::eval::Stop;
use crate::lts::Label;
use crate::model::{Machine, Value, VarId};

/// Starts that take more work than this are not listed.
const BUDGET: u64 = 300_000;
const MOST_PATHS: usize = 200;

/// Past this many segments in all, `initialise` does not show the constants.
const MOST_SEGMENTS: usize = 200;

pub struct Starts {
    /// For each cell, the values that it starts with.
    pub values: Vec<IndexSet<Abstract, FxBuildHasher>>,
    /// For each start, the position of each cell's value among those.
    pub rows: Vec<(Label, Vec<usize>)>,
}

impl Starts {
    pub fn new(interpreter: &mut Interpreter, machine: &Machine) -> Starts {
        let instance = interpreter.instance;
        let listed = listed(interpreter, machine);
        let outline = match listed.iter().any(|(_, state)| state.is_none()) {
            true => outline(interpreter, machine),
            false => Vec::new(),
        };
        let mut labels =
            (0..instance.valuations().len()).map(|it| instance.start_label(it)).collect_vec();
        if labels.iter().map(|label| label.0.len()).sum::<usize>() > MOST_SEGMENTS {
            labels.iter_mut().for_each(|label| label.0.truncate(1));
        }
        let mut values = vec![IndexSet::default(); interpreter.cells.len()];
        let row = |(valuation, state): (usize, Option<Vec<Value>>)| {
            let own = machine.variables.iter().copied().zip(state.iter().flatten());
            let known: Vec<(VarId, &Value)> =
                instance.chosen_constants(valuation).chain(own).collect();
            let cells = interpreter.cells.iter().zip(&mut values).enumerate();
            let positions = cells.map(|(index, (cell, values))| {
                let value = match known.iter().find(|(id, _)| *id == cell.variable) {
                    Some(&(_, whole)) if instance.depends_on_valuation(whole) => Any,
                    Some(&(_, whole)) => Known(whole.clone()).part_at(&cell.path),
                    None => outline[index].clone(),
                };
                values.insert_full(value).0
            });
            (labels[valuation].clone(), positions.collect())
        };
        let rows = listed.into_iter().map(row).collect();
        Starts { values, rows }
    }
}

/// The valuation of each start, and its state if that could be computed.
fn listed(interpreter: &Interpreter, machine: &Machine) -> Vec<(usize, Option<Vec<Value>>)> {
    let instance = interpreter.instance;
    let (mut evaluator, valuations) = (instance.evaluator(), 0..instance.valuations().len());
    evaluator.ration(BUDGET.min(BUDGET * 20 / machine.variables.len().max(1) as u64));
    let mut all =
        valuations.clone().flat_map(|it| instance.starts(&mut evaluator, it)).collect_vec();
    all.retain(|start| !matches!(start.state, Err(Stop::Fault(_))));
    match !all.is_empty() && all.iter().all(|start| start.state.is_ok()) {
        true => all.into_iter().map(|start| (start.valuation, start.state.ok())).collect(),
        false => valuations.map(|valuation| (valuation, None)).collect(),
    }
}

/// What initialisation leaves in each cell, whatever the constants and its choices.
fn outline(interpreter: &mut Interpreter, machine: &Machine) -> Vec<Abstract> {
    let (count, mut paths) = (interpreter.cells.len(), 0);
    let mut joined: Option<Vec<Abstract>> = None;
    let initialisation = &machine.initialisation;
    let is_complete = interpreter.each_path(|this| {
        if this
            .choosing(&initialisation.parameters, &[], |it| it.eval(&initialisation.body))
            .is_ok()
        {
            let mut own = vec![Any; count];
            this.changes().into_iter().for_each(|(cell, value)| own[cell] = value);
            let earlier = joined.as_ref().unwrap_or(&own);
            joined = Some(earlier.iter().zip(&own).map(|(a, b)| a.join(b)).collect());
        }
        paths += 1;
        paths < MOST_PATHS
    });
    joined.filter(|_| is_complete).unwrap_or_else(|| vec![Any; count])
}
