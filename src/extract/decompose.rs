//! Builds the network of an exact extraction.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::local::{Entry, Local};
use super::logic::Valuer;
use super::merge::merge;
use super::naming::Naming;
use super::network::{Command, Commands, Index, Network, Process, Role, Signal, State, Table};
use super::partition::{Share, partition};
use super::reach::Reach;
use super::rules::{Cause, Conjunct, Rules};
use crate::eval::Instance;
use crate::ground::{Op, Term, Terms};
use crate::lts::{ERROR, StateId};

/// LTSA expands each command at each combination of the indices, reachable or not.
const MOST_COMBINATIONS: f64 = 70_000.0;
const MOST_EXPANDED: f64 = 1_000_000.0;

const MOST_CASE_SPLITS: usize = 2;
/// A state with no name says this many of the valuations that it stands for.
const MOST_SHOWN: usize = 3;

const MOST_PROCESSES: usize = 3_000;

/// What it takes to find that a process has too many states to list.
const UNLISTED_COST: u64 = 500_000;
/// Rewriting a term costs as much as evaluating it this many times.
const REWRITING_COST: u64 = 15;
const TOO_TANGLED: &str = "it has too many parts that depend on each other";

/// The error says why the machine cannot be written so. If `merges`, the parts that a guard ties
/// together become one process instead of having a coordinator. The rules must have been pruned
/// by `reach`, if that is given. `budget` is in terms evaluated.
pub fn decompose(
    instance: &Instance,
    mut rules: Rules,
    reach: Option<&Reach>,
    merges: bool,
    budget: u64,
) -> Result<Network, String> {
    let (shares, locals) = settle(&mut rules, reach, merges, budget)?;
    let growing = rules.events.iter().find_map(|event| match event.cause {
        Cause::Overflow(name) => Some(name),
        _ => None,
    });
    if let Some(name) = growing {
        return Err(format!("nothing shows that `{name}` is bounded"));
    }
    let (mut processes, mut proved) = (Vec::new(), rules.proved.clone());
    let is_idle = |share: &Share| {
        let only_starts = share.signals.iter().all(|(signal, _)| signal.cause == Cause::Start);
        shares.len() > 1 && share.slots.is_empty() && only_starts
    };
    let mut merging = budget / 2;
    for (share, local) in shares.iter().zip(locals).filter(|(share, _)| !is_idle(share)) {
        let process = process(instance, &mut rules, share, local, &mut merging)?;
        match process.alphabet.is_empty() && share.role != Role::Variable {
            true => proved.extend(
                share.reasons.iter().filter(|it| share.invariants.contains(&it.term)).cloned(),
            ),
            false => processes.push(process),
        }
    }
    let proved = proved.iter().filter_map(|it| Some((it.name?.to_string(), it.span)));
    let proved = proved.sorted_by_key(|(_, span)| *span).unique().collect();
    Ok(Network { processes, proved, has_cuts: rules.has_cuts(), terms: rules.terms })
}

/// Drops the events that some process never allows, which may untie others, until none is left.
fn settle(
    rules: &mut Rules,
    reach: Option<&Reach>,
    merges: bool,
    budget: u64,
) -> Result<(Vec<Share>, Vec<Option<Local>>), String> {
    let mut spent = 0;
    let states = reach.map_or(0, |reach| reach.states.len());
    loop {
        let shares = partition(rules, merges);
        let duties: usize = shares.iter().map(|share| share.duties.len()).sum();
        spent += REWRITING_COST * duties as u64;
        if shares.len() > MOST_PROCESSES {
            return Err(TOO_TANGLED.into());
        }
        let mut valuers = [(); 2].map(|()| Valuer::new(&rules.terms, rules.slots.len()));
        let mut locals = Vec::new();
        for share in &shares {
            let left = budget.saturating_sub(spent);
            let local = share.explore(rules, reach, &mut valuers, left);
            if valuers[0].work() + valuers[1].work() > left {
                return Err(TOO_TANGLED.into());
            }
            spent += (states * share.slots.len()) as u64;
            spent += local
                .as_ref()
                .map_or(UNLISTED_COST, |it| (it.rows.len() * share.signals.len()) as u64);
            locals.push(local);
        }
        spent += valuers[0].work() + valuers[1].work() + 100 * rules.events.len() as u64;
        let dead: FxHashSet<_> = locals.iter().flatten().flat_map(|local| &local.dead).collect();
        if dead.is_empty() {
            return Ok((shares, locals));
        }
        let affordable = budget.saturating_sub(spent) / REWRITING_COST;
        spent += REWRITING_COST * rules.weight(affordable).ok_or(TOO_TANGLED)?;
        let mut positions = 0..;
        rules.events.retain(|_| positions.next().is_some_and(|it| !dead.contains(&it)));
        rules.fix_constants();
    }
}

