//! Functions and operations, explicit and implicit, and the functions that their clauses imply.

use itertools::Itertools;

use super::build;
use super::expression::Goal;
use super::pattern::Match;
use super::{Instance, Lowering, Pending, library};
use crate::front::vdm::ast::{Callable, Contract, Pattern, PatternKind, Term, TermKind};
use crate::front::vdm::program::{Aspect, DefinitionId, Signature};
use crate::front::vdm::types::Ty;
use crate::lts::FaultKind;
use crate::model::{
    Binder, Expr, ExprKind as K, Lambda, Otherwise, Role, Routine, RoutineId, Type, VarId,
};
use crate::source::Span;

/// A function that calls itself with ever larger types has endlessly many instances.
const MAX_TYPE_ARGUMENT: usize = 200;
const MAX_INSTANCES: usize = 20_000;

fn read(variables: &[VarId], span: Span) -> Vec<Expr> {
    variables.iter().map(|variable| Expr::variable(*variable, span)).collect()
}

/// Nested functions that take the parameters in lists of the given lengths.
fn curried(
    lists: &[Vec<Ty>],
    mut parameters: Vec<VarId>,
    mut precondition: Option<Expr>,
    body: Expr,
) -> Expr {
    lists.iter().rfold(body, |body, list| {
        let (parameters, span) = (parameters.split_off(parameters.len() - list.len()), body.span());
        Expr::new(K::Lambda(Lambda { parameters, precondition: precondition.take(), body }), span)
    })
}

/// The patterns that name a result: none, one, or one for each part of a tuple.
pub fn result_patterns(callable: &Callable) -> &[Pattern] {
    match &*callable.result.kind {
        _ if callable.result.ty.get().is_none() => &[],
        PatternKind::Tuple(all) => all,
        _ => std::slice::from_ref(&callable.result),
    }
}

