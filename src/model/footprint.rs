//! Which state variables and constants an expression can touch.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::{Expr, ExprKind, Model, Role, Type, VarId};

/// Follows calls, definitions and the invariants of types. It has no locals or defined constants.
#[derive(Clone, Debug, Default)]
pub struct Footprint {
    pub reads: BTreeSet<VarId>,
    pub writes: BTreeSet<VarId>,
}

impl Model {
    pub fn footprint<'a>(&'a self, roots: impl IntoIterator<Item = &'a Expr>) -> Footprint {
        let mut footprint = Footprint::default();
        let is_global =
            |id: &VarId| matches!(self.variables[*id].role, Role::State | Role::Constant);
        self.reach(roots, |expr| match expr.kind() {
            ExprKind::Variable(id) if is_global(id) => drop(footprint.reads.insert(*id)),
            ExprKind::Assign(updates) => {
                footprint.writes.extend(updates.iter().map(|(id, _)| *id).filter(is_global));
            }
            _ => {}
        });
        footprint
    }

    /// Visits, once each, every expression that evaluating the roots can lead to.
    pub fn reach<'a>(
        &'a self,
        roots: impl IntoIterator<Item = &'a Expr>,
        mut visit: impl FnMut(&'a Expr),
    ) {
        let mut pending: Vec<&Expr> = roots.into_iter().collect();
        let (mut seen, mut seen_types) = (FxHashSet::default(), FxHashSet::default());
        while let Some(expr) = pending.pop() {
            if !seen.insert(expr) {
                continue;
            }
            visit(expr);
            pending.extend(expr.children());
            match expr.kind() {
                ExprKind::Variable(id) => {
                    if let Role::Defined(definition) = &self.variables[*id].role {
                        pending.push(definition);
                    }
                }
                ExprKind::Call(id, _) => {
                    let routine = &self.routines[*id];
                    pending.extend(routine.precondition.iter().chain(&routine.measure));
                    pending.push(&routine.body);
                }
                ExprKind::Record { record, checked: true, .. } => {
                    pending.extend(
                        self.records[*record].invariant.iter().map(|(_, holds)| &holds.expr),
                    );
                }
                ExprKind::Values(ty) | ExprKind::Is(_, ty) | ExprKind::Narrow(_, ty) => {
                    self.add_invariants(ty, &mut seen_types, &mut pending);
                }
                _ => {}
            }
        }
    }

    fn add_invariants<'a>(
        &'a self,
        ty: &'a Type,
        seen: &mut FxHashSet<&'a Type>,
        found: &mut Vec<&'a Expr>,
    ) {
        if !seen.insert(ty) {
            return;
        }
        if let Type::Named(named) = ty {
            found.extend(self.types[*named].invariant.iter().map(|(_, holds)| &holds.expr));
        }
        for part in self.type_parts(ty) {
            self.add_invariants(part, seen, found);
        }
    }

    /// The types directly inside a type, or behind its name.
    pub fn type_parts<'a>(&'a self, ty: &'a Type) -> Vec<&'a Type> {
        match ty {
            Type::Named(named) => vec![&self.types[*named].base],
            Type::Record(record) => {
                self.records[*record].fields.iter().map(|field| &field.ty).collect()
            }
            Type::Union(parts) | Type::Tuple(parts) => parts.iter().collect(),
            Type::Set { element, .. } | Type::Seq { element, .. } => vec![element],
            Type::Map { key, value, .. } => vec![key, value],
            _ => Vec::new(),
        }
    }

    /// Whether a type, or any type inside it, passes a test.
    pub fn type_includes(&self, ty: &Type, test: impl Fn(&Type) -> bool) -> bool {
        let (mut pending, mut seen) = (vec![ty], FxHashSet::default());
        while let Some(ty) = pending.pop() {
            if test(ty) {
                return true;
            }
            pending.extend(self.type_parts(ty).into_iter().filter(|part| seen.insert(*part)));
        }
        false
    }

    /// Every expression at the top of a definition, an axiom or the machine.
    pub fn roots(&self) -> Vec<&Expr> {
        let mut roots: Vec<&Expr> = self.axioms.iter().map(|axiom| &axiom.expr).collect();
        for variable in self.variables.values() {
            roots.extend(&variable.domain);
            if let Role::Defined(definition) = &variable.role {
                roots.push(definition);
            }
        }
        roots.extend(self.types.values().flat_map(|named| &named.domain));
        roots.extend(self.records.values().flat_map(|record| &record.domain));
        if let Some(machine) = &self.machine {
            roots.extend(machine.invariants.iter().map(|invariant| &invariant.expr));
            for action in machine.actions.iter().chain([&machine.initialisation]) {
                roots.extend(action.conditions().map(|condition| &condition.expr));
                roots.push(&action.body);
            }
        }
        roots
    }
}
