//! The ways through a statement without loops, each as a predicate and a substitution.

use super::{Expr, ExprKind, UnaryOp, VarId};

const MAX_PATHS: usize = 256;

/// Its expressions read the state before the statement.
#[derive(Clone, Default)]
pub(super) struct Path {
    pub chosen: Vec<VarId>,
    pub conditions: Vec<Expr>,
    pub updates: Vec<(VarId, Expr)>,
}

impl Path {
    pub fn value(&self, variable: VarId) -> Option<&Expr> {
        self.updates.iter().find(|(other, _)| *other == variable).map(|(_, value)| value)
    }

    fn store(mut self, updates: Vec<(VarId, Expr)>) -> Self {
        self.updates.retain(|(old, _)| updates.iter().all(|(new, _)| new != old));
        self.updates.extend(updates);
        self
    }

    fn assuming(mut self, condition: &Expr) -> Self {
        self.conditions.push(condition.substitute(&self.updates));
        self
    }

    /// Every way to go on through a statement, unless it has a loop or too many.
    pub fn through(mut self, statement: &Expr) -> Option<Vec<Path>> {
        use ExprKind as K;
        let read =
            |(variable, value): (&VarId, &Expr)| (*variable, value.substitute(&self.updates));
        let paths = match statement.kind() {
            K::Assign(updates) => {
                let updates =
                    updates.iter().map(|(variable, value)| read((variable, value))).collect();
                vec![self.store(updates)]
            }
            K::Let { variable, value, body } => {
                let update = read((variable, value));
                self.store(vec![update]).through(body)?
            }
            K::Choose { binder, body, .. } => {
                self.chosen.extend(&binder.variables);
                self.assuming(&binder.condition).through(body)?
            }
            K::If { condition, then, otherwise } => {
                let negation = Expr::unary(UnaryOp::Not, condition.clone(), condition.span());
                let first = self.clone().assuming(condition).through(then)?;
                [first, self.assuming(&negation).through(otherwise)?].concat()
            }
            K::Block(parts) => parts.iter().try_fold(vec![self], |paths, part| {
                gather(paths.into_iter().map(|path| path.through(part)))
            })?,
            K::Parallel(parts) => parts.iter().try_fold(vec![self.clone()], |paths, part| {
                gather(paths.into_iter().map(|path| path.beside(part, &self.updates)))
            })?,
            K::Declare { body, .. } | K::Assert { body, .. } => self.through(body)?,
            K::Disabled => Vec::new(),
            // What an operation gives back changes nothing.
            K::Variable(_) | K::Tuple(_) => vec![self],
            _ => return None,
        };
        (paths.len() <= MAX_PATHS).then_some(paths)
    }

    /// Runs a statement from an earlier point, and adds what it changes.
    fn beside(self, statement: &Expr, start: &[(VarId, Expr)]) -> Option<Vec<Path>> {
        let ways = Path { updates: start.to_vec(), ..self.clone() }.through(statement)?;
        let merge = |mut way: Path| {
            let mut changes = std::mem::replace(&mut way.updates, self.updates.clone());
            changes.retain(|update| !start.contains(update));
            way.store(changes)
        };
        Some(ways.into_iter().map(merge).collect())
    }
}

fn gather(groups: impl Iterator<Item = Option<Vec<Path>>>) -> Option<Vec<Path>> {
    Some(groups.collect::<Option<Vec<_>>>()?.concat()).filter(|paths| paths.len() <= MAX_PATHS)
}
