//! Finds the values of each cell and the paths through each action, together, as a fixed point.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::cell::Cell;
use super::interpreter::{Exit, Interpreter};
use super::labels::Labelling;
use super::sample::Sample;
use super::start::Starts;
use super::value::Abstract::{self, Any, Known};
use crate::eval::guard_of;
use crate::extract::Cause;
use crate::lts::Label;
use crate::model::{Action, Expr, Machine, Model, Value};

const MOST_PATHS: u64 = 3_000;

/// This many paths of an action are followed whatever they cost.
const FEWEST_PATHS: u64 = 4;

/// Past this much work, a cell that still grows is made coarser at once.
const BUDGET: u64 = 1_000_000;

/// One way through an action. It says nothing of the cells that it does not name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path {
    /// Cells with their values before it, by position.
    pub reads: Vec<(usize, usize)>,
    /// Cells with the values that each may have after it.
    pub writes: Vec<(usize, Vec<usize>)>,
    pub is_faulty: bool,
}

/// Labels that go the same ways.
pub struct Move {
    pub cause: Cause,
    /// Those of all its labels, if they were known when it was analysed.
    pub arguments: Option<Vec<Value>>,
    pub labels: Vec<Label>,
    pub paths: Vec<Path>,
}

/// How much of an action is followed, where following all of it takes too many paths.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    Whole,
    Guard,
    Nothing,
}

/// An action with its arguments, or with unknown ones.
struct Case {
    action: usize,
    arguments: Option<Vec<Value>>,
    depth: Depth,
    /// Each with its result, which is `Any` if unknown and `Present` if the path fails before it.
    paths: Vec<(Abstract, Path)>,
    /// The cells that it reads, and those that it writes.
    touched: [BTreeSet<usize>; 2],
    is_stale: bool,
}

pub struct Analysis<'a> {
    pub interpreter: Interpreter<'a>,
    machine: &'a Machine,
    sample: &'a Sample,
    pub labellings: Vec<Labelling>,

    cases: Vec<Case>,
    /// The cells that cannot hold what was stored in them.
    strained: BTreeSet<usize>,
}

impl<'a> Analysis<'a> {
    pub fn new(interpreter: Interpreter<'a>, machine: &'a Machine, sample: &'a Sample) -> Self {
        let actions = machine.actions.iter().zip(&sample.steps);
        let labellings = actions
            .map(|(action, seen)| Labelling::new(interpreter.instance, action, seen))
            .collect();
        let mut this = Self {
            interpreter,
            machine,
            sample,
            labellings,

            cases: Vec::new(),
            strained: BTreeSet::new(),
        };
        (0..machine.actions.len()).for_each(|action| this.add_cases(action));
        this
    }

    fn add_cases(&mut self, action: usize) {
        let labelling = &self.labellings[action];
        let lists = if labelling.is_apart() {
            labelling.arguments.iter().cloned().map(Some).collect()
        } else {
            vec![None]
        };
        let case = |arguments| Case {
            action,
            arguments,
            depth: Depth::Whole,
            paths: Vec::new(),
            touched: Default::default(),
            is_stale: true,
        };
        self.cases.extend(lists.into_iter().map(case));
    }

    /// The moves, with those of the initialisation first.
    pub fn run(&mut self, starts: &Starts) -> Vec<Move> {
        loop {
            self.settle(starts);
            // The arguments that enable an action may be none of those that were listed.
            let is_idle = |action: &usize| {
                let labelling = &self.labellings[*action];
                !labelling.is_complete
                    && !labelling.hides_arguments
                    && self.cases.iter().all(|case| case.action != *action || case.paths.is_empty())
            };
            let idle = (0..self.labellings.len()).filter(is_idle).collect_vec();
            if idle.is_empty() {
                let moves = self.start_moves(starts);
                let cases = self.cases.iter().sorted_by_key(|case| case.action);
                return moves.into_iter().chain(cases.flat_map(|case| self.moves(case))).collect();
            }
            self.cases.retain(|case| !idle.contains(&case.action));
            for action in idle {
                self.labellings[action].hide_arguments();
                self.add_cases(action);
            }
        }
    }

