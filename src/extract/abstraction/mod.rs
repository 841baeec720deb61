//! The control machine of a specification whose state is unbounded.
//!
//! Each variable is followed exactly while it has few values, and otherwise by its keys, by whether
//! it is empty, nil or zero, or not at all. Actions are evaluated on that knowledge with three truth
//! values, so the result has every trace of the specification that does not end in a fault.

mod cell;
mod cluster;
mod interpreter;
mod labels;
mod membership;
mod observe;
mod paths;
mod sample;
mod start;
mod statement;
mod value;

pub(super) use cell::size;
pub use labels::Coverage;
pub use observe::project;

use std::collections::BTreeSet;

use itertools::Itertools;

use super::naming::{LONGEST_NAME, last_word};
use super::{Cause, Network, Place, Process, Role, Signal, State, Table};
use crate::diagnostic::Diagnostic;
use crate::eval::Instance;
use crate::lts::{ERROR, StateId};
use crate::model::{Expr, ExprKind, Value};
use cell::Cell;
use cluster::{LARGEST_CLUSTER, Machine, clusters};
use interpreter::Interpreter;
use membership::{Member, Prober};
use paths::{Analysis, Move};
use sample::Sample;
use start::Starts;

/// A process with more branches than this is mostly noise, so its cells are followed apart.
const MOST_BRANCHES: usize = 2_500;

pub struct Abstraction {
    pub network: Network,
    /// The limits on its labels.
    pub assumptions: Vec<String>,
    /// What it keeps and drops.
    pub remarks: Vec<String>,
    pub coverage: Coverage,
}

/// With `observed`, it is one process whose states are the values of that expression.
pub fn extract(
    instance: &Instance,
    observed: Option<(&str, &Expr)>,
) -> Result<Abstraction, Diagnostic> {
    let (machine, sample) = (instance.machine()?, &Sample::new(instance));
    let chosen = instance.chosen_constants(0).map(|(constant, _)| constant);
    let variables = machine.variables.iter().copied().chain(chosen).collect_vec();
    let mut marks = BTreeSet::from([0]);
    instance.model().reach(observed.map(|(_, expr)| expr), |expr| match expr.kind() {
        ExprKind::Literal(Value::Int(mark)) if i32::try_from(*mark).is_ok() => {
            marks.extend([*mark])
        }
        _ => {}
    });
    let cells = cell::cells(instance, &variables, &marks.into_iter().collect_vec());
    let mut analysis =
        Analysis::new(Interpreter::new(instance, &variables, cells), machine, sample);
    let starts = Starts::new(&mut analysis.interpreter, machine);
    let mut moves = analysis.run(&starts);
    let (assumptions, mut remarks, coverage) = limits(&analysis, machine, sample, &moves);
    let is_rooted = starts.rows.len() > 1;
    let processes = match observed {
        Some(observed) => {
            remarks.insert(0, observe::remark(observed.0));
            vec![observe::process(&mut analysis.interpreter, &moves, observed, is_rooted)]
        }
        None => {
            let cells = &analysis.interpreter.cells;
            let (machines, is_split) = machines(cells, &mut moves, LARGEST_CLUSTER);
            let mut prober = Prober::new(instance, machine, &variables, &moves);
            let members = cells
                .iter()
                .zip(&starts.values)
                .map(|(cell, values)| prober.members(cell, &values.iter().collect_vec()));
            let members = members.collect_vec();
            remarks.splice(0..0, summary(cells, &machines, &members, is_split));
            processes(instance, cells, &machines, &members, &moves, is_rooted)
        }
    };
    Ok(Abstraction {
        network: Network { processes, ..Network::default() },
        assumptions,
        remarks,
        coverage,
    })
}

/// Drops the moves that some machine never allows. The first machine has no cells.
fn machines(cells: &[Cell], moves: &mut Vec<Move>, largest: usize) -> (Vec<Machine>, bool) {
    let (clusters, is_split) = clusters(cells, moves, &[], largest);
    loop {
        let machines =
            clusters.iter().map(|cells| Machine::new(cells.clone(), moves)).collect_vec();
        if machines.iter().any(|it| it.cells.len() > 1 && it.branches() > MOST_BRANCHES) {
            return self::machines(cells, moves, largest / 4);
        }
        let allowed = machines
            .iter()
            .flat_map(|it| it.edges.iter().flatten().map(|(index, _)| *index).unique())
            .counts();
        if allowed.values().filter(|count| **count == machines.len()).count() == moves.len() {
            let trimmed = machines.into_iter().map(|machine| machine.trimmed(moves)).enumerate();
            return (
                trimmed
                    .filter(|(index, it)| *index == 0 || !it.cells.is_empty())
                    .map(|it| it.1)
                    .collect(),
                is_split,
            );
        }
        let mut positions = 0..;
        moves.retain(|_| positions.next().and_then(|it| allowed.get(&it)) == Some(&machines.len()));
    }
}

