//! Candidates for a constant that is a total function on an infinite set, and so cannot be listed.

use super::Problem;
use super::listing::Window;
use crate::eval::evaluator::Evaluator;
use crate::eval::stop::Evaluated;
use crate::model::{BinaryOp, Expr, ExprKind, Value, VarId};

impl Evaluator<'_> {
    /// The function that the axioms define point by point, if they do, and else the constant ones.
    pub(super) fn infinite_functions(
        &mut self,
        problem: &Problem,
        variable: VarId,
        window: &mut Window,
    ) -> Evaluated<Vec<Value>> {
        let space = problem.conjuncts.iter().find_map(|conjunct| match conjunct.kind() {
            ExprKind::Binary(BinaryOp::In, name, space) if name.as_variable() == Some(variable) => {
                match space.kind() {
                    ExprKind::Binary(BinaryOp::Relations(kind), from, to) if kind.total => {
                        Some((kind, from, to))
                    }
                    _ => None,
                }
            }
            _ => None,
        });
        let Some((kind, from, to)) = space else { return Ok(Vec::new()) };
        let Some(keys @ Value::Closure(_)) = self.known(from) else { return Ok(Vec::new()) };
        let span = from.span().to(to.span());
        let pieces =
            problem.conjuncts.iter().filter_map(|conjunct| defined_pairs(conjunct, variable));
        let definition = pieces.reduce(|a, b| Expr::binary(BinaryOp::Union, a, b, span));
        if let Some(definition) =
            definition.filter(|_| problem.conjuncts.iter().any(|it| is_general_rule(it, variable)))
        {
            return Ok(vec![self.suspend(&definition)?]);
        }
        let (Ok(values), false) = (self.set_domain(to), kind.injective || kind.surjective) else {
            return Ok(Vec::new());
        };
        let values = self.list(&values, window)?;
        let values = self.filter(values, |this, value| this.is_member(value, to))?;
        let constant = |value| {
            let [keys, image] =
                [keys.clone(), Value::set(vec![value])].map(|set| Expr::literal(set, span));
            self.suspend(&Expr::binary(BinaryOp::CartesianProduct, keys, image, span))
        };
        values.into_iter().map(constant).collect()
    }
}

fn is_general_rule(axiom: &Expr, function: VarId) -> bool {
    matches!(axiom.kind(), ExprKind::Forall(..)) && defined_pairs(axiom, function).is_some()
}

/// The pairs that `f(a) = b`, or `∀x·P ⇒ f(a) = b`, puts in a function.
fn defined_pairs(axiom: &Expr, function: VarId) -> Option<Expr> {
    let (binder, equation) = match axiom.kind() {
        ExprKind::Forall(binder, body) => (Some(binder), body),
        _ => (None, axiom),
    };
    let ExprKind::Binary(BinaryOp::Equal, point, value) = equation.kind() else { return None };
    let ExprKind::Apply(name, arguments) = point.kind() else { return None };
    let key = arguments
        .first()
        .filter(|key| name.as_variable() == Some(function) && !key.mentions(function))?;
    let pair = Expr::new(ExprKind::Tuple(vec![key.clone(), value.clone()]), axiom.span());
    let pairs = binder.map_or_else(
        || ExprKind::Set(vec![pair.clone()]),
        |binder| ExprKind::SetOf(binder.clone(), pair.clone()),
    );
    Some(Expr::new(pairs, axiom.span()))
}
