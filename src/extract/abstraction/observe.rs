//! Projection onto an expression: one state for each of its values, and a step between two values
//! wherever the machine has one between two states that have them.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use itertools::Itertools;

use super::cell::describe;
use super::cluster::{LARGEST_CLUSTER, Machine, clusters};
use super::interpreter::Interpreter;
use super::paths::Move;
use super::value::Abstract;
use super::{Abstraction, Coverage, named};
use crate::diagnostic::Diagnostic;
use crate::eval::{Instance, System};
use crate::extract::{Cause, Network, Place, Process};
use crate::lts::{ERROR, Exploration, Graph, Label, LabelId, StateId, TransitionSystem};
use crate::model::{Expr, Value};

/// An expression that reads more combinations of values than this counts as unknown.
const MOST_PATHS: usize = 5_000;

type Edges = Vec<BTreeSet<(usize, StateId)>>;

pub(super) fn remark(text: &str) -> String {
    format!("Keeps: {text}, and nothing else.")
}

/// From the whole graph of a finite machine.
pub fn project(
    system: &System,
    found: &Exploration,
    observed: (&str, &Expr),
) -> Result<Abstraction, Diagnostic> {
    let (empty, actions) = (Graph::default(), system.actions());
    let graph = found.graph.as_ref().unwrap_or(&empty);
    let cause = |label: &Label| {
        actions
            .iter()
            .position(|it| label.starts_with(&it.label))
            .map_or(Cause::Start, Cause::Action)
    };
    let moves = graph.labels().iter().map(|it| Move {
        cause: cause(it),
        arguments: None,
        labels: vec![it.clone()],
        paths: Vec::new(),
    });
    let shift = StateId::from(!graph.rooted);
    let own = |state| {
        graph.steps(state).map(|it| (it.label.index(), it.target.saturating_add(shift))).collect()
    };
    let root = (!graph.rooted).then(|| BTreeSet::from([(LabelId::INITIALISE.index(), 1)]));
    let edges: Edges = root.into_iter().chain(graph.states().map(own)).collect();
    let value = |state| {
        system
            .evaluator_at(found.state(state))
            .value_of(observed.1)
            .map_or(Abstract::Any, Abstract::Known)
    };
    let values = (0..found.counts.states as StateId).map(value).collect_vec();
    let process =
        quotient(&system.instance, &edges, &values, &moves.collect_vec(), observed, graph.rooted);
    Ok(Abstraction {
        network: Network { processes: vec![process], ..Network::default() },
        assumptions: Vec::new(),
        remarks: vec![remark(observed.0)],
        coverage: Coverage::default(),
    })
}

/// From the cells that the expression reads, and those that they depend on.
pub(super) fn process(
    interpreter: &mut Interpreter,
    moves: &[Move],
    observed: (&str, &Expr),
    is_rooted: bool,
) -> Process {
    let mut paths = Vec::new();
    let is_complete = interpreter.each_path(|this| {
        let value = this.eval(observed.1).map_or(Abstract::Any, |value| this.force_all(value));
        paths.push((this.picked.clone(), value));
        paths.len() < MOST_PATHS
    });
    paths.retain(|_| is_complete);
    let read = paths
        .iter()
        .flat_map(|(reads, _)| reads)
        .map(|(cell, _)| *cell)
        .sorted()
        .dedup()
        .collect_vec();
    let machine = Machine::new(
        clusters(&interpreter.cells, moves, &read, LARGEST_CLUSTER).0.swap_remove(0),
        moves,
    );
    let value = |state: &Vec<usize>| {
        let agrees = |(cell, value): &(usize, usize)| {
            machine.cells.iter().zip(state).all(|it| it.0 != cell || it.1 == value)
        };
        let values = paths
            .iter()
            .filter(|(reads, _)| reads.iter().all(agrees))
            .map(|(_, value)| value.clone());
        values.reduce(|a, b| a.join(&b)).unwrap_or(Abstract::Any)
    };
    let values = machine.states.iter().skip(1).map(value).collect_vec();
    quotient(interpreter.instance, &machine.edges, &values, moves, observed, is_rooted)
}

/// `values` has an entry for each state after the one before initialisation.
fn quotient(
    instance: &Instance,
    edges: &Edges,
    values: &[Abstract],
    moves: &[Move],
    (text, expr): (&str, &Expr),
    is_rooted: bool,
) -> Process {
    let distinct: IndexSet<_> = values.iter().sorted().collect();
    let class = |state: StateId| match state {
        0 | ERROR => state,
        _ => distinct
            .get_index_of(&values[state as usize - 1])
            .map_or(ERROR, |class| class as StateId + 1),
    };
    let mut merged: Edges = vec![BTreeSet::new(); distinct.len() + 1];
    for (edges, state) in edges.iter().zip(0..) {
        merged[class(state) as usize]
            .extend(edges.iter().map(|(index, target)| (*index, class(*target))));
    }
    let name = |value: &&Abstract| {
        let (word, text) = describe(instance, value);
        named(
            if matches!(value, Abstract::Known(Value::Int(_) | Value::Bool(_))) {
                format!("is_{word}")
            } else {
                word
            },
            text,
        )
    };
    let used = merged.iter().flatten().map(|(index, _)| *index).sorted().dedup().collect_vec();
    let is_rooted = is_rooted || merged[0].len() != 1;
    let is_name = text.chars().all(|it| it.is_alphanumeric() || "_.()".contains(it));
    Process {
        name: if is_name { text.into() } else { "observed".into() },
        origin: Some((
            String::new(),
            instance
                .model()
                .footprint([expr])
                .reads
                .first()
                .map_or(expr.span(), |it| instance.model().variables[*it].span),
        )),
        places: vec![Place { name: text.into(), keys: Vec::new() }],
        ..super::process(&merged, distinct.iter().map(name).collect(), moves, &used, is_rooted)
    }
}
