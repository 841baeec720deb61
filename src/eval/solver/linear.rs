//! Equations and inequalities that are linear in the part that holds the unknown.

use dashu::base::SquareRoot;
use dashu::integer::{IBig, UBig};
use dashu::rational::RBig;

use super::domain::Domain;
use super::narrow::Narrowing;
use crate::eval::evaluator::{Evaluator, Slot};
use crate::eval::stop::Target;
use crate::model::{BinaryOp, Division, Expr, ExprKind, UnaryOp, Value};

/// `factor × atom + rest`, where the rest lies between two ends, if it has them.
struct Linear {
    atom: Option<Expr>,
    factor: RBig,
    low: Option<RBig>,
    high: Option<RBig>,
}

impl Linear {
    fn between(low: Option<RBig>, high: Option<RBig>) -> Linear {
        Linear { atom: None, factor: RBig::ZERO, low, high }
    }

    fn constant(&self) -> Option<&RBig> {
        self.low.as_ref().filter(|_| self.atom.is_none() && self.low == self.high)
    }

    fn scaled(self, by: &RBig) -> Linear {
        let (low, high) =
            if *by < RBig::ZERO { (self.high, self.low) } else { (self.low, self.high) };
        Linear {
            atom: self.atom,
            factor: self.factor * by,
            low: low.map(|x| x * by),
            high: high.map(|x| x * by),
        }
    }
}

