//! The values that stand for tokens, strings and large records: those that the specification names.

use indexmap::{IndexMap, IndexSet};
use ustr::Ustr;

use super::evaluator::Evaluator;
use super::universe::{DEFAULT_SET_SIZE, Universe};
use crate::model::{BinaryOp, Expr, ExprKind, Model, Role, Type, UnaryOp, Value};

/// A value that takes more work than this is a test or a result, not a name for something.
const MOST_WORK: u64 = 100_000;

#[derive(Default)]
pub struct Defaults {
    by_type: IndexMap<Type, IndexSet<Value>>,
    /// The name of the first value that holds each token.
    pub token_names: IndexMap<Value, Ustr>,
}

impl Defaults {
    pub fn of(&self, ty: &Type) -> Option<Vec<Value>> {
        let own = self.by_type.get(ty).map(|values| values.iter().cloned().collect());
        own.or_else(|| match ty {
            Type::Char => Some(vec![Value::Char('a'), Value::Char('b')]),
            Type::Seq { element, non_empty: true } if **element == Type::Char => {
                self.of(&Type::seq(Type::Char))
            }
            Type::Seq { element, .. } if **element == Type::Char => {
                Some(vec![Value::string("a"), Value::string("b")])
            }
            Type::Any => Some(vec![Value::Int(0), Value::Int(1)]),
            Type::Token | Type::Function { .. } => Some(Vec::new()),
            _ => None,
        })
    }

    pub fn find(universe: &Universe) -> Defaults {
        let model = &*universe.model;
        let (mut defaults, mut evaluator) = (Defaults::default(), Evaluator::new(universe));
        let mut try_value = |expr: &Expr| {
            evaluator.allow_work(MOST_WORK);
            evaluator.purely(|evaluator| evaluator.eval(expr)).ok()
        };
        for (id, variable) in model.variables.iter() {
            if matches!(variable.role, Role::Defined(_))
                && model.type_includes(&variable.ty, |ty| {
                    matches!(ty, Type::Token | Type::Char | Type::Record(_))
                })
                && let Some(value) = try_value(&Expr::variable(id, variable.span))
            {
                defaults.add(model, &value, &variable.ty);
                if let Value::Token(_) = value {
                    defaults.token_names.entry(value).or_insert(variable.name);
                }
            }
        }
        model.reach(model.roots(), |expr| match expr.kind() {
            ExprKind::Assign(updates) => {
                for (variable, value) in updates.iter().filter(|(_, value)| is_written_out(value)) {
                    try_value(value).inspect(|value| {
                        defaults.add(model, value, &model.variables[*variable].ty)
                    });
                }
            }
            ExprKind::Binary(BinaryOp::Equal | BinaryOp::NotEqual, left, right) => {
                for (name, value) in [(left, right), (right, left)] {
                    if let Some(variable) = name.as_variable().filter(|_| is_written_out(value))
                        && let Some(value) =
                            try_value(value).filter(|value| !matches!(value, Value::Record(..)))
                    {
                        defaults.add(model, &value, &model.variables[variable].ty);
                    }
                }
            }
            _ => {}
        });
        defaults.fill_token_types(model);
        defaults
    }

    /// Files the parts of a value under the types that they are declared with.
    fn add(&mut self, model: &Model, value: &Value, ty: &Type) {
        let is_atom = matches!(value, Value::Token(_)) || value.as_string().is_some();
        match (ty, value) {
            (Type::Named(named), _) => {
                let base = &model.types[*named].base;
                let wraps_atom = is_atom && matches!(base, Type::Token | Type::Seq { .. });
                if wraps_atom {
                    self.file(ty, value);
                } else if !matches!(base, Type::Union(members) if members.contains(ty)) {
                    self.add(model, value, base);
                }
            }
            (Type::Union(members), _) => {
                members.iter().for_each(|member| self.add(model, value, member))
            }
            (Type::Token, Value::Token(_)) => self.file(ty, value),
            (Type::Seq { .. }, Value::Seq(_)) if is_atom => {
                self.file(&Type::seq(Type::Char), value)
            }
            (Type::Record(id), Value::Record(other, fields)) if id == other => {
                self.file(ty, value);
                for (field, value) in model.records[*id].fields.iter().zip(fields.iter()) {
                    self.add(model, value, &field.ty);
                }
            }
            (Type::Tuple(types), Value::Tuple(parts)) => {
                types.iter().zip(parts.iter()).for_each(|(ty, part)| self.add(model, part, ty));
            }
            (Type::Set { element, .. }, Value::Set(items))
            | (Type::Seq { element, .. }, Value::Seq(items)) => {
                items.iter().for_each(|item| self.add(model, item, element));
            }
            (Type::Map { key, value, .. }, Value::Map(entries)) => {
                for (k, v) in entries.iter().filter_map(Value::as_pair) {
                    self.add(model, k, key);
                    self.add(model, v, value);
                }
            }
            _ => {}
        }
    }

    fn file(&mut self, ty: &Type, value: &Value) {
        self.by_type.entry(ty.clone()).or_default().insert(value.clone());
    }

    /// Makes up tokens until each token type has as many as it should.
    fn fill_token_types(&mut self, model: &Model) {
        let named = model.types.iter().filter(|(_, named)| named.base == Type::Token);
        let untyped = self.by_type.get(&Type::Token).cloned().unwrap_or_default();
        for (ty, name) in named
            .map(|(id, named)| (Type::Named(id), named.name.as_str()))
            .chain([(Type::Token, "token")])
        {
            let tokens = self.by_type.entry(ty).or_insert_with(|| untyped.clone());
            let least = model.bounds.set_size.unwrap_or(DEFAULT_SET_SIZE);
            let size = model.bounds.sizes.get(name).copied().unwrap_or(least.max(tokens.len()));
            for name in (1..).map(|number| format!("{name}{number}")) {
                if tokens.len() >= size {
                    break;
                }
                let token = Value::Token(Value::string(&name).into());
                self.token_names.entry(token.clone()).or_insert(name.as_str().into());
                tokens.insert(token);
            }
            tokens.truncate(size);
        }
    }
}

/// Whether the expression is made of literals alone.
fn is_written_out(expr: &Expr) -> bool {
    use ExprKind as K;
    let is_constructor = matches!(
        expr.kind(),
        K::Literal(_)
            | K::Unary(UnaryOp::Token, _)
            | K::Tuple(_)
            | K::Record { .. }
            | K::Set(_)
            | K::Seq(_)
            | K::Map(_)
            | K::Narrow(..)
            | K::Field(..)
    );
    is_constructor && expr.children().into_iter().all(is_written_out)
}
