//! Definitions of types, values, functions and operations.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Checker, Context, Local, Place};
use crate::diagnostic::Code;
use crate::front::vdm::ast::{
    Callable, Domain, Name, Shape, Term, TermKind, TypeDefinition, ValueDefinition,
};
use crate::front::vdm::program::{
    Aspect, Definition, DefinitionId, Entity, ModuleId, Signature, ValueId,
};
use crate::front::vdm::types::Ty;

impl Checker<'_> {
    /// Every declared type is resolved first, since a body may use any of them.
    pub(super) fn definitions(&mut self) {
        let program = self.program;
        let mut each = |step: fn(&mut Self, DefinitionId, &Definition)| {
            for (id, definition) in program.definitions.iter() {
                self.context = Context::new(definition.module);
                step(self, id, definition);
            }
        };
        each(|this, _, definition| this.declared_types(definition));
        each(|this, _, definition| this.declared_value(definition));
        each(|this, id, definition| match &definition.entity {
            Entity::Type(ty) => this.clauses(id, ty),
            Entity::Value(value) => this.value(*value, definition.module),
            Entity::Callable(callable) => this.callable(callable),
            Entity::Variable(..) => {}
        });
        self.check_inhabited();
        self.check_value_cycles();
    }

    fn declared_types(&mut self, definition: &Definition) {
        self.check_definable(definition.name);
        match &definition.entity {
            Entity::Type(ty) => match &ty.shape {
                Shape::Alias(alias) => _ = self.resolve(alias),
                Shape::Record(fields) => {
                    self.distinct(fields.iter().filter_map(|field| field.name));
                    fields.iter().for_each(|field| _ = self.resolve(&field.ty));
                }
            },
            Entity::Callable(callable) => {
                self.type_parameters(callable);
                self.resolve(&callable.signature);
            }
            _ => {}
        }
    }

    fn declared_value(&mut self, definition: &Definition) {
        let Entity::Value(value) = definition.entity else { return };
        let bind = &self.program.values[value].bind;
        if let Some(Domain::Type(ty)) = &bind.domain {
            let ty = self.resolve(ty);
            self.bind(&bind.pattern, ty);
        }
    }

    /// Checks a value once, when it or its type is first needed.
    pub(super) fn value(&mut self, id: ValueId, module: ModuleId) {
        if !self.started_values.insert(id) {
            return;
        }
        let ValueDefinition { bind, value } = &self.program.values[id];
        self.within(Context { value: Some(id), ..Context::new(module) }, |this| {
            match &bind.domain {
                Some(Domain::Type(ty)) => _ = this.expect(value, ty.ty(), "the value"),
                _ => {
                    let ty = this.infer(value);
                    this.bind(&bind.pattern, ty);
                }
            }
        });
    }

    fn clauses(&mut self, id: DefinitionId, ty: &TypeDefinition) {
        for (aspect, place) in [
            (Aspect::Invariant, "the invariant"),
            (Aspect::Initial, "the `init` clause"),
            (Aspect::Equal, "the `eq` clause"),
            (Aspect::Order, "the `ord` clause"),
        ] {
            let Some(clause) = aspect.clause(ty) else { continue };
            self.scoped(|this| {
                let types = this.program.signature(id, aspect).lists.concat();
                this.bind_all(clause.patterns.iter().zip(types));
                this.condition(&clause.body, place);
            });
        }
    }

    fn type_parameters(&mut self, callable: &Callable) {
        self.distinct(callable.type_parameters.iter().copied());
        self.context.type_parameters.extend(callable.type_parameters.iter().map(|name| name.text));
    }

    pub(super) fn local_function(&mut self, function: &Callable) {
        let mark = self.context.type_parameters.len();
        self.type_parameters(function);
        let ty = self.resolve(&function.signature);
        let type_parameters = function.type_parameters.clone();
        let local = Local { name: function.name.text, ty, is_variable: false, type_parameters };
        self.context.locals.push(local);
        let value = self.context.value.take();
        let place = self.context.place;
        let place = if matches!(place, Place::Operation | Place::PureOperation) {
            Place::Condition
        } else {
            place
        };
        self.at_place(place, |this| this.scoped(|this| this.callable(function)));
        for (aspect, name) in Aspect::conditions(function) {
            let ty = self.program.aspect_signature(function, aspect, None).ty();
            let type_parameters = function.type_parameters.clone();
            self.context.locals.push(Local { name, ty, is_variable: false, type_parameters });
        }
        self.context.value = value;
        self.context.type_parameters.truncate(mark);
    }

    fn callable(&mut self, callable: &Callable) {
        let Callable { name, contract, .. } = callable;
        self.type_parameters(callable);
        let signature = self.program.declared_signature(callable);
        if callable.is_operation {
            self.context.place =
                if callable.is_pure { Place::PureOperation } else { Place::Operation };
            self.context.result = signature.result.clone();
            self.externals(contract);
        }
        self.check_heading(callable, &signature);
        let lists = callable.parameters.iter().zip(&signature.lists);
        let padded = |list: &Vec<Ty>| list.clone().into_iter().chain(std::iter::repeat(Ty::Any));
        self.bind_all(lists.flat_map(|(patterns, list)| patterns.iter().zip(padded(list))));
        self.conditions(contract, |this| {
            if signature.result != Ty::Unit {
                this.bind(&callable.result, signature.result.clone());
            }
        });
        if let Some(measure) = &callable.measure {
            self.measure(measure, callable, &signature);
        }
        let Some(body) = &callable.body else { return };
        if !callable.is_operation {
            let result = if signature.result == Ty::Unit { &Ty::Any } else { &signature.result };
            self.expect(body, result, format_args!("the result of `{name}`"));
        } else if self.visit(body, None) == Ty::Unit && signature.result != Ty::Unit {
            let message = format!("`{name}` never returns its `{}`", self.show(&signature.result));
            self.error(Code::Returns, name.span, message, "end it with `return` and a value");
        } else if signature.result != Ty::Unit {
            self.check_ending(body);
        }
    }

    fn check_heading(&mut self, callable: &Callable, signature: &Signature) {
        let name = callable.name;
        let mut remaining = callable.signature.ty().clone();
        for patterns in &callable.parameters {
            let Some((list, result)) = self.program.types().functions(&remaining).pop() else {
                if remaining != Ty::Any {
                    let message =
                        format!("`{name}` has more lists of parameters than its type has arrows");
                    self.error(Code::Arity, callable.signature.span, message, "make the two agree");
                }
                break;
            };
            if list.len() != patterns.len() {
                let span = patterns.iter().map(|it| it.span).reduce(|a, b| a.to(b));
                let owner = format!("the type of `{name}`");
                self.arity(
                    span.unwrap_or(name.span),
                    &owner,
                    "parameter",
                    list.len(),
                    patterns.len(),
                );
            }
            remaining = result;
        }
        if signature.result == Ty::Unit && (callable.is_pure || !callable.is_operation) {
            let kind = if callable.is_pure { "a pure operation" } else { "a function" };
            let message = format!("`{name}` is {kind}, so it must have a result");
            self.error(Code::Returns, name.span, message, "declare the type of its result");
        }
    }

    /// A measure is an expression, or the name of a function of the same parameters.
    fn measure(&mut self, measure: &Term, callable: &Callable, signature: &Signature) {
        let named = measure.name().filter(|name| self.local(*name).is_none());
        let function = named.and_then(|name| self.global(name));
        let function = function.and_then(|(id, _)| self.program.callable(id));
        let mut ty = match (function, &*measure.kind) {
            (Some(function), TermKind::Name(_)) if !function.is_operation => {
                self.annotate(measure, |_| function.signature.ty().clone())
            }
            _ => self.infer(measure),
        };
        let types = self.types();
        let mut fault = None;
        if let Some(function) = function {
            let own = self.program.declared_signature(function);
            let (taken, given) = (own.lists.concat(), signature.lists.concat());
            let (taken, given) = match taken.len() {
                1 if given.len() > 1 => (taken, vec![Ty::Tuple(given.into())]),
                _ => (taken, given),
            };
            if std::ptr::eq(function, callable) {
                fault = Some("a function cannot be its own measure".to_owned());
            } else if function.type_parameters.len() != callable.type_parameters.len() {
                fault = Some(format!(
                    "this measure must have the type parameters of `{}`",
                    callable.name
                ));
            } else if !types.overlap(&Ty::Tuple(given.into()), &Ty::Tuple(taken.into())) {
                fault =
                    Some(format!("this measure must take the parameters of `{}`", callable.name));
            }
            ty = own.result;
        }
        let is_number = |ty: &Ty| types.numeric(ty).is_some();
        let is_tuple = |ty: &Ty| matches!(ty, Ty::Tuple(parts) if parts.iter().all(is_number));
        if fault.is_none() && !is_number(&ty) && !types.members(&ty).iter().any(is_tuple) {
            fault = Some(format!("a measure cannot be `{}`", self.show(&ty)));
        }
        if let Some(message) = fault {
            let help = "give a `nat`, or a tuple of them, that each recursive call decreases";
            self.error(Code::Measure, measure.span, message, help);
        }
    }

    /// Refuses types whose every value would have to contain another of the same type.
    fn check_inhabited(&mut self) {
        fn has_values(ty: &Ty, empty: &FxHashSet<DefinitionId>) -> bool {
            match ty {
                Ty::Named(id) | Ty::Record(id) => !empty.contains(id),
                Ty::Union(all) => all.iter().any(|ty| has_values(ty, empty)),
                Ty::Tuple(all) => all.iter().all(|ty| has_values(ty, empty)),
                Ty::Set(element, true) | Ty::Seq(element, true) => has_values(element, empty),
                _ => true,
            }
        }
        let (program, types) = (self.program, self.program.types());
        let contents = |id| match program.defined_type(id) {
            Ty::Record(_) => Ty::Tuple(types.field_types(id).into()),
            _ => types.base(id).clone(),
        };
        let ids = program.definitions.ids().filter(|id| program.type_definition(*id).is_some());
        let mut pending = ids.map(|id| (id, contents(id))).collect_vec();
        let mut empty: FxHashSet<_> = pending.iter().map(|(id, _)| *id).collect();
        loop {
            let before = pending.len();
            pending.retain(|(id, ty)| !(has_values(ty, &empty) && empty.remove(id)));
            if pending.len() == before {
                break;
            }
            pending.reverse();
        }
        if let Some(&id) = empty.iter().min() {
            let name = program.definitions[id].name;
            let message = format!("`{name}` has no values, because its definition never ends");
            let help = "give the recursion a way to stop, such as an optional type `[...]`";
            self.error(Code::Cycle, name.span, message, help);
        }
    }

    fn check_value_cycles(&mut self) {
        let uses = std::mem::take(&mut self.value_uses);
        let uses = uses.into_iter().map(|(user, used, name)| (user, (used, name))).into_group_map();
        let mut is_open = FxHashMap::default();
        for root in self.program.values.ids() {
            let mut path: Vec<(ValueId, usize)> = vec![(root, 0)];
            while let Some((value, next)) = path.pop() {
                let edge: Option<&(ValueId, Name)> = uses.get(&value).and_then(|all| all.get(next));
                if next == 0 && is_open.contains_key(&value) {
                    continue;
                }
                is_open.insert(value, edge.is_some());
                let Some(&(used, name)) = edge else { continue };
                path.extend([(value, next + 1), (used, 0)]);
                if is_open.get(&used) == Some(&true) {
                    let message = format!("`{name}` is defined in terms of itself");
                    self.error(
                        Code::Cycle,
                        name.span,
                        message,
                        "define one of these values directly",
                    );
                }
            }
        }
    }
}
