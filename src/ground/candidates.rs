//! Finds the values that a bound variable can take in any state, as the solver does in one.

use itertools::Itertools;

use super::Input;
use super::execute::{Executor, Lowered, inexpressible};
use super::operator::MOST_CASES;
use super::symbolic::{Class, Guarded, Symbolic};
use super::term::{Op, Term};
use crate::eval::{Candidates, DEFAULT_INTEGERS, Evaluator};
use crate::model::{BinaryOp, Binder, Expr, ExprKind, Role, Type, UnaryOp, Value, VarId};

/// A type with at most this many values is simply enumerated.
const TINY: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A quantifier or a comprehension.
    Truth,
    /// A choice in a function.
    Description,
    /// A choice in an operation that must have a solution.
    Outcome,
    /// A choice that is also a guard.
    Selection,
    Parameter,
}

impl Purpose {
    pub fn is_forgiving(self) -> bool {
        matches!(self, Purpose::Description | Purpose::Outcome)
    }

    fn is_choice(self) -> bool {
        matches!(self, Purpose::Outcome | Purpose::Selection | Purpose::Parameter)
    }
}

pub struct Proposal {
    pub variables: Vec<VarId>,
    /// A value for each variable, and the condition under which they are candidates.
    pub rows: Vec<(Term, Vec<Option<Symbolic>>)>,

    /// Whether they are exactly the solutions of the first conjunct, and so no guess.
    pub is_exact: bool,
}

