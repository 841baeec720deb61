//! Static types. The type of an expression holds every value that it can have.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use ustr::Ustr;

use super::ast::{Shape, with_stack};
use super::program::{DefinitionId, ModuleId, Program};

/// Each holds the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Numeric {
    Nat1,
    Nat,
    Int,
    Rat,
    Real,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    /// `?`, and what is already wrong, so that one fault gives one error.
    Any,
    /// Has no values: `undefined`, or the elements of `{}`.
    Never,
    Unit,
    Bool,
    Number(Numeric),
    Char,
    Token,
    Nil,
    Quote(Ustr),
    Named(DefinitionId),
    Record(DefinitionId),
    Parameter(Ustr),
    Union(Arc<[Ty]>),
    Tuple(Arc<[Ty]>),
    /// With whether it excludes the empty set.
    Set(Arc<Ty>, bool),
    Seq(Arc<Ty>, bool),
    /// With whether it is injective.
    Map(Arc<Ty>, Arc<Ty>, bool),
    Function(Arc<[Ty]>, Arc<Ty>),
}

impl Ty {
    pub const NAT1: Ty = Ty::Number(Numeric::Nat1);
    pub const NAT: Ty = Ty::Number(Numeric::Nat);
    pub const INT: Ty = Ty::Number(Numeric::Int);
    pub const REAL: Ty = Ty::Number(Numeric::Real);

    pub fn set(element: Ty) -> Ty {
        Ty::Set(element.into(), false)
    }

    pub fn seq(element: Ty) -> Ty {
        Ty::Seq(element.into(), false)
    }

    pub fn map(key: Ty, value: Ty) -> Ty {
        Ty::Map(key.into(), value.into(), false)
    }

    /// A function that takes each list of parameters in turn.
    pub fn curried(lists: &[Vec<Ty>], result: Ty) -> Ty {
        lists.iter().rfold(result, |result, list| Ty::Function(list[..].into(), result.into()))
    }

    pub fn union(types: impl IntoIterator<Item = Ty>) -> Ty {
        let mut members: Vec<Ty> = Vec::new();
        for ty in types {
            for member in ty.alternatives() {
                let number = members.iter_mut().find(|other| matches!(other, Ty::Number(_)));
                match (member, number) {
                    (Ty::Never, _) => {}
                    (Ty::Number(new), Some(Ty::Number(old))) => *old = (*old).max(*new),
                    _ => members.push(member.clone()),
                }
            }
        }
        if members.len() > 1 {
            members = members.into_iter().unique().collect();
        }
        if members.contains(&Ty::Any) {
            // A statement's type must still tell whether it can run to its end.
            members.retain(|member| matches!(member, Ty::Any | Ty::Unit));
        }
        match members.len() {
            0 | 1 => members.pop().unwrap_or(Ty::Never),
            _ => Ty::Union(members.into()),
        }
    }

    pub fn or(self, other: Ty) -> Ty {
        Ty::union([self, other])
    }

    pub fn alternatives(&self) -> &[Ty] {
        if let Ty::Union(members) = self { members } else { std::slice::from_ref(self) }
    }

    /// For the type of a statement: whether what follows it may run.
    pub fn may_finish(&self) -> bool {
        self.alternatives().contains(&Ty::Unit)
    }

    /// For the type of a statement: the values that it may return.
    pub fn returned(&self) -> Ty {
        Ty::union(self.alternatives().iter().filter(|member| **member != Ty::Unit).cloned())
    }

    /// The types directly inside it, not looking into names.
    pub fn parts(&self) -> Vec<&Ty> {
        match self {
            Ty::Union(all) | Ty::Tuple(all) => all.iter().collect(),
            Ty::Set(element, _) | Ty::Seq(element, _) => vec![element],
            Ty::Map(key, value, _) => vec![key, value],
            Ty::Function(parameters, result) => parameters.iter().chain([&**result]).collect(),
            _ => Vec::new(),
        }
    }

    /// Whether it is written with no more than so many parts, which are taken from the budget.
    pub fn fits(&self, budget: &mut usize) -> bool {
        let Some(left) = budget.checked_sub(1) else { return false };
        *budget = left;
        self.parts().into_iter().all(|part| part.fits(budget))
    }

