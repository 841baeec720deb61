//! The type checker. It refuses only what can never be right; the rest is checked at run time.

mod definition;
mod expression;
mod interface;
mod name;
mod operator;
mod pattern;
mod statement;

use rustc_hash::FxHashSet;
use ustr::Ustr;

use super::ast::{Field, Name, Node, Term, TypeExpr, TypeKind};
use super::declare::duplicate;
use super::program::{DefinitionId, ModuleId, Program, ValueId};
use super::types::{Ty, Types};
use crate::diagnostic::{Code, Diagnostic, Diagnostics};
use crate::front::Expected;
use crate::front::syntax::{MAX_NESTING, too_deep};
use crate::source::Span;

/// An inferred type with more parts than this is treated as unknown. Each `let` can double one.
const MAX_TYPE_SIZE: usize = 4_000;

/// Something that another file of the folder might define.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Missing {
    Module(Ustr),
    Name(Ustr),
}

pub struct Outcome {
    pub diagnostics: Diagnostics,
    pub missing: Vec<Missing>,
}

pub fn check(program: &Program) -> Outcome {
    let mut checker = Checker::new(program, Context::new(ModuleId::new(0)));
    checker.definitions();
    program.modules.ids().for_each(|module| checker.interface(module));
    Outcome { diagnostics: checker.diagnostics, missing: checker.missing }
}

/// Checks an expression from the command line or the configuration.
pub fn check_setting(
    program: &Program,
    module: ModuleId,
    term: &Term,
    expected: Expected,
    wanted: Option<&Ty>,
) -> Result<(), Diagnostics> {
    let place = if expected == Expected::Anything { Place::Operation } else { Place::Condition };
    let mut checker = Checker::new(program, Context { place, ..Context::new(module) });
    checker.is_setting = true;
    match (expected, wanted) {
        (_, Some(wanted)) => _ = checker.expect(term, wanted, "this setting"),
        (Expected::Predicate, _) => checker.condition(term, "this setting"),
        (Expected::Set, _) => _ = checker.set_element(term, "this setting"),
        (Expected::Anything, _) => _ = checker.visit(term, None),
    }
    if checker.diagnostics.iter().any(Diagnostic::is_error) {
        Err(checker.diagnostics)
    } else {
        Ok(())
    }
}

/// What the text being checked may do with the state.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    /// Nothing: a function, a value or a clause of a type.
    Function,
    /// Read it: a precondition.
    Condition,
    /// Read it, and read what it was before.
    Postcondition,
    PureOperation,
    Operation,
}

struct Local {
    name: Ustr,
    ty: Ty,
    is_variable: bool,
    type_parameters: Vec<Name>,
}

struct Context {
    module: ModuleId,
    place: Place,
    locals: Vec<Local>,
    type_parameters: Vec<Ustr>,
    /// The state variables that an `ext` clause lists, and whether each may be written.
    externals: Option<Vec<(DefinitionId, bool)>>,
    /// What the operation returns.
    result: Ty,
    /// The value whose definition needs this text to be evaluated.
    value: Option<ValueId>,
    depth: usize,
}

impl Context {
    fn new(module: ModuleId) -> Self {
        Self {
            module,
            place: Place::Function,
            locals: Vec::new(),
            type_parameters: Vec::new(),
            externals: None,
            result: Ty::Unit,
            value: None,
            depth: 0,
        }
    }
}

/// The type that a place needs, and what to call that place.
#[derive(Clone, Copy)]
struct Want<'a> {
    ty: &'a Ty,
    place: &'a dyn std::fmt::Display,
}

struct Checker<'a> {
    program: &'a Program,
    context: Context,
    /// Settings see every module, whatever is imported and exported.
    is_setting: bool,
    started_values: FxHashSet<ValueId>,
    /// Each use of one value in the definition of another: the user, the used and the place.
    value_uses: Vec<(ValueId, ValueId, Name)>,
    diagnostics: Diagnostics,
    missing: Vec<Missing>,
}

impl<'a> Checker<'a> {
    fn new(program: &'a Program, context: Context) -> Self {
        Self {
            program,
            context,
            is_setting: false,
            started_values: FxHashSet::default(),
            value_uses: Vec::new(),
            diagnostics: Vec::new(),
            missing: Vec::new(),
        }
    }