fn processes(
    instance: &Instance,
    cells: &[Cell],
    machines: &[Machine],
    members: &[Vec<Member>],
    moves: &[Move],
    is_rooted: bool,
) -> Vec<Process> {
    // An unknown start is one that some machine has several of.
    let all =
        machines.iter().map(|it| &it.edges).chain(members.iter().flatten().map(|it| &it.edges));
    let is_rooted = is_rooted || all.into_iter().any(|edges| edges[0].len() != 1);
    let (mut processes, mut taken) = (Vec::new(), BTreeSet::new());
    let origin = |cell: &Cell| (String::new(), instance.model().variables[cell.variable].span);
    for (cell, members) in cells.iter().zip(members) {
        for Member { element, edges } in members {
            let kept = (0..moves.len()).filter(|it| has_say(edges, *it)).collect_vec();
            let names = ["absent", "present"].map(|name| (name.to_owned(), String::new()));
            processes.push(Process {
                name: format!("in_{}", last_word(&cell.name)),
                origin: Some(origin(cell)),
                places: vec![Place { name: cell.name.clone(), keys: vec![0] }],
                keys: instance.labeller.value(element).0.last().copied().into_iter().collect(),
                ..process(edges, names.into(), moves, &kept, is_rooted)
            });
            taken.extend(kept);
        }
    }
    for machine in machines[1..].iter().chain(&machines[..1]) {
        let is_own = |index: &usize| match machine.cells.is_empty() {
            true => moves[*index].cause == Cause::Start || !taken.contains(index),
            false => has_say(&machine.edges, *index),
        };
        let kept = (0..moves.len()).filter(is_own).collect_vec();
        if !processes.is_empty()
            && machine.cells.is_empty()
            && kept.iter().all(|it| moves[*it].cause == Cause::Start)
        {
            continue;
        }
        let own = machine.cells.iter().map(|cell| &cells[*cell]).collect_vec();
        let names = machine.states.iter().skip(1).map(|state| {
            let parts = own
                .iter()
                .zip(state)
                .map(|(cell, it)| cell.describe(instance, &cell.values[*it], own.len() == 1));
            let (words, texts): (Vec<_>, Vec<_>) = parts.unzip();
            named(if own.is_empty() { "started".into() } else { words.join("_") }, texts.join(", "))
        });
        let name = own.iter().map(|cell| last_word(&cell.name)).take(3).join("_");
        processes.push(Process {
            name: if own.is_empty() { "always".into() } else { name },
            origin: own.first().copied().map(origin),
            places: own
                .iter()
                .map(|cell| Place { name: cell.name.clone(), keys: Vec::new() })
                .collect(),
            ..process(&machine.edges, names.collect(), moves, &kept, is_rooted)
        });
        taken.extend(kept);
    }
    processes
}

/// Whether a move does anything but leave each state after initialisation as it is.
fn has_say(edges: &[BTreeSet<(usize, StateId)>], index: usize) -> bool {
    edges.iter().zip(0..).skip(1).any(|(edges, state)| {
        !edges.range((index, 0)..=(index, ERROR)).map(|(_, target)| *target).eq([state])
    })
}

fn named(name: String, meaning: String) -> (String, String) {
    if name.len() <= LONGEST_NAME { (name, String::new()) } else { (String::new(), meaning) }
}

/// A process with no name yet. `edges` begins with the state before initialisation, which has no
/// entry in `names`, and which is left out unless `is_rooted`. Only the `kept` moves are used.
fn process(
    edges: &[BTreeSet<(usize, StateId)>],
    names: Vec<(String, String)>,
    moves: &[Move],
    kept: &[usize],
    is_rooted: bool,
) -> Process {
    let (mut alphabet, mut signals) = (indexmap::IndexSet::new(), vec![Vec::new(); moves.len()]);
    for &index in kept.iter().filter(|it| is_rooted || moves[**it].cause != Cause::Start) {
        let signal = |label: &crate::lts::Label| Signal {
            cause: moves[index].cause,
            label: label.clone(),
            way: None,
        };
        signals[index] =
            moves[index].labels.iter().map(|label| alphabet.insert_full(signal(label)).0).collect();
    }
    let skipped = StateId::from(!is_rooted);
    let state = |(edges, (name, meaning)): (&BTreeSet<(usize, StateId)>, _)| {
        let edges = edges.iter().flat_map(|(index, target)| {
            signals[*index].iter().map(move |signal| {
                (*signal, if *target == ERROR { ERROR } else { target - skipped })
            })
        });
        State { name, meaning, edges: edges.collect() }
    };
    let names = [("start".to_owned(), String::new())].into_iter().chain(names);
    let start = edges[0]
        .first()
        .filter(|_| !is_rooted)
        .map_or(0, |(_, target)| (target - skipped) as usize);
    let table = Table {
        start,
        states: edges.iter().zip(names).skip(skipped as usize).map(state).collect(),
    };
    Process {
        role: Role::Variable,
        name: String::new(),
        origin: None,
        places: Vec::new(),
        keys: Vec::new(),
        alphabet: alphabet.into_iter().collect(),
        table: Some(table),
        commands: None,
    }
}

