//! Statements.

use super::{Checker, Place, Want};
use crate::diagnostic::Code;
use crate::front::vdm::ast::{Contract, Declaration, Name, Statement as S, Term, TermKind as T};
use crate::front::vdm::program::Space;
use crate::front::vdm::types::{Numeric, Ty};
use crate::model::Value;
use crate::source::Span;

impl Checker<'_> {
    pub(super) fn statement(&mut self, span: Span, statement: &S) -> Ty {
        self.scoped(|this| match statement {
            S::Block(declarations, all) => {
                declarations.iter().for_each(|declaration| this.declaration(declaration));
                this.sequence(all)
            }
            S::AnyOrder(all) => {
                let types: Vec<Ty> = all.iter().map(|one| this.visit(one, None)).collect();
                let end = if types.iter().all(Ty::may_finish) { Ty::Unit } else { Ty::Never };
                Ty::union(types.iter().map(Ty::returned).chain([end]))
            }
            S::Assign(all) => {
                for (target, value) in all {
                    let ty = this.target(target);
                    this.expect(value, &ty, "the new value");
                }
                Ty::Unit
            }
            S::Call(name, arguments) => this.call_statement(span, *name, arguments),
            S::Return(value) => this.returning(span, value.as_ref()),
            S::While(condition, body) => {
                this.condition(condition, "the condition");
                let is_endless = matches!(*condition.kind, T::Literal(Value::Bool(true)));
                if is_endless { this.visit(body, None).returned() } else { this.repeated(body) }
            }
            S::ForAll(pattern, set, body) => {
                let element = this.set_element(set, "`for all`");
                this.bind(pattern, element);
                this.repeated(body)
            }
            S::ForEach(bind, sequence, body) => {
                let element = this.seq_element(sequence, "`for ... in`");
                this.pattern_bind(bind, element);
                this.repeated(body)
            }
            S::ForIndex { index, from, to, step, body } => {
                let first = this.number(from, "`for`");
                this.number(to, "`to`");
                let step = step.as_ref().map_or(Numeric::Nat1, |step| this.number(step, "`by`"));
                this.bind(index, Ty::Number(first.max(step)));
                this.repeated(body)
            }
            S::Exit(value) => {
                value.iter().for_each(|value| _ = this.infer(value));
                Ty::Never
            }
            S::Always { cleanup, body } => {
                this.visit(cleanup, None).returned().or(this.visit(body, None))
            }
            S::Trap { handlers, body, .. } => {
                let mut types = vec![this.visit(body, None)];
                for (bind, handler) in handlers {
                    types.push(this.scoped(|this| {
                        this.pattern_bind(bind, Ty::Any);
                        this.visit(handler, None)
                    }));
                }
                Ty::union(types)
            }
            S::Specification(contract) => {
                let outer = this.context.externals.clone();
                this.externals(contract);
                this.conditions(contract, |_| {});
                this.context.externals = outer;
                Ty::Unit
            }
        })
    }

    /// Refuses a last statement that plainly gives no result.
    pub(super) fn check_ending(&mut self, body: &Term) {
        let mut pending = vec![body];
        while let Some(term) = pending.pop() {
            match &*term.kind {
                T::Let(_, body) | T::LetBe(_, _, body) => pending.push(body),
                // A missing branch has no text of its own.
                T::If(_, _, otherwise) if otherwise.span.range().is_empty() => {
                    self.no_result(term, "add an `else` that returns a value");
                }
                T::If(_, then, otherwise) => pending.extend([otherwise, then]),
                T::Cases(_, alternatives, others) => {
                    pending.extend(others.iter().filter(|others| !others.span.range().is_empty()));
                    pending.extend(alternatives.iter().map(|(_, body)| body));
                }
                T::Statement(S::Block(_, all)) if !all.is_empty() => pending.extend(all.last()),
                T::Statement(S::Block(..) | S::Assign(_) | S::Call(..))
                    if *term.ty() == Ty::Unit =>
                {
                    self.no_result(term, "follow it with `return` and a value");
                }
                _ => {}
            }
        }
    }

    fn no_result(&mut self, last: &Term, help: &str) {
        let message =
            format!("the operation can end here without its `{}`", self.show(&self.context.result));
        self.error(Code::Returns, last.span, message, help);
    }

    fn repeated(&mut self, body: &Term) -> Ty {
        self.visit(body, None).or(Ty::Unit)
    }

    fn sequence(&mut self, all: &[Term]) -> Ty {
        all.iter().fold(Ty::Unit, |before, one| {
            let ty = self.visit(one, None);
            if before.may_finish() { before.returned().or(ty) } else { before }
        })
    }

    fn declaration(&mut self, Declaration { name, ty, value }: &Declaration) {
        let ty = self.resolve(ty);
        value.iter().for_each(|value| _ = self.expect(value, &ty, format_args!("`{name}`")));
        self.introduce(name.text, ty, true);
    }

    fn returning(&mut self, span: Span, value: Option<&Term>) -> Ty {
        match (value, self.context.result.clone()) {
            (None, Ty::Unit) => Ty::Never,
            (None, wanted) => {
                let message = format!("this operation must return `{}`", self.show(&wanted));
                self.error(Code::Returns, span, message, "give the value after `return`")
            }
            (Some(value), Ty::Unit) => {
                self.infer(value);
                let message = "this operation is declared to return nothing".to_owned();
                self.error(
                    Code::Returns,
                    value.span,
                    message,
                    "remove the value, or declare a result",
                )
            }
            (Some(value), wanted) => self.expect(value, &wanted, "the result"),
        }
    }

    /// An operation that gives a value returns it from its caller too.
    fn call_statement(&mut self, span: Span, name: Name, arguments: &[Term]) -> Ty {
        let Some(operation) = self.operation_named(name) else {
            if self.local(name).is_some() || self.global(name).is_some() {
                let message = format!("`{name}` is not an operation, so this is not a statement");
                self.error(Code::Misplaced, name.span, message, "`return` its value, or assign it");
            }
            arguments.iter().for_each(|argument| _ = self.infer(argument));
            return Ty::Any.or(Ty::Unit);
        };
        let (found, wanted) =
            (self.call(span, name, operation, arguments), self.context.result.clone());
        if found == Ty::Unit || self.types().overlap(&found, &wanted) {
            return found;
        }
        if wanted != Ty::Unit {
            return self.mismatch(span, &found, Want { ty: &wanted, place: &"the result" });
        }
        let message = format!("`{name}` returns a value, and would end this operation with it");
        self.error(
            Code::Returns,
            span,
            message,
            format!("discard it: `def - = {name}(...) in skip`"),
        )
    }

    fn target(&mut self, target: &Term) -> Ty {
        self.annotate(target, |this| match &*target.kind {
            T::Field(record, field) => {
                let ty = this.target(record);
                this.field(record, &ty, *field)
            }
            T::Apply(collection, keys) => {
                let (ty, types) = (this.target(collection), this.types());
                let [key] = &keys[..] else {
                    return this.arity(target.span, "a map or sequence", "argument", 1, keys.len());
                };
                let sequence = types.seq_element(&ty).map(|element| (Ty::INT, element));
                let (keys, values): (Vec<_>, Vec<_>) =
                    types.map_parts(&ty).into_iter().chain(sequence).unzip();
                if keys.is_empty() {
                    return this.wrong_kind(
                        collection,
                        "assigning to an element",
                        "a map or a sequence",
                    );
                }
                this.expect(key, &Ty::union(keys), "the key");
                Ty::union(values)
            }
            _ => target.name().map_or(Ty::Any, |name| this.variable(name)),
        })
    }

    fn variable(&mut self, name: Name) -> Ty {
        let ty = match self.local(name) {
            Some(local) => local.is_variable.then(|| local.ty.clone()),
            None => {
                let Some((id, _)) = self.global(name) else { return Ty::Any };
                self.check_external(name, id, true);
                let ty = self.state_type(id);
                if ty.is_some() && self.context.place == Place::PureOperation {
                    let message = format!("a pure operation cannot change `{name}`");
                    self.error(Code::StateAccess, name.span, message, "remove `pure`");
                }
                ty
            }
        };
        ty.unwrap_or_else(|| {
            let message = format!("`{name}` is not a variable, so it cannot be assigned to");
            self.error(
                Code::StateAccess,
                name.span,
                message,
                "declare it with `dcl`, or in the `state`",
            )
        })
    }

    /// Checks an `ext` clause, and applies it to what follows.
    pub(super) fn externals(&mut self, contract: &Contract) {
        let mut listed = Vec::new();
        for external in &contract.externals {
            let declared = external.ty.as_ref().map_or(Ty::Any, |ty| self.resolve(ty));
            for &name in &external.names {
                let id = self.program.find(self.context.module, Space::Values, name);
                let local = self.local(name).filter(|it| it.is_variable).map(|it| it.ty.clone());
                let Some(actual) = local.or_else(|| self.state_type(id?)) else {
                    if self.global(name).is_some() {
                        let message = format!("`{name}` is not a state variable");
                        self.error(Code::StateAccess, name.span, message, "remove it from `ext`");
                    }
                    continue;
                };
                if !self.types().overlap(&declared, &actual) {
                    let place = format_args!("`{name}`");
                    let span = external.ty.as_ref().map_or(name.span, |ty| ty.span);
                    self.mismatch(span, &declared, Want { ty: &actual, place: &place });
                }
                listed.extend(id.map(|id| (id, external.is_writable)));
            }
        }
        if !contract.externals.is_empty() {
            self.context.externals = Some(listed);
        }
    }

    pub(super) fn conditions(&mut self, contract: &Contract, bind_result: impl FnOnce(&mut Self)) {
        let (before, after) = match self.context.place {
            Place::Function => (Place::Function, Place::Function),
            Place::Condition | Place::Postcondition => (self.context.place, self.context.place),
            _ => (Place::Condition, Place::Postcondition),
        };
        self.at_place(before, |this| {
            contract.pre.iter().for_each(|pre| this.condition(pre, "the precondition"));
            contract.errors.iter().for_each(|(when, _)| this.condition(when, "the condition"));
        });
        self.scoped(|this| {
            bind_result(this);
            this.at_place(after, |this| {
                let outcomes = contract.post.iter().chain(contract.errors.iter().map(|it| &it.1));
                outcomes.for_each(|post| this.condition(post, "the postcondition"));
            });
        });
    }
}
