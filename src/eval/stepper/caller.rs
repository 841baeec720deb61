//! Steps that a controller asks for, with arguments of its own choosing.

use std::rc::Rc;

use itertools::Itertools;

use super::{Effects, Stepper};
use crate::eval::evaluator::{Evaluator, MAX_WORK};
use crate::eval::memo::Memo;
use crate::eval::step::{Arguments, Firing, Step};
use crate::eval::stop::Evaluated;
use crate::eval::system::{System, unpack};
use crate::lts::{FaultKind, Outcome, Steps};
use crate::model::{Action, BinaryOp, Expr, ExprKind, Value};

pub struct Caller<'s> {
    stepper: Stepper<'s>,
    state: Vec<u32>,
}

/// An action with its first arguments, or with all of them and the results that it has to give.
pub struct Call {
    action: usize,
    /// Absent if no controller asks for the action, so that its precondition only disables it.
    values: Option<Vec<Value>>,
    memo: Memo<Rc<Effects>>,
}

/// A predicate on the state.
pub struct Query {
    predicate: Expr,
    memo: Memo<Result<bool, Outcome>>,
}

impl<'s> Caller<'s> {
    pub fn new(system: &'s System) -> Self {
        Self { stepper: Stepper::new(system), state: Vec::new() }
    }

    pub fn stand_in(&mut self, state: &[u64]) {
        self.state.clear();
        self.state.extend(unpack(state).take(self.stepper.cursor.loaded.len()));
    }

    pub fn call(&self, action: usize, values: Option<Vec<Value>>) -> Call {
        Call {
            action,
            values,
            memo: Memo::new(
                self.stepper.actions[action].reads().to_vec(),
                self.stepper.actions.len(),
            ),
        }
    }

    pub fn query(&self, predicate: Expr) -> Query {
        let reads = self.stepper.cursor.system.instance.model().footprint([&predicate]).reads;
        let reads = reads.iter().map(|id| self.stepper.positions[id.index()] as usize);
        Query { memo: Memo::new(reads.collect(), self.stepper.actions.len()), predicate }
    }

    pub fn ask(&mut self, query: &mut Query) -> Result<bool, Outcome> {
        query.memo.get(&self.state).cloned().unwrap_or_else(|| {
            let cursor = &mut self.stepper.cursor;
            let truth = cursor.at(&self.state).truth_of(&query.predicate);
            let truth = truth.map_err(|stop| cursor.system.outcome(stop));
            query.memo.put(truth.clone());
            truth
        })
    }

    /// Adds the steps of a call, from source 0.
    pub fn make(&mut self, call: &mut Call, steps: &mut Steps) {
        let effects = call.memo.get(&self.state).cloned().unwrap_or_else(|| {
            let (system, mut firing) = (self.stepper.cursor.system, Firing::default());
            let (action, guard) =
                (&system.machine.actions[call.action], &system.guards[call.action]);
            let evaluator = self.stepper.cursor.at(&self.state);
            match &call.values {
                Some(values) => evaluator.demand(action, guard, values, &mut firing),
                None => evaluator.fire(action, guard, &mut firing),
            }
            let effects = self.stepper.effects(call.action, &mut firing);
            if !firing.read_invariants {
                call.memo.put(effects.clone());
            }
            effects
        });
        self.stepper.take_steps(0, &self.state, &effects, steps);
        // An argument beyond the defaults might have enabled it.
        if effects.is_sampled && effects.steps.is_empty() {
            steps.push_incident(0, self.stepper.label(call.action, Arguments::new()), Outcome::Cut);
        }
    }
}

impl Evaluator<'_> {
    fn demand(&mut self, action: &Action, guard: &[Expr], values: &[Value], firing: &mut Firing) {
        let given = action.parameters.iter().copied().zip(values.iter().cloned()).collect_vec();
        let arguments: Arguments = given.iter().map(|(_, value)| value.clone()).collect();
        let is_whole = given.len() == action.parameters.len();
        let is_enabled = self.after(&given, |this| {
            this.require_precondition(action, given.len())?;
            Ok(!is_whole || this.truth_of(&Expr::and(guard.iter().cloned(), action.span))?)
        });
        match is_enabled {
            Err(stop) => firing.steps.push(Step { values: arguments, outcome: Err(stop) }),
            Ok(false) => {}
            Ok(true) if is_whole => {
                self.allow_work(MAX_WORK);
                self.watch.has_checked = false;
                self.perform(action, arguments, &mut firing.steps);
                firing
                    .steps
                    .retain(|step| step.outcome.is_err() || step.values.starts_with(values));
                firing.has_branched = firing.steps.len() > 1;
                firing.read_invariants = self.watch.has_checked;
            }
            Ok(true) => {
                let span = action.span;
                let fixed = given.into_iter().map(|(id, value)| {
                    let value = Expr::literal(value, span);
                    Expr::binary(BinaryOp::Equal, Expr::variable(id, span), value, span)
                });
                self.fire(action, &fixed.chain(guard.iter().cloned()).collect_vec(), firing);
            }
        }
    }

    /// The types and the precondition, as far as the first parameters decide them.
    fn require_precondition(&mut self, action: &Action, count: usize) -> Evaluated<()> {
        let (given, open) = action.parameters.split_at(count);
        let variables = &self.model.variables;
        let types = given.iter().map(|id| {
            let span = variables[*id].span;
            Expr::new(ExprKind::Is(Expr::variable(*id, span), variables[*id].ty.clone()), span)
        });
        let conjuncts = action.precondition.iter().flat_map(|it| it.expr.conjuncts());
        let conjuncts = conjuncts.filter(|it| !open.iter().any(|id| it.mentions(*id))).cloned();
        for conjunct in types.chain(conjuncts) {
            if !self.truth_of(&conjunct)? {
                return Err(self.broken(FaultKind::Precondition, action.name, &conjunct));
            }
        }
        Ok(())
    }
}
