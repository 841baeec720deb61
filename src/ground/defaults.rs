//! The ends that a condition puts on an integer, and the default values where those leave it open.

use itertools::Itertools;

use super::candidates::{Purpose, mentions_any, sure};
use super::execute::{Executor, Lowered};
use super::operator::MOST_CASES;
use super::symbolic::{Class, Guarded, Symbolic};
use super::term::{Kind, Term};
use crate::model::{BinaryOp, Expr, ExprKind, UnaryOp, Value, VarId};

/// The ends that comparisons put on an integer.
#[derive(Default)]
pub struct Ends {
    pub lows: Vec<Term>,
    pub highs: Vec<Term>,
}

impl Executor<'_> {
    /// Gives nothing unless the variable is an integer.
    pub fn ends(
        &mut self,
        variable: VarId,
        open: &[VarId],
        conjuncts: &[Expr],
    ) -> Lowered<Option<Ends>> {
        let fixed = self.static_candidates(variable, conjuncts, Purpose::Truth, None)?.allowed;
        if !fixed.is_integers() {
            return Ok(None);
        }
        let (mut ends, (low, high)) = (Ends::default(), fixed.hull());
        ends.lows.extend(low.and_then(super::term::small).map(|low| self.terms.integer(low)));
        ends.highs.extend(high.and_then(super::term::small).map(|high| self.terms.integer(high)));
        for (bound, is_upper, gap) in
            conjuncts.iter().filter_map(|conjunct| comparison(conjunct, variable, open))
        {
            let (value, _) = self.tentatively(|this| this.eval(bound))?;
            if self.terms.class(&value) != Some(Class::Scalar(Kind::Int)) {
                return Ok(None);
            }
            let (bound, gap) = (self.terms.term(&value), self.terms.integer(gap));
            if is_upper { &mut ends.highs } else { &mut ends.lows }
                .push(self.terms.add(bound, gap));
        }
        Ok(Some(ends))
    }

    /// The default values, where it is sure that the solver takes the same in every state.
    pub fn sample(
        &mut self,
        variable: VarId,
        open: &[VarId],
        conjuncts: &[Expr],
        purpose: Purpose,
    ) -> Lowered<Option<Vec<Guarded>>> {
        let mut has_moving_end = false;
        for conjunct in conjuncts
            .iter()
            .filter(|conjunct| conjunct.mentions(variable) && !is_exclusion(conjunct))
        {
            let alone = |this: &mut Self| this.constant_inputs(conjunct).is_some();
            if !self.with(variable, Some(Symbolic::Const(Value::Unit)), alone) {
                has_moving_end = true;
                if comparison(conjunct, variable, open).is_none() {
                    return Ok(None);
                }
            }
        }
        let candidates = match has_moving_end {
            false => match self
                .static_candidates(variable, conjuncts, purpose, Some(self.instance.integers()))?
                .values
            {
                Some(values) => sure(&values),
                // The solver tries every value of a range that is too wide to be listed here.
                None => return Ok(None),
            },
            true => match self.ends(variable, open, conjuncts)? {
                Some(ends) if let Some(window) = self.window(&ends) => window,
                _ => return Ok(None),
            },
        };
        let mut reached = vec![self.path()];
        for conjunct in conjuncts.iter().filter(|conjunct| !mentions_any(conjunct, open)) {
            reached.push(self.tentatively(|this| this.test(conjunct))?.0);
        }
        let reached = self.terms.and(reached);
        self.sampled.push(reached);
        self.evaluator.assume_defaults(variable, None);
        Ok(Some(candidates))
    }

    /// The default integers, where one end comes from the state and there is no other.
    fn window(&mut self, ends: &Ends) -> Option<Vec<Guarded>> {
        const RUN: i64 = 4;
        let (default_low, default_high) = self.instance.integers();
        let (known, sign, default) = match (ends.lows.is_empty(), ends.highs.is_empty()) {
            (false, true) => (&ends.lows, 1, default_high),
            (true, false) => (&ends.highs, -1, default_low),
            _ => return None,
        };
        // Mirrored so that the known end is always the lower one.
        let mirror = self.terms.integer(sign);
        let mirrored = known.iter().map(|end| self.terms.multiply(*end, mirror)).collect_vec();
        let end = mirrored.into_iter().reduce(|a, b| {
            let is_less = self.terms.less(a, b);
            self.terms.branch(is_less, b, a)
        })?;
        let ((least, most), default) =
            (self.facts.range(&self.terms, end), default * i64::from(sign));
        let last = if most > default { most + RUN - 1 } else { default };
        let candidate = |value: i64| {
            let (limit, nearest) =
                (self.terms.integer(default as i32), self.terms.integer((value - RUN) as i32));
            let beyond = [self.terms.less(limit, end), self.terms.less(nearest, end)];
            (
                if value <= default { Term::TRUE } else { self.terms.and(beyond) },
                Symbolic::Const(Value::Int(value * i64::from(sign))),
            )
        };
        (last - least < MOST_CASES as i64 && super::term::small(last).is_some())
            .then(|| (least..=last).map(candidate).collect())
    }
}

/// A condition that only rules values out, which tells the solver nothing.
fn is_exclusion(condition: &Expr) -> bool {
    match condition.kind() {
        ExprKind::Binary(op, ..) => matches!(op, BinaryOp::NotIn | BinaryOp::NotEqual),
        ExprKind::Unary(UnaryOp::Not, inner) => {
            matches!(inner.kind(), ExprKind::Binary(BinaryOp::In | BinaryOp::Equal, ..))
        }
        _ => false,
    }
}

/// Reads a conjunct as a bound on a variable: the bound, whether it is the upper one, and what to
/// add to it to get the last value allowed.
fn comparison<'e>(
    conjunct: &'e Expr,
    variable: VarId,
    open: &[VarId],
) -> Option<(&'e Expr, bool, i32)> {
    let ExprKind::Binary(op, left, right) = conjunct.kind() else { return None };
    let (is_less, is_strict) = match op {
        BinaryOp::Less | BinaryOp::LessEqual => (true, *op == BinaryOp::Less),
        BinaryOp::Greater | BinaryOp::GreaterEqual => (false, *op == BinaryOp::Greater),
        _ => return None,
    };
    let sides = [(left, right, is_less), (right, left, !is_less)].into_iter();
    let (_, bound, is_upper) = sides.into_iter().find(|(name, bound, _)| {
        name.as_variable() == Some(variable) && !mentions_any(bound, open)
    })?;
    Some((bound, is_upper, i32::from(is_strict) * if is_upper { -1 } else { 1 }))
}