    fn mentions(&self, other: &Ty) -> bool {
        self == other || self.parts().into_iter().any(|part| part.mentions(other))
    }

    pub fn substitute(&self, arguments: &[(Ustr, Ty)]) -> Ty {
        let one = |ty: &Ty| ty.substitute(arguments);
        let all = |types: &[Ty]| types.iter().map(one).collect();
        match self {
            _ if arguments.is_empty() => self.clone(),
            Ty::Parameter(name) => {
                let argument = arguments.iter().rfind(|(parameter, _)| parameter == name);
                argument.map_or(self, |(_, ty)| ty).clone()
            }
            Ty::Union(members) => Ty::union(members.iter().map(one)),
            Ty::Tuple(parts) => Ty::Tuple(all(parts)),
            Ty::Set(element, non_empty) => Ty::Set(one(element).into(), *non_empty),
            Ty::Seq(element, non_empty) => Ty::Seq(one(element).into(), *non_empty),
            Ty::Map(key, value, injective) => {
                Ty::Map(one(key).into(), one(value).into(), *injective)
            }
            Ty::Function(parameters, result) => Ty::Function(all(parameters), one(result).into()),
            _ => self.clone(),
        }
    }
}

/// Answers questions about types, as seen from one module or from nowhere in particular.
#[derive(Clone, Copy)]
pub struct Types<'a> {
    pub program: &'a Program,
    /// Other modules' types are opaque to it unless they are exported with `struct`.
    pub viewer: Option<ModuleId>,
}

impl<'a> Types<'a> {
    pub fn is_opaque(self, id: DefinitionId) -> bool {
        let definition = &self.program.definitions[id];
        self.viewer.is_some_and(|viewer| viewer != definition.module) && definition.is_opaque
    }

