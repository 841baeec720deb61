//! Operators. One applied outside its domain, or to the wrong kind of value, is undefined.
//!
//! Operators on pairs take a map or a relation, and give the same kind. Operators on sequences
//! take a sequence or B's set of pairs, and give the same kind.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    Not,
    Negate,
    Abs,
    Floor,
    /// Wraps any value as a token.
    Token,

    Card,
    IsFinite,
    Min,
    Max,
    /// The union of a set of sets.
    UnionAll,
    /// The intersection of a set of sets that is not empty.
    IntersectAll,
    PowerSet,
    /// The subsets that are not empty.
    PowerSet1,
    /// The elements of a set as a sequence, in ascending order.
    Sorted,

    Domain,
    Range,
    /// A map must be injective.
    Inverse,
    /// The union of a set of maps that agree.
    MergeAll,
    /// The identity relation on a set.
    Identity,
    TransitiveClosure,

    Length,
    Head,
    Tail,
    Elements,
    Indices,
    Reverse,
    /// Joins a sequence of sequences.
    ConcatAll,
    /// Adds up a sequence of numbers.
    Sum,
    /// Multiplies a sequence of numbers.
    Product,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    /// The right side is evaluated only if the left is true.
    Implies,
    /// Also equivalence.
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,

    Add,
    Subtract,
    Multiply,
    Divide(Division),
    /// VDM's `**` on numbers.
    Power,
    /// B's power: the exponent may not be negative.
    NaturalPower,

    In,
    NotIn,
    Subset,
    ProperSubset,
    Union,
    Intersection,
    Difference,
    /// The integers between two numbers, both included.
    Interval,
    CartesianProduct,
    /// The relations of some kind between two sets.
    Relations(Relations),

    /// Keeps the pairs whose keys are in the set on the left.
    DomainRestrict,
    DomainSubtract,
    /// Keeps the pairs whose values are in the set on the right.
    RangeRestrict,
    RangeSubtract,
    /// The right side wins. A sequence on the left must have every index that the right names.
    Override,
    /// The union of two maps that agree.
    Merge,
    /// The left, then the right. With maps, the right must have every value of the left as a key.
    Compose,
    /// A map or relation composed with itself a number of times.
    Iterate,
    /// What the relation on the left gives for the set on the right.
    Image,
    DirectProduct,
    ParallelProduct,

    Concat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Division {
    /// VDM's `/`: the rational quotient.
    Exact,
    /// VDM's `div` and B's `÷`: rounds towards zero.
    Truncated,
    /// VDM's `rem`: has the sign of the dividend.
    Remainder,
    /// VDM's `mod`: has the sign of the divisor.
    Modulo,
    /// B's `mod`: defined only for a natural dividend and a positive divisor.
    NaturalModulo,
}

/// What B's arrows demand of a relation. With nothing set, it is `↔`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Relations {
    pub functional: bool,
    pub injective: bool,
    pub total: bool,
    pub surjective: bool,
}

/// Library routines that the model cannot define by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Builtin {
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sqrt,
    Exp,
    Ln,
    Log10,
    /// The text of a value, as a sequence of characters.
    Show,
    /// `mk_(true, value)` for the text of a plain value, else `mk_(false, nil)`.
    Read,
    /// Writes its arguments for `statelift eval`; a search discards them.
    Print,
    /// A function of the model's [`super::Host`], by number.
    Host(usize),
}
