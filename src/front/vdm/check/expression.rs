//! Expressions, and the forms that they share with statements.

use std::fmt::Display;

use super::{Checker, Place, Want};
use crate::diagnostic::{Code, Diagnostic};
use crate::front::vdm::ast::{
    Bind, Domain, Infix, Local, Name, Pattern, Term, TermKind as T, ValueDefinition,
};
use crate::front::vdm::program::{Aspect, DefinitionId};
use crate::front::vdm::types::{Numeric, Ty};
use crate::model::Value;
use crate::source::Span;

fn literal_type(value: &Value) -> Ty {
    match value {
        Value::Nil => Ty::Nil,
        Value::Bool(_) => Ty::Bool,
        Value::Char(_) => Ty::Char,
        Value::Symbol(name) => Ty::Quote(*name),
        Value::Int(0) => Ty::NAT,
        Value::Seq(text) if text.is_empty() => Ty::seq(Ty::Never),
        Value::Seq(_) => Ty::Seq(Ty::Char.into(), true),
        Value::Big(number) if !number.is_int() => Ty::REAL,
        _ => Ty::NAT1,
    }
}

/// Only such a part of a collection is held to the collection's type. What is computed may turn
/// out empty, and so fit after all.
fn is_written_out(term: &Term) -> bool {
    !matches!(
        *term.kind,
        T::Prefix(..)
            | T::Infix(..)
            | T::Apply(..)
            | T::Slice(..)
            | T::SetOf(..)
            | T::SeqOf(..)
            | T::MapOf(..)
    )
}

