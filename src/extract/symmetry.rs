//! Finds the values that can be exchanged in every label without changing the behaviour.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::network::{Network, Process};
use crate::lts::{ERROR, Label, Segment, StateId};

/// More values than this are not tried against each other.
const MOST_VALUES: usize = 40;

/// A process up to the numbering of its states: its alphabet, and its edges in breadth-first order.
type Canonical = (BTreeSet<(Label, Option<usize>)>, Vec<(usize, Label, Option<usize>, StateId)>);

impl Network {
    /// Classes of two or more arguments. Exchanging two of a class gives the same processes in the
    /// same starts. It may miss a symmetry, but never claims a false one.
    pub fn interchangeable(&self) -> Vec<Vec<Segment>> {
        let values = self.signals().flat_map(|signal| signal.label.0.iter().skip(1)).copied();
        let whole = |a, b| {
            let all = self.processes.iter().map(|process| canonical(process, a, b));
            Some(all.collect::<Option<Vec<_>>>()?.into_iter().sorted().collect_vec())
        };
        let Some(original) = whole(Segment::Number(0), Segment::Number(0)) else {
            return Vec::new();
        };
        let mut classes: Vec<Vec<Segment>> = Vec::new();
        for value in values.sorted().dedup().take(MOST_VALUES) {
            match classes.iter_mut().find(|it| whole(it[0], value).as_ref() == Some(&original)) {
                Some(class) => class.push(value),
                None => classes.push(vec![value]),
            }
        }
        classes.retain(|class| class.len() > 1);
        classes
    }
}

fn canonical(process: &Process, a: Segment, b: Segment) -> Option<Canonical> {
    let table = process.table.as_ref()?;
    let exchange = |(position, segment): (usize, &Segment)| match *segment {
        own if position > 0 && own == a => b,
        own if position > 0 && own == b => a,
        own => own,
    };
    let signals = process.alphabet.iter();
    let signals =
        signals.map(|it| (Label(it.label.0.iter().enumerate().map(exchange).collect()), it.way));
    let signals = signals.collect_vec();
    let (mut order, mut edges) = (indexmap::IndexSet::from([table.start]), Vec::new());
    let mut source = 0;
    while let Some(&state) = order.get_index(source) {
        for (signal, target) in table.states[state].edges.iter().sorted_by_key(|it| &signals[it.0])
        {
            let number = match *target {
                ERROR => ERROR,
                target => order.insert_full(target as usize).0 as StateId,
            };
            edges.push((source, signals[*signal].0.clone(), signals[*signal].1, number));
        }
        source += 1;
    }
    Some((signals.into_iter().collect(), edges))
}
