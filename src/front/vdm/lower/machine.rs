//! The state machine of a module.

use itertools::Itertools;

use super::routine::result_patterns;
use super::statement::Updates;
use super::target::{Style, passed_type, style};
use super::{Instance, Lowering};
use crate::diagnostic::{Code, Diagnostic, Diagnostics};
use crate::front::Request;
use crate::front::vdm::program::{Aspect, DefinitionId, ModuleId};
use crate::front::vdm::types::Ty;
use crate::model::{Action, Condition, Expr, ExprKind as K, Machine, Role, VarId};
use crate::source::Span;

/// A `state`, or a value that functions pass.
pub struct Part {
    pub ty: DefinitionId,
    /// Its variable, or the record that gathers its variables.
    pub place: Expr,
}

impl Lowering<'_> {
    fn state_variable(&mut self, name: String, ty: &Ty, span: Span) -> VarId {
        let variable = self.local(name, ty, span);
        self.model.variables[variable].role = Role::State;
        self.tables.assignable.insert(variable);
        variable
    }

    fn field_variables(&mut self, record: DefinitionId, prefix: &str) -> Vec<VarId> {
        let id = self.record(record);
        let names = self.model.records[id].fields.iter().map(|field| field.name).collect_vec();
        let each = self.program.fields(record).iter().zip(names).map(|(field, name)| {
            let span = field.name.map_or(field.ty.span, |name| name.span);
            self.state_variable(format!("{prefix}{name}"), field.ty.ty(), span)
        });
        each.collect()
    }

    pub(super) fn declare_states(&mut self, modules: &[ModuleId]) {
        for &module in modules {
            let namespace = &self.program.modules[module];
            let Some(state) = namespace.state else { continue };
            let prefix = if module == self.tables.target {
                String::new()
            } else {
                format!("{}`", namespace.name)
            };
            let variables = self.field_variables(state, &prefix);
            self.tables.states.insert(state, variables);
        }
    }

    pub(super) fn machine(
        &mut self,
        modules: &[ModuleId],
        request: &Request,
    ) -> Result<Option<Machine>, Diagnostics> {
        let style = match &request.actions {
            Some(names) => Some(self.requested(modules, names)?),
            None => style(self.program, self.tables.target),
        };
        let mut parts = Vec::new();
        for ty in modules.iter().filter_map(|module| self.program.modules[*module].state) {
            let (variables, span) =
                (self.tables.states[&ty].clone(), self.program.definitions[ty].name.span);
            parts.push(Part { ty, place: self.gathered(ty, &variables, span) });
        }
        let actions = match &style {
            None if parts.is_empty() => return Ok(None),
            None => Vec::new(),
            Some(Style::Operations(all)) => {
                all.iter().map(|id| self.operation_action(*id, all)).collect()
            }
            Some(Style::Passing(ty, all)) => {
                if parts.iter().all(|part| part.ty != *ty) {
                    parts.insert(0, self.passed_state(*ty));
                }
                let place = parts.iter().find(|part| part.ty == *ty).map(|part| part.place.clone());
                let each = all.iter().zip(std::iter::repeat(place).flatten());
                each.filter_map(|(id, place)| {
                    self.inside(*id, |this| this.function_action(*id, all, &place))
                })
                .collect()
            }
        };
        let records = parts.iter().filter(|part| part.place.as_variable().is_none());
        let invariants =
            records.filter_map(|part| self.invariant(part.ty, part.place.clone())).collect();
        let (initialisation, guess) = self.start(&parts, request)?;
        Ok(Some(Machine {
            name: self.model.name,
            span: parts.first().map_or(self.model.span, |part| part.place.span()),
            variables: parts.iter().flat_map(|part| part.place.free_variables()).copied().collect(),
            invariants,
            gluing: Vec::new(),
            checks_each_assignment: true,
            initialisation,
            guess,
            actions,
            variant: None,
            abstraction: None,
        }))
    }

    fn requested(&self, modules: &[ModuleId], names: &[String]) -> Result<Style, Diagnostic> {
        let program = self.program;
        let all = modules.iter().flat_map(|module| program.definitions_in(*module));
        let all = all.filter(|(id, _)| program.callable(*id).is_some()).collect_vec();
        let find = |name: &String| {
            let found = all
                .iter()
                .find(|(id, it)| it.name.text == *name || program.name_from(None, *id) == *name);
            found.map(|(id, _)| *id).ok_or_else(|| {
                let message = format!("{} has no operation or function `{name}`", self.model.name);
                Diagnostic::error(Code::Configuration, message)
                    .at(self.model.span)
                    .help("correct `actions`")
                    .suggest(name, all.iter().map(|(_, it)| it.name.text.as_str()))
            })
        };
        let chosen: Vec<DefinitionId> = names.iter().map(find).try_collect()?;
        let chosen = chosen.into_iter().unique().collect_vec();
        let passed = |id: &DefinitionId| passed_type(program, *id).map(|(ty, _)| ty);
        let ty = chosen.first().and_then(passed);
        let is_operation =
            |id: &DefinitionId| program.callable(*id).is_some_and(|it| it.is_operation);
        if let Some(odd) =
            chosen.iter().find(|id| passed(id) != ty || (ty.is_none() && !is_operation(id)))
        {
            let name = program.definitions[*odd].name;
            return Err(Diagnostic::error(
                Code::Configuration,
                format!("`{name}` cannot be one of these actions"),
            )
            .at(name.span)
            .help("list only operations, or only functions that take and give one named type"));
        }
        Ok(match ty {
            Some(ty) => Style::Passing(ty, chosen),
            None => Style::Operations(chosen),
        })
    }

    fn passed_state(&mut self, ty: DefinitionId) -> Part {
        let name = self.program.definitions[ty].name;
        let place = match self.program.defined_type(ty) {
            Ty::Record(_) => {
                let variables = self.field_variables(ty, "");
                self.gathered(ty, &variables, name.span)
            }
            own => Expr::variable(
                self.state_variable(name.text.to_lowercase(), &own, name.span),
                name.span,
            ),
        };
        Part { ty, place }
    }

    fn action(
        &self,
        id: DefinitionId,
        all: &[DefinitionId],
        parameters: Vec<VarId>,
        precondition: Option<Expr>,
        body: Expr,
    ) -> Action {
        let own = self.program.definitions[id].name;
        let is_namesake = |other: &DefinitionId| {
            *other != id && self.program.definitions[*other].name.text == own.text
        };
        let name = match all.iter().any(is_namesake) {
            true => self.program.name_from(Some(self.tables.target), id).into(),
            false => own.text,
        };
        let precondition =
            precondition.map(|holds| Condition::new(format!("pre_{own}").into(), holds));
        Action {
            parameters,
            precondition: precondition.into_iter().collect(),
            ..Action::new(name, own.span, body)
        }
    }

    fn operation_action(&mut self, id: DefinitionId, all: &[DefinitionId]) -> Action {
        let routine = self.routine(Instance { id, aspect: Aspect::Itself, types: Vec::new() });
        self.finish();
        let routine = self.model.routines[routine].clone();
        let results = self.program.callable(id).map_or(&[][..], result_patterns);
        Action {
            results: results.iter().map(|pattern| self.pattern_variable(pattern)).collect(),
            ..self.action(id, all, routine.parameters, routine.precondition, routine.body)
        }
    }

    fn function_action(
        &mut self,
        id: DefinitionId,
        all: &[DefinitionId],
        place: &Expr,
    ) -> Option<Action> {
        let function = self.program.callable(id)?;
        let (ty, places) = passed_type(self.program, id)?;
        let patterns = function.parameters.iter().flatten().collect_vec();
        let (mut parameters, mut arguments) = (Vec::new(), Vec::new());
        for (index, pattern) in patterns.iter().enumerate() {
            let variable = (Some(&index) != places.last()).then(|| self.pattern_variable(pattern));
            arguments.push(variable.map_or(place.clone(), |it| Expr::variable(it, pattern.span)));
            parameters.extend(variable);
        }
        let found = self.matching(patterns.into_iter().zip(arguments.clone()));
        let precondition = self.precondition(function, &found);
        let mut next = self.body(function, &self.program.defined_type(ty));
        // A loose function has one result, and only a call keeps its choices from being explored.
        let mut is_loose = !found.variables.is_empty();
        next.walk(&mut |expr| is_loose |= matches!(expr.kind(), K::Choose { .. }));
        if is_loose {
            next = self.call(
                Instance { id, aspect: Aspect::Itself, types: Vec::new() },
                arguments,
                next.span(),
            );
        }
        let body = self.assigning(place, &next);
        Some(self.action(id, all, parameters, precondition, body))
    }

    /// Turns an expression into the statement that stores its value, branch by branch.
    pub(super) fn assigning(&mut self, place: &Expr, value: &Expr) -> Expr {
        let kind = match value.kind().clone() {
            K::If { condition, then, otherwise } => K::If {
                condition,
                then: self.assigning(place, &then),
                otherwise: self.assigning(place, &otherwise),
            },
            K::Let { variable, value, body } => {
                K::Let { variable, value, body: self.assigning(place, &body) }
            }
            K::Assert { kind, condition, body } => {
                K::Assert { kind, condition, body: self.assigning(place, &body) }
            }
            K::Choose { binder, body, otherwise } => {
                K::Choose { binder, body: self.assigning(place, &body), otherwise }
            }
            K::Undefined(_) | K::Unspecified(_) => return value.clone(),
            _ => {
                let mut updates = Updates::default();
                self.store(place, value.clone(), &mut updates);
                return updates.finish(value.span());
            }
        };
        Expr::new(kind, value.span())
    }
}
