//! Statements, choices and assumptions, on what is known of the state.

use itertools::Itertools;

use super::cell::few_values;
use super::interpreter::{Exit, Interpreter, Outcome};
use super::value::Abstract::{self, Any, Known};
use crate::model::{BinaryOp, Expr, ExprKind as K, Value, VarId};

/// A loop that goes round more often than this has unknown effects.
const MOST_ROUNDS: usize = 64;

/// A choice among more values than this is unknown.
const MOST_CHOICES: usize = 12;

impl Interpreter<'_> {
    /// Stands for anything that an expression may do.
    pub fn unknown(&mut self, expr: &Expr) -> Outcome {
        let effects = self.effects(expr);
        self.bindings.extend(effects.assigned.iter().map(|id| (*id, Any)));
        if effects.may_return && self.fork(2) == 1 {
            return Err(Exit::Return(Any));
        }
        if effects.may_raise && self.fork(2) == 1 { Err(Exit::Raise(Any)) } else { Ok(Any) }
    }

    pub fn run(&mut self, statement: &Expr) -> Outcome {
        match statement.kind() {
            K::Assign(updates) => {
                let values = updates.iter().map(|(id, value)| Ok((*id, self.eval(value)?)));
                let values = values.collect::<Outcome<Vec<_>>>()?;
                self.bindings.extend(values);
            }
            K::Block(parts) => {
                return parts.iter().try_fold(Abstract::UNIT, |_, part| self.eval(part));
            }
            K::Parallel(branches) => {
                let (before, mut after) = (self.bindings.clone(), self.bindings.clone());
                for branch in branches {
                    self.eval(branch)?;
                    let own = std::mem::replace(&mut self.bindings, before.clone());
                    after.extend(
                        own.into_iter().filter(|(id, value)| before.get(id) != Some(value)),
                    );
                }
                self.bindings = after;
            }
            K::Declare { variable, body } => {
                return self.with(vec![(*variable, Some(Any))], |this| this.eval(body));
            }
            K::While { condition, body } => {
                for round in 0.. {
                    match self.test(condition)? {
                        Some(false) => break,
                        Some(true) if round < MOST_ROUNDS => drop(self.eval(body)?),
                        _ => return self.unknown(statement),
                    }
                }
            }
            K::For { variable, sequence, body } => match self.value(sequence)? {
                Known(Value::Seq(items)) if items.len() <= MOST_ROUNDS => {
                    for item in items.iter() {
                        self.with(vec![(*variable, Some(Known(item.clone())))], |this| {
                            this.eval(body)
                        })?;
                    }
                }
                _ => return self.unknown(statement),
            },
            K::Choose { binder, body, .. } => {
                return self.choosing(
                    &binder.variables,
                    std::slice::from_ref(&binder.condition),
                    |this| this.eval(body),
                );
            }
            K::Disabled => return Err(Exit::Disabled),
            K::Return(value) => return Err(Exit::Return(self.eval(value)?)),
            K::Raise(value) => return Err(Exit::Raise(self.eval(value)?)),
            K::Frame(body) => {
                return self
                    .eval(body)
                    .or_else(|exit| if let Exit::Return(it) = exit { Ok(it) } else { Err(exit) });
            }
            K::Catch { body, variable, handler } => {
                return match self.eval(body) {
                    Err(Exit::Raise(it)) => {
                        self.with(vec![(*variable, Some(it))], |this| this.eval(handler))
                    }
                    other => other,
                };
            }
            K::Finally { body, cleanup } => {
                let result = self.eval(body);
                self.eval(cleanup)?;
                return result;
            }
            _ => return self.unknown(statement),
        }
        Ok(Abstract::UNIT)
    }

    /// Runs `body` with values of some variables that may satisfy the conditions.
    pub fn choosing(
        &mut self,
        variables: &[VarId],
        conditions: &[Expr],
        body: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome {
        self.with(variables.iter().map(|id| (*id, None)).collect(), |this| {
            conditions.iter().try_for_each(|condition| this.assume(variables, condition))?;
            // What no condition mentions is unknown, and needs no fork.
            for id in variables {
                this.bindings.entry(*id).or_insert(Any);
            }
            body(this)
        })
    }

    fn open_in(&self, open: &[VarId], expr: &Expr) -> Vec<VarId> {
        open.iter()
            .copied()
            .filter(|id| expr.mentions(*id) && !self.bindings.contains_key(id))
            .collect()
    }

    /// Goes on only where a condition may hold. It gives the open variables their values.
    fn assume(&mut self, open: &[VarId], condition: &Expr) -> Outcome<()> {
        let is_closed = |this: &Self, expr: &Expr| this.open_in(open, expr).is_empty();
        match condition.kind() {
            K::And(parts) => return parts.iter().try_for_each(|part| self.assume(open, part)),
            _ if is_closed(self, condition) => {}
            K::Or(parts) if !parts.is_empty() => {
                let part = &parts[self.fork(parts.len())];
                // The earlier ones may have spared this one from being evaluated.
                return self.assume(open, part).map_err(|_| Exit::Disabled);
            }
            K::If { condition, then, otherwise } if is_closed(self, condition) => {
                let branch = if self.decide(condition)? { then } else { otherwise };
                return self.assume(open, branch);
            }
            K::Binary(BinaryOp::Implies, premise, consequence) if is_closed(self, premise) => {
                return if self.decide(premise)? { self.assume(open, consequence) } else { Ok(()) };
            }
            K::Let { variable, value, body } if is_closed(self, value) => {
                let value = self.eval(value)?;
                return self.with(vec![(*variable, Some(value))], |this| this.assume(open, body));
            }
            K::Binary(BinaryOp::Equal, a, b)
                if let Some((pattern, value)) =
                    [(a, b), (b, a)].into_iter().find(|(_, it)| is_closed(self, it)) =>
            {
                let value = self.eval(value)?;
                if self.bind(open, pattern, value) {
                    return Ok(());
                }
            }
            K::Binary(BinaryOp::In, pattern, set) if is_closed(self, set) => {
                match self.value(set)? {
                    set if set.is_filled() == Some(false) => return Err(Exit::Disabled),
                    Known(Value::Set(elements)) if elements.len() <= MOST_CHOICES => {
                        let element = Known(elements[self.fork(elements.len())].clone());
                        self.bind(open, pattern, element);
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        for id in self.open_in(open, condition) {
            let (instance, ty) = (self.instance, &self.model.variables[id].ty);
            let values = self
                .few_values
                .entry(ty.clone())
                .or_insert_with(|| few_values(instance, ty, MOST_CHOICES));
            let value = values
                .clone()
                .filter(|it| !it.is_empty())
                .map(|it| Known(it[self.fork(it.len())].clone()));
            self.bindings.insert(id, value.unwrap_or(Any));
        }
        if self.test(condition)? == Some(false) { Err(Exit::Disabled) } else { Ok(()) }
    }

    /// Gives the open variables of a pattern the parts of a value. Says whether that is all it takes.
    fn bind(&mut self, open: &[VarId], pattern: &Expr, value: Abstract) -> bool {
        match pattern.kind() {
            K::Variable(id) if !self.open_in(open, pattern).is_empty() => {
                self.bindings.insert(*id, value).is_none()
            }
            K::Tuple(parts) | K::Record { fields: parts, .. } => {
                let whole = self.force(value);
                let bound = parts
                    .iter()
                    .enumerate()
                    .map(|(index, part)| self.bind(open, part, whole.part(index)));
                bound.collect_vec().into_iter().all(|is_bound| is_bound)
            }
            _ => false,
        }
    }
}
