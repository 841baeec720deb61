//! Which modules are machines, and what their actions are by default.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::front::vdm::program::{DefinitionId, ModuleId, Program};
use crate::front::vdm::types::Ty;
use crate::front::{Standing, Target};
use crate::source::Sources;

pub enum Style {
    Operations(Vec<DefinitionId>),
    /// Functions from a type, and other arguments, to the same type.
    Passing(DefinitionId, Vec<DefinitionId>),
}

pub fn targets(program: &Program, sources: &Sources) -> Vec<Target> {
    let modules = program.modules.ids().filter(|id| !program.modules[*id].is_library).collect_vec();
    let machines =
        modules.iter().filter_map(|&id| Some((id, style(program, id)?, imported(program, id))));
    let machines = machines.collect_vec();
    let standing = |module: ModuleId| {
        let Some((_, own_style, own)) = machines.iter().find(|(id, ..)| *id == module) else {
            return Standing::Definitions;
        };
        // Passing a value around does not drive the state of an imported module.
        let outranks = |style: &Style| {
            matches!(style, Style::Operations(_)) || matches!(own_style, Style::Passing(..))
        };
        let imports_it = |(id, style, all): &(_, _, Vec<_>)| {
            all.contains(&module) && !own.contains(id) && outranks(style)
        };
        let has_state = |id: ModuleId| program.modules[id].state.is_some();
        match machines.iter().filter(|it| imports_it(it)).map(|(id, ..)| has_state(*id)).min() {
            None => Standing::Top,
            Some(false) if has_state(module) => Standing::Driven,
            Some(_) => Standing::Imported,
        }
    };
    let target = |&module: &ModuleId| {
        let place = main_type(program, module).map(|id| program.definitions[id].name.span);
        let file = place.unwrap_or(program.modules[module].span).file;
        Target { name: name(program, sources, module), file, standing: standing(module) }
    };
    modules.iter().map(target).collect()
}

/// The type of a module's state, whether it is declared or passed.
fn main_type(program: &Program, module: ModuleId) -> Option<DefinitionId> {
    program.modules[module]
        .state
        .or_else(|| match style(program, module)? {
            Style::Passing(ty, _) => Some(ty),
            Style::Operations(_) => None,
        })
        .filter(|id| program.definitions[*id].module == module)
}

pub fn name(program: &Program, sources: &Sources, module: ModuleId) -> String {
    let namespace = &program.modules[module];
    if !namespace.is_flat {
        return namespace.name.to_string();
    }
    match main_type(program, module) {
        Some(id) => program.definitions[id].name.to_string(),
        None => sources
            .file(namespace.span.file)
            .path
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into(),
    }
}

/// A module, and then all that it imports, directly or not.
pub fn imported(program: &Program, module: ModuleId) -> Vec<ModuleId> {
    let mut found = indexmap::IndexSet::from([module]);
    let mut next = 0;
    while let Some(&module) = found.get_index(next) {
        let namespace = &program.modules[module];
        found.extend(namespace.imports.iter().filter_map(|(name, _)| program.module(name.text)));
        found.extend(program.modules.ids().filter(|_| namespace.is_flat));
        next += 1;
    }
    found.into_iter().collect()
}

/// The type that a function gives and also takes, and the places where it takes it.
pub fn passed_type(program: &Program, id: DefinitionId) -> Option<(DefinitionId, Vec<usize>)> {
    let function =
        program.callable(id).filter(|it| !it.is_operation && it.type_parameters.is_empty())?;
    let signature = program.declared_signature(function);
    let (Ty::Named(ty) | Ty::Record(ty)) = signature.result else { return None };
    let places =
        signature.lists.iter().flatten().positions(|it| *it == signature.result).collect_vec();
    (!places.is_empty()).then_some((ty, places))
}

pub fn style(program: &Program, module: ModuleId) -> Option<Style> {
    let has_exports = program.modules[module].exports.is_some();
    let offered = program.definitions_in(module).filter(|(_, it)| it.is_exported || !has_exports);
    let offered = offered.filter_map(|(id, _)| Some((id, program.callable(id)?))).collect_vec();
    let operations =
        offered.iter().filter(|(_, it)| it.is_operation).map(|(id, _)| *id).collect_vec();
    let has_state = |module: &ModuleId| program.modules[*module].state.is_some();
    if !operations.is_empty() && imported(program, module).iter().any(has_state) {
        return Some(Style::Operations(operations));
    }
    let all = || program.definitions_in(module).map(|(id, _)| id);
    passing_style(program, offered.iter().map(|(id, _)| *id))
        .or_else(|| passing_style(program, all()))
}

fn passing_style(
    program: &Program,
    candidates: impl Iterator<Item = DefinitionId>,
) -> Option<Style> {
    let passing = candidates.filter_map(|id| {
        let (ty, places) = passed_type(program, id)?;
        (places.len() == 1).then_some((ty, (id, program.callable(id)?.contract.pre.is_some())))
    });
    let (ty, functions) = passing.into_group_map().into_iter().max_by_key(|(ty, functions)| {
        let guarded = functions.iter().filter(|(_, is_guarded)| *is_guarded).count();
        (guarded, functions.len(), Reverse(*ty))
    })?;
    Some(Style::Passing(ty, functions.into_iter().map(|(id, _)| id).collect()))
}
