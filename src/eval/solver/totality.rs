//! Whether an expression is sure to have a value.

use crate::eval::evaluator::Evaluator;
use crate::model::{BinaryOp, Expr, ExprKind, UnaryOp, Value};

impl Evaluator<'_> {
    /// The solver may pass over a total conjunct, since doing so hides no fault.
    pub fn is_total(&mut self, expr: &Expr) -> bool {
        if let Some(known) = self.totality.get(expr) {
            return *known;
        }
        // This is what a recursive routine finds when it meets itself.
        self.totality.insert(expr.clone(), false);
        let is_total = self.is_total_here(expr)
            && expr.children().into_iter().all(|child| self.is_total(child));
        self.totality.insert(expr.clone(), is_total);
        is_total
    }

    /// Whether it has a value whatever the unknowns are. A part that needs none may simply be tried.
    pub(super) fn is_safe(&mut self, expr: &Expr) -> bool {
        self.is_total_but_for(expr, &mut |this, part| this.eval(part).is_ok())
    }

    /// Whether it is total, given that the parts which pass a test have values.
    pub fn is_total_but_for(
        &mut self,
        expr: &Expr,
        has_value: &mut dyn FnMut(&mut Self, &Expr) -> bool,
    ) -> bool {
        self.is_total(expr)
            || has_value(self, expr)
            || (self.is_total_here(expr)
                && expr.bound_variables().is_empty()
                && expr.children().into_iter().all(|child| self.is_total_but_for(child, has_value)))
    }

    /// Whether it has a value wherever its operands do.
    pub fn is_total_here(&mut self, expr: &Expr) -> bool {
        use {BinaryOp::*, ExprKind as K, UnaryOp::*};
        match expr.kind() {
            K::Unary(op, _) => {
                !matches!(op, Min | Max | Head | Tail | IntersectAll | MergeAll | Inverse)
            }
            K::Binary(Divide(division), _, divisor) => {
                *division != crate::model::Division::NaturalModulo
                    && matches!(divisor.kind(), K::Literal(Value::Int(1..)))
            }
            K::Binary(op, ..) => !matches!(op, Power | NaturalPower | Merge | Compose | Iterate),
            K::Record { record, checked, .. } => {
                !checked || self.model.records[*record].invariant.is_none()
            }
            K::Map(entries) => entries.len() <= 1,
            K::Call(routine, _) => {
                let routine = &self.model.routines[*routine];
                routine.precondition.is_none() && self.is_total(&routine.body)
            }
            K::Literal(_) | K::Variable(_) | K::Values(_) | K::Is(..) | K::Field(..) => true,
            K::And(_) | K::Or(_) | K::If { .. } | K::Let { .. } | K::Slice { .. } => true,
            K::Tuple(_) | K::Set(_) | K::Seq(_) => true,
            K::Forall(..) | K::Exists(_) | K::SetOf(..) | K::SeqOf { .. } => true,
            _ => false,
        }
    }
}
