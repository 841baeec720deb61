//! The names and types of classical B components.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use ustr::{Ustr, ustr};

use super::syntax::{Component, Form, Link, Operation, Relation, Substitution, before, renamed};
use crate::diagnostic::{Code, Diagnostic, Diagnostics};
use crate::front::b::math::descend;
use crate::front::b::math::infer::Inference;
use crate::front::b::math::names::Names;
use crate::front::b::math::syntax::{Formula, Kind, Name, Op};
use crate::front::b::math::types::Ty;
use crate::model::Dialect;
use crate::source::Span;

pub type Interfaces = FxHashMap<Ustr, Interface>;

/// What a component offers to others.
#[derive(Clone, Default)]
pub struct Interface {
    pub parameters: Vec<(Ustr, Ty)>,
    /// Each name with its type, and whether a renaming applies to it.
    pub names: IndexMap<Ustr, (Ty, bool)>,
    /// The types of each operation's parameters and of its results.
    operations: IndexMap<Ustr, [Vec<Ty>; 2]>,
}

pub fn check<'a>(
    components: impl Iterator<Item = &'a Component>,
    diagnostics: &mut Diagnostics,
) -> Interfaces {
    let mut interfaces = Interfaces::default();
    for component in components {
        // What rests on a faulty component would only repeat its errors.
        if component.links.iter().any(|link| !interfaces.contains_key(&link.machine.text)) {
            continue;
        }
        let inference = Inference::new(Dialect::ClassicalB, Names::default());
        let mut checker = Checker {
            inference,
            interface: Interface::default(),
            callable: IndexMap::new(),
            writable: Names::default(),
        };
        checker.component(component, &interfaces);
        if checker.inference.errors.is_empty() {
            interfaces.insert(component.name.text, checker.interface);
        }
        diagnostics.extend(checker.inference.errors);
    }
    interfaces
}

struct Checker<'a> {
    inference: Inference<'a>,
    interface: Interface,
    callable: IndexMap<Ustr, [Vec<Ty>; 2]>,
    writable: Names<()>,
}

impl<'a> Checker<'a> {
    fn offer(&mut self, name: Ustr, ty: Ty, is_renamed: bool) {
        self.inference.names.insert(name, ty.clone());
        self.interface.names.insert(name, (ty, is_renamed));
    }

    /// A name that is declared again keeps its type.
    fn declare(&mut self, name: &'a Name, is_renamed: bool) -> Ty {
        let known = self.inference.names.get(name.text).cloned();
        let ty = known.unwrap_or_else(|| self.inference.unifier.fresh());
        self.inference.require(name, ty.clone());
        self.offer(name.text, ty.clone(), is_renamed);
        ty
    }

    fn component(&mut self, component: &'a Component, interfaces: &Interfaces) {
        let clauses = &component.clauses;
        let sets =
            clauses.sets.iter().flat_map(|(set, elements)| std::iter::once(set).chain(elements));
        self.inference.distinct(
            component
                .parameters
                .iter()
                .chain(sets)
                .chain(&clauses.constants)
                .chain(&clauses.variables),
        );
        self.inference.distinct(clauses.operations.iter().map(|operation| &operation.name));
        ["MININT", "MAXINT"].into_iter().for_each(|name| self.offer(ustr(name), Ty::Int, false));
        for (set, elements) in &clauses.sets {
            self.offer(set.text, Ty::Given(set.text).set(), false);
            for element in elements {
                self.offer(element.text, Ty::Given(set.text), false);
                self.declare(element, false);
            }
        }
        let (plain, instantiated): (Vec<_>, Vec<_>) =
            component.links.iter().partition(|link| link.arguments.is_empty());
        plain.into_iter().for_each(|link| self.link(link, &interfaces[&link.machine.text]));
        for parameter in &component.parameters {
            if Component::is_set_parameter(parameter) {
                self.offer(parameter.text, Ty::Given(parameter.text).set(), false);
            }
            let ty = self.declare(parameter, false);
            self.interface.parameters.push((parameter.text, ty));
        }
        clauses.constants.iter().for_each(|constant| drop(self.declare(constant, false)));
        instantiated.into_iter().for_each(|link| self.link(link, &interfaces[&link.machine.text]));
        clauses.properties.iter().for_each(|property| self.inference.predicate(property));
        for variable in &clauses.variables {
            self.declare(variable, true);
            self.writable.insert(variable.text, ());
        }
        clauses
            .invariants
            .iter()
            .chain(&clauses.assertions)
            .for_each(|claim| self.inference.predicate(claim));
        clauses.variant.iter().for_each(|variant| self.inference.expect(variant, &Ty::Int));
        for operation in &clauses.local_operations {
            let signature = self.operation(operation);
            self.callable.insert(operation.name.text, signature);
        }
        clauses.initialisation.iter().for_each(|body| self.substitution(body));
        for operation in &clauses.operations {
            let signature = self.operation(operation);
            self.interface.operations.insert(operation.name.text, signature);
        }
        for name in &clauses.promotes {
            let signature = self.signature(name);
            self.interface.operations.extend(signature.map(|signature| (name.text, signature)));
        }
        self.inference.settle(true);
        let Interface { parameters, names, operations } = &mut self.interface;
        let types =
            parameters.iter_mut().map(|(_, ty)| ty).chain(names.values_mut().map(|(ty, _)| ty));
        types
            .chain(operations.values_mut().flatten().flatten())
            .for_each(|ty| *ty = self.inference.unifier.resolve(ty));
    }

