//! Guesses a start: the least state that meets the invariant and lets the most actions fire.

use indexmap::IndexSet;
use itertools::Itertools;

use super::evaluator::Evaluator;

use super::step::{Firing, Writes, guard_of};
use crate::diagnostic::{Code, Diagnostic};
use crate::model::{Guess, Machine, Model, Type, Value, VarId};

const MOST_CANDIDATES: usize = 2_000;
const MOST_TRIED: usize = 48;
const SEARCH_WORK: u64 = 1_000_000;
/// For trying all the candidates. Once it is spent, the best so far stands.
const TRIAL_WORK: u64 = 2_000_000;

/// How far each candidate is explored, in states and in steps.
const MOST_STATES: usize = 64;
const MOST_STEPS: usize = 4_000;

impl Evaluator<'_> {
    /// The other state variables must have their values already.
    pub(super) fn guess(&mut self, machine: &Machine, guess: &Guess) -> Result<Writes, Diagnostic> {
        let invariants = machine.invariants.iter().filter(|invariant| !invariant.is_theorem);
        let conjuncts =
            invariants.flat_map(|invariant| invariant.expr.conjuncts()).cloned().collect_vec();

        let before = self.universe.checkpoint();
        self.ration(SEARCH_WORK / 4);
        let mut candidates = Vec::from_iter(self.emptiest(&guess.variables));
        self.ration(SEARCH_WORK);
        let found = self.solutions(&guess.variables, &conjuncts, MOST_CANDIDATES, SEARCH_WORK);
        candidates.extend(found.values);
        let model = self.model;
        candidates.sort_by_cached_key(|values| {
            let weights = values
                .iter()
                .zip(&guess.variables)
                .map(|(value, id)| weight(model, value, &model.variables[*id].ty));
            weights.fold((0, 0), add)
        });
        let mut best: Option<(usize, Writes)> = None;
        self.ration(TRIAL_WORK);
        for values in candidates.into_iter().take(MOST_TRIED) {
            let writes: Writes = guess.variables.iter().copied().zip(values).collect();
            let fired = self.after(&writes, |this| this.count_live_actions(machine));
            if best.as_ref().is_none_or(|(most, _)| fired > *most) {
                best = Some((fired, writes));
            }
            if fired == machine.actions.len() {
                break;
            }
        }
        self.ration(u64::MAX);
        // The start is one assumption, and replaces those that went into finding it.
        self.universe.restore(before);
        best.map(|(_, writes)| writes).ok_or_else(|| {
            let code = if found.is_complete && !found.is_sampled {
                Code::NoStart
            } else {
                Code::Undecided
            };
            Diagnostic::error(
                code,
                format!(
                    "{} has no start, and no state was found that meets its invariant",
                    machine.name
                ),
            )
            .at(machine.span)
            .help("add an `init` clause, or set `initial` in statelift.toml")
        })
    }

    /// The state whose collections are all empty, if it meets the invariant. Large types can hide it
    /// from the solver.
    fn emptiest(&mut self, variables: &[VarId]) -> Option<Vec<Value>> {
        let least = |id: &VarId| {
            let domain = self.type_domain(&self.model.variables[*id].ty, false);
            Some((*id, self.least(&domain)?))
        };
        let writes: Writes = variables.iter().map(least).collect::<Option<_>>()?;
        self.after(&writes, |this| {
            this.broken_invariants().is_empty().then(|| this.values_of(variables))
        })
    }

    /// How many actions fire in the first few states from the current one.
    fn count_live_actions(&mut self, machine: &Machine) -> usize {
        let guards = machine.actions.iter().map(guard_of).collect_vec();
        let mut states = IndexSet::from([self.values_of(&machine.variables)]);
        let (mut is_live, mut firing, mut steps) =
            (vec![false; guards.len()], Firing::default(), 0);
        for next in 0..MOST_STATES {
            let Some(state) =
                states.get_index(next).filter(|_| steps < MOST_STEPS && is_live.contains(&false))
            else {
                break;
            };
            let state: Writes =
                machine.variables.iter().copied().zip(state.iter().cloned()).collect();
            self.after(&state, |this| {
                for (index, action) in machine.actions.iter().enumerate() {
                    this.fire(action, &guards[index], &mut firing);
                    steps += firing.steps.len();
                    for writes in
                        firing.steps.iter().flat_map(|step| &step.outcome).take(MOST_STATES)
                    {
                        this.after(writes, |this| {
                            if this.broken_invariants().is_empty() {
                                is_live[index] = true;
                                states.insert(this.values_of(&machine.variables));
                            }
                        });
                    }
                }
            });
        }
        is_live.into_iter().filter(|is_live| *is_live).count()
    }
}

fn add(a: (u64, u64), b: (u64, u64)) -> (u64, u64) {
    (a.0.saturating_add(b.0), a.1.saturating_add(b.1))
}

/// How far a value is from the least of its type: first by the size of its collections, then by
/// the size of its numbers and the position of its alternatives in their declarations.
fn weight(model: &Model, value: &Value, ty: &Type) -> (u64, u64) {
    let parts = |types: &mut dyn Iterator<Item = &Type>| {
        value.parts().iter().zip(types).map(|(part, ty)| weight(model, part, ty)).fold((0, 0), add)
    };
    match (ty, value) {
        (_, Value::Nil) => (0, 0),
        (Type::Named(named), _) => weight(model, value, &model.types[*named].base),
        (Type::Union(members), _) => {
            let holds = |member: &Type| match value {
                Value::Symbol(name) => model.type_includes(member, |ty| *ty == Type::Symbol(*name)),
                Value::Record(id, _) => *member == Type::Record(*id),
                _ => !matches!(
                    member,
                    Type::Nil | Type::Symbol(_) | Type::Record(_) | Type::Named(_) | Type::Union(_)
                ),
            };
            let position = members.iter().position(holds);
            let inner = position.map_or((value.parts().len() as u64, 0), |position| {
                weight(model, value, &members[position])
            });
            add(inner, (0, 1 + position.unwrap_or(0) as u64))
        }
        (_, Value::Bool(truth)) => (0, u64::from(*truth)),
        (_, Value::Int(integer)) => {
            (0, integer.unsigned_abs().saturating_mul(2).saturating_add(u64::from(*integer < 0)))
        }
        (Type::Record(id), _) => {
            parts(&mut model.records[*id].fields.iter().map(|field| &field.ty))
        }
        (Type::Tuple(types), _) => parts(&mut types.iter()),
        (Type::Set { element, .. } | Type::Seq { element, .. }, _) => {
            add((value.parts().len() as u64, 0), parts(&mut std::iter::repeat(&**element)))
        }
        (Type::Map { key, value: range, .. }, _) => {
            let entry = Type::Tuple(vec![Type::clone(key), Type::clone(range)]);
            add((value.parts().len() as u64, 0), parts(&mut std::iter::repeat(&entry)))
        }
        _ => (0, 0),
    }
}