fn process(
    instance: &Instance,
    rules: &mut Rules,
    share: &Share,
    local: Option<Local>,
    merging: &mut u64,
) -> Result<Process, String> {
    let naming = Naming::new(instance, rules, share);
    let mut kept = (0..share.signals.len()).collect_vec();
    let table = local.as_ref().map(|local| table(&naming, share.role, local, &mut kept, merging));
    let (name, origin) = title(instance, rules, share, naming.variables());
    let Naming { keys, places, aliases, .. } = naming;
    let is_minimised = kept.len() < share.signals.len();
    let is_worthwhile =
        table.as_ref().is_none_or(|table| table.states.len() > if is_minimised { 8 } else { 1 });
    let commands = is_worthwhile.then(|| commands(rules, share, local.as_ref(), aliases)).flatten();
    if table.is_none() && commands.is_none() {
        let names =
            places.iter().map(|place| format!("`{}`", place.name)).unique().take(4).join(", ");
        return Err(format!("one process would need too many states, for {names}"));
    }
    // Commands follow every slot, so they need the signals that a minimised table does without.
    let table = table.filter(|_| !is_minimised || commands.is_none());
    let alphabet: Vec<Signal> = match commands.is_some() {
        true => share.signals.iter().map(|(signal, _)| signal.clone()).collect(),
        false => kept.iter().map(|signal| share.signals[*signal].0.clone()).collect(),
    };
    Ok(Process { role: share.role, name, origin, places, keys, alphabet, table, commands })
}

type Origin = Option<(String, crate::source::Span)>;

fn title(instance: &Instance, rules: &Rules, share: &Share, variables: String) -> (String, Origin) {
    let model = instance.model();
    let reason = share.reasons.iter().min_by_key(|reason| reason.span);
    let action_of = |reason: &Conjunct| {
        let holders = share.duties.keys().map(|event| &rules.events[*event]);
        let mut holders =
            holders.filter(|it| it.guards.contains(reason) || it.checks.contains(reason));
        holders.find_map(|event| match event.cause {
            Cause::Action(action) => Some(model.machine.as_ref()?.actions[action].name.to_string()),
            _ => None,
        })
    };
    match (reason, share.slots.first()) {
        (Some(reason), _) => match (share.role, reason.name, action_of(reason)) {
            (Role::Monitor, Some(name), _) => {
                (name.to_string(), Some((name.to_string(), reason.span)))
            }
            (Role::Monitor, None, action) => {
                let action = action.unwrap_or_else(|| "invariant".into());
                (format!("check_{action}"), Some((format!("A check in {action}"), reason.span)))
            }
            (.., Some(action)) => {
                (format!("guard_{action}"), Some((format!("The guard of {action}"), reason.span)))
            }
            _ => (format!("bound_{variables}"), None),
        },
        (None, Some(slot)) => (
            variables,
            Some((String::new(), model.variables[rules.slots[slot.index()].variable].span)),
        ),
        (None, None) => ("always".into(), None),
    }
}