    fn link(&mut self, link: &'a Link, other: &Interface) {
        if matches!(link.relation, Relation::Includes | Relation::Extends) {
            self.count(
                "arguments",
                other.parameters.len(),
                link.arguments.len(),
                link.machine.span,
            );
        }
        let given = other.parameters.iter().zip(&link.arguments).collect_vec();
        let sets = given.iter().filter(|((name, ty), _)| *ty == Ty::Given(*name).set());
        let sets = sets
            .map(|((name, _), _)| (Ty::Given(*name), self.inference.unifier.fresh()))
            .collect_vec();
        let actual = |ty: &Ty| {
            ty.replace(&|part| {
                sets.iter().find(|(formal, _)| formal == part).map(|(_, actual)| actual.clone())
            })
        };
        for ((_, ty), argument) in &given {
            self.inference.expect(argument, &actual(ty));
            self.inference.note(argument, actual(ty));
        }
        for (name, (ty, is_renamed)) in &other.names {
            if given.iter().all(|((parameter, _), _)| parameter != name) {
                self.offer(
                    if *is_renamed { renamed(link.prefix, *name) } else { *name },
                    actual(ty),
                    *is_renamed,
                );
            }
            if link.relation == Relation::Refines && *is_renamed {
                self.writable.insert(*name, ());
            }
        }
        for (name, signature) in &other.operations {
            let (name, signature) = (
                renamed(link.prefix, *name),
                signature.clone().map(|types| types.iter().map(actual).collect()),
            );
            if link.relation != Relation::Refines {
                self.callable.insert(name, signature.clone());
            }
            if matches!(link.relation, Relation::Refines | Relation::Extends) {
                self.interface.operations.insert(name, signature);
            }
        }
    }

    fn count(&mut self, what: &str, wanted: usize, found: usize, span: Span) {
        if wanted != found {
            let error = Diagnostic::error(
                Code::Arity,
                format!("the number of {what} is {found}, but must be {wanted}"),
            );
            self.inference
                .errors
                .push(error.at(span).help(format!("add or remove {what} to match")));
        }
    }

    fn signature(&mut self, operation: &Name) -> Option<[Vec<Ty>; 2]> {
        let signature = self.callable.get(&operation.text).cloned();
        if signature.is_none() {
            let error = Diagnostic::error(
                Code::UnknownName,
                format!("no operation `{}` can be used here", operation.text),
            )
            .at(operation.span)
            .help("include the machine that has it; a machine cannot call its own operations")
            .suggest(&operation.text, self.callable.keys().map(|name| name.as_str()));
            self.inference.errors.push(error);
        }
        signature
    }

    fn operation(&mut self, operation: &'a Operation) -> [Vec<Ty>; 2] {
        let scopes = (self.inference.names.open(), self.writable.open());
        let names = [&operation.parameters, &operation.results];
        self.inference.distinct(names.into_iter().flatten());
        let signature =
            names.map(|names| names.iter().map(|name| self.inference.bind(name)).collect_vec());
        operation.results.iter().for_each(|result| self.writable.insert(result.text, ()));
        let name = &operation.name;
        if let Some(earlier) = self.interface.operations.get(&name.text).cloned() {
            for (side, what) in ["parameters", "results"].into_iter().enumerate() {
                self.count(what, earlier[side].len(), signature[side].len(), name.span);
                signature[side]
                    .iter()
                    .zip(&earlier[side])
                    .for_each(|(own, other)| self.inference.agree(own, other, name.span));
            }
        }
        self.substitution(&operation.body);
        self.inference.names.close(scopes.0);
        self.writable.close(scopes.1);
        signature
    }

