//! Patterns, as tests and projections, and the statements of comprehensions.

use super::declare::{Lowered, Lowerer, Meaning, choose};
use super::dotted::{binary, call, for_each, integer, length, slice, sorted};
use super::syntax::{Form, Node};
use crate::diagnostic::{Code, Diagnostic};
use crate::model::{BinaryOp, Expr, ExprKind, UnaryOp, Value, VarId};

impl Lowerer {
    /// Binds the names of a pattern, and gives the test of whether it matches. If `compares`, a
    /// name that has a value already stands for that value.
    pub(super) fn pattern(&mut self, node: &Node, subject: Expr, compares: bool) -> Lowered<Expr> {
        let span = node.span;
        let equals = |left: &Expr, right| Expr::binary(BinaryOp::Equal, left.clone(), right, span);
        let (new, count) = (|kind| Expr::new(kind, span), integer(node.parts.len(), span));
        let (mut tests, mut parts) = (Vec::new(), Vec::new());
        match &node.form {
            Form::Name(name) if *name == "_" => {}
            Form::Name(name) => match self.meaning(*name) {
                Some(known) if compares || matches!(known, Meaning::Tag(_)) => {
                    tests.push(equals(&subject, self.value(node)?));
                }
                _ => self.locals.push((*name, Meaning::Value(subject))),
            },
            Form::Literal(_) | Form::Unary(UnaryOp::Negate) => {
                tests.push(equals(&subject, self.value(node)?));
            }
            Form::Tuple => parts.extend(
                (node.parts.iter().zip(0..))
                    .map(|(part, index)| (part, new(ExprKind::Field(subject.clone(), index)))),
            ),
            Form::Seq | Form::Set if matches!(node.form, Form::Seq) || node.parts.len() < 2 => {
                let items = if matches!(node.form, Form::Set) { sorted(subject) } else { subject };
                tests.push(equals(&length(&items), count));
                let item = |(part, index)| (part, new(ExprKind::Field(items.clone(), index)));
                parts.extend(node.parts.iter().zip(0..).map(item));
            }
            Form::Binary(BinaryOp::Concat) => {
                let (left, right, total) = (&node.parts[0], &node.parts[1], length(&subject));
                let (fixed, split) = match (fixed_length(left), fixed_length(right)) {
                    (Some(fixed), _) => (fixed, integer(fixed, span)),
                    (_, Some(fixed)) => {
                        (fixed, binary(BinaryOp::Subtract, &total, integer(fixed, span)))
                    }
                    _ => return Err(no_pattern(node)),
                };
                tests.push(binary(BinaryOp::GreaterEqual, &total, integer(fixed, span)));
                let next = binary(BinaryOp::Add, &split, integer(1, span));
                parts.push((left, slice(&subject, integer(1, span), split)));
                parts.push((right, slice(&subject, next, total)));
            }
            Form::Dot => {
                let (helpers, fields) = (self.helpers, node.dotted());
                let mut rest = call(helpers.atoms, vec![subject]);
                for (position, field) in fields.iter().enumerate() {
                    tests.push(binary(BinaryOp::Greater, &length(&rest), integer(0, span)));
                    let meaning = field.name().and_then(|name| self.meaning(name));
                    let after = match meaning {
                        _ if position + 1 == fields.len() => {
                            Expr::literal(Value::Seq(Vec::new().into()), span)
                        }
                        Some(Meaning::Tag(_)) => Expr::unary(UnaryOp::Tail, rest.clone(), span),
                        _ => call(helpers.skip, vec![rest.clone(), integer(1, span)]),
                    };
                    let taken = binary(BinaryOp::Subtract, &length(&rest), length(&after));
                    let value = call(helpers.value, vec![slice(&rest, integer(1, span), taken)]);
                    tests.push(self.pattern(field, value, compares)?);
                    rest = after;
                }
            }
            _ => return Err(no_pattern(node)),
        }
        for (part, subject) in parts {
            tests.push(self.pattern(part, subject, compares)?);
        }
        Ok(Expr::and(tests, span))
    }

    /// Joins the sequences that `body` gives for each solution of some generators and conditions.
    /// It is given the variables of the generators. Their names stay in scope.
    pub(super) fn comprehension(
        &mut self,
        statements: &Node,
        over_sets: bool,
        body: &mut impl FnMut(&mut Self, &[VarId]) -> Lowered<Vec<Expr>>,
    ) -> Lowered<Expr> {
        let (span, mut steps, mut variables) = (statements.span, Vec::new(), Vec::new());
        if statements.parts.len() > crate::front::syntax::MAX_NESTING {
            return Err(crate::front::syntax::too_deep(span));
        }
        for statement in &statements.parts {
            steps.push(match (&statement.form, &statement.parts[..]) {
                (Form::Generator | Form::Among, [pattern, source]) => {
                    let source = self.value(source)?;
                    let id = self.local(pattern.name().unwrap_or("element".into()), pattern.span);
                    variables.push(id);
                    let test = self.pattern(pattern, Expr::variable(id, pattern.span), false)?;
                    (Some((id, if over_sets { sorted(source) } else { source })), test)
                }
                _ => (None, self.value(statement)?),
            });
        }
        let innermost = Expr::new(ExprKind::Seq(body(self, &variables)?), span);
        Ok(steps.into_iter().rfold(innermost, |inner, (generator, test)| match generator {
            Some((variable, source)) => for_each(variable, source, test, inner),
            None => choose(test, inner, Expr::new(ExprKind::Seq(Vec::new()), span)),
        }))
    }
}

fn fixed_length(pattern: &Node) -> Option<usize> {
    match pattern.form {
        Form::Seq => Some(pattern.parts.len()),
        Form::Binary(BinaryOp::Concat) => pattern.parts.iter().map(fixed_length).sum(),
        _ => None,
    }
}

fn no_pattern(node: &Node) -> Diagnostic {
    Diagnostic::error(Code::Syntax, "this is not a pattern")
        .at(node.span)
        .help("a pattern is a name, a literal, or a tuple, sequence or dotted value of patterns")
}