/// Leaves in `kept` the signals that the table has a say in.
fn table(
    naming: &Naming,
    role: Role,
    local: &Local,
    kept: &mut Vec<usize>,
    merging: &mut u64,
) -> Table {
    let edges = |row: &[Entry], kept: &[usize]| {
        let targets = kept.iter().enumerate().map(|(new, old)| (new, row[*old].iter().flatten()));
        targets.flat_map(|(signal, all)| all.map(move |target| (signal, *target))).collect()
    };
    if role == Role::Variable {
        let state = |(values, row): (_, &Vec<Entry>)| {
            let (name, meaning) = naming.state(values);
            State { name, meaning, edges: edges(row, kept) }
        };
        return Table {
            start: local.start,
            states: local.states.iter().zip(&local.rows).map(state).collect(),
        };
    }
    let (classes, rows) = merge(&local.rows, merging);
    kept.retain(|signal| {
        let matters = |(row, state): (&Vec<Entry>, StateId)| {
            row[*signal].as_ref().is_some_and(|it| it[..] != [state])
        };
        rows.iter().zip(0..).any(matters)
    });
    let names = naming.classes(&local.states, &classes, rows.len());
    let state = |((name, row), class): ((String, &Vec<Entry>), StateId)| {
        let members =
            local.states.iter().zip(&classes).filter(|(_, own)| name.is_empty() && **own == class);
        let mut members =
            members.flat_map(|(values, _)| values).map(|values| naming.meaning(values));
        let meaning = members.by_ref().take(MOST_SHOWN).join("; or ")
            + members.next().map_or("", |_| "; ...");
        State { name, meaning, edges: edges(row, kept) }
    };
    let states = names.into_iter().zip(&rows).zip(0..).map(state).collect();
    Table { start: classes[local.start] as usize, states }
}

fn commands(
    rules: &mut Rules,
    share: &Share,
    local: Option<&Local>,
    aliases: Vec<String>,
) -> Option<Commands> {
    let index = |(position, name): (usize, String)| {
        let slot = &rules.slots[share.slots[position].index()];
        let values =
            local.iter().flat_map(|local| local.states.iter().flatten()).map(|it| it[position]);
        let (low, high) = values.minmax().into_option().unwrap_or((slot.low, slot.high));
        Index { name, term: slot.term, kind: slot.kind, low, high }
    };
    let indices = aliases.into_iter().enumerate().map(index).collect_vec();
    let size: f64 = indices.iter().map(|it| f64::from(it.high) - f64::from(it.low) + 1.0).product();
    let count: usize = share.signals.iter().map(|(_, events)| events.len()).sum();
    if indices.is_empty() || size > MOST_COMBINATIONS || size * count as f64 > MOST_EXPANDED {
        return None;
    }
    let mut commands = Vec::new();
    for (signal, (_, events)) in share.signals.iter().enumerate() {
        let errs = |row: &Vec<Entry>| row[signal].iter().flatten().contains(&ERROR);
        let may_err = local.is_none_or(|local| local.rows.iter().any(errs));
        for event in events {
            let (seen, terms) = (share.seen(rules, *event), &mut rules.terms);
            let mut values = indices.iter().map(|index| index.term).collect_vec();
            seen.duty.updates.iter().for_each(|(position, term)| values[*position] = *term);
            let mut after: FxHashMap<_, _> =
                indices.iter().map(|it| it.term).zip(values.clone()).collect();
            let invariants = share.invariants.iter().filter(|_| !seen.is_start);
            let changed = invariants.map(|it| (*it, terms.substitute(*it, &mut after)));
            let changed = changed.filter(|(old, new)| old != new).map(|(_, new)| new).collect_vec();
            let check = terms.and(seen.duty.checks.into_iter().chain(changed));
            let guard = terms.and(seen.context.into_iter().chain(seen.duty.guards));
            let check = if may_err { check } else { Term::TRUE };
            add_cases(
                terms,
                Command { signal, guard, check, values },
                MOST_CASE_SPLITS,
                &mut commands,
            );
        }
    }
    Some(Commands {
        indices,
        start: rules.start.as_ref().map(|start| share.project(start)),
        commands,
    })
}

/// FSP has no conditional expression, so a conditional update reads best as two commands.
fn add_cases(terms: &mut Terms, command: Command, depth: usize, commands: &mut Vec<Command>) {
    let condition = command.values.iter().find_map(|value| match terms.op(*value) {
        Op::If(condition, ..) if depth > 0 => Some(*condition),
        _ => None,
    });
    let Some(condition) = condition else {
        return commands.extend((command.guard != Term::FALSE).then_some(command));
    };
    for (holds, truth) in [(condition, Term::TRUE), (terms.not(condition), Term::FALSE)] {
        let mut known = FxHashMap::from_iter([(condition, truth)]);
        let values = command.values.iter().map(|it| terms.substitute(*it, &mut known)).collect();
        let [guard, check] =
            [command.guard, command.check].map(|it| terms.substitute(it, &mut known));
        let case = Command { guard: terms.and([guard, holds]), check, values, ..command };
        add_cases(terms, case, depth - 1, commands);
    }
}
