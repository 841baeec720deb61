//! Three-valued evaluation. A run follows one path: it picks a value for a cell only when it has to
//! look at it, and a branch wherever a condition is unknown. Runs are repeated until every path has
//! been taken.

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::cell::{self, Level, plain};
use super::value::{self, Abstract, Abstract::*};
use crate::eval::{Evaluator, Instance, Stop};
use crate::model::{
    BinaryOp, Binder, Expr, ExprKind as K, Model, Role, RoutineId, Type, Value, VarId,
};

/// Past this many expressions on one path, whatever is left is unknown.
const FUEL: u64 = 20_000;
/// Past this much work in all, only cheap questions are put to the evaluator.
const LATE: u64 = 2_000_000;
const MOST_ELEMENTS: usize = 64;

/// How a path leaves an expression without a value.
pub enum Exit {
    Disabled,
    Fault,
    Return(Abstract),
    Raise(Abstract),
}

pub type Outcome<T = Abstract> = Result<T, Exit>;

/// What an expression can do, through every call.
#[derive(Default)]
pub struct Effects {
    /// Its free variables, and the state that it reads.
    pub inputs: Vec<VarId>,
    pub assigned: Vec<VarId>,
    pub is_pure: bool,
    pub may_return: bool,
    pub may_raise: bool,
}

pub struct Interpreter<'a> {
    pub instance: &'a Instance,
    pub model: &'a Model,
    pub cells: Vec<cell::Cell>,
    evaluator: Evaluator<'a>,
    /// Each variable of the state, as its cells.
    state: Vec<(VarId, Abstract)>,
    pub bindings: FxHashMap<VarId, Abstract>,
    /// The value that this path has picked for each cell that it looked at.
    pub picked: Vec<(usize, usize)>,
    /// The choice made at each fork, and how many there are.
    forks: Vec<(usize, usize)>,
    next_fork: usize,
    calls: Vec<RoutineId>,
    effects: FxHashMap<Expr, Rc<Effects>>,
    pub(super) few_values: FxHashMap<Type, Option<Vec<Value>>>,
    pub work: u64,
    fuel_ends: u64,
}

impl<'a> Interpreter<'a> {
    pub fn new(instance: &'a Instance, variables: &[VarId], cells: Vec<cell::Cell>) -> Self {
        let model = &**instance.model();
        let whole = |id: &VarId| (*id, gathered(model, &cells, *id, &model.variables[*id].ty, &[]));
        let opaque = instance.opaque_constants().map(|id| (id, Any));
        Self {
            instance,
            model,
            state: variables.iter().map(whole).chain(opaque).collect(),
            cells,
            evaluator: instance.evaluator(),
            bindings: FxHashMap::default(),
            picked: Vec::new(),
            forks: Vec::new(),
            next_fork: 0,
            calls: Vec::new(),
            effects: FxHashMap::default(),
            few_values: FxHashMap::default(),
            work: 0,
            fuel_ends: 0,
        }
    }

    /// Runs `body` once for each path, unless it says to stop. Says whether all were taken.
    pub fn each_path(&mut self, mut body: impl FnMut(&mut Self) -> bool) -> bool {
        self.forks.clear();
        loop {
            self.bindings.clear();
            self.bindings.extend(self.state.iter().cloned());
            self.picked.clear();
            self.work += self.state.len() as u64;
            (self.next_fork, self.fuel_ends) = (0, self.work + FUEL);
            if !body(self) {
                return false;
            }
            while self.forks.pop_if(|(choice, count)| *choice + 1 >= *count).is_some() {}
            let Some((choice, _)) = self.forks.last_mut() else { return true };
            *choice += 1;
        }
    }

    /// One of `count` ways to go on, of which there must be some.
    pub fn fork(&mut self, count: usize) -> usize {
        if self.next_fork == self.forks.len() {
            self.forks.push((0, count));
        }
        self.next_fork += 1;
        self.forks[self.next_fork - 1].0.min(count - 1)
    }

    /// Looks at the outermost cell of a value.
    pub fn force(&mut self, value: Abstract) -> Abstract {
        let Cell(cell) = value else { return value };
        let count = self.cells[cell].values.len();
        if count == 0 {
            return Any;
        }
        let known = self.picked.iter().find(|(other, _)| *other == cell).map(|(_, it)| *it);
        let index = known.unwrap_or_else(|| {
            let index = self.fork(count);
            self.picked.push((cell, index));
            index
        });
        self.cells[cell].values[index].clone()
    }

