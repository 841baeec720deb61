//! The definitions of a specification, and which of them each module can name.

use rustc_hash::FxHashMap;
use ustr::{Ustr, ustr};

use super::ast::{
    Callable, Clause, Field, Listing, Name, Pattern, Section, Shape, TypeDefinition,
    ValueDefinition,
};
use super::types::{Ty, Types};
use crate::model::{Arena, Id};
use crate::source::Span;

pub type ModuleId = Id<Namespace>;
pub type DefinitionId = Id<Definition>;
pub type ValueId = Id<ValueDefinition>;

#[derive(Default)]
pub struct Program {
    pub modules: Arena<Namespace>,
    pub definitions: Arena<Definition>,
    pub values: Arena<ValueDefinition>,
}

/// A module, or all the files of a flat specification.
pub struct Namespace {
    pub name: Ustr,
    pub span: Span,
    pub is_flat: bool,
    pub is_library: bool,
    pub imports: Vec<(Name, Listing)>,
    pub exports: Option<Listing>,
    pub state: Option<DefinitionId>,
    /// Its own definitions, and those that it imports under new names.
    pub names: FxHashMap<(Space, Ustr), DefinitionId>,
}

/// A type and a value may have the same name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Space {
    Types,
    Values,
}

impl From<Section> for Space {
    fn from(section: Section) -> Self {
        if section == Section::Types { Space::Types } else { Space::Values }
    }
}

pub struct Definition {
    pub name: Name,
    pub module: ModuleId,
    pub entity: Entity,
    pub is_exported: bool,
    pub is_opaque: bool,
}

pub enum Entity {
    Type(Box<TypeDefinition>),
    /// One of the names in the pattern of a value definition.
    Value(ValueId),
    Callable(Box<Callable>),
    /// A field of the state, by position.
    Variable(DefinitionId, usize),
}

/// Which function of a definition is meant: itself, or one that its clauses imply.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Aspect {
    Itself,
    Pre,
    Post,
    Measure,
    Invariant,
    Initial,
    Equal,
    Order,
    Min,
    Max,
}

impl Aspect {
    pub const PREFIXES: [(Aspect, &str, Space); 9] = [
        (Aspect::Pre, "pre_", Space::Values),
        (Aspect::Post, "post_", Space::Values),
        (Aspect::Measure, "measure_", Space::Values),
        (Aspect::Invariant, "inv_", Space::Types),
        (Aspect::Initial, "init_", Space::Types),
        (Aspect::Equal, "eq_", Space::Types),
        (Aspect::Order, "ord_", Space::Types),
        (Aspect::Min, "min_", Space::Types),
        (Aspect::Max, "max_", Space::Types),
    ];

    pub fn prefix(self) -> &'static str {
        Self::PREFIXES.iter().find(|(aspect, ..)| *aspect == self).map_or("", |entry| entry.1)
    }

    /// The conditions that a function has, with their names.
    pub fn conditions(function: &Callable) -> impl Iterator<Item = (Aspect, Ustr)> {
        let both = [(Aspect::Pre, &function.contract.pre), (Aspect::Post, &function.contract.post)];
        let present = both.into_iter().filter(|(_, clause)| clause.is_some());
        present.map(|(aspect, _)| (aspect, ustr(&format!("{}{}", aspect.prefix(), function.name))))
    }

    pub fn clause(self, ty: &TypeDefinition) -> Option<&Clause> {
        match self {
            Aspect::Invariant => ty.invariant.as_ref(),
            Aspect::Initial => ty.initial.as_ref(),
            Aspect::Equal => ty.equality.as_ref(),
            Aspect::Order | Aspect::Min | Aspect::Max => ty.order.as_ref(),
            _ => None,
        }
    }
}

/// The lists of parameters that a function takes in turn, and what it then gives.
#[derive(Clone)]
pub struct Signature {
    pub lists: Vec<Vec<Ty>>,
    pub result: Ty,
}

impl Signature {
    pub fn ty(&self) -> Ty {
        Ty::curried(&self.lists, self.result.clone())
    }

    pub fn substitute(&self, arguments: &[(Ustr, Ty)]) -> Signature {
        let list = |list: &Vec<Ty>| list.iter().map(|ty| ty.substitute(arguments)).collect();
        let lists = self.lists.iter().map(list).collect();
        Signature { lists, result: self.result.substitute(arguments) }
    }
}

impl Namespace {
    fn imports(&self, module: Ustr, space: Space, name: Ustr) -> bool {
        let lists = |listing: &Listing| match listing {
            Listing::All => true,
            Listing::Only(all) => {
                all.iter().any(|entry| entry.name.text == name && space == entry.section.into())
            }
        };
        self.is_flat || self.imports.iter().any(|(from, all)| from.text == module && lists(all))
    }
}