    fn types(&self) -> Types<'a> {
        Types { program: self.program, viewer: (!self.is_setting).then_some(self.context.module) }
    }

    fn show(&self, ty: &Ty) -> String {
        self.types().show(ty)
    }

    /// Gives the type of what is wrong.
    fn error(&mut self, code: Code, span: Span, message: String, help: impl Into<String>) -> Ty {
        self.diagnostics.push(Diagnostic::error(code, message).at(span).help(help));
        Ty::Any
    }

    fn mismatch(&mut self, span: Span, found: &Ty, want: Want) -> Ty {
        let (found, wanted) = (self.show(found), self.show(want.ty));
        let message = format!("{} must be `{wanted}`, but this is `{found}`", want.place);
        let help = format!("give a value of type `{wanted}` here");
        self.error(Code::TypeMismatch, span, message, help)
    }

    fn arity(&mut self, span: Span, owner: &str, noun: &str, wanted: usize, given: usize) -> Ty {
        let plural = if wanted == 1 { "" } else { "s" };
        let verb = if given == 1 { "is" } else { "are" };
        let message = format!("{owner} takes {wanted} {noun}{plural}, but {given} {verb} given");
        let help = if given < wanted { "add what is missing" } else { "remove what is extra" };
        self.error(Code::Arity, span, message, help)
    }

    fn distinct(&mut self, names: impl IntoIterator<Item = Name>) {
        let mut seen = rustc_hash::FxHashMap::default();
        for name in names {
            let first = *seen.entry(name.text).or_insert(name.span);
            if first != name.span {
                self.diagnostics.push(duplicate(name, first));
            }
        }
    }

    fn within<T>(&mut self, context: Context, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.context, context);
        let result = work(self);
        self.context = outer;
        result
    }

    /// Forgets afterwards the names that the work brings into scope.
    fn scoped<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.context.locals.len();
        let result = work(self);
        self.context.locals.truncate(mark);
        result
    }

    fn at_place<T>(&mut self, place: Place, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.context.place, place);
        let result = work(self);
        self.context.place = outer;
        result
    }

    /// Works out a node's type once, unless it lies too deep, and records it.
    fn annotate<K: Default>(&mut self, node: &Node<K>, work: impl FnOnce(&mut Self) -> Ty) -> Ty {
        if let Some(known) = node.ty.get() {
            return known.clone();
        }
        if self.context.depth == MAX_NESTING {
            if self.diagnostics.last().is_none_or(|last| last.code != Code::Limit) {
                self.diagnostics.push(too_deep(Span { end: node.span.start, ..node.span }));
            }
            return Ty::Any;
        }
        self.context.depth += 1;
        let ty = super::ast::with_stack(|| work(self));
        self.context.depth -= 1;
        let ty = if ty.fits(&mut { MAX_TYPE_SIZE }) { ty } else { Ty::Any };
        node.ty.get_or_init(|| ty).clone()
    }

    fn resolve(&mut self, ty: &TypeExpr) -> Ty {
        self.annotate(ty, |this| match &*ty.kind {
            TypeKind::Any => Ty::Any,
            TypeKind::Basic(Ty::Unit) => {
                let message = "`()` is not a type of value".to_owned();
                let help = "use it only for no parameters, or for no result of an operation";
                this.error(Code::Misplaced, ty.span, message, help)
            }
            TypeKind::Basic(basic) => basic.clone(),
            TypeKind::Name(name) => this.type_named(*name),
            TypeKind::Parameter(name) if this.context.type_parameters.contains(name) => {
                Ty::Parameter(*name)
            }
            TypeKind::Parameter(name) => {
                let message = format!("the type parameter `@{name}` is not declared");
                let help = format!("declare it after the function's name, as in `f[@{name}]`");
                this.error(Code::UnknownName, ty.span, message, help)
            }
            TypeKind::Bracketed(inner) => this.resolve(inner),
            TypeKind::Optional(inner) => this.resolve(inner).or(Ty::Nil),
            TypeKind::Union(all) => Ty::union(this.resolve_all(all)),
            TypeKind::Product(all) => Ty::Tuple(this.resolve_all(all).into()),
            TypeKind::Set { element, non_empty } => {
                Ty::Set(this.resolve(element).into(), *non_empty)
            }
            TypeKind::Seq { element, non_empty } => {
                Ty::Seq(this.resolve(element).into(), *non_empty)
            }
            TypeKind::Map { key, value, injective } => {
                Ty::Map(this.resolve(key).into(), this.resolve(value).into(), *injective)
            }
            TypeKind::Function(parameters, result) => {
                let parameters = this.resolve_all(parameters).into();
                let is_unit = matches!(*result.kind, TypeKind::Basic(Ty::Unit));
                Ty::Function(
                    parameters,
                    if is_unit { Ty::Unit } else { this.resolve(result) }.into(),
                )
            }
            TypeKind::Compose(name, fields) => this.composed(*name, fields),
        })
    }

    fn resolve_all(&mut self, types: &[TypeExpr]) -> Vec<Ty> {
        types.iter().map(|ty| self.resolve(ty)).collect()
    }

    /// Every `compose` with one tag must describe the same record.
    fn composed(&mut self, name: Name, fields: &[Field]) -> Ty {
        let here: Vec<Ty> = fields.iter().map(|field| self.resolve(&field.ty)).collect();
        let record = self.type_named(name);
        let Ty::Record(id) = record else { return record };
        let first = self.program.fields(id);
        let tag = |field: &Field| field.name.map(|name| name.text);
        let agrees = |((a, b), ty): ((&Field, &Field), &Ty)| {
            tag(a) == tag(b) && a.ty.ty.get().is_none_or(|other| other == ty)
        };
        if first.len() != fields.len() || !first.iter().zip(fields).zip(&here).all(agrees) {
            let error = duplicate(name, self.program.definitions[id].name.span);
            self.diagnostics.push(error.help("give both the same fields, or different names"));
        }
        record
    }
}