    /// What a named type is defined as.
    pub fn base(self, id: DefinitionId) -> &'a Ty {
        match self.program.type_definition(id).map(|definition| &definition.shape) {
            Some(Shape::Alias(ty)) => ty.ty(),
            _ => &Ty::Any,
        }
    }

    pub fn field_types(self, record: DefinitionId) -> Vec<Ty> {
        self.program.fields(record).iter().map(|field| field.ty.ty().clone()).collect()
    }

    /// The alternatives of a type, looking through the names that `unfold` accepts.
    pub fn members_through(self, ty: &Ty, mut unfold: impl FnMut(DefinitionId) -> bool) -> Vec<Ty> {
        let (mut members, mut seen, mut pending) = (Vec::new(), Vec::new(), vec![ty]);
        while let Some(ty) = pending.pop() {
            match ty {
                Ty::Union(all) => pending.extend(all.iter().rev()),
                Ty::Named(id) if seen.contains(id) => {}
                Ty::Named(id) if !self.is_opaque(*id) && unfold(*id) => {
                    seen.push(*id);
                    pending.push(self.base(*id));
                }
                _ => members.push(ty.clone()),
            }
        }
        members
    }

    pub fn members(self, ty: &Ty) -> Vec<Ty> {
        self.members_through(ty, |_| true)
    }

    /// The union of a part of each alternative that has it, if any may.
    pub fn project(self, ty: &Ty, part: impl Fn(&Ty) -> Option<Ty>) -> Option<Ty> {
        let each = |member: &Ty| match member {
            Ty::Any | Ty::Parameter(_) => Some(Ty::Any),
            Ty::Never => Some(Ty::Never),
            _ => part(member),
        };
        let parts: Vec<Ty> = self.members(ty).iter().filter_map(each).collect();
        (!parts.is_empty()).then(|| Ty::union(parts))
    }

    pub fn set_element(self, ty: &Ty) -> Option<Ty> {
        self.project(ty, |ty| if let Ty::Set(e, _) = ty { Some(Ty::clone(e)) } else { None })
    }

    pub fn seq_element(self, ty: &Ty) -> Option<Ty> {
        self.project(ty, |ty| if let Ty::Seq(e, _) = ty { Some(Ty::clone(e)) } else { None })
    }

    pub fn map_parts(self, ty: &Ty) -> Option<(Ty, Ty)> {
        let part = |index: usize| {
            self.project(ty, |ty| matches!(ty, Ty::Map(..)).then(|| ty.parts()[index].clone()))
        };
        part(0).zip(part(1))
    }

    pub fn numeric(self, ty: &Ty) -> Option<Numeric> {
        match self.project(ty, |ty| matches!(ty, Ty::Number(_)).then(|| ty.clone()))? {
            Ty::Number(numeric) => Some(numeric),
            _ => Some(Numeric::Real),
        }
    }

    /// The parameters and result of each alternative that is a function.
    pub fn functions(self, ty: &Ty) -> Vec<(Arc<[Ty]>, Ty)> {
        let signature = |member| match member {
            Ty::Function(parameters, result) => Some((parameters, Ty::clone(&result))),
            _ => None,
        };
        self.members(ty).into_iter().filter_map(signature).collect()
    }

    /// Whether nothing is known of some alternative.
    pub fn is_unknown(self, ty: &Ty) -> bool {
        self.members(ty).iter().any(|ty| matches!(ty, Ty::Any | Ty::Never | Ty::Parameter(_)))
    }

    /// The records among the alternatives that have a field, with its position and type.
    pub fn fields_named(self, ty: &Ty, name: Ustr) -> Vec<(DefinitionId, usize, Ty)> {
        let find = |member| {
            let Ty::Record(record) = member else { return None };
            let fields = self.program.fields(record);
            let index = fields.iter().position(|f| f.name.is_some_and(|own| own.text == name))?;
            Some((record, index, fields[index].ty.ty().clone()))
        };
        self.members(ty).into_iter().unique().filter_map(find).collect()
    }

    /// The alternatives that have an `ord` clause.
    pub fn ordered(self, ty: &Ty) -> Vec<DefinitionId> {
        let has_order = |id| self.program.type_definition(id).is_some_and(|ty| ty.order.is_some());
        let definition = |member| match member {
            Ty::Named(id) | Ty::Record(id) if has_order(id) => Some(id),
            _ => None,
        };
        self.members_through(ty, |id| !has_order(id)).into_iter().filter_map(definition).collect()
    }

    /// Whether a value might have both types. Invariants are left to run time.
    pub fn overlap(self, a: &Ty, b: &Ty) -> bool {
        a == b || Comparison::new(self, Relation::Overlap).holds(a, b)
    }

    /// Whether every value of the first type surely has the second.
    pub fn is_subtype(self, a: &Ty, b: &Ty) -> bool {
        a == b || Comparison::new(self, Relation::Subtype).holds(a, b)
    }

    /// The type as the user would write it.
    pub fn show(self, ty: &Ty) -> String {
        const MAX_MEMBERS: usize = 8;
        let inner = |ty: &Ty| match ty {
            Ty::Union(all) if all.contains(&Ty::Nil) => self.show(ty),
            Ty::Union(_) | Ty::Tuple(_) | Ty::Function(..) => format!("({})", self.show(ty)),
            _ => self.show(ty),
        };
        let one = |non_empty: &bool| if *non_empty { "1" } else { "" };
        match ty {
            Ty::Any | Ty::Never => "?".into(),
            Ty::Unit => "()".into(),
            Ty::Bool | Ty::Char | Ty::Token | Ty::Nil => format!("{ty:?}").to_lowercase(),
            Ty::Number(numeric) => format!("{numeric:?}").to_lowercase(),
            Ty::Quote(name) => format!("<{name}>"),
            Ty::Parameter(name) => format!("@{name}"),
            Ty::Named(id) | Ty::Record(id) => self.program.name_from(self.viewer, *id),
            Ty::Union(all) if all.contains(&Ty::Nil) => {
                format!(
                    "[{}]",
                    self.show(&Ty::union(all.iter().filter(|ty| **ty != Ty::Nil).cloned()))
                )
            }
            Ty::Union(all) => {
                let more = (all.len() > MAX_MEMBERS).then(|| "...".to_owned());
                all.iter().take(MAX_MEMBERS).map(inner).chain(more).join(" | ")
            }
            Ty::Tuple(all) => all.iter().map(inner).join(" * "),
            Ty::Set(element, _) if **element == Ty::Never => "{}".into(),
            Ty::Seq(element, _) if **element == Ty::Never => "[]".into(),
            Ty::Map(key, ..) if **key == Ty::Never => "{|->}".into(),
            Ty::Set(element, non_empty) => format!("set{} of {}", one(non_empty), inner(element)),
            Ty::Seq(element, non_empty) => format!("seq{} of {}", one(non_empty), inner(element)),
            Ty::Map(key, value, injective) => {
                let word = if *injective { "inmap" } else { "map" };
                format!("{word} {} to {}", inner(key), inner(value))
            }
            Ty::Function(all, result) if all.is_empty() => format!("() -> {}", self.show(result)),
            Ty::Function(all, result) => {
                format!("{} -> {}", all.iter().map(inner).join(" * "), self.show(result))
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Relation {
    Overlap,
    Subtype,
}

/// Compares recursive types by assuming that a pair which is met again is related.
struct Comparison<'a> {
    types: Types<'a>,
    relation: Relation,
    assumed: indexmap::IndexSet<(Ty, Ty), rustc_hash::FxBuildHasher>,
    refuted: FxHashSet<(Ty, Ty)>,
}

impl<'a> Comparison<'a> {
    fn new(types: Types<'a>, relation: Relation) -> Self {
        Self { types, relation, assumed: Default::default(), refuted: Default::default() }
    }

    fn holds(&mut self, a: &Ty, b: &Ty) -> bool {
        let is_compound = |ty: &Ty| matches!(ty, Ty::Named(_) | Ty::Union(_));
        if a == b || !(is_compound(a) || is_compound(b)) {
            return self.shapes(a, b);
        }
        let pair = (a.clone(), b.clone());
        if self.refuted.contains(&pair) {
            return false;
        }
        let (mark, is_new) = self.assumed.insert_full(pair.clone());
        let holds = !is_new || with_stack(|| self.alternatives(a, b));
        if !holds {
            self.assumed.truncate(mark);
            self.refuted.insert(pair);
        }
        holds
    }

    fn alternatives(&mut self, a: &Ty, b: &Ty) -> bool {
        let types = self.types;
        if self.relation == Relation::Overlap {
            let right = types.members(b);
            return types.members(a).iter().any(|a| right.iter().any(|b| self.shapes(a, b)));
        }
        // Only a value that is declared with a type is known to meet its invariant.
        let is_plain =
            |id| types.program.type_definition(id).is_some_and(|t| t.invariant.is_none());
        let right = types.members_through(b, is_plain);
        let left = types.members_through(a, |id| !right.contains(&Ty::Named(id)));
        left.iter().all(|a| right.iter().any(|b| self.shapes(a, b)))
    }

    fn all(&mut self, a: &[Ty], b: &[Ty]) -> bool {
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| self.holds(a, b))
    }

    fn shapes(&mut self, a: &Ty, b: &Ty) -> bool {
        let overlap = self.relation == Relation::Overlap;
        match (a, b) {
            _ if a == b => true,
            (Ty::Never, _) | (_, Ty::Any) => true,
            (Ty::Any, _) | (_, Ty::Never) => overlap,
            (Ty::Parameter(_), _) => overlap && !b.mentions(a),
            (_, Ty::Parameter(_)) => overlap && !a.mentions(b),
            (Ty::Number(a), Ty::Number(b)) => overlap || a <= b || *b == Numeric::Rat,
            (Ty::Tuple(a), Ty::Tuple(b)) => self.all(a, b),
            (Ty::Set(a, a_filled), Ty::Set(b, b_filled))
            | (Ty::Seq(a, a_filled), Ty::Seq(b, b_filled)) => {
                let may_be_filled = *a_filled || (overlap && **a != Ty::Never);
                (may_be_filled || !b_filled) && self.holds(a, b)
            }
            (Ty::Map(a_key, a_value, a_injective), Ty::Map(b_key, b_value, b_injective)) => {
                (overlap || *a_injective || !b_injective)
                    && self.holds(a_key, b_key)
                    && self.holds(a_value, b_value)
            }
            (Ty::Function(a_list, a_result), Ty::Function(b_list, b_result)) => {
                self.all(b_list, a_list) && self.holds(a_result, b_result)
            }
            _ => false,
        }
    }
}