impl Evaluator<'_> {
    /// Narrows by `left op right`, where `op` is `<`, `≤` or `=`.
    pub(super) fn narrow_order(
        &mut self,
        left: &Expr,
        right: &Expr,
        op: BinaryOp,
        how: &mut Narrowing,
    ) -> Domain {
        let difference = self.combine(left, right, RBig::NEG_ONE, how);
        let least = (op == BinaryOp::Equal).then_some(RBig::ZERO);
        self.bound_atom(difference, least, Some(RBig::ZERO), op == BinaryOp::Less, how)
    }

    pub(super) fn invert_arithmetic(
        &mut self,
        term: &Expr,
        (low, high): (Option<i64>, Option<i64>),
        how: &mut Narrowing,
    ) -> Domain {
        let linear = self.linear(term, how);
        match &linear.atom {
            Some(atom) if atom == term => self.invert_square(term, high, how),
            _ => self.bound_atom(linear, low.map(RBig::from), high.map(RBig::from), false, how),
        }
    }

    fn invert_square(&mut self, term: &Expr, high: Option<i64>, how: &mut Narrowing) -> Domain {
        let ExprKind::Binary(BinaryOp::Multiply, left, right) = term.kind() else {
            return Domain::All;
        };
        let Some(high) =
            high.filter(|_| self.is_target(left, how.target) && self.is_target(right, how.target))
        else {
            return Domain::All;
        };
        let root =
            i64::try_from(UBig::from(high.max(0).unsigned_abs()).sqrt()).ok().map(|root| root + 1);
        Domain::Numbers { low: root.map(|root| -root), high: root, whole: false }
    }

    /// Narrows by `least ≤ term ≤ most`, or with `strict` by `term < most`.
    fn bound_atom(
        &mut self,
        term: Linear,
        least: Option<RBig>,
        most: Option<RBig>,
        strict: bool,
        how: &mut Narrowing,
    ) -> Domain {
        let Some(atom) = term.atom.filter(|_| !term.factor.is_zero()) else { return Domain::All };
        let end = |bound: Option<RBig>, rest: Option<RBig>| Some((bound? - rest?) / &term.factor);
        let (mut low, mut high) = (end(least, term.high), end(most, term.low));
        if term.factor < RBig::ZERO {
            std::mem::swap(&mut low, &mut high);
        }
        let whole = matches!(
            atom.kind(),
            ExprKind::Unary(UnaryOp::Card | UnaryOp::Length | UnaryOp::Floor, _)
        ) || (how.is_whole && self.is_target(&atom, how.target));
        let allowed = match (low, high) {
            (Some(low), Some(high)) if low == high => Domain::of(vec![Value::number(low)]),
            (low, high) => {
                let round = |end: RBig, up: bool| {
                    let step = if strict && whole && end.is_int() { IBig::ONE } else { IBig::ZERO };
                    let rounded = if up == whole { end.ceil() } else { end.floor() };
                    i64::try_from(if up { rounded + step } else { rounded - step }).ok()
                };
                let (low, high) = (
                    low.and_then(|low| round(low, true)),
                    high.and_then(|high| round(high, false)),
                );
                Domain::Numbers { low, high, whole }
            }
        };
        self.invert(&atom, allowed, how)
    }

    fn combine(&mut self, left: &Expr, right: &Expr, sign: RBig, how: &mut Narrowing) -> Linear {
        let (a, b) = (self.linear(left, how), self.linear(right, how).scaled(&sign));
        if let (Some(first), Some(second)) = (&a.atom, &b.atom)
            && !(self.is_target(first, how.target) && self.is_target(second, how.target))
        {
            return Linear::between(None, None);
        }
        let add = |a: Option<RBig>, b: Option<RBig>| Some(a? + b?);
        Linear {
            atom: a.atom.or(b.atom),
            factor: a.factor + b.factor,
            low: add(a.low, b.low),
            high: add(a.high, b.high),
        }
    }

    fn linear(&mut self, term: &Expr, how: &mut Narrowing) -> Linear {
        if let Some(value) = self.known(term) {
            return Linear::between(value.as_number(), value.as_number());
        }
        let term = self.resolve(term);
        match term.kind() {
            ExprKind::Binary(BinaryOp::Add, left, right) => {
                return self.combine(left, right, RBig::ONE, how);
            }
            ExprKind::Binary(BinaryOp::Subtract, left, right) => {
                return self.combine(left, right, RBig::NEG_ONE, how);
            }
            ExprKind::Unary(UnaryOp::Negate, operand) => {
                return self.linear(operand, how).scaled(&RBig::NEG_ONE);
            }
            ExprKind::Binary(
                op @ (BinaryOp::Multiply | BinaryOp::Divide(Division::Exact)),
                left,
                right,
            ) => {
                let (a, b) = (self.linear(left, how), self.linear(right, how));
                match (a.constant().cloned(), b.constant(), *op == BinaryOp::Multiply) {
                    (_, Some(by), true) => return a.scaled(by),
                    (_, Some(by), false) if !by.is_zero() => return a.scaled(&(RBig::ONE / by)),
                    (Some(by), _, true) => return b.scaled(&by),
                    _ => {}
                }
            }
            _ => {}
        }
        let is_other_point = matches!(term.kind(), ExprKind::Apply(..) | ExprKind::Field(..))
            && how.target.point.is_some()
            && !self.is_target(&term, how.target);
        if self.involves(&term, how.target) && !is_other_point {
            return Linear {
                atom: Some(term),
                factor: RBig::ONE,
                low: Some(RBig::ZERO),
                high: Some(RBig::ZERO),
            };
        }
        let (low, high) = self.range_of_other(&term, how.context);
        Linear::between(low.map(RBig::from), high.map(RBig::from))
    }

    /// The ends of a term over other unknowns.
    fn range_of_other(&mut self, term: &Expr, context: &[Expr]) -> (Option<i64>, Option<i64>) {
        match term.kind() {
            ExprKind::Unary(UnaryOp::Card | UnaryOp::Length | UnaryOp::Abs, _) => (Some(0), None),
            ExprKind::Variable(other) if matches!(self.slots[other.index()], Slot::Unknown) => {
                let base =
                    Domain::clone(&self.type_domain(&self.model.variables[*other].ty, false));
                let mut how = Narrowing::new(Target::whole(*other), &base);
                let mentioning = context.iter().filter(|condition| condition.mentions(*other));
                mentioning
                    .map(|condition| self.narrow(condition, true, &mut how))
                    .fold(base, Domain::meet)
                    .hull()
            }
            _ => (None, None),
        }
    }
}
