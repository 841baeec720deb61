//! The syntax tree. The type checker writes each node's type into it, for lowering to read.

use std::fmt::{self, Display};
use std::sync::OnceLock;

use ustr::Ustr;

use super::types::Ty;
use crate::model::Value;
use crate::source::Span;

pub struct Node<K: Default> {
    pub kind: Box<K>,
    pub span: Span,
    pub ty: OnceLock<Ty>,
}

impl<K: Default> Node<K> {
    pub fn new(kind: K, span: Span) -> Self {
        Self { kind: Box::new(kind), span, ty: OnceLock::new() }
    }

    pub fn ty(&self) -> &Ty {
        self.ty.get().unwrap_or(&Ty::Any)
    }

    pub fn into_kind(mut self) -> K {
        std::mem::take(&mut self.kind)
    }
}

/// Runs one level of a recursion that the nesting limit does not bound.
pub fn with_stack<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 4 << 20, step)
}

// A chain of operators is as deep as it is long, and is only refused after it has been built.
impl<K: Default> Drop for Node<K> {
    fn drop(&mut self) {
        with_stack(|| *self.kind = K::default());
    }
}

impl<K: Default + Clone> Clone for Node<K> {
    fn clone(&self) -> Self {
        with_stack(|| Self::new(K::clone(&self.kind), self.span))
    }
}

#[derive(Clone, Copy)]
pub struct Name {
    pub module: Option<Ustr>,
    pub text: Ustr,
    pub span: Span,
}

impl Name {
    pub fn plain(text: Ustr, span: Span) -> Self {
        Self { module: None, text, span }
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.module {
            Some(module) => write!(f, "{module}`{}", self.text),
            None => f.write_str(&self.text),
        }
    }
}

pub type TypeExpr = Node<TypeKind>;

#[derive(Clone, Default)]
pub enum TypeKind {
    /// `?`
    #[default]
    Any,
    Basic(Ty),
    Name(Name),
    Parameter(Ustr),
    Bracketed(TypeExpr),
    Optional(TypeExpr),
    Union(Vec<TypeExpr>),
    Product(Vec<TypeExpr>),
    Set {
        element: TypeExpr,
        non_empty: bool,
    },
    Seq {
        element: TypeExpr,
        non_empty: bool,
    },
    Map {
        key: TypeExpr,
        value: TypeExpr,
        injective: bool,
    },
    Function(Vec<TypeExpr>, TypeExpr),
    Compose(Name, Vec<Field>),
}

#[derive(Clone)]
pub struct Field {
    pub name: Option<Name>,
    pub ty: TypeExpr,
    /// Declared with `:-`, so equality ignores it.
    pub is_abstracted: bool,
}

pub type Pattern = Node<PatternKind>;

#[derive(Clone, Default)]
pub enum PatternKind {
    #[default]
    Ignore,
    Name(Ustr),
    Value(Term),
    Tuple(Vec<Pattern>),
    Record(Name, Vec<Pattern>),
    Set(Vec<Pattern>),
    Seq(Vec<Pattern>),
    /// Keys and values in turn.
    Map(Vec<Pattern>),
    Union(Pattern, Pattern),
    Concat(Pattern, Pattern),
    Merge(Pattern, Pattern),
}

impl Pattern {
    /// The name that it consists of.
    pub fn name(&self) -> Option<Ustr> {
        if let PatternKind::Name(name) = *self.kind { Some(name) } else { None }
    }

    /// The patterns inside it that are names, from left to right.
    pub fn names(&self) -> Vec<(Ustr, &Pattern)> {
        use PatternKind as P;
        let (mut names, mut pending) = (Vec::new(), vec![self]);
        while let Some(pattern) = pending.pop() {
            match &*pattern.kind {
                P::Ignore | P::Value(_) => {}
                P::Name(name) => names.push((*name, pattern)),
                P::Tuple(all) | P::Record(_, all) | P::Set(all) | P::Seq(all) | P::Map(all) => {
                    pending.extend(all.iter().rev());
                }
                P::Union(a, b) | P::Concat(a, b) | P::Merge(a, b) => pending.extend([b, a]),
            }
        }
        names
    }
}

