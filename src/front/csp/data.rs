//! Expressions that give values.

use itertools::Itertools;
use ustr::Ustr;

use super::declare::{Callable, Callee, Lowered, Lowerer, Meaning, choose};
use super::dotted::{binary, for_each, integer, length, slice};
use super::grammar::unsupported;
use super::process::{BUILT_IN, is_operator};
use super::syntax::{Form, Node};
use crate::diagnostic::{Code, Diagnostic};
use crate::front::syntax::too_deep;
use crate::model::{BinaryOp, Expr, ExprKind, Type, UnaryOp, Value};
use crate::source::Span;

impl Lowerer {
    pub fn value(&mut self, node: &Node) -> Lowered<Expr> {
        let (span, parts) = (node.span, &node.parts[..]);
        let new = |kind| Expr::new(kind, span);
        Ok(match &node.form {
            Form::Name(name) | Form::Call(name) => self.named_value(*name, node)?,
            Form::Literal(value) => Expr::literal(value.clone(), span),
            Form::Unary(op) => Expr::unary(*op, self.value(&parts[0])?, span),
            Form::Binary(op) => {
                Expr::binary(*op, self.value(&parts[0])?, self.value(&parts[1])?, span)
            }
            Form::And => new(ExprKind::And(self.values(parts)?)),
            Form::Or => new(ExprKind::Or(self.values(parts)?)),
            Form::Tuple => new(ExprKind::Tuple(self.values(parts)?)),
            Form::Set => new(ExprKind::Set(self.values(parts)?)),
            Form::Seq => new(ExprKind::Seq(self.values(parts)?)),
            Form::SetOf | Form::SeqOf => {
                let is_set = matches!(node.form, Form::SetOf);
                let items = self.scoped(|this| {
                    this.comprehension(&parts[1], is_set, &mut |it, _| it.values(&parts[0].parts))
                })?;
                if is_set { Expr::unary(UnaryOp::Elements, items, span) } else { items }
            }
            Form::Productions => self.productions(&parts[0])?,
            Form::Dot => {
                let fields = node.dotted().into_iter().map(|it| self.value(it)).try_collect()?;
                self.dot(fields, span)
            }
            Form::If => {
                choose(self.value(&parts[0])?, self.value(&parts[1])?, self.value(&parts[2])?)
            }
            Form::Let(clauses) => self.scoped(|this| {
                this.local_definitions(clauses)?;
                this.value(&parts[0])
            })?,
            Form::Lookup => new(ExprKind::Apply(self.value(&parts[0])?, self.values(&parts[1..])?)),
            Form::Match | Form::Minus | Form::First | Form::Last | Form::Front => {
                let (value, variable) = (self.value(&parts[0])?, self.local("operand", span));
                let body = self.on_operand(node, Expr::variable(variable, span))?;
                new(ExprKind::Let { variable, value, body })
            }
            form if is_operator(form) => return Err(not_a_value(span)),
            _ => return Err(misplaced(node)),
        })
    }

    pub(super) fn values(&mut self, nodes: &[Node]) -> Lowered<Vec<Expr>> {
        nodes.iter().map(|node| self.value(node)).collect()
    }

    /// The forms that look at their first operand several times.
    fn on_operand(&mut self, node: &Node, operand: Expr) -> Lowered<Expr> {
        let span = node.span;
        let new = |kind| Expr::new(kind, span);
        let or_nil = |value| {
            let is_empty = binary(BinaryOp::Equal, &length(&operand), integer(0, span));
            choose(is_empty, Expr::literal(Value::Nil, span), value)
        };
        Ok(match node.form {
            Form::First => or_nil(Expr::unary(UnaryOp::Head, operand.clone(), span)),
            Form::Last => or_nil(new(ExprKind::Apply(operand.clone(), vec![length(&operand)]))),
            Form::Front => {
                let fewer = binary(BinaryOp::Subtract, &length(&operand), integer(1, span));
                slice(&operand, integer(1, span), fewer)
            }
            Form::Minus => {
                let (right, item) = (self.value(&node.parts[1])?, self.local("item", span));
                let is = |ty| new(ExprKind::Is(operand.clone(), ty));
                let stays = binary(BinaryOp::NotIn, &Expr::variable(item, span), right.clone());
                let kept = new(ExprKind::Seq(vec![Expr::variable(item, span)]));
                let [fewer, less] = [BinaryOp::Difference, BinaryOp::Subtract]
                    .map(|op| binary(op, &operand, right.clone()));
                let shorter = for_each(item, operand.clone(), stays, kept);
                choose(
                    is(Type::seq(Type::Any)),
                    shorter,
                    choose(is(Type::set(Type::Any)), fewer, less),
                )
            }
            _ => {
                let mut rest = new(ExprKind::Undefined("no case matches".into()));
                for case in node.parts[1..].chunks(2).rev() {
                    rest = self.scoped(|this| -> Lowered<_> {
                        let test = this.pattern(&case[0], operand.clone(), true)?;
                        Ok(choose(test, this.value(&case[1])?, rest))
                    })?;
                }
                rest
            }
        })
    }