impl Executor<'_> {
    /// Candidates for some of the open variables, given the conjuncts that are still to be read.
    pub fn propose(
        &mut self,
        open: &[VarId],
        conjuncts: &[Expr],
        purpose: Purpose,
    ) -> Lowered<Proposal> {
        if let Some(first) = conjuncts.first().filter(|_| purpose != Purpose::Parameter)
            && let Some(proposal) = self.purely(|this| this.generate(open, first, purpose))?
        {
            return Ok(proposal);
        }
        let is_needed =
            |variable: &VarId| conjuncts.first().is_some_and(|first| first.mentions(*variable));
        let ordered =
            open.iter().copied().sorted_by_key(|variable| !is_needed(variable)).collect_vec();
        for may_sample in
            [false, true].into_iter().filter(|may_sample| !may_sample || purpose.is_choice())
        {
            for &variable in &ordered {
                let found = self.purely(|this| match may_sample {
                    true => this.sample(variable, open, conjuncts, purpose),
                    false => this.enumerate(variable, open, conjuncts, purpose),
                });
                if let Some(candidates) = found? {
                    return self.proposal(variable, candidates, purpose);
                }
            }
        }
        let variable = &self.model.variables[ordered[0]];
        let error = inexpressible(
            format!("no small set holds the values of `{}`", variable.name),
            variable.span,
        );
        Err(Box::new(error.help("bound it in the specification, or under [domains]")))
    }

    /// What the solver can say about a variable with only the constants known.
    pub fn static_candidates(
        &mut self,
        variable: VarId,
        conjuncts: &[Expr],
        purpose: Purpose,
        sample_with: Option<(i64, i64)>,
    ) -> Lowered<Candidates> {
        let mentioned = conjuncts.iter().flat_map(|conjunct| conjunct.free_variables()).copied();
        let is_settled = |id: &VarId| {
            self.value_of(*id).is_none()
                && matches!(self.model.variables[*id].role, Role::Defined(_) | Role::Constant)
        };
        let state = self.model.machine.iter().flat_map(|machine| &machine.variables).copied();
        let context = mentioned
            .chain(state)
            .chain([variable])
            .chain(self.instance.chosen_constants(0).map(|(id, _)| id));
        let context = context.filter(|id| !is_settled(id)).unique();
        let context = context
            .map(|id| (id, self.value_of(id).and_then(Symbolic::as_const).cloned()))
            .collect_vec();
        let is_parameter = purpose == Purpose::Parameter;
        self.paying(self.model.variables[variable].span, |evaluator| {
            evaluator.candidates_ahead(
                variable,
                conjuncts,
                &context,
                is_parameter,
                MOST_CASES,
                sample_with,
            )
        })
    }

    /// All the values that can be solutions, or can make an earlier conjunct undefined.
    fn enumerate(
        &mut self,
        variable: VarId,
        open: &[VarId],
        conjuncts: &[Expr],
        purpose: Purpose,
    ) -> Lowered<Option<Vec<Guarded>>> {
        let span = self.model.variables[variable].span;
        let is_safe = |conjunct: &&Expr| purpose.is_forgiving() || self.is_safe(conjunct, open);
        let safe = conjuncts.iter().take_while(is_safe).count();
        let mut probes = Vec::new();
        for usable in
            [&conjuncts[..safe], conjuncts].into_iter().dedup_by(|a, b| a.len() == b.len())
        {
            self.spend(20, span)?;
            let fixed = self.static_candidates(
                variable,
                usable,
                purpose,
                (purpose == Purpose::Parameter && usable.len() < conjuncts.len())
                    .then_some(DEFAULT_INTEGERS),
            )?;
            let values = fixed.values.unwrap_or_default();
            let is_tiny = fixed.is_complete && values.len() <= TINY && !purpose.is_forgiving();
            let mut best = fixed.is_complete.then(|| sure(&values));
            if !is_tiny && let Some(mut proposed) = self.suggest_any(variable, open, usable)? {
                if purpose == Purpose::Parameter {
                    // Its label needs the value itself.
                    let at = Expr::variable(variable, span);
                    let Ok(listed) = self.distinct(&proposed, &at) else { return Ok(best) };
                    proposed = listed
                        .into_iter()
                        .filter(|(_, value)| {
                            value.as_const().is_some_and(|value| fixed.allowed.contains(value))
                        })
                        .collect();
                }
                best = best.into_iter().chain([proposed]).min_by_key(Vec::len);
            }
            if let Some(mut candidates) = best {
                // The conjuncts decide which candidates are solutions in a state.
                if purpose == Purpose::Parameter {
                    let values = candidates
                        .iter()
                        .filter_map(|(_, value)| value.as_const())
                        .chain(&probes)
                        .cloned();
                    candidates = sure(&values.sorted().dedup().collect_vec());
                }
                return Ok(Some(candidates));
            }
            probes = values;
        }
        Ok(None)
    }

    /// Whether the open variables cannot decide if a conjunct has a truth.
    fn is_safe(&mut self, conjunct: &Expr, open: &[VarId]) -> bool {
        let mut closed = Vec::new();
        let mut is_closed = |_: &mut Evaluator, part: &Expr| {
            closed.extend((!mentions_any(part, open)).then(|| part.clone()));
            !mentions_any(part, open)
        };
        !mentions_any(conjunct, open)
            || (self.evaluator.is_total_but_for(conjunct, &mut is_closed)
                && self
                    .tentatively(|this| this.eval_all(&closed))
                    .is_ok_and(|(_, is_defined)| is_defined == Term::TRUE))
    }

    /// The shortest list that one conjunct, or the comparisons together, put the variable in.
    fn suggest_any(
        &mut self,
        variable: VarId,
        open: &[VarId],
        conjuncts: &[Expr],
    ) -> Lowered<Option<Vec<Guarded>>> {
        let mut best: Option<Vec<Guarded>> = None;
        for conjunct in conjuncts.iter().filter(|conjunct| conjunct.mentions(variable)) {
            if best.as_ref().is_none_or(|best| best.len() > 1) {
                let (suggested, _) =
                    self.tentatively(|this| this.suggest(variable, open, conjunct))?;
                best = best.into_iter().chain(suggested).min_by_key(Vec::len);
            }
        }
        if best.is_some() {
            return Ok(best);
        }
        let Some(ends) = self.ends(variable, open, conjuncts)? else { return Ok(None) };
        // Two ends that move together leave only a few values, wherever they are.
        let gaps = ends.lows.iter().cartesian_product(&ends.highs).filter_map(|(low, high)| {
            let ((base, from), (other, to)) =
                (self.terms.split_offset(*low), self.terms.split_offset(*high));
            (base == other && base.is_some()).then(|| (i64::from(to) - i64::from(from), *low))
        });
        if let Some((gap, low)) = gaps.min().filter(|(gap, _)| *gap < TINY as i64) {
            let above = |offset: i64| {
                let offset = self.terms.integer(offset as i32);
                let term = self.terms.add(low, offset);
                (Term::TRUE, self.terms.lift(term))
            };
            return Ok(Some((0..=gap).map(above).collect()));
        }
        let low = ends.lows.iter().map(|low| self.facts.range(&self.terms, *low).0).max();
        let high = ends.highs.iter().map(|high| self.facts.range(&self.terms, *high).1).min();
        let range = low.zip(high).filter(|(low, high)| high - low < MOST_CASES as i64);
        Ok(range.map(|(low, high)| sure(&(low..=high).map(Value::Int).collect_vec())))
    }

    fn suggest(
        &mut self,
        variable: VarId,
        open: &[VarId],
        condition: &Expr,
    ) -> Lowered<Option<Vec<Guarded>>> {
        let is_it = |term: &Expr| term.as_variable() == Some(variable);
        let is_known = |term: &Expr| !mentions_any(term, open);
        Ok(match condition.kind() {
            ExprKind::And(operands) => self.suggest_any(variable, open, operands)?,
            ExprKind::Or(operands) => {
                self.suggest_each(variable, open, &operands.iter().collect_vec())?
            }
            ExprKind::If { condition, then, otherwise } if is_known(condition) => {
                let (condition, mut all) = (self.test(condition)?, Vec::new());
                for (guard, branch) in [(condition, then), (self.terms.not(condition), otherwise)] {
                    let suggested =
                        self.under(guard, |this| this.suggest(variable, open, branch))?;
                    let Some(suggested) = suggested.unwrap_or(Some(Vec::new())) else {
                        return Ok(None);
                    };
                    all.extend(
                        suggested
                            .into_iter()
                            .map(|(inner, value)| (self.terms.and([guard, inner]), value)),
                    );
                }
                Some(all)
            }
            ExprKind::If { then, otherwise, .. } => {
                self.suggest_each(variable, open, &[then, otherwise])?
            }
            ExprKind::Let { variable: name, value, body } if is_known(value) => {
                let value = self.eval(value)?;
                self.with(*name, Some(value), |this| this.suggest(variable, open, body))?
            }
            ExprKind::Exists(binder)
                if open.iter().all(|other| *other == variable || !condition.mentions(*other)) =>
            {
                let wider = Binder {
                    variables: [&binder.variables[..], &[variable]].concat(),
                    condition: binder.condition.clone(),
                };
                self.collect(&wider, &mut |this| {
                    Ok(this.value_of(variable).cloned().unwrap_or(Symbolic::Never))
                })
                .ok()
            }
            ExprKind::Literal(Value::Bool(false)) => Some(Vec::new()),
            ExprKind::Binary(BinaryOp::Equal, left, right) => {
                let sides =
                    [(left, right), (right, left)].into_iter().filter(|(_, value)| is_known(value));
                match sides
                    .filter_map(|(term, value)| isolate(variable, term, value.clone(), open))
                    .next()
                {
                    Some(value) => Some(vec![(Term::TRUE, self.eval(&value)?)]),
                    None => None,
                }
            }
            ExprKind::Binary(BinaryOp::In, pattern, set) if is_known(set) => {
                let Some(path) = path_to(pattern, variable) else { return Ok(None) };
                let project = |(guard, element): Guarded| {
                    (guard, path.iter().fold(element, |whole, index| whole.part(*index)))
                };
                self.listable(set)
                    .unwrap_or(None)
                    .map(|entries| entries.into_iter().map(project).collect())
            }
            ExprKind::Binary(BinaryOp::Subset | BinaryOp::ProperSubset, inner, outer)
                if is_it(inner) && is_known(outer) =>
            {
                let subsets = Expr::unary(UnaryOp::PowerSet, outer.clone(), outer.span());
                self.listable(&subsets).unwrap_or(None)
            }
            _ => None,
        }
        .filter(|suggested| suggested.len() <= MOST_CASES))
    }

    fn suggest_each(
        &mut self,
        variable: VarId,
        open: &[VarId],
        conditions: &[&Expr],
    ) -> Lowered<Option<Vec<Guarded>>> {
        let mut all = Vec::new();
        for condition in conditions {
            // A fault in one alternative must not count as a fact in the next.
            let (Some(suggested), _) =
                self.tentatively(|this| this.suggest(variable, open, condition))?
            else {
                return Ok(None);
            };
            all.extend(suggested);
        }
        Ok(Some(all))
    }

    fn proposal(
        &mut self,
        variable: VarId,
        candidates: Vec<Guarded>,
        purpose: Purpose,
    ) -> Lowered<Proposal> {
        let declared = &self.model.variables[variable];
        let at = Expr::variable(variable, declared.span);
        let candidates = if purpose == Purpose::Description && candidates.len() > 1 {
            self.distinct(&candidates, &at)?
        } else {
            candidates
        };
        let mut typed = Vec::new();
        for (guard, value) in candidates.into_iter().filter(|(_, value)| *value != Symbolic::Never)
        {
            let (fits, is_defined) =
                self.tentatively(|this| this.has_type(&value, &declared.ty, &at))?;
            typed.push((self.terms.and([guard, is_defined, fits]), value));
        }
        typed.retain(|(guard, _)| *guard != Term::FALSE);
        if matches!(purpose, Purpose::Parameter | Purpose::Selection)
            && let Some(input) = self.as_input(variable, &typed)
        {
            typed = vec![input];
        }
        let rows = typed.into_iter().map(|(guard, value)| (guard, vec![Some(value)])).collect();
        Ok(Proposal { variables: vec![variable], rows, is_exact: false })
    }

    /// One symbolic candidate in place of many constant ones, if that is wanted.
    fn as_input(&mut self, variable: VarId, candidates: &[Guarded]) -> Option<Guarded> {
        let Ok(Some(Class::Scalar(kind))) =
            candidates.iter().map(|(_, value)| self.terms.class(value)).all_equal_value()
        else {
            return None;
        };
        if candidates.len() <= self.options.unroll_up_to?.max(1)
            || self.model.variables[variable].ty == Type::Any
        {
            return None;
        }
        let options: Option<Vec<_>> = candidates
            .iter()
            .map(|(guard, value)| Some((self.terms.scalar(value.as_const()?).1, *guard)))
            .collect();
        let options = options?.into_iter().sorted().collect_vec();
        let values = options.iter().map(|(scalar, _)| *scalar).dedup().collect_vec();
        if values.len() < options.len() {
            return None;
        }
        let input = self.terms.inputs.push(Input {
            name: self.model.variables[variable].name,
            kind,
            values: values.clone(),
        });
        self.inputs.push(input);
        let term = self.terms.leaf(
            Op::Input(input),
            kind,
            (values[0], values[values.len() - 1]),
            Some(&values),
        );
        Some((self.terms.select(term, options), Symbolic::Scalar(term)))
    }
}