    pub fn force_all(&mut self, value: Abstract) -> Abstract {
        match self.force(value) {
            Parts(record, parts) => {
                Abstract::parts(record, parts.iter().map(|it| self.force_all(it.clone())).collect())
            }
            Keyed(is_map, entries) => Abstract::keyed(
                is_map,
                entries.iter().map(|(key, it)| (key.clone(), self.force_all(it.clone()))).collect(),
            ),
            other => other,
        }
    }

    /// The cells that this path has changed, with their new values.
    pub fn changes(&mut self) -> Vec<(usize, Abstract)> {
        let count = self.cells.len();
        let change = |index: usize| {
            let cell = &self.cells[index];
            let whole = self
                .bindings
                .get(&cell.variable)
                .cloned()
                .filter(|_| cell.level != Level::Dropped)?;
            let value = cell
                .path
                .clone()
                .into_iter()
                .fold(whole, |whole, field| self.force(whole).part(field));
            (value != Cell(index)).then(|| (index, self.force_all(value)))
        };
        (0..count).filter_map(change).collect()
    }

    /// Whether looking at its cells would give all of a value.
    pub fn can_be_known(&self, value: &Abstract) -> bool {
        match value {
            Known(_) => true,
            Cell(cell) => self.cells[*cell].level == Level::Exact,
            Parts(_, parts) => parts.iter().all(|part| self.can_be_known(part)),
            _ => false,
        }
    }

    pub fn effects(&mut self, expr: &Expr) -> Rc<Effects> {
        let model = self.model;
        let find = || {
            let (footprint, mut effects) =
                (model.footprint([expr]), Effects { is_pure: true, ..Effects::default() });
            let mut is_unspecified = false;
            model.reach([expr], |inner| match inner.kind() {
                K::Assign(updates) => effects.assigned.extend(updates.iter().map(|(id, _)| *id)),
                K::Raise(_) => effects.may_raise = true,
                K::Unspecified(_) => is_unspecified = true,
                K::Call(routine, _) if model.routines[*routine].is_operation => {
                    effects.is_pure = false
                }
                _ => {}
            });
            expr.walk(&mut |inner| {
                effects.may_return |= matches!(inner.kind(), K::Return(_));
                effects.is_pure &= !matches!(
                    inner.kind(),
                    K::Assign(_)
                        | K::Return(_)
                        | K::Raise(_)
                        | K::Disabled
                        | K::Choose { .. }
                        | K::Unspecified(_)
                );
            });
            effects.assigned.retain(|id| footprint.writes.contains(id) || expr.mentions(*id));
            // An operation that is not yet specified may do anything.
            if is_unspecified && !effects.is_pure {
                effects
                    .assigned
                    .extend(model.machine.iter().flat_map(|machine| &machine.variables));
            }
            effects.inputs =
                expr.free_variables().iter().chain(&footprint.reads).copied().unique().collect();
            Rc::new(effects)
        };
        self.effects.entry(expr.clone()).or_insert_with(find).clone()
    }

    /// Asks the evaluator, if all that a pure expression reads is known. With `may_look`, it looks
    /// at cells where that would make it so.
    fn concretely(&mut self, expr: &Expr, may_look: bool) -> Option<Outcome> {
        let effects = Some(self.effects(expr)).filter(|effects| effects.is_pure)?;
        let mut inputs = Vec::new();
        for id in &effects.inputs {
            match (self.bindings.get(id), &self.model.variables[*id].role) {
                (Some(value), _)
                    if value.known().is_some() || may_look && self.can_be_known(value) =>
                {
                    inputs.push((*id, value.clone()));
                }
                (None, Role::Defined(_) | Role::Constant) => {}
                _ => return None,
            }
        }
        let inputs =
            inputs.into_iter().map(|(id, it)| Some((id, self.force_all(it).known()?.clone())));
        let inputs = inputs.collect::<Option<Vec<_>>>()?;
        Some(self.evaluate(expr, &inputs))
    }

