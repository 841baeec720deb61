//! Expressions, and the forms that they share with statements.

use super::build::{self, unary};
use super::{Instance, Lowering};
use crate::front::vdm::ast::{
    Bind, Domain, Local, Name, Pattern, Term, TermKind as T, ValueDefinition, with_stack,
};
use crate::front::vdm::program::{Aspect, DefinitionId, Entity, Space};
use crate::front::vdm::types::Ty;
use crate::model::{
    BinaryOp as B, Binder, Expr, ExprKind as K, Lambda, Otherwise, UnaryOp as U, Value, VarId,
};
use crate::source::Span;

/// What a term is lowered for. It is passed into the branches of `let`, `if` and `cases`.
#[derive(Clone, Copy)]
pub enum Goal<'a> {
    Value,
    Typed(&'a Ty),
    /// A statement that something may follow.
    Step,
    /// The last statement of an operation, which gives its result.
    Last,
}

impl Lowering<'_> {
    pub(super) fn value(&mut self, term: &Term) -> Expr {
        self.term(term, Goal::Value)
    }

    pub(super) fn typed(&mut self, term: &Term, ty: &Ty) -> Expr {
        self.term(term, Goal::Typed(ty))
    }

    fn values(&mut self, terms: &[Term]) -> Vec<Expr> {
        terms.iter().map(|term| self.value(term)).collect()
    }

    pub(super) fn arguments(&mut self, terms: &[Term], types: &[Ty]) -> Vec<Expr> {
        terms.iter().zip(types).map(|(term, ty)| self.typed(term, ty)).collect()
    }

    pub(super) fn term(&mut self, term: &Term, goal: Goal) -> Expr {
        let mark = self.context.hoisted.len();
        let lowered = self.structured(term, goal);
        let hoisted = self.context.hoisted.drain(mark..);
        hoisted.rfold(lowered, |body, (variable, value)| build::let_in(variable, value, body))
    }

    fn structured(&mut self, term: &Term, goal: Goal) -> Expr {
        let span = term.span;
        with_stack(|| {
            self.scoped(|this| match (&*term.kind, goal) {
                (T::Let(locals, body), _) => this.locals(locals, body, goal),
                (T::LetBe(binds, filter, body), _) => {
                    let binder = this.binder(binds, filter.as_ref(), span);
                    let otherwise = match this.context.in_operation {
                        true => Otherwise::Unsatisfiable,
                        false => Otherwise::Undefined,
                    };
                    Expr::new(K::Choose { binder, body: this.term(body, goal), otherwise }, span)
                }
                (T::If(condition, then, otherwise), _) => {
                    let condition = this.value(condition);
                    build::conditional(
                        condition,
                        this.term(then, goal),
                        this.term(otherwise, goal),
                        span,
                    )
                }
                (T::Cases(subject, alternatives, others), _) => {
                    let (value, ty) = (this.value(subject), this.type_of(subject));
                    this.share(value, &ty, |this, value| {
                        let last = match others {
                            Some(others) => this.term(others, goal),
                            None => build::undefined("no case matches the value", subject.span),
                        };
                        alternatives.iter().rfold(last, |otherwise, (patterns, body)| {
                            this.alternative(patterns, &value, (body, goal), otherwise)
                        })
                    })
                }
                (T::Statement(statement), _) => {
                    this.statement(term, statement, matches!(goal, Goal::Last))
                }
                (_, Goal::Typed(ty)) => {
                    let value = this.expression(term);
                    this.coerce(value, &this.type_of(term), ty)
                }
                _ => this.expression(term),
            })
        })
    }

    fn alternative(
        &mut self,
        patterns: &[Pattern],
        value: &Expr,
        (body, goal): (&Term, Goal),
        otherwise: Expr,
    ) -> Expr {
        if patterns.iter().all(|pattern| pattern.names().is_empty()) {
            let span = patterns[0].span.to(patterns[patterns.len() - 1].span);
            let tests =
                patterns.iter().map(|it| self.matching([(it, value.clone())]).test(None, it.span));
            let test = build::or(tests.collect(), span);
            return build::conditional(test, self.term(body, goal), otherwise, span.to(body.span));
        }
        patterns.iter().rfold(otherwise, |otherwise, pattern| {
            self.scoped(|this| {
                let found = this.matching([(pattern, value.clone())]);
                found.select(this.term(body, goal), otherwise, pattern.span)
            })
        })
    }

    pub(super) fn defined_value(
        &mut self,
        ValueDefinition { bind, value }: &ValueDefinition,
    ) -> Expr {
        if let Some(Domain::Type(ty)) = &bind.domain {
            return self.typed(value, &self.type_of(ty));
        }
        let lowered = self.value(value);
        self.bound_value(bind, lowered, &self.type_of(value))
    }

    fn locals(&mut self, locals: &[Local], body: &Term, goal: Goal) -> Expr {
        let Some((first, rest)) = locals.split_first() else { return self.term(body, goal) };
        let rest = |this: &mut Self| with_stack(|| this.locals(rest, body, goal));
        match first {
            Local::Value(definition) => {
                let value = self.defined_value(definition);
                self.destructure(&definition.bind.pattern, value, rest)
            }
            Local::Function(function) => {
                let (variable, value) = self.local_function(function);
                build::let_in(variable, value, rest(self))
            }
        }
    }

    fn expression(&mut self, term: &Term) -> Expr {
        let span = term.span;
        let kind = match &*term.kind {
            T::Literal(value) => K::Literal(value.clone()),
            T::Name(name) | T::Instantiate(name, _) => return self.name(term, *name),
            T::Old(name) => {
                let now = self.name(term, *name);
                return build::at(&self.as_before(&now), span);
            }
            T::Prefix(operator, operand) => return self.prefix(term, *operator, operand),
            T::Infix(operator, left, right) => return self.infix(term, *operator, left, right),
            T::Apply(callee, arguments) => return self.application(term, callee, arguments),
            T::Field(record, field) => {
                let value = self.value(record);
                let ty = self.type_of(record);
                return self.by_record(value, &ty, &[*field], &mut |_, value, _, at| {
                    build::field(value, at[0], span)
                });
            }
            T::Modify(record, changes) => return self.modification(record, changes, span),
            T::Select(tuple, position) => K::Field(self.value(tuple), position - 1),
            T::Slice(sequence, from, to) => K::Slice {
                sequence: self.value(sequence),
                from: self.value(from),
                to: self.value(to),
            },
            T::Tuple(all) => K::Tuple(self.values(all)),
            T::Token(inner) => K::Unary(U::Token, self.value(inner)),
            T::Record(name, fields) => {
                match self.program.find(self.context.module, Space::Types, *name) {
                    Some(id) => {
                        let fields = self.arguments(fields, &self.types.field_types(id));
                        K::Record { record: self.record(id), fields, checked: true }
                    }
                    None => K::Undefined(format!("`{name}` is not defined")),
                }
            }
            T::Set(all) => K::Set(self.values(all)),
            T::Seq(all) => K::Seq(self.values(all)),
            T::Map(all) => K::Map(
                all.iter().map(|(key, value)| (self.value(key), self.value(value))).collect(),
            ),
            T::Interval(from, to) => K::Binary(B::Interval, self.value(from), self.value(to)),
            T::SetOf(body, binds, filter) => {
                K::SetOf(self.binder(binds, filter.as_ref(), span), self.value(body))
            }
            T::MapOf((key, value), binds, filter) => K::MapOf(
                self.binder(binds, filter.as_ref(), span),
                self.value(key),
                self.value(value),
            ),
            T::SeqOf(body, bind, filter) => self.sequence_of(body, bind, filter.as_ref()),
            T::Forall(binds, body) => K::Forall(self.binder(binds, None, span), self.value(body)),
            T::Exists(binds, body) => K::Exists(self.binder(binds, Some(body), span)),
            T::ExistsOne(bind, body) => {
                let (binder, value) = self.single(bind, body, span);
                let solutions = Expr::new(K::SetOf(binder, value), span);
                K::Binary(B::Equal, unary(U::Card, &solutions), build::integer(1, span))
            }
            T::Iota(bind, body) => {
                let (binder, value) = self.single(bind, body, span);
                K::Unique(binder, value)
            }
            T::Lambda(parameters, body) => self.as_function(|this| {
                let (parameters, found) = this.parameters(parameters.iter().map(|it| &it.0));
                let body = found.require(this.value(body), span);
                K::Lambda(Lambda { parameters, precondition: None, body })
            }),
            T::Is(value, ty) => K::Is(self.value(value), self.ty(&self.type_of(ty))),
            T::Narrow(value, ty) => return self.typed(value, &self.type_of(ty)),
            T::Accepts(function, arguments) => self.acceptance(function, arguments, span),
            T::Unspecified => K::Unspecified("this is not yet specified".into()),
            _ => K::Undefined(format!("`{}` is reached", self.model.sources.excerpt(span))),
        };
        let is_collection = matches!(kind, K::Set(_) | K::Map(_) | K::SetOf(..) | K::MapOf(..));
        let expr = Expr::new(kind, span);
        if is_collection { self.without_equals(expr, &self.type_of(term)) } else { expr }
    }

    /// A binder with one variable, however loose its pattern is, and that variable.
    fn single(&mut self, bind: &Bind, condition: &Term, span: Span) -> (Binder, Expr) {
        let mut found = self.binds(std::slice::from_ref(bind));
        let variable = found.variables.remove(0);
        let is_set = !matches!(bind.domain, Domain::Type(_));
        let member = is_set.then(|| found.conditions.remove(0));
        let test = found.test(Some(self.value(condition)), span);
        let condition = Expr::and(member.into_iter().chain([test]), span);
        (Binder { variables: vec![variable], condition }, Expr::variable(variable, span))
    }

    fn sequence_of(&mut self, body: &Term, bind: &Bind, filter: Option<&Term>) -> K {
        let pattern = &bind.patterns[0];
        let sequence = match &bind.domain {
            Domain::Seq(sequence) => self.value(sequence),
            Domain::Set(set) => {
                let set = self.value(set);
                self.ascending(&self.type_of(pattern), set)
            }
            Domain::Type(_) => return K::Undefined("a type has no order".into()),
        };
        let (variables, found) = self.parameters([pattern]);
        let filter = filter.map(|filter| self.value(filter));
        let mut body = self.value(body);
        if !found.variables.is_empty() {
            let binder = found.binder(filter.clone(), pattern.span);
            body = Expr::new(
                K::Choose { binder, body, otherwise: Otherwise::Undefined },
                pattern.span,
            );
        }
        K::SeqOf {
            variable: variables[0],
            sequence,
            condition: found.test(filter, pattern.span),
            body,
        }
    }

    pub(super) fn local_name(&self, name: Name) -> Option<Expr> {
        let is_it = |(own, _): &&(_, Expr)| *own == name.text && name.module.is_none();
        self.context.names.iter().rfind(is_it).map(|(_, value)| build::at(value, name.span))
    }

    /// The function or operation that a term names.
    pub(super) fn instance(&self, term: &Term) -> Option<Instance> {
        let name = term.name().filter(|name| self.local_name(*name).is_none())?;
        let (id, aspect) = self.program.find_value(self.context.module, name)?;
        let types = match &*term.kind {
            T::Instantiate(_, types) => types.iter().map(|ty| self.type_of(ty)).collect(),
            _ => Vec::new(),
        };
        let is_routine = aspect != Aspect::Itself || self.program.callable(id).is_some();
        is_routine.then_some(Instance { id, aspect, types })
    }

    pub(super) fn name(&mut self, term: &Term, name: Name) -> Expr {
        match self.instance(term) {
            Some(instance) => self.function_value(&instance, term.span),
            None => self.variable(name),
        }
    }

    /// A local name, a value, a state variable or a whole state.
    pub(super) fn variable(&mut self, name: Name) -> Expr {
        let span = name.span;
        if let Some(local) = self.local_name(name) {
            return local;
        }
        let id = self.program.find(self.context.module, Space::Values, name);
        let found = id.and_then(|id| match self.program.definitions[id].entity {
            Entity::Value(_) => Some(Expr::variable(self.constant(id), span)),
            Entity::Variable(state, index) => {
                Some(Expr::variable(self.tables.states.get(&state)?[index], span))
            }
            _ => {
                let variables = self.tables.states.get(&id)?.clone();
                Some(self.gathered(id, &variables, span))
            }
        });
        found.unwrap_or_else(|| {
            let reason =
                format!("`{name}` is state of a module that {} does not import", self.model.name);
            Expr::new(K::Unspecified(reason), span)
        })
    }

    /// The record whose fields are held in variables.
    pub(super) fn gathered(&mut self, id: DefinitionId, variables: &[VarId], span: Span) -> Expr {
        let fields = variables.iter().map(|variable| Expr::variable(*variable, span)).collect();
        Expr::new(K::Record { record: self.record(id), fields, checked: false }, span)
    }

    fn application(&mut self, term: &Term, callee: &Term, arguments: &[Term]) -> Expr {
        let (mut head, mut lists) = (callee, vec![arguments]);
        while let T::Apply(inner, list) = &*head.kind {
            head = inner;
            lists.insert(0, list);
        }
        if let Some(instance) = self.instance(head) {
            let signature = self.signature(&instance);
            if signature.lists.len() == lists.len() {
                let each = lists.iter().zip(&signature.lists);
                let arguments =
                    each.flat_map(|(terms, types)| self.arguments(terms, types)).collect();
                return self.call(instance, arguments, term.span);
            }
        }
        let (function, ty) = (self.value(callee), self.type_of(callee));
        let kind = match self.types.members(&ty).as_slice() {
            [Ty::Function(parameters, _)] => {
                K::Apply(function, self.arguments(arguments, parameters))
            }
            _ => match self.types.map_parts(&ty).filter(|(key, _)| self.has_equality(key)) {
                Some((key, _)) => {
                    let index = self.value(&arguments[0]);
                    return self.share(function, &ty, |this, map| {
                        let index = this.align(&key, index, &unary(U::Domain, &map));
                        Expr::new(K::Apply(map, vec![index]), term.span)
                    });
                }
                None => K::Apply(function, self.values(arguments)),
            },
        };
        Expr::new(kind, term.span)
    }

    /// `pre_(f, a, b)`. Arguments beyond the first list are for the function that `f` gives.
    fn acceptance(&mut self, function: &Term, arguments: &[Term], span: Span) -> K {
        let (mut value, mut ty) = (self.value(function), self.type_of(function));
        let mut arguments = self.values(arguments);
        if self.types.functions(&ty).is_empty() && !self.types.is_unknown(&ty) {
            return K::Literal(Value::Bool(true));
        }
        while let Some((list, result)) = self.types.functions(&ty).pop()
            && (1..arguments.len()).contains(&list.len())
        {
            value = Expr::new(K::Apply(value, arguments.drain(..list.len()).collect()), span);
            ty = result;
        }
        K::Accepts(value, arguments)
    }

    /// Uses some fields of a value, wherever each of its possible record types keeps them.
    pub(super) fn by_record(
        &mut self,
        value: Expr,
        ty: &Ty,
        names: &[Name],
        using: &mut impl FnMut(&mut Self, &Expr, DefinitionId, &[usize]) -> Expr,
    ) -> Expr {
        let program = self.program;
        let members = match self.types.is_unknown(ty) {
            true => program.definitions.ids().map(|id| program.defined_type(id)).collect(),
            false => self.types.members(ty),
        };
        let layout = |member: &Ty| {
            let Ty::Record(id) = member else { return None };
            let position =
                |name: &Name| self.types.fields_named(member, name.text).pop().map(|it| it.1);
            Some((*id, names.iter().map(position).collect::<Option<Vec<_>>>()?))
        };
        let layouts: Vec<_> = members.iter().filter_map(layout).collect();
        let compound =
            members.iter().filter(|it| matches!(it, Ty::Record(_) | Ty::Tuple(_) | Ty::Named(_)));
        if let ([(id, positions)], 1, false) =
            (&layouts[..], compound.count(), self.types.is_unknown(ty))
        {
            return using(self, &value, *id, positions);
        }
        let span = names[0].span;
        self.share(value, ty, |this, value| {
            let missing = build::undefined(format!("the value has no field `{}`", names[0]), span);
            layouts.iter().rfold(missing, |otherwise, (id, positions)| {
                let test = build::is(&value, this.ty(&Ty::Record(*id)));
                build::conditional(test, using(this, &value, *id, positions), otherwise, span)
            })
        })
    }

    fn modification(&mut self, record: &Term, changes: &[(Name, Term)], span: Span) -> Expr {
        let names: Vec<Name> = changes.iter().map(|(name, _)| *name).collect();
        let (value, ty) = (self.value(record), self.type_of(record));
        let news: Vec<_> =
            changes.iter().map(|(_, new)| (self.value(new), self.type_of(new))).collect();
        self.by_record(value, &ty, &names, &mut |this, record, id, positions| {
            let types = this.types.field_types(id);
            let each = positions.iter().zip(&news);
            let fields = each
                .map(|(&at, (new, ty))| (at, this.coerce(new.clone(), ty, &types[at])))
                .collect();
            Expr::new(K::Modify { record: record.clone(), fields, checked: true }, span)
        })
    }
}
