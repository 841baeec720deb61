//! Enters the definitions of parsed modules into a [`Program`].

use ustr::ustr;

use super::ast::{Domain, Item, Listing, Module, Name, Shape, TypeDefinition, TypeExpr, TypeKind};
use super::program::{Definition, DefinitionId, Entity, ModuleId, Namespace, Program, Space};
use crate::diagnostic::{Code, Diagnostic, Diagnostics};
use crate::source::Span;

/// Flat texts are joined into one module. Each module comes with whether it is a library.
pub fn declare(modules: Vec<(bool, Module)>) -> (Program, Diagnostics) {
    let mut declarer = Declarer::default();
    let mut flat = None;
    for (is_library, module) in modules {
        let Module { name, span, imports, exports, items } = module;
        if let Some(name) = name
            && let Some(first) = declarer.program.module(name.text)
        {
            declarer.errors.push(duplicate(name, declarer.program.modules[first].span));
            continue;
        }
        let namespace = Namespace {
            name: name.map_or(ustr("DEFAULT"), |name| name.text),
            span,
            is_flat: name.is_none(),
            is_library,
            imports,
            exports,
            state: None,
            names: Default::default(),
        };
        let id = match name {
            None => *flat.get_or_insert_with(|| declarer.program.modules.push(namespace)),
            Some(_) => declarer.program.modules.push(namespace),
        };
        items.into_iter().for_each(|item| declarer.item(id, item));
    }
    for (module, record) in std::mem::take(&mut declarer.composed) {
        if declarer.program.find(module, Space::Types, record.name).is_none() {
            declarer.define(module, Space::Types, record.name, Entity::Type(Box::new(record)));
        }
    }
    declarer.program.modules.ids().for_each(|module| declarer.exports(module));
    declarer.program.modules.ids().for_each(|module| declarer.renamings(module));
    (declarer.program, declarer.errors)
}

pub fn duplicate(name: Name, first: Span) -> Diagnostic {
    Diagnostic::error(Code::Duplicate, format!("`{name}` is defined twice"))
        .at(name.span)
        .label(first, "first defined here")
        .help("rename or remove one of them")
}

#[derive(Default)]
struct Declarer {
    program: Program,
    /// The records that `compose` introduces inside other types.
    composed: Vec<(ModuleId, TypeDefinition)>,
    errors: Diagnostics,
}

impl Declarer {
    fn item(&mut self, module: ModuleId, item: Item) {
        match item {
            Item::Type(ty) => self.type_definition(module, ty),
            Item::Callable(callable) => {
                self.find_composed(module, &callable.signature);
                self.define(module, Space::Values, callable.name, Entity::Callable(callable));
            }
            Item::Value(value) => {
                if let Some(Domain::Type(ty)) = &value.bind.domain {
                    self.find_composed(module, ty);
                }
                let mut names: Vec<Name> = Vec::new();
                for (text, pattern) in value.bind.pattern.names() {
                    if names.iter().all(|name| name.text != text) {
                        names.push(Name::plain(text, pattern.span));
                    }
                }
                if names.is_empty() {
                    let span = value.bind.pattern.span;
                    names.push(Name::plain(ustr(&format!("-{}", self.program.values.len())), span));
                }
                let id = self.program.values.push(value);
                for name in names {
                    self.define(module, Space::Values, name, Entity::Value(id));
                }
            }
        }
    }

    fn type_definition(&mut self, module: ModuleId, ty: Box<TypeDefinition>) {
        if let Shape::Alias(alias) = &ty.shape {
            self.find_composed(module, alias);
        }
        ty.fields().iter().for_each(|field| self.find_composed(module, &field.ty));
        let (name, is_state) = (ty.name, ty.is_state);
        let fields: Vec<_> = ty.fields().iter().map(|field| field.name).collect();
        let id = self.define(module, Space::Types, name, Entity::Type(ty));
        if !is_state {
            return;
        }
        if let Some(first) = self.program.modules[module].state {
            let error = Diagnostic::error(Code::Duplicate, "a module can have only one `state`")
                .at(name.span)
                .label(self.program.definitions[first].name.span, "the first is here");
            return self.errors.push(error.help("merge them, or put each in a module of its own"));
        }
        self.program.modules[module].state = Some(id);
        for (index, field) in fields.into_iter().enumerate() {
            if let Some(field) = field {
                self.define(module, Space::Values, field, Entity::Variable(id, index));
            }
        }
        self.program.modules[module].names.entry((Space::Values, name.text)).or_insert(id);
    }

    fn find_composed(&mut self, module: ModuleId, ty: &TypeExpr) {
        let mut pending = vec![ty];
        while let Some(ty) = pending.pop() {
            match &*ty.kind {
                TypeKind::Bracketed(inner)
                | TypeKind::Optional(inner)
                | TypeKind::Set { element: inner, .. }
                | TypeKind::Seq { element: inner, .. } => pending.push(inner),
                TypeKind::Union(all) | TypeKind::Product(all) => pending.extend(all.iter().rev()),
                TypeKind::Map { key, value, .. } => pending.extend([value, key]),
                TypeKind::Function(all, result) => pending.extend(all.iter().chain([result])),
                TypeKind::Compose(name, fields) => {
                    let record = TypeDefinition::new(*name, Shape::Record(fields.clone()));
                    self.composed.push((module, record));
                    pending.extend(fields.iter().map(|field| &field.ty));
                }
                _ => {}
            }
        }
    }

    fn define(
        &mut self,
        module: ModuleId,
        space: Space,
        name: Name,
        entity: Entity,
    ) -> DefinitionId {
        let is_exported = matches!(self.program.modules[module].exports, Some(Listing::All));
        let definition = Definition { name, module, entity, is_exported, is_opaque: false };
        let id = self.program.definitions.push(definition);
        self.enter(module, space, name, id);
        id
    }

    fn enter(&mut self, module: ModuleId, space: Space, name: Name, id: DefinitionId) {
        let Program { modules, definitions, .. } = &mut self.program;
        let state = modules[module].state;
        let first = modules[module].names.entry((space, name.text)).or_insert(id);
        if space == Space::Values && Some(*first) == state {
            *first = id;
        } else if *first != id {
            self.errors.push(duplicate(name, definitions[*first].name.span));
        }
    }

    fn exports(&mut self, module: ModuleId) {
        let Program { modules, definitions, .. } = &mut self.program;
        let Some(Listing::Only(entries)) = &modules[module].exports else { return };
        for entry in entries {
            if let Some(&id) = modules[module].names.get(&(entry.section.into(), entry.name.text)) {
                definitions[id].is_exported = true;
                definitions[id].is_opaque = !entry.is_struct;
            }
        }
    }

    fn renamings(&mut self, module: ModuleId) {
        let mut renamings = Vec::new();
        for (from, listing) in &self.program.modules[module].imports {
            let Listing::Only(entries) = listing else { continue };
            for entry in entries {
                let original = Name { module: Some(from.text), ..entry.name };
                let id = self.program.find(module, entry.section.into(), original);
                renamings.extend(entry.renamed.zip(id).map(|both| (entry.section.into(), both)));
            }
        }
        for (space, (name, id)) in renamings {
            self.enter(module, space, name, id);
        }
    }
}
