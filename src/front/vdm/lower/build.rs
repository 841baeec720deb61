//! Short ways to build nodes of the model. A node that takes no span gets that of its operands.

use crate::lts::FaultKind;
use crate::model::{BinaryOp, Binder, Condition, Expr, ExprKind as K, Type, UnaryOp, Value, VarId};
use crate::source::Span;

pub fn integer(number: usize, span: Span) -> Expr {
    Expr::literal(Value::Int(number as i64), span)
}

pub fn undefined(reason: impl Into<String>, span: Span) -> Expr {
    Expr::new(K::Undefined(reason.into()), span)
}

pub fn unary(op: UnaryOp, operand: &Expr) -> Expr {
    Expr::unary(op, operand.clone(), operand.span())
}

pub fn binary(op: BinaryOp, left: &Expr, right: &Expr) -> Expr {
    Expr::binary(op, left.clone(), right.clone(), left.span().to(right.span()))
}

pub fn or(operands: Vec<Expr>, span: Span) -> Expr {
    let flatten = |operand: Expr| match operand.kind() {
        K::Or(inner) => inner.clone(),
        _ => vec![operand],
    };
    match <[Expr; 1]>::try_from(operands) {
        Ok([only]) => only,
        Err(all) => Expr::new(K::Or(all.into_iter().flat_map(flatten).collect()), span),
    }
}

pub fn apply(function: &Expr, argument: &Expr) -> Expr {
    Expr::new(K::Apply(function.clone(), vec![argument.clone()]), argument.span())
}

pub fn is(value: &Expr, ty: Type) -> Expr {
    Expr::new(K::Is(value.clone(), ty), value.span())
}

pub fn at(expr: &Expr, span: Span) -> Expr {
    Expr::new(expr.kind().clone(), span)
}

/// A field, taken straight from a record that only gathers variables.
pub fn field(value: &Expr, index: usize, span: Span) -> Expr {
    match value.kind() {
        K::Record { fields, checked: false, .. }
            if fields.iter().all(|it| it.as_variable().is_some()) =>
        {
            at(&fields[index], span)
        }
        _ => Expr::new(K::Field(value.clone(), index), span),
    }
}

pub fn conditional(condition: Expr, then: Expr, otherwise: Expr, span: Span) -> Expr {
    if condition.conjuncts().is_empty() {
        return then;
    }
    Expr::new(K::If { condition, then, otherwise }, span)
}

pub fn let_in(variable: VarId, value: Expr, body: Expr) -> Expr {
    let span = body.span().to(value.span());
    Expr::new(K::Let { variable, value, body }, span)
}

pub fn block(statements: Vec<Expr>, span: Span) -> Expr {
    match <[Expr; 1]>::try_from(statements) {
        Ok([only]) => only,
        Err(all) => Expr::new(K::Block(all), span),
    }
}

pub fn assign(updates: Vec<(VarId, Expr)>, span: Span) -> Expr {
    if updates.is_empty() { Expr::skip(span) } else { Expr::new(K::Assign(updates), span) }
}

pub fn assert(kind: FaultKind, name: &str, holds: Expr, body: Expr) -> Expr {
    let span = holds.span();
    Expr::new(K::Assert { kind, condition: Condition::new(name.into(), holds), body }, span)
}

/// A variable that ranges over the elements of a set for which a condition holds.
pub fn over(variable: VarId, set: &Expr, condition: Option<Expr>) -> Binder {
    let member = binary(BinaryOp::In, &Expr::variable(variable, set.span()), set);
    let condition = Expr::and([member].into_iter().chain(condition), set.span());
    Binder { variables: vec![variable], condition }
}

/// The integers from one number to another, as a sequence.
pub fn counting(from: &Expr, to: &Expr) -> Expr {
    unary(UnaryOp::Sorted, &binary(BinaryOp::Interval, from, to))
}

pub fn mapped(variable: VarId, sequence: Expr, body: Expr) -> Expr {
    let span = sequence.span();
    Expr::new(K::SeqOf { variable, sequence, condition: Expr::boolean(true, span), body }, span)
}
