//! `imports` and `exports`.

use super::{Checker, Context};
use crate::diagnostic::{Code, Diagnostic};
use crate::front::vdm::ast::{Listed, Listing, Name, Section, TypeKind};
use crate::front::vdm::program::{DefinitionId, Entity, ModuleId};
use crate::front::vdm::types::Ty;

impl Checker<'_> {
    pub(super) fn interface(&mut self, module: ModuleId) {
        let namespace = &self.program.modules[module];
        self.context = Context::new(module);
        if let Some(Listing::Only(entries)) = &namespace.exports {
            entries.iter().for_each(|entry| _ = self.listed(entry, module, true));
        }
        for (from, listing) in &namespace.imports {
            let Some(source) = self.program.module(from.text) else {
                self.missing_module(*from);
                continue;
            };
            if source == module {
                let message = format!("`{from}` cannot import from itself");
                self.error(Code::Interface, from.span, message, "remove this import");
            } else if self.program.modules[source].exports.is_none() {
                let message = format!("`{from}` exports nothing");
                self.error(
                    Code::Hidden,
                    from.span,
                    message,
                    format!("add `exports all` to `{from}`"),
                );
            } else if let Listing::Only(entries) = listing {
                entries.iter().for_each(|entry| self.import(entry, source, *from));
            }
        }
    }

    fn import(&mut self, entry: &Listed, source: ModuleId, from: Name) {
        let id = self.listed(entry, source, false);
        if id.is_some_and(|id| !self.program.definitions[id].is_exported) {
            let message = format!("`{from}` does not export `{}`", entry.name);
            let help = format!("add it to the `exports` of `{from}`");
            self.error(Code::Hidden, entry.name.span, message, help);
        }
    }

    /// Compares an import or export with the definition that it names.
    fn listed(&mut self, entry: &Listed, owner: ModuleId, is_export: bool) -> Option<DefinitionId> {
        let (program, name) = (self.program, entry.name);
        let namespace = &program.modules[owner];
        let space = entry.section.into();
        let implied = || program.find_implied(owner, Name { module: None, ..name });
        let is_own = |id: &&DefinitionId| program.definitions[**id].module == owner;
        let Some(&id) = namespace.names.get(&(space, name.text)).filter(is_own) else {
            if implied().is_none() {
                let message = format!("`{}` does not define `{name}`", namespace.name);
                let known = namespace.names.keys().filter(|key| key.0 == space);
                let error = Diagnostic::error(Code::Interface, message).at(name.span);
                let error = error.help("define it there, or remove it from this list");
                self.diagnostics.push(error.suggest(&name.text, known.map(|key| key.1.as_str())));
            }
            return None;
        };
        let (section, keyword, actual) = match &program.definitions[id].entity {
            Entity::Type(_) => (Section::Types, "types", program.defined_type(id)),
            Entity::Callable(it) if it.is_operation => {
                (Section::Operations, "operations", it.signature.ty().clone())
            }
            Entity::Callable(it) => (Section::Functions, "functions", it.signature.ty().clone()),
            Entity::Value(value) => {
                (Section::Values, "values", program.binding(*value, name.text)?.ty().clone())
            }
            Entity::Variable(..) => {
                let message = format!("`{name}` is part of the state, which is private");
                self.error(Code::Hidden, name.span, message, "list an operation that returns it");
                return None;
            }
        };
        if section != entry.section {
            let message = format!("`{name}` is listed under the wrong heading");
            self.error(Code::Interface, name.span, message, format!("list it under `{keyword}`"));
            return None;
        }
        let Some(declared) = &entry.ty else { return Some(id) };
        let own = program.callable(id).map_or(&[][..], |callable| &callable.type_parameters);
        if is_export && own.len() != entry.type_parameters.len() {
            self.arity(
                name.span,
                &format!("`{name}`"),
                "type",
                own.len(),
                entry.type_parameters.len(),
            );
            return None;
        }
        // An import may write its types as either module would.
        let resolve_in = |this: &mut Self, module| {
            let parameters = entry.type_parameters.iter().chain(own).map(|name| name.text);
            let context = Context { type_parameters: parameters.collect(), ..Context::new(module) };
            let mark = this.diagnostics.len();

            let ty = this.within(context, |this| this.resolve(&declared.clone()));

            (ty, this.diagnostics.split_off(mark))
        };
        let is_record = matches!(*declared.kind, TypeKind::Compose(..));
        let first = resolve_in(self, self.context.module);
        let second = (first.1.iter().any(|error| error.code == Code::UnknownName) || is_record)
            .then(|| resolve_in(self, owner));
        let (ty, errors): (Ty, _) = second.filter(|it| it.1.is_empty()).unwrap_or(first);
        self.diagnostics.extend(errors);
        if !program.types().overlap(&ty, &actual) {
            let message = format!(
                "`{name}` is defined as `{}`, not `{}`",
                self.show(&actual),
                self.show(&ty)
            );
            self.error(
                Code::Interface,
                declared.span,
                message,
                "copy the type from the definition",
            );
        }
        Some(id)
    }
}