pub fn sure(values: &[Value]) -> Vec<Guarded> {
    values.iter().map(|value| (Term::TRUE, Symbolic::Const(value.clone()))).collect()
}

pub fn mentions_any(expr: &Expr, variables: &[VarId]) -> bool {
    variables.iter().any(|variable| expr.mentions(*variable))
}

/// The positions that lead through tuples to a variable.
fn path_to(pattern: &Expr, variable: VarId) -> Option<Vec<usize>> {
    match pattern.kind() {
        ExprKind::Variable(other) => (*other == variable).then(Vec::new),
        ExprKind::Tuple(parts) => parts
            .iter()
            .enumerate()
            .find_map(|(index, part)| Some([vec![index], path_to(part, variable)?].concat())),
        _ => None,
    }
}

/// Solves `term = value` for a variable that the term only adds to or subtracts from.
fn isolate(variable: VarId, term: &Expr, value: Expr, open: &[VarId]) -> Option<Expr> {
    let ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract), left, right) = term.kind()
    else {
        return (term.as_variable() == Some(variable)).then_some(value);
    };
    let (inner, op, a, b) = match (mentions_any(left, open), mentions_any(right, open), op) {
        (true, false, BinaryOp::Add) => (left, BinaryOp::Subtract, value, right.clone()),
        (true, false, _) => (left, BinaryOp::Add, value, right.clone()),
        (false, true, BinaryOp::Add) => (right, BinaryOp::Subtract, value, left.clone()),
        (false, true, _) => (right, BinaryOp::Subtract, left.clone(), value),
        _ => return None,
    };
    isolate(variable, inner, Expr::binary(op, a, b, term.span()), open)
}
