//! Quantifiers, comprehensions and choices, unrolled over the candidates of their variables.

use itertools::Itertools;

use super::Breach;
use super::candidates::Purpose;
use super::execute::{Executor, Lowered, breach};
use super::symbolic::{Guarded, Symbolic};
use super::term::Term;
use crate::lts::FaultKind;
use crate::model::{Binder, Expr, Otherwise, VarId};

/// Called with the variables bound, and the condition under which they are a solution.
pub type Visit<'v, 'a> = &'v mut dyn FnMut(&mut Executor<'a>, Term) -> Lowered<()>;

/// An action is run once for each combination of its choices, as in the evaluator.
#[derive(Default)]
pub struct Choices {
    /// The alternative taken at each choice, and how many there are.
    made: Vec<(usize, usize)>,
    replayed: usize,
}

impl Choices {
    fn take(&mut self, alternatives: usize) -> usize {
        if self.replayed == self.made.len() {
            self.made.push((0, alternatives));
        }
        self.replayed += 1;
        self.made[self.replayed - 1].0
    }

    /// Prepares the next combination, if there is one.
    pub fn advance(&mut self) -> bool {
        self.made.truncate(std::mem::take(&mut self.replayed));
        while let Some((taken, alternatives)) = self.made.pop() {
            if taken + 1 < alternatives {
                self.made.push((taken + 1, alternatives));
                return true;
            }
        }
        false
    }
}

struct Walk<'w> {
    variables: &'w [VarId],
    conjuncts: &'w [Expr],
    purpose: Purpose,
    /// How many conditions enclose the binder itself.
    depth: usize,
    /// Whether a variable has a value that no conjunct read so far proposed.
    is_guessing: bool,
}

impl<'a> Executor<'a> {
    pub fn unbound(&self, variables: &[VarId]) -> Vec<VarId> {
        variables.iter().copied().filter(|variable| self.value_of(*variable).is_none()).collect()
    }

    /// With `forgiving`, a guessed candidate for which the condition is undefined is no solution.
    pub fn each_solution(
        &mut self,
        binder: &Binder,
        forgiving: bool,
        visit: Visit<'_, 'a>,
    ) -> Lowered<()> {
        self.solve(binder, if forgiving { Purpose::Description } else { Purpose::Truth }, visit)
    }

    fn solve(&mut self, binder: &Binder, purpose: Purpose, visit: Visit<'_, 'a>) -> Lowered<()> {
        let (variables, conjuncts) = (&binder.variables[..], binder.condition.conjuncts());
        let mut walk = Walk {
            variables,
            conjuncts,
            purpose,
            depth: self.conditions.len(),
            is_guessing: false,
        };
        self.with_all(variables, &vec![None; variables.len()], &mut |this| {
            this.walk(&mut walk, 0, visit)
        })
    }

    fn walk(&mut self, walk: &mut Walk, at: usize, visit: Visit<'_, 'a>) -> Lowered<()> {
        let open = self.unbound(walk.variables);
        let conjunct = walk.conjuncts.get(at);
        if let Some(conjunct) =
            conjunct.filter(|conjunct| !open.iter().any(|variable| conjunct.mentions(*variable)))
        {
            let holds = match walk.is_guessing && walk.purpose.is_forgiving() {
                true => {
                    let (holds, is_defined) =
                        self.tentatively(|this| this.purely(|this| this.test(conjunct)))?;
                    self.terms.and([is_defined, holds])
                }
                false => self.purely(|this| this.test(conjunct))?,
            };
            return self.under(holds, |this| this.walk(walk, at + 1, visit)).map(drop);
        }
        if open.is_empty() {
            let guard = self.terms.and(self.conditions[walk.depth..].iter().copied());
            return visit(self, guard);
        }
        let proposal = self.propose(&open, &walk.conjuncts[at..], walk.purpose)?;
        let was_guessing = walk.is_guessing;
        walk.is_guessing |= !proposal.is_exact;
        for (guard, values) in &proposal.rows {
            let next = at + usize::from(proposal.is_exact);
            self.under(*guard, |this| {
                this.with_all(&proposal.variables, values, &mut |this| this.walk(walk, next, visit))
            })?;
        }
        walk.is_guessing = was_guessing;
        Ok(())
    }