    fn target(&mut self, target: &'a Formula) -> Ty {
        let mut root = target;
        while matches!(root.kind, Kind::Op(Op::Apply) | Kind::Field(_)) {
            root = &root.operands[0];
        }
        if root.as_name().is_none_or(|name| {
            self.writable.get(name).is_none() && self.inference.names.get(name).is_some()
        }) {
            let error =
                Diagnostic::error(Code::Assignment, "this cannot be assigned here").at(root.span);
            self.inference.errors.push(
                error.help("assign only this machine's variables, results and local variables"),
            );
        }
        self.inference.expression(target)
    }

    fn targets(&mut self, targets: &'a [Formula]) -> Vec<Ty> {
        targets.iter().map(|target| self.target(target)).collect()
    }

    fn values(&mut self, what: &str, values: &'a [Formula], types: &[Ty], span: Span) {
        self.count(what, types.len(), values.len(), span);
        values.iter().zip(types).for_each(|(value, ty)| self.inference.expect(value, ty));
    }

    /// Lets `x$0` stand for each of these names.
    fn allow_before(&mut self, names: impl Iterator<Item = Ustr>) {
        for name in names {
            let ty = self.inference.names.get(name).cloned();
            ty.into_iter().for_each(|ty| self.inference.names.insert(before(name), ty));
        }
    }

    fn substitution(&mut self, substitution: &'a Substitution) {
        let scopes = (self.inference.names.open(), self.writable.open());
        descend(|| self.form(&substitution.form, substitution.span));
        self.inference.names.close(scopes.0);
        self.writable.close(scopes.1);
    }

    fn form(&mut self, form: &'a Form, span: Span) {
        if let Form::Member(targets, _) | Form::SuchThat(targets, _) = form
            && let Some(part) = targets.iter().find(|target| target.as_name().is_none())
        {
            let error =
                Diagnostic::error(Code::Assignment, "only `:=` can change a part of a variable");
            self.inference
                .errors
                .push(error.at(part.span).help("choose the value with `ANY`, and then assign it"));
        }
        match form {
            Form::Assign(targets, values) => {
                let types = self.targets(targets);
                self.values("values", values, &types, span);
            }
            Form::Member(targets, set) => {
                let tuple =
                    self.targets(targets).into_iter().reduce(|left, right| left.pair(&right));
                tuple.iter().for_each(|tuple| self.inference.expect(set, &tuple.set()));
            }
            Form::SuchThat(targets, condition) => {
                self.targets(targets);
                self.allow_before(targets.iter().filter_map(Formula::as_name));
                self.inference.predicate(condition);
            }
            Form::Call { results, operation, arguments } => {
                let Some([parameters, gives]) = self.signature(operation) else { return };
                self.values("arguments", arguments, &parameters, span);
                self.count("results", gives.len(), results.len(), span);
                for (result, given) in results.iter().zip(&gives) {
                    let ty = self.target(result);
                    self.inference.agree(&ty, given, result.span);
                }
            }
            Form::Sequence(parts) | Form::Parallel(parts) => {
                parts.iter().for_each(|part| self.substitution(part))
            }
            Form::Pre(condition, body) | Form::Assert(condition, body) => {
                self.guarded(condition, body)
            }
            Form::If(branches, otherwise) | Form::Select(branches, otherwise) => {
                branches.iter().for_each(|(condition, body)| self.guarded(condition, body));
                otherwise.iter().for_each(|body| self.substitution(body));
            }
            Form::Any(names, condition, body) => {
                self.inference.distinct(names);
                names.iter().for_each(|name| drop(self.inference.bind(name)));
                self.guarded(condition, body);
            }
            Form::Var(names, body) => {
                for name in names {
                    let ty = self.inference.unifier.fresh();
                    self.inference.names.insert(name.text, ty);
                    self.writable.insert(name.text, ());
                }
                self.substitution(body);
                // One that is never used has no type, and needs none.
                for name in names {
                    let ty = self.inference.names.get(name.text).cloned();
                    let used =
                        ty.filter(|ty| !matches!(self.inference.unifier.head(ty), Ty::Unknown(_)));
                    used.into_iter().for_each(|ty| self.inference.require(name, ty));
                }
            }
            Form::While { condition, body, invariant, variant } => {
                self.guarded(condition, body);
                let used = invariant.free_names().into_iter().chain(variant.free_names());
                self.allow_before(used.filter_map(|name| name.text.strip_suffix("$0").map(ustr)));
                self.inference.predicate(invariant);
                self.inference.expect(variant, &Ty::Int);
            }
        }
    }

    fn guarded(&mut self, condition: &'a Formula, body: &'a Substitution) {
        self.inference.predicate(condition);
        self.substitution(body);
    }
}