impl Program {
    pub fn types(&self) -> Types<'_> {
        Types { program: self, viewer: None }
    }

    pub fn module(&self, name: Ustr) -> Option<ModuleId> {
        self.modules.iter().find(|(_, module)| module.name == name).map(|(id, _)| id)
    }

    pub fn definitions_in(
        &self,
        module: ModuleId,
    ) -> impl Iterator<Item = (DefinitionId, &Definition)> {
        self.definitions.iter().filter(move |(_, definition)| definition.module == module)
    }

    pub fn type_definition(&self, id: DefinitionId) -> Option<&TypeDefinition> {
        if let Entity::Type(ty) = &self.definitions[id].entity { Some(ty) } else { None }
    }

    pub fn callable(&self, id: DefinitionId) -> Option<&Callable> {
        if let Entity::Callable(it) = &self.definitions[id].entity { Some(it) } else { None }
    }

    pub fn fields(&self, id: DefinitionId) -> &[Field] {
        self.type_definition(id).map_or(&[], TypeDefinition::fields)
    }

    /// The type that a type definition introduces.
    pub fn defined_type(&self, id: DefinitionId) -> Ty {
        match self.type_definition(id).map(|ty| &ty.shape) {
            Some(Shape::Record(_)) => Ty::Record(id),
            _ => Ty::Named(id),
        }
    }

    /// The place where a value definition binds a name.
    pub fn binding(&self, value: ValueId, name: Ustr) -> Option<&Pattern> {
        let names = self.values[value].bind.pattern.names();
        names.into_iter().find(|(own, _)| *own == name).map(|(_, pattern)| pattern)
    }

    /// A definition's name, qualified unless it is the viewer's own.
    pub fn name_from(&self, viewer: Option<ModuleId>, id: DefinitionId) -> String {
        let Definition { name, module, .. } = &self.definitions[id];
        if viewer == Some(*module) || self.modules[*module].is_flat {
            return name.to_string();
        }
        format!("{}`{name}", self.modules[*module].name)
    }

    /// What a name stands for in a module, whether or not that module may use it.
    pub fn find(&self, from: ModuleId, space: Space, name: Name) -> Option<DefinitionId> {
        let module = match name.module {
            Some(other) => self.module(other)?,
            None => from,
        };
        self.modules[module].names.get(&(space, name.text)).copied()
    }

    /// As [`Program::find`] for values, and also for functions such as `pre_f` and `inv_T`.
    pub fn find_value(&self, from: ModuleId, name: Name) -> Option<(DefinitionId, Aspect)> {
        let direct = self.find(from, Space::Values, name).map(|id| (id, Aspect::Itself));
        direct.or_else(|| self.find_implied(from, name))
    }

    pub fn find_implied(&self, from: ModuleId, name: Name) -> Option<(DefinitionId, Aspect)> {
        let implied = |&(aspect, prefix, space): &(Aspect, &str, Space)| {
            let text = ustr(name.text.strip_prefix(prefix)?);
            let id = self.find(from, space, Name { text, ..name })?;
            let exists = match (&self.definitions[id].entity, aspect) {
                (Entity::Callable(it), Aspect::Pre) => it.contract.pre.is_some(),
                (Entity::Callable(it), Aspect::Post) => it.contract.post.is_some(),
                (Entity::Callable(it), _) => {
                    it.measure.as_ref().is_some_and(|it| it.name().is_none())
                }
                (Entity::Type(ty), _) => aspect.clause(ty).is_some(),
                _ => false,
            };
            exists.then_some((id, aspect))
        };
        Aspect::PREFIXES.iter().find_map(implied)
    }

    pub fn is_imported(&self, into: ModuleId, id: DefinitionId) -> bool {
        let Definition { name, module, entity, .. } = &self.definitions[id];
        let space = if matches!(entity, Entity::Type(_)) { Space::Types } else { Space::Values };
        self.modules[into].imports(self.modules[*module].name, space, name.text)
    }

    /// The signature that a function declares, split as its parameters are.
    pub fn declared_signature(&self, callable: &Callable) -> Signature {
        let mut signature =
            Signature { lists: Vec::new(), result: callable.signature.ty().clone() };
        for patterns in &callable.parameters {
            let unknown = || (patterns.iter().map(|_| Ty::Any).collect(), Ty::Any);
            let (list, result) =
                self.types().functions(&signature.result).pop().unwrap_or_else(unknown);
            signature.lists.push(list.to_vec());
            signature.result = result;
        }
        signature
    }

    /// The signature of a function or operation, or of one that a definition implies.
    pub fn signature(&self, id: DefinitionId, aspect: Aspect) -> Signature {
        let Some(callable) = self.callable(id) else {
            let own = self.defined_type(id);
            let base =
                if own == Ty::Named(id) { self.types().base(id).clone() } else { own.clone() };
            let (list, result) = match aspect {
                Aspect::Min | Aspect::Max => (vec![own.clone(), own.clone()], own),
                Aspect::Equal | Aspect::Order => (vec![base.clone(), base], Ty::Bool),
                _ => (vec![base], Ty::Bool),
            };
            return Signature { lists: vec![list], result };
        };
        let state = self.modules[self.definitions[id].module].state;
        self.aspect_signature(
            callable,
            aspect,
            state.filter(|_| callable.is_operation).map(Ty::Record),
        )
    }

    pub fn aspect_signature(
        &self,
        callable: &Callable,
        aspect: Aspect,
        state: Option<Ty>,
    ) -> Signature {
        let Signature { mut lists, result } = self.declared_signature(callable);
        let (more, result) = match aspect {
            Aspect::Pre => (vec![state], Ty::Bool),
            Aspect::Post => {
                (vec![Some(result).filter(|ty| *ty != Ty::Unit), state.clone(), state], Ty::Bool)
            }
            Aspect::Measure => (Vec::new(), Ty::Any),
            _ => (Vec::new(), result),
        };
        if let Some(last) = lists.last_mut() {
            last.extend(more.into_iter().flatten());
        }
        Signature { lists, result }
    }
}