    fn evaluate(&mut self, expr: &Expr, inputs: &[(VarId, Value)]) -> Outcome {
        self.evaluator.ration(if self.work < LATE { 5 * FUEL } else { FUEL / 20 });
        let result = self.evaluator.after(inputs, |evaluator| evaluator.value_of(expr));
        self.work += 2 + self.evaluator.work_done() as u64;
        let has_constant = || inputs.iter().any(|(id, _)| self.instance.is_varying(*id));
        match result {
            Ok(value) if has_constant() && self.instance.depends_on_valuation(&value) => Ok(Any),
            Ok(value) => Ok(Known(value)),
            Err(Stop::Fault(_)) => Err(Exit::Fault),
            Err(_) => Ok(Any),
        }
    }

    pub fn with<T>(
        &mut self,
        bound: Vec<(VarId, Option<Abstract>)>,
        body: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let swap = |this: &mut Self, (id, value)| match value {
            Some(value) => (id, this.bindings.insert(id, value)),
            None => (id, this.bindings.remove(&id)),
        };
        let old = bound.into_iter().map(|binding| swap(self, binding)).collect_vec();
        let result = body(self);
        old.into_iter().rev().for_each(|binding| drop(swap(self, binding)));
        result
    }

    pub fn value(&mut self, expr: &Expr) -> Outcome {
        self.eval(expr).map(|value| self.force(value))
    }

    pub fn test(&mut self, expr: &Expr) -> Outcome<Option<bool>> {
        Ok(if let Known(Value::Bool(truth)) = self.value(expr)? { Some(truth) } else { None })
    }

    /// Follows each truth that a condition may have.
    pub fn decide(&mut self, condition: &Expr) -> Outcome<bool> {
        Ok(self.test(condition)?.unwrap_or_else(|| self.fork(2) == 0))
    }

    pub fn eval_all(&mut self, exprs: &[Expr]) -> Outcome<Vec<Abstract>> {
        exprs.iter().map(|expr| self.eval(expr)).collect()
    }

    pub fn eval(&mut self, expr: &Expr) -> Outcome {
        self.work += 1;
        match expr.kind() {
            K::Literal(value) => Ok(Known(value.clone())),
            K::Variable(id) if let Some(value) = self.bindings.get(id) => Ok(value.clone()),
            _ if self.work > self.fuel_ends => self.unknown(expr),
            _ => match self.concretely(expr, false) {
                Some(outcome) => outcome,
                None => stacker::maybe_grow(1 << 20, 16 << 20, || self.eval_parts(expr)),
            },
        }
    }

    fn eval_parts(&mut self, expr: &Expr) -> Outcome {
        Ok(match expr.kind() {
            K::And(operands) => {
                self.connect(operands.iter().map(|it| (it, true)).collect(), true)?
            }
            K::Or(operands) => {
                self.connect(operands.iter().map(|it| (it, true)).collect(), false)?
            }
            K::Binary(BinaryOp::Implies, a, b) => {
                self.connect(vec![(a, false), (b, true)], false)?
            }
            K::Unary(op, operand) => match self.eval(operand).map(|it| self.force_all(it))? {
                Known(it) => self.evaluate(
                    &Expr::unary(*op, Expr::literal(it, expr.span()), expr.span()),
                    &[],
                )?,
                other => value::unary(*op, &other),
            },
            K::Binary(op, left, right) => self.binary(*op, left, right, expr)?,
            K::If { condition, then, otherwise } => match self.test(condition)? {
                None if self.effects(expr).is_pure => {
                    match (self.value(then), self.value(otherwise)) {
                        (Ok(a), Ok(b)) => a.join(&b),
                        (Ok(only), _) | (_, Ok(only)) => only,
                        (Err(exit), _) => return Err(exit),
                    }
                }
                truth => match truth.unwrap_or_else(|| self.fork(2) == 0) {
                    true => self.eval(then)?,
                    false => self.eval(otherwise)?,
                },
            },
            K::Let { variable, value, body } => {
                let value = self.eval(value)?;
                self.with(vec![(*variable, Some(value))], |this| this.eval(body))?
            }
            K::Tuple(parts) => Abstract::parts(None, self.eval_all(parts)?),
            K::Record { record, fields, .. } => {
                Abstract::parts(Some(*record), self.eval_all(fields)?)
            }
            K::Field(whole, index) => self.value(whole)?.part(*index),
            K::Modify { record, fields, .. } => {
                let mut whole = self.value(record)?.as_parts();
                for (index, field) in fields {
                    let value = self.eval(field)?;
                    whole
                        .iter_mut()
                        .filter_map(|(_, parts)| parts.get_mut(*index))
                        .for_each(|it| *it = value.clone());
                }
                whole.map_or(Present, |(record, parts)| Abstract::parts(record, parts))
            }
            K::Set(_) | K::Seq(_) | K::Map(_) | K::Apply(..) | K::Is(..) => self.strict(expr)?,
            K::Narrow(inner, ty) => match self.eval(inner)? {
                Known(it) => self.evaluate(
                    &Expr::new(K::Narrow(Expr::literal(it, expr.span()), ty.clone()), expr.span()),
                    &[],
                )?,
                other => other,
            },
            K::Assert { body, .. } => self.eval(body)?,
            K::Call(routine, arguments) => self.call(*routine, arguments, expr)?,
            K::Undefined(_) => return Err(Exit::Fault),
            K::Variable(_)
            | K::Slice { .. }
            | K::SetOf(..)
            | K::MapOf(..)
            | K::SeqOf { .. }
            | K::Unique(..)
            | K::Lambda(_)
            | K::Accepts(..)
            | K::Builtin(..)
            | K::Values(_) => self.concretely(expr, true).unwrap_or_else(|| self.unknown(expr))?,
            K::Forall(binder, body) => self.quantify(expr, binder, Some(body))?,
            K::Exists(binder) => self.quantify(expr, binder, None)?,
            _ => self.run(expr)?,
        })
    }