    fn settle(&mut self, starts: &Starts) {
        loop {
            let sizes = self.interpreter.cells.iter().map(|cell| cell.values.len()).collect_vec();
            self.store_starts(starts);
            for position in 0..self.cases.len() {
                if self.cases[position].is_stale && self.strained.is_empty() {
                    self.follow(position);
                }
            }
            let (is_late, cells) = (self.interpreter.work > BUDGET, &mut self.interpreter.cells);
            let grown = cells
                .iter()
                .zip(sizes)
                .positions(|(cell, old)| cell.values.len() != old)
                .collect_vec();
            self.strained.extend(grown.iter().filter(|it| is_late && cells[**it].values.len() > 4));
            let strained = std::mem::take(&mut self.strained);
            strained.iter().for_each(|cell| cells[*cell].coarsen());
            for Case { touched: [reads, writes], is_stale, .. } in &mut self.cases {
                *is_stale |= grown.iter().chain(&strained).any(|it| reads.contains(it))
                    || !writes.is_disjoint(&strained);
            }
            if grown.is_empty()
                && strained.is_empty()
                && self.cases.iter().all(|case| !case.is_stale)
            {
                return;
            }
        }
    }

    /// For each cell and each value that it starts with, the positions of the values that cover it.
    fn store_starts(&mut self, starts: &Starts) -> Vec<Vec<Vec<usize>>> {
        let (model, cells) = (self.interpreter.model, &mut self.interpreter.cells);
        let each = starts.values.iter().enumerate().map(|(cell, values)| {
            values.iter().map(|it| store(model, cells, cell, it, &mut self.strained)).collect()
        });
        each.collect()
    }

    fn start_moves(&mut self, starts: &Starts) -> Vec<Move> {
        let stored = self.store_starts(starts);
        let rows = starts.rows.iter().map(|(label, row)| {
            (label, row.iter().zip(&stored).map(|(value, all)| &all[*value]).collect_vec())
        });
        let rows = rows.filter(|(_, row)| row.iter().all(|values| !values.is_empty()));
        let path = |row: &Vec<&Vec<usize>>| Path {
            writes: row.iter().map(|it| it.to_vec()).enumerate().collect(),
            ..Path::default()
        };
        let one = |group: &[(&Label, _)]| Move {
            cause: Cause::Start,
            arguments: None,
            labels: vec![group[0].0.clone()],
            paths: group.iter().map(|(_, row)| path(row)).collect(),
        };
        rows.sorted().dedup().collect_vec().chunk_by(|a, b| a.0 == b.0).map(one).collect()
    }

    fn follow(&mut self, position: usize) {
        let case = &mut self.cases[position];
        let (action, shows_results) =
            (&self.machine.actions[case.action], self.labellings[case.action].results.is_some());
        let (guard, mut runs, mut count) = (guard_of(action), Vec::new(), 0);
        let share = if self.interpreter.work > 2 * BUDGET { 30 } else { 1 };
        let last = match case.depth {
            Depth::Nothing => u64::MAX,
            _ => self.interpreter.work + BUDGET / 4 / share,
        };
        let may_go_on = |count: u64, work: u64| {
            count < MOST_PATHS / share && (count < FEWEST_PATHS || work < last)
        };
        let is_complete = self.interpreter.each_path(|this| {
            let outcome = perform(this, action, &guard, case.arguments.as_deref(), case.depth);
            let result = match outcome {
                Ok(result) | Err(Exit::Return(result)) => {
                    Some(if shows_results && this.can_be_known(&result) {
                        Some(this.force_all(result))
                            .filter(|it| it.known().is_some())
                            .unwrap_or(Any)
                    } else {
                        Any
                    })
                }
                Err(Exit::Fault | Exit::Raise(_)) if self.sample.errs[case.action] => None,
                Err(_) => {
                    case.touched[0].extend(this.picked.iter().map(|(cell, _)| *cell));
                    count += 1;
                    return may_go_on(count, this.work);
                }
            };
            let writes = if result.is_some() { this.changes() } else { Vec::new() };
            case.touched[0].extend(this.picked.iter().map(|(cell, _)| *cell));
            runs.push((result, this.picked.iter().copied().sorted().collect_vec(), writes));
            count += 1;
            may_go_on(count, this.work)
        });
        let (model, cells) = (self.interpreter.model, &mut self.interpreter.cells);
        if !is_complete {
            let widest =
                case.touched[0].iter().copied().max_by_key(|cell| cells[*cell].values.len());
            match widest.filter(|cell| cells[*cell].values.len() > 8) {
                Some(cell) => drop(self.strained.insert(cell)),
                None => {
                    case.depth =
                        if case.depth == Depth::Whole { Depth::Guard } else { Depth::Nothing }
                }
            }
            return case.touched[0].clear();
        }
        let path = |(result, reads, writes): (Option<Abstract>, _, Vec<(usize, Abstract)>)| {
            case.touched[1].extend(writes.iter().map(|(cell, _)| *cell));
            let writes = writes
                .iter()
                .map(|(cell, it)| (*cell, store(model, cells, *cell, it, &mut self.strained)));
            let writes = writes.collect_vec();
            match writes.iter().any(|(_, values)| values.is_empty()) {
                true => self.sample.errs[case.action].then(|| {
                    (result.unwrap_or(Any), Path { reads, writes: Vec::new(), is_faulty: true })
                }),
                false => Some((
                    result.clone().unwrap_or(Abstract::Present),
                    Path { reads, writes, is_faulty: result.is_none() },
                )),
            }
        };
        case.paths = runs.into_iter().filter_map(path).sorted().dedup().collect();
        case.is_stale = false;
    }

