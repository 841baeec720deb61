//! For a collection with too many values to follow, a process for each argument that guards look
//! for in it. Each knows only whether that one is a member or a key, and has every trace.

use std::collections::BTreeSet;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::cell::{Cell, Level};
use super::interpreter::{Exit, Interpreter};
use super::paths::{Depth, Move, perform};
use super::value::{Abstract, Probe};
use crate::eval::{Instance, guard_of};
use crate::extract::Cause;
use crate::lts::StateId;
use crate::model::{Machine, Value, VarId};

const MOST_ELEMENTS: usize = 32;
const MOST_PATHS: usize = 40;
/// Each process that a move may leave in either state doubles the outcomes of that move.
const MOST_FORKS: usize = 8;

/// For all the collections together.
const BUDGET: u64 = 1_500_000;

/// State 0 is the one before initialisation, in 1 the element is absent, and in 2 it is present.
pub struct Member {
    pub element: Value,
    pub edges: Vec<BTreeSet<(usize, StateId)>>,
}

pub struct Prober<'a> {
    /// It has no cells, so it knows nothing of the state.
    interpreter: Interpreter<'a>,
    machine: &'a Machine,
    moves: &'a [Move],
    /// For each move, how many of the members so far fork on it.
    forks: Vec<usize>,
}

impl<'a> Prober<'a> {
    pub fn new(
        instance: &'a Instance,
        machine: &'a Machine,
        variables: &[VarId],
        moves: &'a [Move],
    ) -> Self {
        Self {
            interpreter: Interpreter::new(instance, variables, Vec::new()),
            machine,
            moves,
            forks: vec![0; moves.len()],
        }
    }

    /// Those whose presence changes, and decides whether some move is possible.
    pub fn members(&mut self, cell: &Cell, starts: &[&Abstract]) -> Vec<Member> {
        let model = self.interpreter.model;
        let Some(is_key) = cell.has_keys(model).filter(|_| cell.level >= Level::Test) else {
            return Vec::new();
        };
        let mentions = self.machine.actions.iter().map(|action| {
            let footprint =
                model.footprint(action.conditions().map(|it| &it.expr).chain([&action.body]));
            footprint.reads.contains(&cell.variable) || footprint.writes.contains(&cell.variable)
        });
        let mentions = mentions.collect_vec();
        let concerned =
            self.moves.iter().filter(|it| matches!(it.cause, Cause::Action(it) if mentions[it]));
        let arguments = concerned.flat_map(|it| it.arguments.iter().flatten());
        let elements = arguments.filter(|it| it.parts().is_empty() || it.as_string().is_some());
        let declared =
            if is_key { cell.declared.elements().part(0) } else { cell.declared.elements() };
        let elements = elements.filter(|it| declared.contains(it)).sorted().dedup().collect_vec();
        let members =
            elements.iter().take_while(|_| elements.len() <= MOST_ELEMENTS).map(|element| {
                let probe = Probe { element: Value::clone(element), is_key };
                (self.interpreter.work < BUDGET)
                    .then(|| self.member(cell, probe, starts, &mentions))
            });
        let members = members.collect::<Option<Vec<_>>>().unwrap_or_default();
        members.into_iter().filter(|it| it.has_order() && self.admit(it)).collect()
    }

    fn admit(&mut self, member: &Member) -> bool {
        let forks = member.edges.iter().flat_map(|edges| edges.iter().map(|it| it.0).duplicates());
        let forks = forks.unique().collect_vec();
        let has_room = forks.iter().all(|index| self.forks[*index] < MOST_FORKS);
        if has_room {
            forks.into_iter().for_each(|index| self.forks[index] += 1);
        }
        has_room
    }

    fn member(
        &mut self,
        cell: &Cell,
        probe: Probe,
        starts: &[&Abstract],
        mentions: &[bool],
    ) -> Member {
        let (mut edges, mut known) = (vec![BTreeSet::new(); 3], FxHashMap::default());
        for (index, Move { cause, arguments, .. }) in self.moves.iter().enumerate() {
            let Cause::Action(action) = *cause else {
                let targets = starts.iter().flat_map(|start| states(start.has(&probe)));
                edges[0].extend(targets.map(|target| (index, target)));
                continue;
            };
            for (source, is_present) in [(1, false), (2, true)] {
                let targets =
                    known.entry((action, arguments, is_present)).or_insert_with(|| match mentions
                        [action]
                    {
                        true => self.after(cell, &probe, is_present, action, arguments.as_deref()),
                        false => states(Some(is_present)).collect(),
                    });
                edges[source].extend(targets.iter().map(|target| (index, *target)));
            }
        }
        Member { element: probe.element, edges }
    }

    /// The states that an action can lead to, unless it is faulty.
    fn after(
        &mut self,
        cell: &Cell,
        probe: &Probe,
        is_present: bool,
        action: usize,
        arguments: Option<&[Value]>,
    ) -> BTreeSet<StateId> {
        let action = &self.machine.actions[action];
        let (guard, mut targets, mut paths) = (guard_of(action), BTreeSet::new(), 0);
        let is_complete = self.interpreter.each_path(|this| {
            let before = Abstract::Having(probe.clone().into(), is_present);
            this.bindings
                .entry(cell.variable)
                .and_modify(|it| *it = it.with_part(&cell.path, before));
            if let Ok(_) | Err(Exit::Return(_)) =
                perform(this, action, &guard, arguments, Depth::Whole)
            {
                let whole = this.bindings.get(&cell.variable).unwrap_or(&Abstract::Any);
                targets.extend(states(whole.part_at(&cell.path).has(probe)));
            }
            paths += 1;
            paths < MOST_PATHS
        });
        if is_complete { targets } else { states(None).collect() }
    }
}

impl Member {
    fn has_order(&self) -> bool {
        let offers = |state: usize| self.edges[state].iter().map(|(index, _)| *index).dedup();
        let is_entered = |state: StateId| {
            let others = [0, 3 - state as usize].into_iter().flat_map(|other| &self.edges[other]);
            others.map(|(_, target)| *target).contains(&state)
        };
        is_entered(1) && is_entered(2) && offers(1).ne(offers(2))
    }
}

fn states(is_present: Option<bool>) -> impl Iterator<Item = StateId> {
    is_present.map_or(1..=2, |it| 1 + StateId::from(it)..=1 + StateId::from(it))
}
