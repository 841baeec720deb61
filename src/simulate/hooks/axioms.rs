//! Tests the axioms that speak of what hooks supply.
//!
//! A universal axiom over an infinite set cannot be evaluated, but each of its instances can. They
//! are drawn from the samples and from the values in the state, so a breach is always a real one.

use std::cell::Cell;

use fastrand::Rng;
use itertools::Itertools;
use ustr::Ustr;

use super::{Hooks, breach};
use crate::check::{Finding, FindingKind};
use crate::diagnostic::Code;
use crate::eval::{Evaluator, Instance, Stop};
use crate::lts::FaultKind;
use crate::model::{BinaryOp, Condition, Expr, ExprKind, Model, Role, Type, Value, VarId};
use crate::simulate::engine::finding_of;
use crate::source::Span;

/// How many instances of each axiom are tried at the start, and after each step.
const AT_START: usize = 200;
const AT_EACH_STEP: usize = 4;

pub struct Watched {
    name: Ustr,
    whole: Expr,
    /// Those of its outermost universal quantifiers.
    variables: Vec<VarId>,
    claim: Expr,
    /// Whether only its instances can be evaluated.
    is_sampled: Cell<bool>,
}

/// Takes from the model the conjuncts that hooks must meet, unless they also decide other constants.
pub fn watch(model: &mut Model, hooked: &[VarId], promises: &[(Span, String)]) -> Vec<Watched> {
    let (mut watched, mut axioms) = (Vec::new(), std::mem::take(&mut model.axioms));
    let conjuncts = axioms.iter().flat_map(|axiom| axiom.expr.conjuncts());
    let fixed = conjuncts.filter_map(|conjunct| match conjunct.kind() {
        ExprKind::Binary(BinaryOp::Equal, name, value) if value.free_variables().is_empty() => {
            name.as_variable()
        }
        _ => None,
    });
    let fixed = fixed.collect_vec();
    for axiom in &mut axioms {
        let mut kept = Vec::new();
        for conjunct in axiom.expr.conjuncts() {
            let is_hooked = hooked.iter().any(|id| conjunct.mentions(*id));
            let is_open = |id: &VarId| {
                matches!(model.variables[*id].role, Role::Constant) && !fixed.contains(id)
            };
            if promises.iter().any(|it| it.0 == conjunct.span()) {
                model
                    .assumptions
                    .push(format!("`{}` is tested only by the result of each call", axiom.name));
                continue;
            }
            if !is_hooked || conjunct.free_variables().iter().any(is_open) {
                kept.push(conjunct.clone());
            }
            if is_hooked {
                let (name, whole, mut variables) = (axiom.name, conjunct.clone(), Vec::new());
                let claim = opened(conjunct, &mut variables);
                watched.push(Watched { name, whole, variables, claim, is_sampled: false.into() });
            }
        }
        axiom.expr = Expr::and(kept, axiom.expr.span());
    }
    model.axioms = axioms;
    watched
}

fn opened(expr: &Expr, variables: &mut Vec<VarId>) -> Expr {
    let ExprKind::Forall(binder, body) = expr.kind() else { return expr.clone() };
    variables.extend(&binder.variables);
    Expr::binary(BinaryOp::Implies, binder.condition.clone(), opened(body, variables), expr.span())
}

impl Hooks {
    /// Looks for a breach in the state where the evaluator stands. One state always gives one answer.
    pub fn broken_axiom(
        &self,
        instance: &Instance,
        evaluator: &mut Evaluator,
        is_start: bool,
    ) -> Option<Finding> {
        let mut random = Rng::with_seed(0);
        self.axioms.iter().find_map(|axiom| {
            if is_start {
                let whole = self.test(axiom, &axiom.whole, instance, evaluator, Vec::new());
                axiom.is_sampled.set(whole.is_err());
                if let Ok(outcome) = whole {
                    return outcome;
                }
            }
            if !axiom.is_sampled.get() {
                return None;
            }
            let pool = |id: &VarId| pool(instance, evaluator, *id, is_start);
            let (pools, mut is_tested) = (axiom.variables.iter().map(pool).collect_vec(), false);
            let rounds = if is_start { AT_START } else { AT_EACH_STEP };
            let found = (0..rounds).take_while(|_| !pools.is_empty()).find_map(|_| {
                let values = pools.iter().map(|pool| random.choice(pool).cloned());
                let values = values.collect::<Option<_>>()?;
                let outcome = self.test(axiom, &axiom.claim, instance, evaluator, values).ok()?;
                is_tested = true;
                outcome
            });
            if is_start {
                axiom.is_sampled.set(is_tested);
                instance.assume(match is_tested {
                    true => format!("`{}` is tested only on sample values", axiom.name),
                    false => format!("the hooks meet `{}`, which cannot be evaluated", axiom.name),
                });
            }
            found
        })
    }

    /// Gives the breach if there is one, and an error if the claim cannot be decided.
    fn test(
        &self,
        axiom: &Watched,
        claim: &Expr,
        instance: &Instance,
        evaluator: &mut Evaluator,
        values: Vec<Value>,
    ) -> Result<Option<Finding>, Stop> {
        let (model, bound) =
            (instance.model(), axiom.variables.iter().copied().zip(values).collect_vec());
        let condition = Condition::new(axiom.name, claim.clone());
        let mut finding = match evaluator.after(&bound, |it| it.check_condition(&condition)) {
            Ok(()) => return Ok(None),
            Err(Stop::Fault(failure)) => {
                self.attribute(finding_of(&failure.fault, failure.explanation()))
            }
            Err(Stop::Undecided(error)) if error.code == Code::Hook => breach(&error),
            Err(stop) => return Err(stop),
        };
        if finding.kind == FindingKind::Fault(FaultKind::Invariant) {
            finding.kind = FindingKind::Hook;
            finding.message = format!("the hooks break the axiom `{}`", axiom.name);
        }
        let show = |(id, value): &(VarId, Value)| {
            (model.variables[*id].name.to_string(), model.show_briefly(value))
        };
        finding.bindings = bound.iter().map(show).chain(finding.bindings).unique().collect();
        Ok(Some(finding))
    }
}

/// The values of a variable's type that the state holds, and its defaults at the start or for want of any.
fn pool(instance: &Instance, evaluator: &Evaluator, variable: VarId, is_start: bool) -> Vec<Value> {
    let (model, mut found) = (instance.model(), Vec::new());
    let wanted = &model.variables[variable].ty;
    for id in model.machine.iter().flat_map(|machine| &machine.variables) {
        if let Some(value) = evaluator.get(*id) {
            gather(value, &model.variables[*id].ty, wanted, &mut found);
        }
    }
    if is_start || found.is_empty() {
        found.extend(instance.default_values(wanted).0);
    }
    found.into_iter().unique().collect()
}

fn gather(value: &Value, ty: &Type, wanted: &Type, found: &mut Vec<Value>) {
    match ty {
        _ if ty == wanted => found.push(value.clone()),
        Type::Set { element, .. } => {
            value.parts().iter().for_each(|it| gather(it, element, wanted, found))
        }
        Type::Tuple(types) => {
            value.parts().iter().zip(types).for_each(|(it, ty)| gather(it, ty, wanted, found))
        }
        _ => {}
    }
}