fn listed(lead: &str, items: impl Iterator<Item = String>) -> Option<String> {
    Some(items.collect_vec())
        .filter(|it| !it.is_empty())
        .map(|it| format!("{lead} {}", it.join(", ")))
}

fn summary(
    cells: &[Cell],
    machines: &[Machine],
    members: &[Vec<Member>],
    is_split: bool,
) -> Vec<String> {
    let is_followed = |cell: &usize| machines.iter().any(|machine| machine.cells.contains(cell));
    let is_kept = |cell: &usize| is_followed(cell) || !members[*cell].is_empty();
    let describe = |cell: &usize| {
        let probed = format!(
            "whether each of {} arguments is in {}",
            members[*cell].len(),
            cells[*cell].name
        );
        is_followed(cell)
            .then(|| cells[*cell].summary())
            .into_iter()
            .chain((!members[*cell].is_empty()).then_some(probed))
    };
    let is_constant = |cell: &Cell| cell.level == cell::Level::Exact && cell.values.len() == 1;
    let (kept, dropped): (Vec<_>, Vec<_>) =
        (0..cells.len()).filter(|it| !is_constant(&cells[*it])).partition(is_kept);
    let lines = [
        listed("Keeps:", kept.iter().flat_map(describe)),
        listed("Drops:", dropped.iter().map(|cell| cells[*cell].name.clone())),
        is_split.then(|| "Some variables that affect each other are followed apart, to keep the processes small".into()),
    ];
    lines.into_iter().flatten().map(|line| line + ".").collect()
}

/// The assumptions, the remarks and the coverage that follow from how actions were analysed.
fn limits(
    analysis: &Analysis,
    machine: &crate::model::Machine,
    sample: &Sample,
    moves: &[Move],
) -> (Vec<String>, Vec<String>, Coverage) {
    let (labeller, mut coverage) = (&analysis.interpreter.instance.labeller, Coverage::default());
    let (mut partial, mut bare, mut silent) = (Vec::new(), Vec::new(), Vec::new());
    for (index, (action, labelling)) in machine.actions.iter().zip(&analysis.labellings).enumerate()
    {
        let stems = labelling.arguments.iter().map(|arguments| labeller.action(index, arguments));
        if labelling.results.is_none() || action.results.is_empty() {
            coverage.stems.extend(stems);
        }
        coverage
            .listed
            .extend(sample.steps[index].iter().map(|values| labeller.action(index, values)));
        let name = action.name.to_string();
        if labelling.hides_arguments {
            bare.push(name);
            continue;
        }
        silent.extend(labelling.results.is_none().then(|| name.clone()));
        if !labelling.is_complete || labelling.results.is_some() && !labelling.has_all_results {
            coverage.partial.insert(labeller.action(index, []).0[0]);
            partial.push(name);
        }
    }
    coverage.listed.extend(moves.iter().flat_map(|it| it.labels.iter().cloned()));
    let lead = format!(
        "only default values, and those of the first {} states, are shown in the labels of",
        sample.states
    );
    let (model, unsolved) =
        (analysis.interpreter.model, analysis.interpreter.instance.unsolved_constants().iter());
    let remarks = [
        listed(
            "Nothing is known of the constants",
            unsolved.map(|id| model.variables[*id].name.to_string()),
        ),
        listed("Labels leave out the arguments and results of", bare.into_iter()),
        listed("Labels leave out the results of", silent.into_iter()),
        listed(
            "Nothing is known of what is stored by",
            analysis.blurred().map(|it| machine.actions[it].name.to_string()),
        ),
    ];
    (
        listed(&lead, partial.into_iter()).into_iter().collect(),
        remarks.into_iter().flatten().map(|it| it + ".").collect(),
        coverage,
    )
}
