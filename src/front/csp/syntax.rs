//! The syntax tree of CSPm, in which processes, values and patterns are all expressions. EB3 is
//! rewritten into it.

use std::collections::BTreeSet;

use ustr::Ustr;

use crate::front::syntax::MAX_NESTING;
use crate::model::process::{Asserted, Combinator, Observation};
use crate::model::{BinaryOp, UnaryOp, Value};
use crate::source::Span;

#[derive(Clone, Debug)]
pub struct Node {
    pub form: Form,
    /// What stands inside an operator comes before its operands.
    pub parts: Vec<Node>,
    pub span: Span,
    depth: usize,
}

#[derive(Clone, Debug)]
pub enum Form {
    Name(Ustr),
    Literal(Value),
    Call(Ustr),
    Unary(UnaryOp),
    Binary(BinaryOp),
    And,
    Or,
    Tuple,
    Set,
    Seq,
    /// A tuple of items, and a tuple of statements.
    SetOf,
    SeqOf,
    /// The events or values that start with one of a set.
    Productions,
    /// `x <- S`.
    Generator,
    /// `x : S`.
    Among,
    Dot,
    Input,
    Output,
    If,
    Let(Vec<Clause>),
    /// A subject, and then patterns and results in turn. A name that has a value must equal it.
    Match,
    /// EB3's `-`, on numbers, on sets, and from a list.
    Minus,
    /// The value that a set of pairs gives a key.
    Lookup,
    /// EB3's `first`, `last` and `front`.
    First,
    Last,
    Front,
    Skip,
    Prefix,
    Guard,
    /// A guard that reads the trace.
    TraceGuard,
    Combine(Combinator),
    /// A tuple of statements, any set of events, and the process.
    Replicate(Combinator),
    /// EB3's `||`.
    Synchronise,
    Closure,
    Hide,
    /// A process, a tuple of generators for the pairs, and a tuple of statements.
    Rename,
    Unsupported(&'static str),
    TooDeep,
}

#[derive(Clone, Copy, Debug)]
pub struct Name {
    pub text: Ustr,
    pub span: Span,
}

/// One equation of a definition.
#[derive(Clone, Debug)]
pub struct Clause {
    pub name: Name,
    pub patterns: Vec<Node>,
    pub body: Node,
}

#[derive(Clone, Debug)]
pub enum Item {
    Channels(Vec<Name>, Option<Node>),
    /// Each alternative is a constructor and the types of its fields, with dots between.
    Datatype(Name, Vec<Node>),
    /// The alternatives use constructors that exist already.
    Subtype(Name, Vec<Node>),
    Nametype(Name, Node),
    Clause(Clause),
    Assert {
        span: Span,
        claim: Asserted<Node>,
        model: Observation,
        process: Node,
    },
}

impl Node {
    /// A node that would be too deep is cut off, and reported when it is lowered.
    pub fn new(form: Form, parts: Vec<Node>, span: Span) -> Node {
        let clauses = if let Form::Let(clauses) = &form { &clauses[..] } else { &[] };
        let inside = parts.iter().chain(clauses.iter().flat_map(Clause::nodes));
        match inside.map(|part| part.depth + 1).max().unwrap_or(0) {
            depth if depth > MAX_NESTING => Node { depth, ..Node::leaf(Form::TooDeep, span) },
            depth => Node { form, parts, span, depth },
        }
    }

    pub fn leaf(form: Form, span: Span) -> Node {
        Node { form, parts: Vec::new(), span, depth: 0 }
    }

    pub fn name(&self) -> Option<Ustr> {
        if let Form::Name(name) = self.form { Some(name) } else { None }
    }

    /// The operands of a chain of dots.
    pub fn dotted(&self) -> Vec<&Node> {
        match self.form {
            Form::Dot => self.parts.iter().flat_map(Node::dotted).collect(),
            _ => vec![self],
        }
    }

    /// Every name that it uses or binds.
    pub fn names(&self) -> BTreeSet<Ustr> {
        let (mut names, mut pending) = (BTreeSet::new(), vec![self]);
        while let Some(node) = pending.pop() {
            match &node.form {
                Form::Name(name) | Form::Call(name) => names.extend([*name]),
                Form::Let(clauses) => pending.extend(clauses.iter().flat_map(Clause::nodes)),
                _ => {}
            }
            pending.extend(&node.parts);
        }
        names
    }
}

impl From<Name> for Node {
    fn from(name: Name) -> Node {
        Node::leaf(Form::Name(name.text), name.span)
    }
}

impl Clause {
    fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.patterns.iter().chain([&self.body])
    }
}
