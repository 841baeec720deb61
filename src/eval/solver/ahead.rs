//! What the solver can say ahead of any state.

use itertools::Itertools;

use super::Mode;
use super::domain::Domain;
use super::listing::Window;
use super::narrow::Narrowing;
use crate::eval::evaluator::{Evaluator, MAX_WORK, Slot};
use crate::eval::stop::Target;
use crate::model::{Expr, Role, Value, VarId};

pub struct Candidates {
    pub allowed: Domain,
    /// All of `allowed`, or else the default values in it, sorted. Absent if they were not listed.
    pub values: Option<Vec<Value>>,
    pub is_complete: bool,
}

impl Evaluator<'_> {
    /// The values of a variable for which some conjuncts can hold. `context` has each variable that
    /// they read, with its value if that is known. Default values are listed only if there
    /// are integers to sample with.
    pub fn candidates_ahead(
        &mut self,
        variable: VarId,
        conjuncts: &[Expr],
        context: &[(VarId, Option<Value>)],
        is_parameter: bool,
        most: usize,
        sample_with: Option<(i64, i64)>,
    ) -> Candidates {
        self.allow_work(MAX_WORK);
        self.scoped(|this| {
            context.iter().for_each(|(id, value)| {
                this.bind(*id, value.clone().map_or(Slot::Unknown, Slot::Known))
            });
            let base = this
                .base_domain(variable, if is_parameter { Mode::Parameters } else { Mode::Choice });
            // A domain that depends on the state gives no candidates ahead of it.
            let Ok(base) = base else {
                return Candidates { allowed: Domain::All, values: None, is_complete: false };
            };
            let allowed = this.narrowed(variable, Domain::clone(&base), conjuncts);
            let mut window = Window::choice(sample_with.unwrap_or(this.universe.integers));
            let is_listed = allowed.size() <= most as f64
                || (sample_with.is_some() && !window.covers(&allowed));
            let values = if is_listed { this.list(&allowed, &mut window).ok() } else { None };
            let is_complete = values.is_some() && !window.is_partial;
            Candidates {
                allowed,
                values: values.map(|values| values.into_iter().sorted().collect()),
                is_complete,
            }
        })
    }

    fn narrowed(&mut self, variable: VarId, base: Domain, conjuncts: &[Expr]) -> Domain {
        let mut how = Narrowing::new(Target::whole(variable), &base);
        how.context = conjuncts;
        let mentioning = conjuncts.iter().filter(|conjunct| conjunct.mentions(variable));
        self.purely(|this| {
            mentioning
                .map(|conjunct| this.narrow(conjunct, true, &mut how))
                .fold(base, Domain::meet)
        })
    }

    /// `chosen` has the constants that differ between valuations.
    pub(in crate::eval) fn declared_domain(&mut self, variable: VarId, chosen: &[VarId]) -> Domain {
        let model = self.model;
        let invariants =
            model.machine.iter().flat_map(|machine| &machine.invariants).chain(&model.axioms);
        let conditions =
            invariants.filter(|invariant| !invariant.is_theorem).map(|invariant| &invariant.expr);
        let conjuncts = conditions
            .chain(&model.bounds.constraint)
            .flat_map(Expr::conjuncts)
            .cloned()
            .collect_vec();
        let open = model
            .variables
            .iter()
            .filter(|(_, other)| matches!(other.role, Role::State))
            .map(|(id, _)| id);
        let open = open.chain(chosen.iter().copied()).collect_vec();
        self.allow_work(MAX_WORK / 100);
        self.scoped(|this| {
            open.into_iter().for_each(|id| this.bind(id, Slot::Unknown));
            let base = Domain::clone(&this.type_domain(&model.variables[variable].ty, false));
            let whole = this.narrowed(variable, base, &conjuncts);
            let Some(fields) = whole.as_tuples() else { return whole };
            let mentioning = conjuncts.iter().filter(|conjunct| conjunct.mentions(variable));
            this.purely(|this| {
                mentioning.fold(fields, |domain, conjunct| {
                    this.narrow_by(conjunct, Target::whole(variable), domain)
                })
            })
        })
    }
}

impl Domain {
    fn as_tuples(&self) -> Option<Domain> {
        match self {
            Domain::Tuples(..) => Some(self.clone()),
            Domain::Typed(_, inner) => inner.as_tuples(),
            _ => None,
        }
    }

    pub(super) fn untyped(&self) -> &Domain {
        if let Domain::Typed(_, inner) = self { inner.untyped() } else { self }
    }

    pub fn is_integers(&self) -> bool {
        match self.untyped() {
            Domain::Values(values) => values.iter().all(|value| matches!(value, Value::Int(_))),
            other => matches!(other, Domain::Numbers { whole: true, .. }),
        }
    }

    pub(super) fn is_collections(&self) -> bool {
        matches!(
            self.untyped(),
            Domain::Sets { .. } | Domain::Relations { .. } | Domain::Sequences { .. }
        )
    }

    /// Whether it has only sets of pairs that are functions.
    pub fn is_functional(&self) -> bool {
        matches!(self.untyped(), Domain::Relations { kind, .. } if kind.functional)
    }

    /// Whether it has only relations with one and the same domain.
    pub fn is_total(&self) -> bool {
        matches!(self.untyped(), Domain::Relations { kind, .. } if kind.total)
    }

    /// As [`Domain::contains`], and also testing what is said of functions.
    pub fn admits_exactly(&self, value: &Value) -> bool {
        let keys = || value.parts().iter().map(|pair| pair.parts().first()).dedup().count();
        let is_total = |all: &Domain| all.size() == keys() as f64;
        self.contains(value)
            && (!self.is_functional() || keys() == value.parts().len())
            && !matches!(self.untyped(), Domain::Relations { keys, kind, .. } if kind.total && !is_total(keys))
    }

    /// The length of the longest of these sequences, if there is one.
    pub fn most_elements(&self) -> Option<i64> {
        match self.untyped() {
            Domain::Sequences { extent, .. } => i64::try_from(extent.1).ok(),
            Domain::Values(values) => values.iter().map(|value| value.parts().len() as i64).max(),
            _ => None,
        }
    }

    /// The values, if they are at hand and no more than `most`.
    pub fn scalars(&self, most: usize) -> Option<Vec<Value>> {
        match self.untyped() {
            _ if self.size() > most as f64 => None,
            Domain::Values(values) => Some(values.to_vec()),
            Domain::Numbers { low, high, .. } => {
                Some(((*low)?..=(*high)?).map(Value::Int).collect())
            }
            Domain::Tuples(None, parts) => {
                let lists: Option<Vec<_>> = parts.iter().map(|part| part.scalars(most)).collect();
                Some(
                    lists?
                        .into_iter()
                        .multi_cartesian_product()
                        .map(|parts| Value::Tuple(parts.into()))
                        .collect(),
                )
            }
            _ => None,
        }
    }
}
