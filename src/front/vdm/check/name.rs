//! Names, and who may use them.

use super::{Checker, Missing, Place};
use crate::diagnostic::{Code, Diagnostic};
use crate::front::vdm::ast::{Name, TypeExpr};
use crate::front::vdm::program::{Aspect, DefinitionId, Entity, Space};
use crate::front::vdm::types::Ty;

impl Checker<'_> {
    pub(super) fn local(&self, name: Name) -> Option<&super::Local> {
        self.context.locals.iter().rfind(|local| local.name == name.text && name.module.is_none())
    }

    pub(super) fn unknown(&mut self, name: Name, space: Space) -> Ty {
        let program = self.program;
        let module = match name.module {
            Some(module) => program.module(module),
            None => Some(self.context.module),
        };
        let Some(module) = module else {
            self.missing_module(Name::plain(name.module.unwrap_or_default(), name.span));
            return Ty::Any;
        };
        if program.modules[module].is_flat {
            self.missing.push(Missing::Name(name.text));
        }
        let noun = if space == Space::Types { "the type " } else { "" };
        let is_type = program.find(module, Space::Types, name).is_some();
        let elsewhere = || {
            let has = |&other: &_| program.modules[other].names.contains_key(&(space, name.text));
            program.modules.ids().find(has).map(|other| program.modules[other].name)
        };
        let error = Diagnostic::error(Code::UnknownName, format!("{noun}`{name}` is not defined"));
        let error = if is_type {
            Diagnostic { message: format!("`{name}` is a type, not a value"), ..error }
                .help(format!("give a value of that type, or test for it with `is_{name}`"))
        } else if name.text == "RESULT" {
            error.help("use it only in a postcondition, where the result has no other name")
        } else if let Some(other) = elsewhere() {
            error.help(format!("import it from `{other}`, and write {other}`{}", name.text))
        } else {
            let own = program.modules[module].names.keys().filter(|key| key.0 == space);
            let locals = self.context.locals.iter().filter(|_| space == Space::Values);
            let known = own.map(|key| key.1).chain(locals.map(|local| local.name));
            // Searching is slow, and nobody reads that many errors.
            let known = known.take(if self.diagnostics.len() < 100 { usize::MAX } else { 0 });
            error
                .help("define it, or correct the spelling")
                .suggest(&name.text, known.map(|it| it.as_str()))
        };
        self.diagnostics.push(error.at(name.span));
        Ty::Any
    }

    /// Reports each absent module once.
    pub(super) fn missing_module(&mut self, name: Name) {
        if self.missing.contains(&Missing::Module(name.text)) {
            return;
        }
        self.missing.push(Missing::Module(name.text));
        let known = self.program.modules.values().map(|module| module.name.as_str());
        let error =
            Diagnostic::error(Code::MissingComponent, format!("there is no module `{name}`"))
                .at(name.span)
                .help("put the file that defines it in the same folder");
        self.diagnostics.push(error.suggest(&name.text, known));
    }

    fn check_visible(&mut self, name: Name, id: DefinitionId) {
        let definition = &self.program.definitions[id];
        if self.is_setting || definition.module == self.context.module || name.module.is_none() {
            return;
        }
        let (owner, own) = (self.program.modules[definition.module].name, definition.name);
        let is_state = matches!(definition.entity, Entity::Variable(..));
        let (message, help) = if is_state {
            let help = format!("give `{owner}` an operation that does this, and call it");
            (format!("`{own}` is part of the state of `{owner}`, which is private"), help)
        } else if !definition.is_exported {
            (
                format!("`{owner}` does not export `{own}`"),
                format!("add it to the `exports` of `{owner}`"),
            )
        } else if !self.program.is_imported(self.context.module, id) {
            (
                format!("`{own}` is not imported from `{owner}`"),
                format!("add `from {owner} all` to `imports`"),
            )
        } else {
            return;
        };
        self.error(Code::Hidden, name.span, message, help);
    }

    pub(super) fn type_named(&mut self, name: Name) -> Ty {
        let Some(id) = self.program.find(self.context.module, Space::Types, name) else {
            return self.unknown(name, Space::Types);
        };
        self.check_visible(name, id);
        self.program.defined_type(id)
    }

    /// The record type of a constructor or pattern.
    pub(super) fn record_named(&mut self, name: Name) -> Option<DefinitionId> {
        match self.type_named(name) {
            Ty::Record(id) => return self.check_open(id, name).then_some(id),
            Ty::Any => {}
            _ => {
                let message = format!("`{name}` is not a record type, so there is no `mk_{name}`");
                let help =
                    format!("write the value without `mk_{name}`, or define `{name}` with `::`");
                self.error(Code::TypeMismatch, name.span, message, help);
            }
        }
        None
    }

    pub(super) fn check_open(&mut self, record: DefinitionId, at: Name) -> bool {
        let is_opaque = self.types().is_opaque(record);
        if is_opaque {
            let message = format!("the fields of `{}` are private", self.show(&Ty::Record(record)));
            let help = format!("export it as `struct {}`", self.program.definitions[record].name);
            self.error(Code::Hidden, at.span, message, help);
        }
        !is_opaque
    }

    pub(super) fn global(&mut self, name: Name) -> Option<(DefinitionId, Aspect)> {
        let found = self.program.find_value(self.context.module, name);
        match found {
            Some((id, _)) => self.check_visible(name, id),
            None => _ = self.unknown(name, Space::Values),
        }
        found
    }

    /// The operation that a name stands for.
    pub(super) fn operation_named(&self, name: Name) -> Option<DefinitionId> {
        let id = self.program.find(self.context.module, Space::Values, name)?;
        (self.local(name).is_none() && self.program.callable(id)?.is_operation).then_some(id)
    }

    /// The type of a state variable, or of the whole state.
    pub(super) fn state_type(&self, id: DefinitionId) -> Option<Ty> {
        match &self.program.definitions[id].entity {
            Entity::Variable(state, index) => {
                Some(self.program.fields(*state)[*index].ty.ty().clone())
            }
            Entity::Type(_) => Some(Ty::Record(id)),
            _ => None,
        }
    }

    pub(super) fn name(&mut self, name: Name, arguments: Option<&[TypeExpr]>) -> Ty {
        let (ty, parameters) = match self.local(name) {
            Some(local) => (local.ty.clone(), local.type_parameters.clone()),
            None => {
                let Some((id, aspect)) = self.global(name) else { return Ty::Any };
                let parameters = self.program.callable(id).map(|it| it.type_parameters.clone());
                (self.global_type(name, id, aspect), parameters.unwrap_or_default())
            }
        };
        let given = self.resolve_all(arguments.unwrap_or_default());
        if parameters.len() == given.len() {
            let parameters = parameters.iter().map(|parameter| parameter.text);
            ty.substitute(&parameters.zip(given).collect::<Vec<_>>())
        } else if given.is_empty() {
            let message = format!("`{name}` is polymorphic, so it needs its types");
            self.error(Code::Arity, name.span, message, format!("write them as in `{name}[nat]`"))
        } else {
            self.arity(name.span, &format!("`{name}`"), "type", parameters.len(), given.len())
        }
    }

    fn global_type(&mut self, name: Name, id: DefinitionId, aspect: Aspect) -> Ty {
        let definition = &self.program.definitions[id];
        match (&definition.entity, aspect) {
            (Entity::Value(value), _) => {
                self.value_uses.extend(self.context.value.map(|user| (user, *value, name)));
                let binding = self.program.binding(*value, definition.name.text);
                if binding.is_some_and(|binding| binding.ty.get().is_none()) {
                    self.value(*value, definition.module);
                }
                binding.map_or(Ty::Any, |binding| binding.ty().clone())
            }
            (Entity::Callable(callable), Aspect::Itself)
                if callable.is_operation && self.context.place != Place::Operation =>
            {
                let message = format!("`{name}` is an operation, not a value");
                self.error(
                    Code::Misplaced,
                    name.span,
                    message,
                    format!("call it, as in `{name}()`"),
                )
            }
            (Entity::Variable(..) | Entity::Type(_), Aspect::Itself) => {
                if self.context.place == Place::Function {
                    let message = format!("`{name}` is state, which only operations can read");
                    self.error(Code::StateAccess, name.span, message, "pass it as a parameter");
                }
                self.check_external(name, id, false);
                self.state_type(id).unwrap_or(Ty::Any)
            }
            _ => self.program.signature(id, aspect).ty(),
        }
    }

    pub(super) fn check_external(&mut self, name: Name, id: DefinitionId, writes: bool) {
        let Some(externals) = &self.context.externals else { return };
        let is_read_only = externals.contains(&(id, false)) && !externals.contains(&(id, true));
        if writes && is_read_only {
            let message = format!("`{name}` is listed as `rd`, so it cannot be changed here");
            self.error(Code::StateAccess, name.span, message, format!("list it as `wr {name}`"));
        }
    }

    pub(super) fn old_name(&mut self, name: Name) -> Ty {
        let id = self.program.find(self.context.module, Space::Values, name);
        let local = self.local(name).filter(|local| local.is_variable).map(|it| it.ty.clone());
        match local.or_else(|| id.and_then(|id| self.state_type(id))) {
            Some(ty) if self.context.place == Place::Postcondition => ty,
            Some(_) => {
                let message =
                    format!("`{name}~` has a meaning only in an operation's postcondition");
                self.error(Code::Misplaced, name.span, message, "remove the `~`")
            }
            None if id.is_none() && self.local(name).is_none() => self.unknown(name, Space::Values),
            None => {
                let message = format!("`{name}` is not a state variable, so it has no old value");
                self.error(Code::Misplaced, name.span, message, "remove the `~`")
            }
        }
    }

    /// Refuses to define a name that the language keeps for itself.
    pub(super) fn check_definable(&mut self, name: Name) {
        if name.text == "RESULT" || self.program.find_implied(self.context.module, name).is_some() {
            let message = format!("`{name}` already has a meaning of its own");
            self.error(Code::Duplicate, name.span, message, "choose another name");
        }
    }
}
