//! Types, and the run-time checks that stand where a value might not have its declared type.

use ustr::ustr;

use super::{Lowering, Pending, build};
use crate::front::vdm::ast::{Node, with_stack};
use crate::front::vdm::program::{Aspect, DefinitionId};
use crate::front::vdm::types::{Numeric, Ty};
use crate::model::{
    Condition, Expr, ExprKind as K, Field, Lambda, NamedType, RecordId, RecordType, Type,
};

impl Lowering<'_> {
    /// The type of a node, in this instance of a polymorphic function.
    pub(super) fn type_of<Kind: Default>(&self, node: &Node<Kind>) -> Ty {
        node.ty().substitute(&self.context.type_arguments)
    }

    pub(super) fn ty(&mut self, ty: &Ty) -> Type {
        let mut all = |types: &[Ty]| types.iter().map(|ty| self.ty(ty)).collect();
        match ty {
            Ty::Any | Ty::Never | Ty::Parameter(_) => Type::Any,
            Ty::Unit => Type::Unit,
            Ty::Bool => Type::Bool,
            Ty::Number(Numeric::Nat1) => Type::NAT1,
            Ty::Number(Numeric::Nat) => Type::NAT,
            Ty::Number(Numeric::Int) => Type::INT,
            Ty::Number(_) => Type::Real,
            Ty::Char => Type::Char,
            Ty::Token => Type::Token,
            Ty::Nil => Type::Nil,
            Ty::Quote(name) => Type::Symbol(*name),
            Ty::Union(members) => Type::Union(all(members)),
            Ty::Tuple(parts) => Type::Tuple(all(parts)),
            Ty::Function(parameters, result) => {
                Type::Function { parameters: all(parameters), result: self.ty(result).into() }
            }
            Ty::Set(element, non_empty) => {
                Type::Set { element: self.ty(element).into(), non_empty: *non_empty }
            }
            Ty::Seq(element, non_empty) => {
                Type::Seq { element: self.ty(element).into(), non_empty: *non_empty }
            }
            Ty::Map(key, value, injective) => Type::Map {
                key: self.ty(key).into(),
                value: self.ty(value).into(),
                injective: *injective,
            },
            Ty::Named(id) | Ty::Record(id) => match self.tables.types.get(id) {
                Some(known) => known.clone(),
                None => with_stack(|| self.define_type(*id)),
            },
        }
    }

    pub(super) fn record(&mut self, id: DefinitionId) -> RecordId {
        match self.ty(&Ty::Record(id)) {
            Type::Record(record) => record,
            _ => unreachable!("the type checker makes `Ty::Record` only for records"),
        }
    }

    fn define_type(&mut self, id: DefinitionId) -> Type {
        let name = self.program.definitions[id].name;
        let (name, span, invariant, domain) = (name.text, name.span, None, None);
        self.tables.pending.push(Pending::Invariant(id));
        if self.program.defined_type(id) == Ty::Named(id) {
            let named =
                self.model.types.push(NamedType { name, span, base: Type::Any, invariant, domain });
            self.tables.types.insert(id, Type::Named(named));
            self.model.types[named].base = self.ty(&self.well_founded_base(id));
            return Type::Named(named);
        }
        let record =
            self.model.records.push(RecordType { name, span, fields: vec![], invariant, domain });
        self.tables.types.insert(id, Type::Record(record));
        for (index, field) in self.program.fields(id).iter().enumerate() {
            let name =
                field.name.map_or_else(|| ustr(&format!("#{}", index + 1)), |name| name.text);
            let ty = self.ty(field.ty.ty());
            self.model.records[record].fields.push(Field { name, ty });
        }
        Type::Record(record)
    }

    /// Testing a value against `A = B | nat; B = A | bool` would never end, so that is flattened.
    fn well_founded_base(&self, id: DefinitionId) -> Ty {
        let reaches_itself = |from: DefinitionId| {
            let members = self.types.members_through(self.types.base(from), |other| other != id);
            members.contains(&Ty::Named(id))
        };
        if !reaches_itself(id) {
            return self.types.base(id).clone();
        }
        Ty::union(self.types.members_through(&Ty::Named(id), reaches_itself))
    }

    pub(super) fn type_invariant(&mut self, id: DefinitionId) {
        let definition = self.program.type_definition(id);
        let Some(clause) = definition.and_then(|ty| ty.invariant.as_ref()) else { return };
        let pattern = &clause.patterns[0];
        let variable = self.pattern_variable(pattern);
        let holds = self.invariant(id, Expr::variable(variable, pattern.span));
        let invariant = holds.map(|holds| (variable, holds));
        match self.tables.types[&id] {
            Type::Record(record) => self.model.records[record].invariant = invariant,
            Type::Named(named) => self.model.types[named].invariant = invariant,
            _ => {}
        }
    }

    /// What a type's invariant says of a value.
    pub(super) fn invariant(&mut self, id: DefinitionId, value: Expr) -> Option<Condition> {
        let name = ustr(&format!("inv_{}", self.program.definitions[id].name));
        Some(Condition::new(name, self.clause(id, Aspect::Invariant, &[value])?))
    }

    /// Checks at run time that a value has a type, unless its own type says so.
    pub(super) fn coerce(&mut self, value: Expr, from: &Ty, to: &Ty) -> Expr {
        let is_known = self.types.is_subtype(from, to);
        let value = match (self.types.members(from).as_slice(), self.types.members(to).as_slice()) {
            _ if is_known => value,
            ([Ty::Function(taken, given)], [Ty::Function(offered, wanted)]) => {
                let checked = self.checked_function(value, (taken, given), (offered, wanted));
                if matches!(to, Ty::Function(..)) { checked } else { self.narrow(checked, to) }
            }
            _ => self.narrow(value, to),
        };
        if from == to { value } else { self.without_equals(value, to) }
    }

    fn narrow(&mut self, value: Expr, to: &Ty) -> Expr {
        let span = value.span();
        Expr::new(K::Narrow(value, self.ty(to)), span)
    }

    /// A function's type can only be checked call by call.
    fn checked_function(&mut self, function: Expr, own: (&[Ty], &Ty), new: (&[Ty], &Ty)) -> Expr {
        if own.1 != new.1
            && [own.1, new.1]
                .iter()
                .any(|ty| !self.types.functions(ty).is_empty() && !matches!(ty, Ty::Function(..)))
        {
            // A named function type may be recursive, and unfolding it would not end.
            return function;
        }
        let span = function.span();
        self.share(function, &Ty::Any, |this, function| {
            let parameters: Vec<_> = new.0.iter().map(|ty| this.local("x", ty, span)).collect();
            let each = parameters.iter().zip(new.0.iter().zip(own.0));
            let pass = |(variable, (from, to)): (&_, (&Ty, &Ty))| {
                let argument = Expr::variable(*variable, span);
                if this.types.is_subtype(from, to) { argument } else { this.narrow(argument, to) }
            };
            let arguments: Vec<Expr> = each.map(pass).collect();
            let accepts = Expr::new(K::Accepts(function.clone(), arguments.clone()), span);
            let body = this.coerce(Expr::new(K::Apply(function, arguments), span), own.1, new.1);
            Expr::new(K::Lambda(Lambda { parameters, precondition: Some(accepts), body }), span)
        })
    }

    /// Lets the body use a value several times, and evaluates it once.
    pub(super) fn share(
        &mut self,
        value: Expr,
        ty: &Ty,
        body: impl FnOnce(&mut Self, Expr) -> Expr,
    ) -> Expr {
        if self.is_fixed(&value) {
            return body(self, value);
        }
        let span = value.span();
        let variable = self.local("value", ty, span);
        build::let_in(variable, value, body(self, Expr::variable(variable, span)))
    }

    /// Whether an expression is cheap, and gives the same wherever it is in scope.
    pub(super) fn is_fixed(&self, value: &Expr) -> bool {
        match value.kind() {
            K::Literal(_) => true,
            K::Variable(variable) => !self.tables.assignable.contains(variable),
            K::Record { fields, checked: false, .. } => fields.iter().all(|it| self.is_fixed(it)),
            _ => false,
        }
    }
}