#[derive(Clone)]
pub enum Domain {
    Set(Term),
    Seq(Term),
    Type(TypeExpr),
}

#[derive(Clone)]
pub struct Bind {
    pub patterns: Vec<Pattern>,
    pub domain: Domain,
}

/// A pattern that is matched against one given value, which may have to lie in a domain.
#[derive(Clone)]
pub struct PatternBind {
    pub pattern: Pattern,
    pub domain: Option<Domain>,
}

macro_rules! operators {
    ($name:ident: $($variant:ident $text:literal,)*) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum $name {
            $($variant,)*
        }

        impl $name {
            pub fn text(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }

            pub fn from_text(text: &str) -> Option<Self> {
                match text {
                    $($text => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

operators! { Prefix:
    Not "not", Plus "+", Minus "-", Abs "abs", Floor "floor", Card "card", Power "power",
    Dunion "dunion", Dinter "dinter", Head "hd", Tail "tl", Length "len", Elements "elems",
    Indices "inds", Reverse "reverse", Conc "conc", Domain "dom", Range "rng", Merge "merge",
    Inverse "inverse",
}

operators! { Infix:
    Equivalent "<=>", Implies "=>", Or "or", And "and", Equal "=", NotEqual "<>", Less "<",
    LessEqual "<=", Greater ">", GreaterEqual ">=", Subset "subset", ProperSubset "psubset",
    In "in set", NotIn "not in set", Add "+", Subtract "-", Union "union", Difference "\\",
    Munion "munion", Override "++", Concat "^", Multiply "*", Divide "/", Div "div", Rem "rem",
    Mod "mod", Inter "inter", DomainTo "<:", DomainBy "<-:", RangeTo ":>", RangeBy ":->",
    Compose "comp", Iterate "**",
}

/// An expression or a statement. They share `let`, `if` and `cases`. The type of a statement is
/// what it may return, with [`Ty::Unit`] if it may run to its end.
pub type Term = Node<TermKind>;

#[derive(Clone, Default)]
pub enum TermKind {
    /// `undefined`, or the statement `error`.
    #[default]
    Undefined,
    /// `is not yet specified`
    Unspecified,
    Literal(Value),
    Name(Name),
    Old(Name),
    Prefix(Prefix, Term),
    Infix(Infix, Term, Term),
    Apply(Term, Vec<Term>),
    Instantiate(Name, Vec<TypeExpr>),
    Field(Term, Name),
    Select(Term, usize),
    Slice(Term, Term, Term),
    Tuple(Vec<Term>),
    Token(Term),
    Record(Name, Vec<Term>),
    Modify(Term, Vec<(Name, Term)>),
    Set(Vec<Term>),
    Seq(Vec<Term>),
    Map(Vec<(Term, Term)>),
    Interval(Term, Term),
    SetOf(Term, Vec<Bind>, Option<Term>),
    SeqOf(Term, Bind, Option<Term>),
    MapOf((Term, Term), Vec<Bind>, Option<Term>),
    Forall(Vec<Bind>, Term),
    Exists(Vec<Bind>, Term),
    ExistsOne(Bind, Term),
    Iota(Bind, Term),
    Lambda(Vec<(Pattern, TypeExpr)>, Term),
    Is(Term, TypeExpr),
    Narrow(Term, TypeExpr),
    /// `pre_(f, a, b)`
    Accepts(Term, Vec<Term>),

    Let(Vec<Local>, Term),
    LetBe(Vec<Bind>, Option<Term>, Term),
    If(Term, Term, Term),
    /// A statement that has no `others` is given `skip`.
    Cases(Term, Vec<(Vec<Pattern>, Term)>, Option<Term>),

    Statement(Statement),
}

impl Term {
    /// The name that it consists of, with or without types.
    pub fn name(&self) -> Option<Name> {
        match &*self.kind {
            TermKind::Name(name) | TermKind::Instantiate(name, _) => Some(*name),
            _ => None,
        }
    }
}

#[derive(Clone)]
pub enum Statement {
    /// With nothing in it, `skip`.
    Block(Vec<Declaration>, Vec<Term>),
    /// One assignment, or those of `atomic`. Targets are names, fields and applications.
    Assign(Vec<(Term, Term)>),
    Call(Name, Vec<Term>),
    Return(Option<Term>),
    While(Term, Term),
    ForAll(Pattern, Term, Term),
    ForEach(PatternBind, Term, Term),
    ForIndex {
        index: Pattern,
        from: Term,
        to: Term,
        step: Option<Term>,
        body: Term,
    },
    AnyOrder(Vec<Term>),
    Exit(Option<Term>),
    Always {
        cleanup: Term,
        body: Term,
    },
    /// `trap`, or `tixe` if the handlers also catch what they raise themselves.
    Trap {
        handlers: Vec<(PatternBind, Term)>,
        body: Term,
        is_recursive: bool,
    },
    Specification(Contract),
}

#[derive(Clone)]
pub struct Declaration {
    pub name: Name,
    pub ty: TypeExpr,
    pub value: Option<Term>,
}

#[derive(Clone)]
pub enum Local {
    Value(ValueDefinition),
    Function(Box<Callable>),
}

#[derive(Clone)]
pub struct ValueDefinition {
    pub bind: PatternBind,
    pub value: Term,
}

#[derive(Clone, Default)]
pub struct Contract {
    pub externals: Vec<External>,
    pub pre: Option<Term>,
    pub post: Option<Term>,
    /// Each `errs` clause: when it applies, and what then holds.
    pub errors: Vec<(Term, Term)>,
}

#[derive(Clone)]
pub struct External {
    pub is_writable: bool,
    pub names: Vec<Name>,
    pub ty: Option<TypeExpr>,
}

/// A function or an operation, explicit or implicit.
#[derive(Clone)]
pub struct Callable {
    pub name: Name,
    pub is_operation: bool,
    pub is_pure: bool,
    pub type_parameters: Vec<Name>,
    pub signature: TypeExpr,
    /// Several lists if it is curried.
    pub parameters: Vec<Vec<Pattern>>,
    /// What the postcondition calls the result.
    pub result: Pattern,
    pub body: Option<Term>,
    pub contract: Contract,
    pub measure: Option<Term>,
}

impl Callable {
    pub fn is_unspecified(&self) -> bool {
        self.body.as_ref().is_some_and(|body| matches!(*body.kind, TermKind::Unspecified))
    }
}

/// The `inv`, `init`, `eq` or `ord` of a type.
#[derive(Clone)]
pub struct Clause {
    pub patterns: Vec<Pattern>,
    pub body: Term,
}

#[derive(Clone)]
pub enum Shape {
    Alias(TypeExpr),
    Record(Vec<Field>),
}

#[derive(Clone)]
pub struct TypeDefinition {
    pub name: Name,
    pub shape: Shape,
    pub is_state: bool,
    pub invariant: Option<Clause>,
    pub equality: Option<Clause>,
    pub order: Option<Clause>,
    pub initial: Option<Clause>,
}

impl TypeDefinition {
    pub fn new(name: Name, shape: Shape) -> Self {
        let (invariant, equality, order, initial) = (None, None, None, None);
        Self { name, shape, is_state: false, invariant, equality, order, initial }
    }

    pub fn fields(&self) -> &[Field] {
        match &self.shape {
            Shape::Record(fields) => fields,
            Shape::Alias(_) => &[],
        }
    }
}

#[derive(Clone)]
pub enum Item {
    Type(Box<TypeDefinition>),
    Value(ValueDefinition),
    Callable(Box<Callable>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Types,
    Values,
    Functions,
    Operations,
}

/// One name in an `imports` or `exports` clause.
#[derive(Clone)]
pub struct Listed {
    pub section: Section,
    pub name: Name,
    pub type_parameters: Vec<Name>,
    pub ty: Option<TypeExpr>,
    pub is_struct: bool,
    pub renamed: Option<Name>,
}

#[derive(Clone)]
pub enum Listing {
    All,
    Only(Vec<Listed>),
}

#[derive(Clone)]
pub struct Module {
    /// A flat specification has none.
    pub name: Option<Name>,
    pub span: Span,
    pub imports: Vec<(Name, Listing)>,
    pub exports: Option<Listing>,
    pub items: Vec<Item>,
}