    fn moves(&self, case: &Case) -> Vec<Move> {
        let (labelling, labeller) =
            (&self.labellings[case.action], &self.interpreter.instance.labeller);
        let count = self.machine.actions[case.action].results.len();
        let lists = case.arguments.as_ref().map_or(&labelling.arguments[..], std::slice::from_ref);
        let paths = case.paths.iter().flat_map(|(result, path)| {
            let results = match (result, &labelling.results) {
                (Known(value), Some(_)) if count == 1 => vec![vec![value.clone()]],
                (Known(value), Some(_)) if count > 1 => vec![value.parts().to_vec()],
                (Any, Some(all)) => all.clone(),
                _ => vec![Vec::new()],
            };
            results.into_iter().map(move |results| (results, path))
        });
        let paths = paths.sorted().dedup().collect_vec();
        let one = |group: &[(Vec<Value>, &Path)]| Move {
            cause: Cause::Action(case.action),
            arguments: case.arguments.clone(),
            labels: lists
                .iter()
                .map(|it| labeller.action(case.action, it.iter().chain(&group[0].0)))
                .collect(),
            paths: group.iter().map(|(_, path)| (*path).clone()).collect(),
        };
        paths.chunk_by(|a, b| a.0 == b.0).map(one).collect()
    }

    /// The actions whose effects were too many to follow.
    pub fn blurred(&self) -> impl Iterator<Item = usize> {
        self.cases
            .iter()
            .filter(|case| case.depth != Depth::Whole)
            .map(|case| case.action)
            .sorted()
            .dedup()
    }
}

pub fn perform(
    this: &mut Interpreter,
    action: &Action,
    guard: &[Expr],
    arguments: Option<&[Value]>,
    depth: Depth,
) -> Result<Abstract, Exit> {
    this.bindings.extend(
        action.parameters.iter().copied().zip(arguments.into_iter().flatten().cloned().map(Known)),
    );
    let open = if arguments.is_some() { &[][..] } else { &action.parameters };
    this.choosing(open, if depth == Depth::Nothing { &[] } else { guard }, |this| match depth {
        Depth::Whole => this.eval(&action.body),
        _ => this.unknown(&action.body),
    })
}

/// The positions of the cell's values that cover a value.
fn store(
    model: &Model,
    cells: &mut [Cell],
    index: usize,
    value: &Abstract,
    strained: &mut BTreeSet<usize>,
) -> Vec<usize> {
    let cell = &mut cells[index];
    let Some(classes) = (!cell.is_overfull()).then(|| cell.classes(model, value)).flatten() else {
        strained.insert(index);
        return Vec::new();
    };
    let positions =
        classes.into_iter().map(|class| cell.values.insert_full(class).0).sorted().collect();
    strained.extend(cell.is_overfull().then_some(index));
    positions
}