impl Checker<'_> {
    pub(super) fn infer(&mut self, term: &Term) -> Ty {
        let ty = self.visit(term, None);
        if ty != Ty::Unit {
            return ty;
        }
        let message = "this operation returns nothing, but a value is needed".to_owned();
        self.error(Code::Returns, term.span, message, "call it as a statement of its own")
    }

    pub(super) fn expect(&mut self, term: &Term, ty: &Ty, place: impl Display) -> Ty {
        self.visit(term, Some(Want { ty, place: &place }))
    }

    fn infer_all(&mut self, terms: &[Term]) -> Vec<Ty> {
        terms.iter().map(|term| self.infer(term)).collect()
    }

    /// What is wanted is passed into branches, so that an error points at the one at fault.
    pub(super) fn visit(&mut self, term: &Term, want: Option<Want>) -> Ty {
        self.annotate(term, |this| match &*term.kind {
            T::Let(locals, body) => this.scoped(|this| {
                locals.iter().for_each(|local| this.local_definition(local));
                this.visit(body, want)
            }),
            T::LetBe(binds, filter, body) => {
                this.bound(binds, filter, |this| this.visit(body, want))
            }
            T::If(condition, then, otherwise) => {
                this.condition(condition, "the condition");
                this.visit(then, want).or(this.visit(otherwise, want))
            }
            T::Cases(subject, alternatives, others) => {
                let subject = this.infer(subject);
                let mut types = Vec::new();
                for (patterns, body) in alternatives {
                    types.push(this.scoped(|this| {
                        this.alternative(patterns, &subject);
                        this.visit(body, want)
                    }));
                }
                types.extend(others.iter().map(|others| this.visit(others, want)));
                Ty::union(types)
            }
            T::Statement(statement) => this.statement(term.span, statement),
            _ => {
                let ty = this.expression(term, want);
                match want {
                    Some(want) if !this.fits(term, &ty, want.ty) => {
                        this.mismatch(term.span, &ty, want)
                    }
                    _ => ty,
                }
            }
        })
    }

    fn fits(&self, term: &Term, found: &Ty, wanted: &Ty) -> bool {
        let types = self.types();
        let is_too_wide = match (&*term.kind, found, types.numeric(wanted)) {
            (T::Literal(_), Ty::Number(written), Some(widest)) => {
                *written > widest && widest < Numeric::Rat
            }
            _ => false,
        };
        !is_too_wide && types.overlap(found, wanted)
    }

    /// Brings into scope the names that all the patterns of one case bind.
    fn alternative(&mut self, patterns: &[Pattern], subject: &Ty) {
        let mark = self.context.locals.len();
        let mut bound = Vec::new();
        for pattern in patterns {
            self.bind(pattern, subject.clone());
            bound.push(self.context.locals.split_off(mark));
        }
        for name in bound.first().into_iter().flatten().map(|local| local.name) {
            let each = bound.iter().map(|locals| {
                locals.iter().find(|local| local.name == name).map(|local| local.ty.clone())
            });
            if let Some(types) = each.collect::<Option<Vec<_>>>() {
                self.introduce(name, Ty::union(types), false);
            }
        }
    }

    fn local_definition(&mut self, local: &Local) {
        match local {
            Local::Function(function) => self.local_function(function),
            Local::Value(ValueDefinition { bind, value }) => match &bind.domain {
                Some(Domain::Type(declared)) => {
                    let declared = self.resolve(declared);
                    self.expect(value, &declared, "the value");
                    self.bind(&bind.pattern, declared);
                }
                _ => {
                    let ty = self.infer(value);
                    self.pattern_bind(bind, ty);
                }
            },
        }
    }

    fn bound(
        &mut self,
        binds: &[Bind],
        filter: &Option<Term>,
        body: impl FnOnce(&mut Self) -> Ty,
    ) -> Ty {
        self.scoped(|this| {
            this.binds(binds);
            filter.iter().for_each(|filter| this.condition(filter, "the condition"));
            body(this)
        })
    }

    fn quantified(&mut self, binds: &[Bind], body: &Term) -> Ty {
        self.bound(binds, &None, |this| this.expect(body, &Ty::Bool, "the condition"));
        Ty::Bool
    }

    /// The union of the types of the elements of an enumeration.
    fn elements<'t>(
        &mut self,
        all: impl Iterator<Item = &'t Term>,
        wanted: Option<Ty>,
        noun: &str,
    ) -> Ty {
        let each = |term: &Term| match &wanted {
            Some(ty) if is_written_out(term) => self.expect(term, ty, format_args!("each {noun}")),
            _ => self.infer(term),
        };
        Ty::union(all.map(each))
    }

    fn expression(&mut self, term: &Term, want: Option<Want>) -> Ty {
        let types = self.types();
        let wanted = want.map(|want| want.ty);
        match &*term.kind {
            T::Literal(value) => literal_type(value),
            T::Name(name) => self.name(*name, None),
            T::Instantiate(name, arguments) => self.name(*name, Some(arguments)),
            T::Old(name) => self.old_name(*name),
            T::Prefix(operator, operand) => self.prefix(*operator, operand),
            T::Infix(operator, left, right) => {
                want.iter().for_each(|want| self.joined_parts(*operator, [left, right], *want));
                self.infix(term.span, *operator, left, right)
            }
            T::Apply(callee, arguments) => self.application(term.span, callee, arguments),
            T::Field(record, field) => {
                let ty = self.infer(record);
                self.field(record, &ty, *field)
            }
            T::Select(tuple, position) => self.selection(term.span, tuple, *position),
            T::Slice(sequence, from, to) => {
                let element = self.seq_element(sequence, "a subsequence");
                self.number(from, "a subsequence");
                self.number(to, "a subsequence");
                Ty::seq(element)
            }
            T::Tuple(all) => Ty::Tuple(self.infer_all(all).into()),
            T::Token(inner) => {
                self.infer(inner);
                Ty::Token
            }
            T::Record(name, fields) => {
                let Some(record) = self.record_named(*name) else {
                    self.infer_all(fields);
                    return Ty::Any;
                };
                let owner = format!("`mk_{name}`");
                self.arguments(term.span, &owner, "field", &types.field_types(record), fields);
                Ty::Record(record)
            }
            T::Modify(record, changes) => self.modification(record, changes),
            T::Set(all) => {
                let wanted = wanted.and_then(|ty| types.set_element(ty));
                Ty::Set(self.elements(all.iter(), wanted, "element").into(), !all.is_empty())
            }
            T::Seq(all) => {
                let wanted = wanted.and_then(|ty| types.seq_element(ty));
                Ty::Seq(self.elements(all.iter(), wanted, "element").into(), !all.is_empty())
            }
            T::Map(all) => {
                let (key, value) = wanted.and_then(|ty| types.map_parts(ty)).unzip();
                let key = self.elements(all.iter().map(|entry| &entry.0), key, "key");
                let value = self.elements(all.iter().map(|entry| &entry.1), value, "value");
                Ty::Map(key.into(), value.into(), all.len() < 2)
            }
            T::Interval(from, to) => {
                let least = self.number(from, "a range");
                self.number(to, "a range");
                Ty::set(Ty::Number(least.min(Numeric::Int)))
            }
            T::SetOf(body, binds, filter) => {
                Ty::set(self.bound(binds, filter, |this| this.infer(body)))
            }
            T::SeqOf(body, bind, filter) => {
                let element =
                    self.bound(std::slice::from_ref(bind), filter, |this| this.infer(body));
                self.check_ordered(bind);
                Ty::seq(element)
            }
            T::MapOf((key, value), binds, filter) => {
                self.bound(binds, filter, |this| Ty::map(this.infer(key), this.infer(value)))
            }
            T::Forall(binds, body) | T::Exists(binds, body) => self.quantified(binds, body),
            T::ExistsOne(bind, body) => self.quantified(std::slice::from_ref(bind), body),
            T::Iota(bind, body) => {
                self.quantified(std::slice::from_ref(bind), body);
                bind.patterns[0].ty().clone()
            }
            T::Lambda(parameters, body) => self.scoped(|this| {
                let list: Vec<Ty> = parameters.iter().map(|(_, ty)| this.resolve(ty)).collect();
                this.bind_all(parameters.iter().map(|(pattern, _)| pattern).zip(list.clone()));
                let value = this.context.value.take();
                let place = this.context.place;
                let place = if place == Place::Operation { Place::Condition } else { place };
                let result = this.at_place(place, |this| this.infer(body));
                this.context.value = value;
                Ty::curried(&[list], result)
            }),
            T::Is(value, ty) => {
                self.infer(value);
                self.resolve(ty);
                Ty::Bool
            }
            T::Narrow(value, ty) => {
                let ty = self.resolve(ty);
                self.expect(value, &ty, "what is narrowed");
                ty
            }
            T::Accepts(function, arguments) => {
                self.infer(function);
                self.infer_all(arguments);
                Ty::Bool
            }
            _ => Ty::Never,
        }
    }

    /// What is joined into a collection must fit that collection's type.
    fn joined_parts(&mut self, operator: Infix, sides: [&Term; 2], want: Want) {
        let types = self.types();
        let map = || types.map_parts(want.ty).map(|(key, value)| Ty::map(key, value));
        let (ty, sides) = match operator {
            _ if types.is_unknown(want.ty) => return,
            Infix::Concat => (types.seq_element(want.ty).map(Ty::seq), &sides[..]),
            Infix::Union => (types.set_element(want.ty).map(Ty::set), &sides[..]),
            Infix::Munion => (map(), &sides[..]),
            Infix::Override if types.seq_element(want.ty).is_none() => (map(), &sides[1..]),
            _ => return,
        };
        let Some(ty) = ty else { return };
        for side in sides.iter().filter(|side| is_written_out(side)) {
            self.expect(side, &ty, format_args!("what `{}` adds", operator.text()));
        }
    }

    fn check_ordered(&mut self, bind: &Bind) {
        let (pattern, types) = (&bind.patterns[0], self.program.types());
        let is_ordered =
            types.numeric(pattern.ty()).is_some() || !types.ordered(pattern.ty()).is_empty();
        let message = match bind.domain {
            Domain::Seq(_) => return,
            Domain::Set(_) if is_ordered => return,
            Domain::Set(_) => {
                format!("`{}` has no order to give the sequence", self.show(pattern.ty()))
            }
            Domain::Type(_) => "a sequence cannot be made from a whole type".to_owned(),
        };
        let help = "take the elements from a set of numbers, or from a sequence with `in seq`";
        self.error(Code::Operand, pattern.span, message, help);
    }

    /// A number written as an argument is left to run time, as other tools leave it.
    fn arguments(&mut self, span: Span, owner: &str, noun: &str, wanted: &[Ty], given: &[Term]) {
        let found = self.infer_all(given);
        if wanted.len() != given.len() {
            self.arity(span, owner, noun, wanted.len(), given.len());
            return;
        }
        for (index, ((ty, found), term)) in wanted.iter().zip(found).zip(given).enumerate() {
            if !self.types().overlap(&found, ty) {
                let place = format_args!("{noun} {} of {owner}", index + 1);
                self.mismatch(term.span, &found, Want { ty, place: &place });
            }
        }
    }

    pub(super) fn call(
        &mut self,
        span: Span,
        name: Name,
        id: DefinitionId,
        arguments: &[Term],
    ) -> Ty {
        self.global(name);
        let is_pure = self.program.callable(id).is_some_and(|operation| operation.is_pure);
        if !is_pure && self.context.place == Place::PureOperation {
            let message = format!("a pure operation cannot call `{name}`, which is not pure");
            self.error(
                Code::StateAccess,
                name.span,
                message,
                format!("declare `{name}` as `pure`"),
            );
        } else if !is_pure && self.context.place != Place::Operation {
            let message = format!("`{name}` may change the state, so it cannot be called here");
            let help = format!("declare `{name}` as `pure`, or make it a function");
            self.error(Code::StateAccess, name.span, message, help);
        }
        let signature = self.program.signature(id, Aspect::Itself);
        self.arguments(span, &format!("`{name}`"), "argument", &signature.lists[0], arguments);
        signature.result
    }

    fn application(&mut self, span: Span, callee: &Term, arguments: &[Term]) -> Ty {
        if let T::Name(name) = &*callee.kind
            && let Some(operation) = self.operation_named(*name)
        {
            return self.call(span, *name, operation, arguments);
        }
        let ty = self.infer(callee);
        let types = self.types();
        if types.is_unknown(&ty) {
            self.infer_all(arguments);
            return Ty::Any;
        }
        let mut uses: Vec<(Vec<Ty>, Ty)> = Vec::new();
        uses.extend(types.functions(&ty).into_iter().map(|(list, result)| (list.to_vec(), result)));
        uses.extend(types.seq_element(&ty).map(|element| (vec![Ty::NAT1], element)));
        uses.extend(types.map_parts(&ty).map(|(key, value)| (vec![key], value)));
        let owner = callee.name().map_or("this".to_owned(), |name| format!("`{name}`"));
        if let [(parameters, result)] = &uses[..] {
            self.arguments(span, &owner, "argument", parameters, arguments);
            if *result == Ty::Never && types.functions(&ty).is_empty() {
                let message = format!("{owner} is always empty, so nothing can be looked up in it");
                return self.error(Code::Operand, callee.span, message, "give it some elements");
            }
            let is_zero = |index: &Term| matches!(*index.kind, T::Literal(Value::Int(0)));
            if types.seq_element(&ty).is_some() && arguments.iter().any(is_zero) {
                let message = "a sequence has no element 0".to_owned();
                return self.error(Code::Operand, span, message, "count its elements from 1");
            }
            return result.clone();
        }
        let found = self.infer_all(arguments);
        let accepts = |(parameters, _): &(Vec<Ty>, Ty)| {
            parameters.len() == found.len()
                && found.iter().zip(parameters).all(|(a, b)| types.overlap(a, b))
        };
        if !uses.iter().any(accepts) {
            let kind = "a function, map or sequence that takes these arguments";
            return self.wrong_kind(callee, "an application", kind);
        }
        Ty::union(uses.into_iter().filter(accepts).map(|(_, result)| result))
    }

    pub(super) fn field(&mut self, record: &Term, ty: &Ty, field: Name) -> Ty {
        let types = self.types();
        if types.is_unknown(ty) {
            return Ty::Any;
        }
        let found = types.fields_named(ty, field.text);
        if let Some((first, ..)) = found.first() {
            self.check_open(*first, field);
            return Ty::union(found.into_iter().map(|(_, _, ty)| ty));
        }
        let record_id = |ty: &Ty| if let Ty::Record(id) = ty { Some(*id) } else { None };
        let records: Vec<_> = types.members(ty).iter().filter_map(record_id).collect();
        if records.is_empty() {
            return self.wrong_kind(record, format_args!("the field `{field}`"), "a record");
        }
        let known = records.iter().flat_map(|id| self.program.fields(*id)).filter_map(|it| it.name);
        let known: Vec<&str> = known.map(|name| name.text.as_str()).collect();
        let message = format!("`{}` has no field `{field}`", self.show(ty));
        // Other tools only warn of this in a union, and published texts rely on that.
        let report = if records.len() > 1 { Diagnostic::warning } else { Diagnostic::error };
        let error = report(Code::NoField, message).at(field.span);
        let error = match known.is_empty() {
            true => error.help("name its fields, or take it apart with a pattern"),
            false => error.help(format!("use one of `{}`", known.join("`, `"))),
        };
        self.diagnostics.push(error.suggest(&field.text, known));
        Ty::Any
    }

    fn selection(&mut self, span: Span, tuple: &Term, position: usize) -> Ty {
        let (ty, types) = (self.infer(tuple), self.types());
        let part = |ty: &Ty| match ty {
            Ty::Tuple(parts) => parts.get(position.checked_sub(1)?).cloned(),
            _ => None,
        };
        match types.project(&ty, part) {
            Some(part) if position > 0 => part,
            _ if types
                .project(&ty, |ty| matches!(ty, Ty::Tuple(_)).then_some(Ty::Any))
                .is_none() =>
            {
                self.wrong_kind(tuple, "`.#`", "a tuple")
            }
            _ => {
                let message = format!("`{}` has no part {position}", self.show(&ty));
                self.error(Code::NoField, span, message, "count its parts from 1")
            }
        }
    }

    fn modification(&mut self, record: &Term, changes: &[(Name, Term)]) -> Ty {
        let ty = self.infer(record);
        let is_record = |ty: &Ty| matches!(ty, Ty::Record(_)).then(|| ty.clone());
        let records = self.types().project(&ty, is_record);
        let records = records.unwrap_or_else(|| self.wrong_kind(record, "`mu`", "a record"));
        for (field, value) in changes {
            let ty = self.field(record, &records, *field);
            let found = self.infer(value);
            if !self.types().overlap(&found, &ty) {
                self.mismatch(
                    value.span,
                    &found,
                    Want { ty: &ty, place: &format_args!("`{field}`") },
                );
            }
        }
        records
    }
}
