//! The result of an extraction: processes that synchronise on the signals that they share.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::rules::Cause;
use crate::ground::{Kind, Term, Terms};
use crate::lts::{ERROR, Label, Segment, StateId};
use crate::source::Span;

#[derive(Default)]
pub struct Network {
    pub processes: Vec<Process>,
    /// Those of the guarded commands.
    pub terms: Terms,
    /// The invariants, by name and place, of which some part cannot be broken and has no process.
    pub proved: Vec<(String, Span)>,
    /// Whether some state may lose a step to a bound.
    pub has_cuts: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    /// Holds a part of the state.
    Variable,
    /// Decides guards that read several parts.
    Coordinator,
    /// Never refuses, and leads to ERROR when an invariant or another check fails.
    Monitor,
}

/// A label, as the processes see it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Signal {
    pub cause: Cause,
    pub label: Label,
    /// Tells apart the ways in which the label can go, where the processes must agree on one.
    pub way: Option<usize>,
}

/// It has a table, commands, or both. They differ only where some other process refuses.
pub struct Process {
    pub role: Role,
    /// Comes from the specification, and is the same for each instance.
    pub name: String,
    /// The variable or formula that it comes from.
    pub origin: Option<(String, Span)>,
    /// What it follows.
    pub places: Vec<Place>,
    /// The distinct keys of those places.
    pub keys: Vec<Segment>,
    pub alphabet: Vec<Signal>,
    pub table: Option<Table>,
    pub commands: Option<Commands>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub name: String,
    /// By position among the keys of the process.
    pub keys: Vec<usize>,
}

pub struct Table {
    pub start: usize,
    pub states: Vec<State>,
}

pub struct State {
    /// In words that do not depend on the instance. It is empty if there is no short name.
    pub name: String,
    /// What the name leaves unsaid.
    pub meaning: String,
    /// Each signal by its position in the alphabet, with a target.
    pub edges: Vec<(usize, StateId)>,
}

/// One state for each combination of the indices. Leaving a range leads to ERROR.
pub struct Commands {
    pub indices: Vec<Index>,
    /// Absent where `initialise` comes first.
    pub start: Option<Vec<i32>>,
    pub commands: Vec<Command>,
}

pub struct Index {
    pub name: String,
    /// What stands for it in commands.
    pub term: Term,
    pub kind: Kind,
    pub low: i32,
    pub high: i32,
}

pub struct Command {
    pub signal: usize,
    pub guard: Term,
    /// Where this is false, the step leads to ERROR.
    pub check: Term,
    /// The new value of each index.
    pub values: Vec<Term>,
}

/// What keys are called, in order.
pub const KEY_NAMES: [&str; 6] = ["P", "Q", "R", "S", "T", "V"];

impl Process {
    /// The most states that it can have.
    pub fn size(&self) -> usize {
        let width = |index: &Index| index.high.abs_diff(index.low) as usize + 1;
        match (&self.table, &self.commands) {
            (Some(table), _) => table.states.len(),
            (None, commands) => commands.iter().flat_map(|it| &it.indices).map(width).product(),
        }
    }
}

impl Network {
    /// Whether it has two or more processes with a state, and each has fewer states than `product`.
    pub fn is_divided(&self, product: Option<usize>) -> bool {
        let sizes = || self.processes.iter().map(Process::size).filter(|size| *size > 1);
        sizes().count() > 1 && product.is_none_or(|product| sizes().all(|size| size < product))
    }

    /// Whether, once started, some process allows a signal in one state and not in another.
    pub fn has_order(&self) -> bool {
        self.processes.iter().any(|process| {
            let is_step = |signal: &usize| process.alphabet[*signal].cause != Cause::Start;
            let offers = |state: &State| {
                let edges = state.edges.iter().filter(|(signal, _)| is_step(signal));
                edges.map(|(signal, target)| (*signal, *target == ERROR)).collect::<BTreeSet<_>>()
            };
            let states = process.table.iter().flat_map(|table| &table.states);
            let started =
                states.filter(|state| state.edges.iter().all(|(signal, _)| is_step(signal)));
            !started.map(offers).all_equal()
        })
    }

    pub fn signals(&self) -> impl Iterator<Item = &Signal> {
        self.processes.iter().flat_map(|process| &process.alphabet)
    }
}