    /// Whether the binder has a solution, for which `refuted` is false if it is given.
    pub fn has_solution(&mut self, binder: &Binder, refuted: Option<&Expr>) -> Lowered<Term> {
        // An instance is evaluated only if none before it has settled the matter.
        let (place, mut witnesses, mut is_open) = (self.conditions.len(), Vec::new(), Term::TRUE);
        self.conditions.push(is_open);
        let solved = self.each_solution(binder, false, &mut |this, guard| {
            let holds = refuted.map_or(Ok(Term::FALSE), |body| this.test(body))?;
            witnesses.push(this.terms.branch(holds, Term::FALSE, guard));
            is_open = this.terms.branch(witnesses[witnesses.len() - 1], Term::FALSE, is_open);
            this.conditions[place] = is_open;
            Ok(())
        });
        self.conditions.truncate(place);
        solved.map(|()| self.terms.or(witnesses))
    }

    pub fn collect(
        &mut self,
        binder: &Binder,
        make: &mut dyn FnMut(&mut Self) -> Lowered<Symbolic>,
    ) -> Lowered<Vec<Guarded>> {
        let mut entries = Vec::new();
        self.each_solution(binder, false, &mut |this, guard| {
            make(this).map(|value| entries.push((guard, value)))
        })?;
        Ok(entries)
    }

    pub fn unique(&mut self, binder: &Binder, body: &Expr, expr: &Expr) -> Lowered<Symbolic> {
        let values = self.collect(binder, &mut |this| this.eval(body))?;
        Ok(self.only_value(values, false, expr))
    }

    pub fn choose(
        &mut self,
        binder: &Binder,
        body: &Expr,
        otherwise: Otherwise,
        expr: &Expr,
    ) -> Lowered<Symbolic> {
        let is_fixed = self.pure > 0;
        let purpose = match otherwise {
            _ if is_fixed => Purpose::Description,
            Otherwise::Disabled => Purpose::Selection,
            _ => Purpose::Outcome,
        };
        let (mut solutions, sampled) = (Vec::new(), self.sampled.len());
        self.solve(binder, purpose, &mut |this, guard| {
            let values = binder
                .variables
                .iter()
                .map(|variable| this.value_of(*variable).cloned().unwrap_or(Symbolic::Never));
            solutions.push((guard, Symbolic::Tuple(None, values.collect())));
            Ok(())
        })?;
        let is_sampled = !self.sampled.split_off(sampled).is_empty();
        let none = match otherwise {
            Otherwise::Disabled if is_sampled => Breach::Cut,
            Otherwise::Disabled => Breach::Disabled,
            // The evaluator would look further afield.
            _ if is_sampled => Breach::Overflow(self.model.variables[binder.variables[0]].name),
            Otherwise::Unsatisfiable => breach(FaultKind::Unsatisfiable, None, expr.span()),
            Otherwise::Undefined => breach(FaultKind::Undefined, None, expr.span()),
        };
        let is_solvable = self.terms.or(solutions.iter().map(|(guard, _)| *guard));
        let chosen = match solutions.len() {
            0 | 1 => {
                self.demand(is_solvable, none, expr.span());
                self.terms.first_of(solutions)
            }
            _ if is_fixed => {
                self.demand(is_solvable, none, expr.span());
                self.evaluator.assume_first_choice(expr.span());
                self.terms.first_of(solutions)
            }
            count => self.take_one(solutions, count, is_solvable, none, expr),
        };
        if chosen == Symbolic::Never {
            return Ok(Symbolic::Never);
        }
        let values =
            (0..binder.variables.len()).map(|index| Some(chosen.part(index))).collect_vec();
        self.with_all(&binder.variables, &values, &mut |this| this.eval(body))
    }

    /// The first alternative also stands for the runs that find no solution, or never get here.
    fn take_one(
        &mut self,
        mut solutions: Vec<Guarded>,
        count: usize,
        is_solvable: Term,
        none: Breach,
        expr: &Expr,
    ) -> Symbolic {
        let taken = self.choices.take(count);
        let (guard, chosen) = solutions.swap_remove(taken);
        if taken == 0 && none != Breach::Disabled {
            self.demand(is_solvable, none, expr.span());
        }
        if taken > 0 {
            let holds = self.path();
            let clause = super::Clause {
                holds,
                otherwise: Breach::Disabled,
                span: expr.span(),
                instance: Vec::new(),
            };
            self.clauses.extend((holds != Term::TRUE).then_some(clause));
        }
        self.demand(guard, Breach::Disabled, expr.span());
        chosen
    }
}