    /// Each operand comes with the truth that it is to have. Where an earlier one is unknown, a later
    /// one may not be reached, so its faults do not count.
    fn connect(&mut self, operands: Vec<(&Expr, bool)>, all: bool) -> Outcome {
        let mut is_certain = true;
        for (operand, is_positive) in operands {
            let truth = match (self.effects(operand).is_pure || is_certain, is_certain) {
                (false, _) if self.fork(2) == 0 => return Ok(Abstract::truth(Some(!all))),
                (true, false) => self.test(operand).unwrap_or(None),
                _ => self.test(operand)?,
            };
            match truth {
                Some(truth) if (truth == is_positive) != all => {
                    return Ok(Abstract::truth(Some(!all)));
                }
                Some(_) => {}
                None => is_certain = false,
            }
        }
        Ok(Abstract::truth(is_certain.then_some(all)))
    }

    fn binary(&mut self, op: BinaryOp, left: &Expr, right: &Expr, whole: &Expr) -> Outcome {
        use BinaryOp::*;
        // The evaluator tests membership of a large set without listing it.
        if matches!(op, In | NotIn | Subset)
            && let Some(outcome) = self.concretely(whole, true)
        {
            return outcome;
        }
        let (a, b) = (self.eval(left)?, self.eval(right)?);
        if matches!(
            op,
            Equal
                | NotEqual
                | Less
                | LessEqual
                | Greater
                | GreaterEqual
                | Add
                | Subtract
                | Multiply
        ) && (a == Any || b == Any)
        {
            return Ok(Any);
        }
        match (self.force_all(a), self.force_all(b)) {
            (Known(a), Known(b)) => {
                let [a, b] = [a, b].map(|it| Expr::literal(it, whole.span()));
                self.evaluate(&Expr::binary(op, a, b, whole.span()), &[])
            }
            (a, b) => Ok(value::binary(op, &a, &b)),
        }
    }

    /// An expression that evaluates all its operands first.
    fn strict(&mut self, expr: &Expr) -> Outcome {
        let operands =
            expr.children().into_iter().map(|it| self.eval(it).map(|it| self.force_all(it)));
        let operands = operands.collect::<Outcome<Vec<_>>>()?;
        if operands.iter().all(|operand| operand.known().is_some()) {
            let mut values = operands.iter().filter_map(Abstract::known).cloned();
            let literal =
                expr.map_children(|it| Expr::literal(values.next().unwrap_or_default(), it.span()));
            return self.evaluate(&literal, &[]);
        }
        let keyed = |is_map, pairs: Vec<(Abstract, Abstract)>| {
            let entries =
                pairs.iter().map(|(key, value)| Some((key.known()?.clone(), value.clone())));
            let entries = entries.collect::<Option<std::collections::BTreeMap<_, _>>>();
            entries
                .filter(|it| it.len() == pairs.len())
                .map_or(Filled, |it| Abstract::keyed(is_map, it))
        };
        let is_pair = |it: &Abstract| {
            it.as_parts().is_some_and(|(record, it)| record.is_none() && it.len() == 2)
        };
        Ok(match (expr.kind(), &operands[..]) {
            (K::Map(_), _) => keyed(true, operands.iter().cloned().tuples().collect()),
            (K::Set(_), _) if operands.iter().all(is_pair) => {
                keyed(false, operands.iter().map(|it| (it.part(0), it.part(1))).collect())
            }
            (K::Set(_) | K::Seq(_), _) => Filled,
            (K::Apply(..), [Keyed(_, entries), Known(key)]) => {
                entries.get(key).cloned().ok_or(Exit::Fault)?
            }
            (K::Is(_, ty), [Parts(Some(record), _)])
                if let Type::Record(wanted) = plain(self.model, ty) =>
            {
                Abstract::truth((record != wanted).then_some(false))
            }
            _ => Any,
        })
    }

