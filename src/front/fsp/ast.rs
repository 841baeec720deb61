//! FSP as it is written. Chains are lists, not trees, so their length needs no stack.

use ustr::Ustr;

use crate::lts::Formula;
use crate::source::Span;

#[derive(Clone, Copy, Debug)]
pub struct Name {
    pub text: Ustr,
    pub span: Span,
}

/// In postfix order.
#[derive(Clone, Debug)]
pub struct Expr {
    pub terms: Vec<Term>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Term {
    Number(i32),
    /// `'red`, or `'send[1]`
    Quoted(Labels),
    Name(Name),
    /// `#S`
    Size(Labels),
    /// `@(S, i)`, after `i`.
    Element(Labels),
    Negate,
    Not,
    Binary(Operator),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Or,
    And,
    BitOr,
    Xor,
    BitAnd,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    ShiftLeft,
    ShiftRight,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// Stands for every way of taking one label from each part.
#[derive(Clone, Debug)]
pub struct Labels {
    pub parts: Vec<Part>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Part {
    Word(Ustr),
    Set(Set),
    Difference(Set, Set),
    /// In square brackets, with the variable that it binds.
    Index(Option<Name>, Domain),
}

#[derive(Clone, Debug)]
pub enum Set {
    Named(Name),
    Listed(Vec<Labels>),
}

#[derive(Clone, Debug)]
pub enum Domain {
    /// A value, or the name of a range or a set.
    Expr(Expr),
    Range(Expr, Expr),
    Labels(Labels),
}

#[derive(Clone, Debug)]
pub enum Relabel {
    Pair { new: Labels, old: Labels },
    Forall(Labels, Vec<Relabel>),
}

/// The arm of the first condition that holds, or else the other.
#[derive(Clone, Debug)]
pub struct Conditional<T> {
    pub arms: Vec<(Expr, T)>,
    pub otherwise: Option<Box<T>>,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub name: Name,
    pub arguments: Option<Vec<Expr>>,
}

#[derive(Clone, Debug)]
pub enum Local {
    /// `A; B(1); NEXT[i]`: processes that run to their END, and then a local one.
    Jump {
        before: Vec<Call>,
        name: Name,
        indices: Labels,
    },
    If(Conditional<Local>),
    Choice(Vec<Branch>),
}

#[derive(Clone, Debug)]
pub struct Branch {
    pub guard: Option<Expr>,
    pub actions: Vec<Labels>,
    pub then: Local,
}

#[derive(Clone, Debug)]
pub struct LocalDefinition {
    pub name: Name,
    pub indices: Labels,
    pub body: Local,
}

#[derive(Clone, Debug)]
pub enum Parallel {
    Call(Call),
    All(Vec<Parallel>),
    Forall(Labels, Box<Parallel>),
    If(Conditional<Parallel>),
    /// `shared::labelled:inner/{relabels}`
    Decorated {
        shared: Option<Labels>,
        labelled: Option<Labels>,
        inner: Box<Parallel>,
        relabels: Vec<Relabel>,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modifiers {
    pub property: bool,
    pub deterministic: bool,
    pub minimal: bool,
    pub compose: bool,
}

#[derive(Clone, Debug)]
pub enum Visibility {
    Hide(Labels),
    Keep(Labels),
}

#[derive(Clone, Debug)]
pub struct Primitive {
    pub modifiers: Modifiers,
    /// The first is the process itself.
    pub locals: Vec<LocalDefinition>,
    pub extension: Option<Labels>,
    pub relabels: Vec<Relabel>,
    pub visibility: Option<Visibility>,
}

#[derive(Clone, Debug)]
pub struct Composite {
    pub modifiers: Modifiers,
    pub body: Parallel,
    /// Whether the actions have high priority, or low.
    pub priority: Option<(bool, Labels)>,
    pub visibility: Option<Visibility>,
}

#[derive(Clone, Debug)]
pub enum Temporal {
    Actions(Labels),
    /// A fluent, an assertion or a set.
    Named(Call, Labels),
    Rigid(Expr),
    Forall(Labels, Box<Temporal>),
    Exists(Labels, Box<Temporal>),
    /// Builds a formula from its operands.
    Apply(fn(Vec<Formula>) -> Formula, Vec<Temporal>),
}

#[derive(Clone, Debug)]
pub struct Assertion {
    pub formula: Temporal,
    pub extension: Option<Labels>,
}

#[derive(Clone, Debug)]
pub struct Definition {
    pub name: Name,
    pub parameters: Vec<(Name, Expr)>,
    pub body: Body,
}

#[derive(Clone, Debug)]
pub enum Body {
    Constant(Expr),
    Range(Expr, Expr),
    Set(Labels),
    Primitive(Primitive),
    Composite(Composite),
    Import(Name),
    Constraint(Assertion),
    Assert(Assertion),
    Fluent {
        indices: Labels,
        initiating: Labels,
        terminating: Labels,
        initially: Option<Expr>,
    },
    Progress {
        indices: Labels,
        given: Option<Labels>,
        wanted: Labels,
    },
    /// A menu or an animation, which only LTSA's window uses.
    Display,
}
