//! Finds the values of each cell and the paths through each action, together, as a fixed point.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::cell::{Cell, Level};
use super::interpreter::{Exit, Interpreter};
use super::labels::Labelling;
use super::sample::Sample;
use super::value::Abstract::{self, Any, Known};
use crate::eval::{Instance, Start, Stop, guard_of};
use crate::extract::Cause;
use crate::lts::Label;
use crate::model::{Action, Expr, Machine, Model, Value, VarId};

const MOST_PATHS: u64 = 3_000;

/// This many paths of an action are followed whatever they cost.
const FEWEST_PATHS: u64 = 4;

/// Past this much work, a cell that still grows is made coarser at once.
const BUDGET: u64 = 1_000_000;

/// Starts that take more work than this are unknown.
const STARTING_BUDGET: u64 = 300_000;

/// Past this many segments in all, `initialise` does not show the constants.
const MOST_START_SEGMENTS: usize = 2_000;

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
    pub labels: Vec<Label>,
    pub paths: Vec<Path>,
}

/// How much of an action is followed, where following all of it takes too many paths.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Depth {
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
    /// Whether the machine has several starts.
    pub is_rooted: bool,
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
            is_rooted: false,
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
    pub fn run(&mut self) -> Vec<Move> {
        let in_cells = |(label, state): (Label, Vec<(VarId, Value)>)| {
            let value = |cell: &Cell| {
                let whole = state
                    .iter()
                    .find(|(id, _)| *id == cell.variable)
                    .map_or(Any, |it| Known(it.1.clone()));
                cell.path.iter().fold(whole, |whole, field| whole.part(*field))
            };
            (label, self.interpreter.cells.iter().map(value).collect())
        };
        let starts =
            starts(self.interpreter.instance, self.machine).into_iter().map(in_cells).collect_vec();
        self.is_rooted = starts.len() > 1;
        loop {
            let moves = self.settle(&starts);
            // The arguments that enable an action may be none of those that were listed.
            let is_idle = |action: &usize| {
                let labelling = &self.labellings[*action];
                !labelling.is_complete
                    && !labelling.hides_arguments
                    && self.cases.iter().all(|case| case.action != *action || case.paths.is_empty())
            };
            let idle = (0..self.labellings.len()).filter(is_idle).collect_vec();
            if idle.is_empty() {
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

    fn settle(&mut self, starts: &[(Label, Vec<Abstract>)]) -> Vec<Move> {
        loop {
            let sizes = self.interpreter.cells.iter().map(|cell| cell.values.len()).collect_vec();
            let moves = self.start_moves(starts);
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
                return moves;
            }
        }
    }

    fn start_moves(&mut self, starts: &[(Label, Vec<Abstract>)]) -> Vec<Move> {
        let (model, cells) = (self.interpreter.model, &mut self.interpreter.cells);
        let paths = starts.iter().filter_map(|(label, state)| {
            let writes = state
                .iter()
                .enumerate()
                .map(|(cell, it)| (cell, store(model, cells, cell, it, &mut self.strained)));
            let writes = writes.collect_vec();
            writes
                .iter()
                .all(|(_, values)| !values.is_empty())
                .then(|| (label, Path { writes, ..Path::default() }))
        });
        let paths = paths.sorted().dedup().collect_vec();
        let one = |group: &[(&Label, Path)]| Move {
            cause: Cause::Start,
            labels: vec![group[0].0.clone()],
            paths: group.iter().map(|(_, path)| path.clone()).collect(),
        };
        paths.chunk_by(|a, b| a.0 == b.0).map(one).collect()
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
            let writes = if result.is_some() { changes(this) } else { Vec::new() };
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

fn perform(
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

/// The cells that the path has changed, with their new values.
fn changes(this: &mut Interpreter) -> Vec<(usize, Abstract)> {
    let count = this.cells.len();
    let change = |index: usize| {
        let cell = &this.cells[index];
        let whole =
            this.bindings.get(&cell.variable).cloned().filter(|_| cell.level != Level::Dropped)?;
        let value =
            cell.path.clone().into_iter().fold(whole, |whole, field| this.force(whole).part(field));
        (value != Abstract::Cell(index)).then(|| (index, this.force_all(value)))
    };
    (0..count).filter_map(change).collect()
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
    let Some(classes) = cell.classes(model, value).filter(|_| !cell.is_overfull()) else {
        strained.insert(index);
        return Vec::new();
    };
    let positions =
        classes.into_iter().map(|class| cell.values.insert_full(class).0).sorted().collect();
    strained.extend(cell.is_overfull().then_some(index));
    positions
}

/// Each start, with a value for each variable. Nothing is known of one that cannot be computed.
fn starts(instance: &Instance, machine: &Machine) -> Vec<(Label, Vec<(VarId, Value)>)> {
    let mut evaluator = instance.evaluator();
    evaluator.ration(STARTING_BUDGET);
    let all = (0..instance.valuations().len())
        .flat_map(|it| instance.starts(&mut evaluator, it))
        .collect_vec();
    let has_state = all.iter().any(|start| start.state.is_ok());
    let all = all.into_iter().filter(|it| !has_state || !matches!(it.state, Err(Stop::Fault(_))));
    let start = |start: Start| {
        let chosen =
            instance.chosen_constants(start.valuation).map(|(id, value)| (id, value.clone()));
        let own = machine.variables.iter().copied().zip(start.state.unwrap_or_default());
        (instance.start_label(start.valuation), chosen.chain(own).collect())
    };
    let mut all: Vec<(Label, _)> = all.map(start).collect();
    if all.iter().map(|(label, _)| label).unique().map(|label| label.0.len()).sum::<usize>()
        > MOST_START_SEGMENTS
    {
        all.iter_mut().for_each(|(label, _)| label.0.truncate(1));
    }
    all
}