    fn call(&mut self, id: RoutineId, arguments: &[Expr], whole: &Expr) -> Outcome {
        let routine = &self.model.routines[id];
        let is_recursive = self.model.routines[id].measure.is_some() || self.calls.contains(&id);
        if is_recursive {
            return self.concretely(whole, true).unwrap_or_else(|| self.unknown(whole));
        }
        let bound =
            routine.parameters.iter().copied().zip(self.eval_all(arguments)?.into_iter().map(Some));
        let state = self.state.iter().filter(|_| !routine.is_operation);
        let state =
            state.filter_map(|(id, _)| Some((*id, self.bindings.get(id)?.clone()))).collect_vec();
        self.calls.push(id);
        let result = self.with(bound.collect(), |this| match &routine.precondition {
            Some(precondition)
                if routine.is_operation && this.test(precondition)? == Some(false) =>
            {
                Err(Exit::Fault)
            }
            _ => this.eval(&routine.body),
        });
        self.calls.pop();
        // Whatever a function's body leaves open, it changes no variable.
        self.bindings.extend(state);
        if let Err(Exit::Return(value)) = result { Ok(value) } else { result }
    }

    /// With a body it is `forall`, and otherwise `exists`.
    fn quantify(&mut self, whole: &Expr, binder: &Binder, body: Option<&Expr>) -> Outcome {
        if let Some(outcome) = self.concretely(whole, true) {
            return outcome;
        }
        let (first, all) = (binder.condition.conjuncts().first(), body.is_some());
        let (Some(K::Binary(BinaryOp::In, element, set)), true) =
            (first.map(Expr::kind), self.effects(whole).is_pure)
        else {
            return self.unknown(whole);
        };
        let is_ranging =
            element.as_variable().is_some_and(|it| binder.variables == [it] && !set.mentions(it));
        let elements = match is_ranging.then(|| self.value(set)).transpose()? {
            Some(Known(Value::Set(elements))) if elements.len() <= MOST_ELEMENTS => elements,
            Some(Filled) if !all && binder.condition.conjuncts().len() == 1 => {
                return Ok(Abstract::truth(Some(true)));
            }
            _ => return Ok(Any),
        };
        let mut is_certain = true;
        for element in elements.iter() {
            let operands =
                [(&binder.condition, !all)].into_iter().chain(body.map(|it| (it, true))).collect();
            let bound = vec![(binder.variables[0], Some(Known(element.clone())))];
            match self.with(bound, |this| this.connect(operands, false)) {
                Ok(Known(Value::Bool(truth))) if truth != all => {
                    return Ok(Abstract::truth(Some(truth)));
                }
                Ok(Known(_)) => {}
                _ => is_certain = false,
            }
        }
        Ok(Abstract::truth(is_certain.then_some(all)))
    }
}

/// A variable, or the field of it at `path`, as its cells.
fn gathered(
    model: &Model,
    cells: &[cell::Cell],
    variable: VarId,
    ty: &Type,
    path: &[usize],
) -> Abstract {
    match (
        cells.iter().position(|cell| cell.variable == variable && cell.path == path),
        plain(model, ty),
    ) {
        (None, Type::Record(record)) if path.len() < cell::DEEPEST_FIELD => {
            let fields = model.records[*record].fields.iter().enumerate();
            let part = |(index, field): (usize, &crate::model::Field)| {
                gathered(model, cells, variable, &field.ty, &[path, &[index]].concat())
            };
            Abstract::parts(Some(*record), fields.map(part).collect())
        }
        (cell, _) => cell.map_or(Any, Cell),
    }
}