    fn named_value(&mut self, name: Ustr, node: &Node) -> Lowered<Expr> {
        let span = node.span;
        let value = match self.meaning(name).cloned() {
            Some(Meaning::Value(value)) => Expr::new(value.kind().clone(), span),
            Some(Meaning::Tag(_)) => Expr::literal(Value::Symbol(name), span),
            Some(Meaning::Callable(callable)) => match callable.callee {
                Callee::Constant(constant) => Expr::variable(constant, span),
                Callee::Function(routine) => {
                    let arguments = self.arguments(name, &callable, node)?;
                    return Ok(Expr::new(ExprKind::Call(routine, arguments), span));
                }
                Callee::Process(_) => return Err(not_a_value(span)),
            },
            None => return self.built_in(name, node),
        };
        require_arguments(name, 0, node).map(|()| value)
    }

    pub(super) fn arguments(
        &mut self,
        name: Ustr,
        it: &Callable,
        call: &Node,
    ) -> Lowered<Vec<Expr>> {
        require_arguments(name, it.parameters.len(), call)?;
        let captured = it.captured.iter().map(|id| Expr::variable(*id, call.span));
        Ok(captured.chain(self.values(&call.parts)?).collect())
    }

    fn built_in(&mut self, name: Ustr, node: &Node) -> Lowered<Expr> {
        let span = node.span;
        let mut arguments = |count| {
            require_arguments(name, count, node)?;
            self.values(&node.parts)
        };
        let unary = |op, operands: Vec<Expr>| Expr::unary(op, operands[0].clone(), span);
        let binary = |op, operands: Vec<Expr>| {
            Expr::binary(op, operands[0].clone(), operands[1].clone(), span)
        };
        let is_zero = |size| binary(BinaryOp::Equal, vec![size, integer(0, span)]);
        Ok(match name.as_str() {
            "union" => binary(BinaryOp::Union, arguments(2)?),
            "inter" => binary(BinaryOp::Intersection, arguments(2)?),
            "diff" => binary(BinaryOp::Difference, arguments(2)?),
            "member" => binary(BinaryOp::In, arguments(2)?),
            "Union" => unary(UnaryOp::UnionAll, arguments(1)?),
            "Inter" => unary(UnaryOp::IntersectAll, arguments(1)?),
            "card" => unary(UnaryOp::Card, arguments(1)?),
            "empty" => is_zero(unary(UnaryOp::Card, arguments(1)?)),
            "set" => unary(UnaryOp::Elements, arguments(1)?),
            "seq" => unary(UnaryOp::Sorted, arguments(1)?),
            "Set" => unary(UnaryOp::PowerSet, arguments(1)?),
            "length" => unary(UnaryOp::Length, arguments(1)?),
            "null" => is_zero(unary(UnaryOp::Length, arguments(1)?)),
            "head" => unary(UnaryOp::Head, arguments(1)?),
            "tail" => unary(UnaryOp::Tail, arguments(1)?),
            "concat" => unary(UnaryOp::ConcatAll, arguments(1)?),
            "elem" => {
                let mut operands = arguments(2)?;
                let elements = unary(UnaryOp::Elements, operands.split_off(1));
                binary(BinaryOp::In, vec![operands.remove(0), elements])
            }
            "Bool" | "BOOLEAN" => {
                arguments(0).map(|_| Expr::new(ExprKind::Values(Type::Bool), span))?
            }
            "Int" | "INTEGER" => {
                arguments(0).map(|_| Expr::new(ExprKind::Values(Type::INT), span))?
            }
            "NAT" => arguments(0).map(|_| Expr::new(ExprKind::Values(Type::NAT), span))?,
            "Events" => {
                arguments(0)?;
                Expr::variable(self.events, span)
            }
            "productions" => {
                require_arguments(name, 1, node)?;
                self.productions(&Node::new(Form::Set, node.parts.clone(), span))?
            }
            "Seq" | "extensions" | "Proc" | "Char" | "Map" | "prioritise" => {
                return Err(unsupported(&format!("`{name}`"), span));
            }
            other if BUILT_IN.contains(&other) => return Err(not_a_value(span)),
            _ => return Err(self.unknown(name, span)),
        })
    }
}

pub fn require_arguments(name: Ustr, count: usize, call: &Node) -> Lowered<()> {
    let given = call.parts.len();
    if given == count {
        return Ok(());
    }
    let plural = if count == 1 { "" } else { "s" };
    let message = format!("`{name}` takes {count} argument{plural}, but is given {given}");
    Err(Diagnostic::error(Code::Arity, message).at(call.span))
}

fn not_a_value(span: Span) -> Diagnostic {
    Diagnostic::error(Code::TypeMismatch, "this is a process, where a value is needed")
        .at(span)
        .help("statelift does not pass processes as arguments, or keep them in sets")
}

pub(super) fn misplaced(node: &Node) -> Diagnostic {
    let message = match node.form {
        Form::Unsupported(what) => return unsupported(what, node.span),
        Form::TooDeep => return too_deep(node.span),
        Form::Input | Form::Output => "`?` and `!` belong in an event that `->` follows",
        Form::Generator | Form::Among => "this belongs in a comprehension or a replicated operator",
        _ => "this is a value, where a process is needed",
    };
    Diagnostic::error(Code::TypeMismatch, message).at(node.span)
}
