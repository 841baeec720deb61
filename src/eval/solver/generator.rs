//! The common case: a conjunct `pattern ∈ set` whose set is at hand gives the candidates itself.

use smallvec::SmallVec;

use super::domain::Domain;
use super::{Flow, Found, Mode, Problem};
use crate::eval::evaluator::{Evaluator, Slot};
use crate::eval::membership::is_tested_by_form;
use crate::eval::operator::entries_for;
use crate::eval::stop::Evaluated;
use crate::model::{BinaryOp, Expr, ExprKind, Type, Value, VarId};

/// Up to this many candidates, trying them all costs less than looking for a better source.
const FEW: f64 = 48.0;

type Unknowns = SmallVec<[VarId; 4]>;

impl<'m> Evaluator<'m> {
    /// Gives nothing if the conjunct is no such generator.
    pub(super) fn generate(
        &mut self,
        problem: &mut Problem,
        at: usize,
        found: Found<'_, 'm>,
    ) -> Option<Evaluated<Flow>> {
        let ExprKind::Binary(BinaryOp::In, pattern, set) = problem.conjuncts.get(at)?.kind() else {
            return None;
        };
        let is_last = at + 1 == problem.conjuncts.len();
        let mut unknowns = Unknowns::new();
        if (problem.is_forgiving && !is_last)
            || !self.is_pattern(pattern, problem.variables, &mut unknowns)
        {
            return None;
        }
        let domain = match set.kind() {
            ExprKind::Values(Type::Bool | Type::Carrier(_))
            | ExprKind::Binary(BinaryOp::Interval, ..) => self.set_domain(set).ok()?,
            _ if is_tested_by_form(set) => return None,
            _ => match self.eval(set) {
                Ok(Value::Set(items)) => Domain::Values(items),
                _ => return None,
            },
        };
        let most = if is_last { 100_000.0 } else { FEW };
        match &domain {
            Domain::Values(items) => {
                let key = if let ExprKind::Tuple(parts) = pattern.kind() {
                    self.known_key(parts)
                } else {
                    None
                };
                let items = key.map_or(&items[..], |key| entries_for(items, &key));
                let is_worth_it = is_last || unknowns.len() > 1 || items.len() as f64 <= most;
                is_worth_it.then(|| {
                    self.try_each(
                        problem,
                        at,
                        pattern,
                        &unknowns,
                        &mut items.iter().cloned(),
                        found,
                    )
                })
            }
            Domain::Numbers { low: Some(low), high: Some(high), .. } if domain.size() <= most => {
                Some(self.try_each(
                    problem,
                    at,
                    pattern,
                    &unknowns,
                    &mut (*low..=*high).map(Value::Int),
                    found,
                ))
            }
            _ => None,
        }
    }

    fn known_key(&mut self, parts: &[Expr]) -> Option<Value> {
        if let [key, _] = parts { self.known(key) } else { None }
    }

    /// Whether the term is a tree of tuples whose leaves are known or are unknowns of the problem.
    fn is_pattern(&mut self, term: &Expr, variables: &[VarId], unknowns: &mut Unknowns) -> bool {
        match term.kind() {
            ExprKind::Variable(id) if matches!(self.slots[id.index()], Slot::Unknown) => {
                unknowns.push(*id);
                variables.contains(id)
            }
            ExprKind::Tuple(parts) => {
                parts.iter().all(|part| self.is_pattern(part, variables, unknowns))
            }
            _ => self.known(term).is_some(),
        }
    }

    fn try_each(
        &mut self,
        problem: &mut Problem,
        at: usize,
        pattern: &Expr,
        unknowns: &[VarId],
        candidates: &mut dyn Iterator<Item = Value>,
        found: Found<'_, 'm>,
    ) -> Evaluated<Flow> {
        let mut configured = Vec::new();
        if problem.mode == Mode::Parameters && self.universe.has_domains {
            for &variable in unknowns {
                configured.push((variable, self.base_domain(variable, problem.mode)?));
            }
        }
        for candidate in candidates {
            self.tick(pattern.span())?;
            if problem.is_trusting {
                self.calls.forget();
            }
            let fits = self.unify(pattern, &candidate, problem.variables)?
                && configured
                    .iter()
                    .all(|(id, domain)| self.get(*id).is_some_and(|value| domain.contains(value)));
            let flow = if fits { self.search(problem, at + 1, found) } else { Ok(Flow::Continue) };
            unknowns.iter().for_each(|id| self.slots[id.index()] = Slot::Unknown);
            if flow? == Flow::Stop {
                return Ok(Flow::Stop);
            }
        }
        Ok(Flow::Continue)
    }

    /// Binds the unknowns that stand as leaves in a term. False if the term cannot have the value.
    pub(super) fn unify(
        &mut self,
        term: &Expr,
        value: &Value,
        variables: &[VarId],
    ) -> Evaluated<bool> {
        match term.kind() {
            ExprKind::Variable(id)
                if matches!(self.slots[id.index()], Slot::Unknown) && variables.contains(id) =>
            {
                self.set(*id, value.clone());
                self.has_type(value, &self.model.variables[*id].ty)
            }
            ExprKind::Tuple(parts) => {
                for (part, value) in parts.iter().zip(value.parts()) {
                    if !self.unify(part, value, variables)? {
                        return Ok(false);
                    }
                }
                Ok(matches!(value, Value::Tuple(values) if values.len() == parts.len()))
            }
            _ => Ok(self.known(term).is_none_or(|known| known == *value)),
        }
    }
}
