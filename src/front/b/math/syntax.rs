//! Formulas. Predicates and expressions share one tree, and type inference tells them apart.

use std::sync::OnceLock;

use dashu::integer::IBig;
use ustr::Ustr;

use super::types::Ty;
use crate::diagnostic::Diagnostic;
use crate::front::syntax::{MAX_NESTING, too_deep};
use crate::model::{BinaryOp, Relations, UnaryOp};
use crate::source::Span;

#[derive(Clone, Debug)]
pub struct Name {
    pub text: Ustr,
    pub span: Span,
    /// Inference fills this in where the name is declared.
    pub ty: OnceLock<Ty>,
}

impl Name {
    pub fn new(text: impl Into<Ustr>, span: Span) -> Self {
        Self { text: text.into(), span, ty: OnceLock::new() }
    }

    pub fn to_formula(&self) -> Formula {
        Formula::new(Kind::Name(self.text), Vec::new(), self.span)
    }
}

#[derive(Clone, Debug)]
pub struct Formula {
    pub kind: Kind,
    pub operands: Vec<Formula>,
    pub span: Span,
    pub bracketed: bool,
    /// Inference fills this in where lowering depends on it.
    pub ty: OnceLock<Ty>,
    depth: usize,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Name(Ustr),
    Number(IBig),
    Text(Ustr),
    Op(Op),
    /// The operands are the condition and, for all but `∀` and `∃`, the body. Each name may have a
    /// set that gives its type.
    Bind(Quantifier, Vec<(Name, Option<Formula>)>),
    /// The fields are sorted by name.
    Record(Vec<Ustr>),
    /// The set of all records whose fields lie in the operands.
    Struct(Vec<Ustr>),
    Field(Ustr),
    /// Text that could not be read. Inference reports it, so that one run finds every error.
    Invalid(Box<Diagnostic>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantifier {
    Forall,
    Exists,
    Set,
    Union,
    Intersection,
    Sum,
    Product,
    Let,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Unary(UnaryOp),
    Binary(BinaryOp),
    And,
    Or,
    Equivalent,
    /// The predicates `⊤` and `⊥`.
    Truth(bool),
    /// The values `TRUE` and `FALSE`.
    Boolean(bool),
    /// Turns a predicate into a value.
    Bool,
    Partition,
    NotSubset,
    NotProperSubset,
    Pair,
    Set,
    Apply,
    /// `⦂`
    Typed,
    BackwardCompose,
    /// The integers from a least one, if any.
    Integers(Option<i64>),
    Booleans,
    /// Event-B's `id`, on a whole type.
    Identity,
    /// `prj1` or `prj2`, on a whole type or on two sets.
    Project(usize),
    /// `succ` or `pred`.
    Step(i64),

    /// Subtraction or set difference.
    Minus,
    /// Multiplication or Cartesian product.
    Times,
    /// The integers up to `MAXINT`, from a least one or else `MININT`.
    Implementable(Option<i64>),
    Strings,
    FiniteSubsets {
        non_empty: bool,
    },
    ReflexiveClosure,
    /// `fnc`
    ToFunction,
    /// `rel`
    ToRelation,
    Seq,
    Sequences {
        injective: bool,
        non_empty: bool,
    },
    Permutations,
    Last,
    Front,
    Prepend,
    Append,
    Take,
    Drop,
    If,
}

impl Op {
    /// An arrow, from the initials of its properties: functional, injective, total, surjective.
    pub fn arrow(properties: &str) -> Op {
        Op::Binary(BinaryOp::Relations(Relations {
            functional: properties.contains('f'),
            injective: properties.contains('i'),
            total: properties.contains('t'),
            surjective: properties.contains('s'),
        }))
    }
}

impl Formula {
    pub fn new(kind: Kind, operands: Vec<Formula>, span: Span) -> Self {
        let annotations = match &kind {
            Kind::Bind(_, names) => names.as_slice(),
            _ => &[],
        };
        let inside = operands.iter().chain(annotations.iter().filter_map(|(_, set)| set.as_ref()));
        let depth = inside.map(|operand| operand.depth + 1).max().unwrap_or(0);
        if depth > MAX_NESTING {
            return Self { depth, ..Self::invalid(too_deep(span), span) };
        }
        Self { kind, operands, span, bracketed: false, ty: OnceLock::new(), depth }
    }

    pub fn invalid(error: Diagnostic, span: Span) -> Self {
        Self::new(Kind::Invalid(Box::new(error)), Vec::new(), span)
    }

    pub fn op(op: Op, operands: Vec<Formula>, span: Span) -> Self {
        Self::new(Kind::Op(op), operands, span)
    }

    /// Keeps a chain of conjunctions or disjunctions flat, so that its length is not nesting.
    pub fn infix(op: Op, mut left: Formula, right: Formula) -> Self {
        let span = left.span.to(right.span);
        if matches!(op, Op::And | Op::Or) && left.is(op) && right.depth < MAX_NESTING {
            left.depth = left.depth.max(right.depth + 1);
            left.operands.push(right);
            return Self { span, bracketed: false, ..left };
        }
        Self::op(op, vec![left, right], span)
    }

    /// The items as pairs nested to the left.
    pub fn tuple(items: impl IntoIterator<Item = Formula>, span: Span) -> Self {
        let pairs = items.into_iter().reduce(|left, right| Self::infix(Op::Pair, left, right));
        pairs.unwrap_or_else(|| Self::op(Op::Set, Vec::new(), span))
    }

    pub fn bind(
        quantifier: Quantifier,
        names: Vec<Name>,
        operands: Vec<Formula>,
        span: Span,
    ) -> Self {
        let names = names.into_iter().map(|name| (name, None)).collect();
        Self::new(Kind::Bind(quantifier, names), operands, span)
    }

    pub fn in_brackets(self, span: Span) -> Self {
        Self { bracketed: true, span, ..self }
    }

    pub fn operator(&self) -> Option<Op> {
        if let Kind::Op(op) = self.kind { Some(op) } else { None }
    }

    pub fn is(&self, op: Op) -> bool {
        self.operator() == Some(op)
    }

    pub fn as_name(&self) -> Option<Ustr> {
        if let Kind::Name(name) = self.kind { Some(name) } else { None }
    }

    pub fn as_binary(&self, op: BinaryOp) -> Option<(&Formula, &Formula)> {
        match self.operands.as_slice() {
            [left, right] if self.is(Op::Binary(op)) => Some((left, right)),
            _ => None,
        }
    }

    pub fn conjuncts(&self) -> Vec<&Formula> {
        match self.is(Op::And) {
            true => self.operands.iter().flat_map(Formula::conjuncts).collect(),
            false => vec![self],
        }
    }

    /// Each use of a name that the formula does not bind, in order.
    pub fn free_names(&self) -> Vec<Name> {
        let mut free: Vec<Name> = self.operands.iter().flat_map(Formula::free_names).collect();
        match &self.kind {
            Kind::Name(name) => free.push(Name::new(*name, self.span)),
            Kind::Bind(_, bound) => {
                free.retain(|used| bound.iter().all(|(name, _)| name.text != used.text))
            }
            _ => {}
        }
        free
    }
}