impl Lowering<'_> {
    fn type_arguments(&self, instance: &Instance) -> Vec<(ustr::Ustr, Ty)> {
        let parameters =
            self.program.callable(instance.id).into_iter().flat_map(|it| &it.type_parameters);
        parameters.map(|name| name.text).zip(instance.types.iter().cloned()).collect()
    }

    pub(super) fn signature(&self, instance: &Instance) -> Signature {
        self.program
            .signature(instance.id, instance.aspect)
            .substitute(&self.type_arguments(instance))
    }

    pub(super) fn reserve_routine(&mut self, name: String, span: Span) -> RoutineId {
        self.model.routines.push(Routine {
            name: name.into(),
            span,
            parameters: Vec::new(),
            result: Type::Bool,
            precondition: None,
            measure: None,
            body: Expr::skip(span),
            is_operation: false,
        })
    }

    pub(super) fn routine(&mut self, instance: Instance) -> RoutineId {
        self.tables.routines.get(&instance).copied().unwrap_or_else(|| {
            let name = self.program.definitions[instance.id].name;
            let routine =
                self.reserve_routine(format!("{}{name}", instance.aspect.prefix()), name.span);
            let is_operation = self.program.callable(instance.id).is_some_and(|it| it.is_operation);
            self.model.routines[routine].is_operation =
                is_operation && instance.aspect == Aspect::Itself;
            self.tables.routines.insert(instance.clone(), routine);
            self.tables.pending.push(Pending::Routine(instance, routine));
            routine
        })
    }

    pub(super) fn call(&mut self, instance: Instance, arguments: Vec<Expr>, span: Span) -> Expr {
        let is_small = |ty: &Ty| {
            ty.fits(&mut { MAX_TYPE_ARGUMENT }) && self.tables.routines.len() < MAX_INSTANCES
        };
        if !instance.types.iter().all(is_small) {
            return Expr::new(
                K::Unspecified("the types of this call grow without limit".into()),
                span,
            );
        }
        Expr::new(K::Call(self.routine(instance), arguments), span)
    }

    pub(super) fn function_value(&mut self, instance: &Instance, span: Span) -> Expr {
        let lists = self.signature(instance).lists;
        let parameters = lists.iter().flatten().map(|ty| self.local("x", ty, span)).collect_vec();
        let arguments = read(&parameters, span);
        let has_precondition = self
            .program
            .callable(instance.id)
            .is_some_and(|it| it.contract.pre.is_some() && !it.is_operation);
        let precondition = (has_precondition && instance.aspect == Aspect::Itself).then(|| {
            self.call(Instance { aspect: Aspect::Pre, ..instance.clone() }, arguments.clone(), span)
        });
        curried(&lists, parameters, precondition, self.call(instance.clone(), arguments, span))
    }

    pub(super) fn as_function<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let in_operation = std::mem::take(&mut self.context.in_operation);
        let result = self.scoped(work);
        self.context.in_operation = in_operation;
        result
    }

    /// Brings a local function into scope, and gives its variable and value.
    pub(super) fn local_function(&mut self, function: &Callable) -> (VarId, Expr) {
        let (name, span) = (function.name.text, function.name.span);
        let mark = self.context.type_arguments.len();
        self.context
            .type_arguments
            .extend(function.type_parameters.iter().map(|it| (it.text, Ty::Any)));
        let signature =
            self.program.declared_signature(function).substitute(&self.context.type_arguments);
        let variable = self.local(name, &signature.ty(), span);
        self.context.names.push((name, Expr::variable(variable, span)));
        let lambda = self.as_function(|this| {
            let (parameters, found) = this.parameters(function.parameters.iter().flatten());
            let precondition = this.precondition(function, &found);
            let mut body = found.require(this.body(function, &signature.result), span);
            if let Some(holds) = &precondition {
                body = build::assert(FaultKind::Precondition, &name, holds.clone(), body);
            }
            curried(&signature.lists, parameters, precondition, body)
        });
        for (aspect, name) in Aspect::conditions(function) {
            let condition = self.as_function(|this| {
                let (parameters, found) = this.aspect_parameters(function, aspect);
                let lists = this.program.aspect_signature(function, aspect, None).lists;
                curried(&lists, parameters, None, this.condition(function, aspect, &found))
            });
            self.context.names.push((name, condition));
        }
        self.context.type_arguments.truncate(mark);
        if !lambda.mentions(variable) {
            return (variable, lambda);
        }
        // The model has no recursive `let`, so the function is handed the means to remake itself.
        let [maker, own] = [(); 2].map(|()| self.local(name, &Ty::Any, span));
        let remake =
            |maker| build::apply(&Expr::variable(maker, span), &Expr::variable(maker, span));
        let body = lambda.substitute(&[(variable, remake(own))]);
        let make =
            Expr::new(K::Lambda(Lambda { parameters: vec![own], precondition: None, body }), span);
        (variable, build::let_in(maker, make, remake(maker)))
    }

    /// What a clause of a type says of some values.
    pub(super) fn clause(
        &mut self,
        id: DefinitionId,
        aspect: Aspect,
        values: &[Expr],
    ) -> Option<Expr> {
        let clause = aspect.clause(self.program.type_definition(id)?)?;
        Some(self.inside(id, |this| {
            let found = this.matching(clause.patterns.iter().zip(values.iter().cloned()));
            found.test(Some(this.typed(&clause.body, &Ty::Bool)), clause.body.span)
        }))
    }

    pub(super) fn define_routine(&mut self, instance: &Instance, id: RoutineId) {
        self.context.type_arguments = self.type_arguments(instance);
        let signature = self.signature(instance);
        let mut routine = self.model.routines[id].clone();
        routine.result = self.ty(&signature.result);
        match self.program.callable(instance.id) {
            Some(callable) => self.define_callable(instance, callable, &signature, &mut routine),
            None => {
                let span = routine.span;
                routine.parameters =
                    signature.lists[0].iter().map(|ty| self.local("value", ty, span)).collect();
                let values = read(&routine.parameters, span);
                routine.body = match (instance.aspect, &values[..]) {
                    (Aspect::Min | Aspect::Max, [a, b]) => {
                        let is_less = self.implied_call(instance.id, Aspect::Order, a, b);
                        let (then, otherwise) =
                            if instance.aspect == Aspect::Min { (a, b) } else { (b, a) };
                        build::conditional(is_less, then.clone(), otherwise.clone(), span)
                    }
                    _ => self.clause(instance.id, instance.aspect, &values).unwrap_or(routine.body),
                };
            }
        }
        self.model.routines[id] = routine;
    }

    fn define_callable(
        &mut self,
        instance: &Instance,
        callable: &Callable,
        signature: &Signature,
        routine: &mut Routine,
    ) {
        let span = routine.span;

        self.context.in_operation = routine.is_operation;
        let (parameters, found) = self.aspect_parameters(callable, instance.aspect);
        let measure = callable.measure.as_ref();
        routine.parameters = parameters.clone();
        // The conditions of an operation are also functions of the state before and after it.
        let states = signature.lists.concat().split_off(parameters.len());
        let states = states.iter().map(|ty| self.local("state", ty, span)).collect_vec();
        routine.parameters.extend(&states);
        routine.body = match instance.aspect {
            Aspect::Pre | Aspect::Post => self.condition(callable, instance.aspect, &found),
            Aspect::Measure => {
                measure.map_or(Expr::skip(span), |it| found.require(self.value(it), span))
            }
            _ => {
                routine.precondition = self.precondition(callable, &found);
                let measure = measure.and_then(|it| self.measure(it, instance, &parameters));
                routine.measure = measure.map(|measure| found.require(measure, span));
                let module = &self.program.modules[self.context.module];
                let is_built_in = module.is_library && callable.is_unspecified();
                let built_in =
                    library::body(&module.name, &routine.name, read(&parameters, span), span);
                let body = built_in
                    .filter(|_| is_built_in)
                    .unwrap_or_else(|| self.body(callable, &signature.result));
                if found.variables.is_empty() { body } else { found.require(body, span) }
            }
        };
        if let (Some(before), Some(after)) = (states.first(), states.last()) {
            let mut replacements = Vec::new();
            for (index, variable) in self.own_state().into_iter().enumerate() {
                let field =
                    |state: &VarId| build::field(&Expr::variable(*state, span), index, span);
                replacements.push((variable, field(after)));
                let old = self.context.old_values.iter().find(|(now, _)| *now == variable);
                replacements.extend(old.map(|(_, old)| (*old, field(before))));
            }
            routine.body = routine.body.substitute(&replacements);
        }
    }

    fn aspect_parameters(&mut self, callable: &Callable, aspect: Aspect) -> (Vec<VarId>, Match) {
        let has_result = aspect == Aspect::Post && !result_patterns(callable).is_empty();
        self.parameters(
            callable.parameters.iter().flatten().chain(has_result.then_some(&callable.result)),
        )
    }

    /// The body of `pre_f` or `post_f`.
    fn condition(&mut self, callable: &Callable, aspect: Aspect, found: &Match) -> Expr {
        let holds = match aspect {
            Aspect::Pre => self.allowed(&callable.contract),
            _ => self.postcondition(&callable.contract),
        };
        let span = holds.as_ref().map_or(callable.name.span, Expr::span);
        found.test(holds, span)
    }

    fn own_state(&self) -> Vec<VarId> {
        let state = self.program.modules[self.context.module].state;
        state.and_then(|state| self.tables.states.get(&state).cloned()).unwrap_or_default()
    }

    fn measure(&mut self, measure: &Term, of: &Instance, parameters: &[VarId]) -> Option<Expr> {
        let span = measure.span;
        let Some(mut function) = self.instance(measure) else {
            return (!matches!(*measure.kind, TermKind::Unspecified)).then(|| self.value(measure));
        };
        if function.types.is_empty() {
            function.types = of.types.clone();
        }
        let mut arguments = read(parameters, span);
        if self.signature(&function).lists.concat().len() != arguments.len() {
            arguments = vec![Expr::new(K::Tuple(arguments), span)];
        }
        Some(self.call(function, arguments, span))
    }

    /// The arguments must match the parameters, and meet `pre` or the condition of an `errs` clause.
    pub(super) fn precondition(&mut self, callable: &Callable, found: &Match) -> Option<Expr> {
        Some(self.condition(callable, Aspect::Pre, found))
            .filter(|test| !test.conjuncts().is_empty())
    }

    fn allowed(&mut self, contract: &Contract) -> Option<Expr> {
        let pre = contract.pre.as_ref()?;
        let cases = [pre].into_iter().chain(contract.errors.iter().map(|(when, _)| when));
        Some(build::or(cases.map(|case| self.typed(case, &Ty::Bool)).collect(), pre.span))
    }

    fn postcondition(&mut self, contract: &Contract) -> Option<Expr> {
        let post = contract.post.as_ref().map(|post| self.typed(post, &Ty::Bool));
        let Some((first, _)) = contract.errors.first() else { return post };
        let span = post.as_ref().map_or(first.span, Expr::span);
        let case = |this: &mut Self, when: Option<&Term>, outcome| {
            let when = when.map(|when| this.value(when));
            Expr::and(when.map(|when| this.as_before(&when)).into_iter().chain(outcome), span)
        };
        let mut cases = vec![case(self, contract.pre.as_ref(), post)];
        for (when, outcome) in &contract.errors {
            let outcome = self.value(outcome);
            cases.push(case(self, Some(when), Some(outcome)));
        }
        Some(build::or(cases, span))
    }

    /// What an expression gave before the operation.
    pub(super) fn as_before(&mut self, expr: &Expr) -> Expr {
        let mut replacements = Vec::new();
        for &variable in expr.free_variables() {
            if self.tables.assignable.contains(&variable) {
                let known = self.context.old_values.iter().find(|(now, _)| *now == variable);
                let old = known.map(|(_, old)| *old).unwrap_or_else(|| {
                    let old = self.twin(variable, "~");
                    self.context.old_values.push((variable, old));
                    old
                });
                replacements.push((variable, Expr::variable(old, expr.span())));
            }
        }
        expr.substitute(&replacements)
    }

    /// A name for the value that a variable has at another time.
    pub(super) fn twin(&mut self, variable: VarId, mark: &str) -> VarId {
        let own = self.model.variables[variable].clone();
        self.model.declare(format!("{}{mark}", own.name).into(), own.ty, Role::Local, own.span)
    }

    /// The body with its postcondition, where the parameters are in scope.
    pub(super) fn body(&mut self, callable: &Callable, result: &Ty) -> Expr {
        let (name, span) = (callable.name.text, callable.name.span);
        let Some(term) = &callable.body else {
            return self.implicit(&name, &callable.contract, Some(callable), span);
        };
        if callable.is_unspecified() {
            return Expr::new(K::Unspecified(format!("`{name}` is not yet specified")), term.span);
        }
        let mut body = match callable.is_operation {
            true => {
                self.context.result = result.clone();
                self.term(term, Goal::Last)
            }
            false => self.typed(term, result),
        };
        if callable.is_operation && self.context.returns_early {
            body = Expr::new(K::Frame(body), term.span);
        }
        let outer = std::mem::take(&mut self.context.old_values);
        let checked = self.scoped(|this| {
            let has_result = *result != Ty::Unit && callable.contract.post.is_some();
            let (variables, _) = this.parameters(has_result.then_some(&callable.result));
            let Some(holds) = this.postcondition(&callable.contract) else { return body };
            let check = |then| build::assert(FaultKind::Postcondition, &name, holds, then);
            match variables[..] {
                [variable] => build::let_in(variable, body, check(Expr::variable(variable, span))),
                _ => build::block(vec![body, check(Expr::skip(span))], term.span),
            }
        });
        let old_values = std::mem::replace(&mut self.context.old_values, outer);
        old_values
            .into_iter()
            .rfold(checked, |body, (now, old)| build::let_in(old, Expr::variable(now, span), body))
    }

    fn written(&mut self, contract: &Contract) -> Vec<VarId> {
        if contract.externals.is_empty() {
            return self.own_state();
        }
        let names = contract.externals.iter().filter(|it| it.is_writable).flat_map(|it| &it.names);
        names.flat_map(|name| self.variable(*name).free_variables().to_vec()).unique().collect()
    }

    /// Chooses the results and after-values that meet a postcondition. Without a `callable`, it is
    /// a specification statement.
    pub(super) fn implicit(
        &mut self,
        name: &str,
        contract: &Contract,
        callable: Option<&Callable>,
        span: Span,
    ) -> Expr {
        let is_operation = callable.is_none_or(|callable| callable.is_operation);
        let required = if callable.is_none() { self.allowed(contract) } else { None };
        let written = if is_operation { self.written(contract) } else { Vec::new() };
        let outer = std::mem::take(&mut self.context.old_values);
        let (results, _) = self.parameters(callable.map_or(&[][..], result_patterns));
        let post = self.postcondition(contract);
        let old_values = std::mem::replace(&mut self.context.old_values, outer);

        let span = post.as_ref().map_or(span, Expr::span);
        let after = written.iter().map(|variable| self.twin(*variable, "'")).collect_vec();
        let updates = written.iter().copied().zip(read(&after, span)).collect_vec();
        let own = self.own_state();
        let state = self.program.modules[self.context.module].state;
        let invariant =
            state.filter(|_| own.iter().any(|it| written.contains(it))).and_then(|state| {
                let value = self.gathered(state, &own, span);
                self.invariant(state, value)
            });
        let before = old_values.iter().map(|(now, old)| (*old, Expr::variable(*now, span)));
        let replacements = before.chain(updates.iter().cloned()).collect_vec();
        let conditions = post.into_iter().chain(invariant.map(|invariant| invariant.expr));
        let condition = Expr::and(conditions, span).substitute(&replacements);

        let result = match read(&results, span) {
            all if all.len() > 1 => vec![Expr::new(K::Tuple(all), span)],
            at_most_one => at_most_one,
        };
        let assignment = (!updates.is_empty()).then(|| build::assign(updates, span));
        let body = build::block(assignment.into_iter().chain(result).collect(), span);
        let binder = Binder { variables: [results, after].concat(), condition };
        let choice =
            Expr::new(K::Choose { binder, body, otherwise: Otherwise::Unsatisfiable }, span);
        match required {
            Some(holds) => build::assert(FaultKind::Precondition, name, holds, choice),
            None => choice,
        }
    }
}
