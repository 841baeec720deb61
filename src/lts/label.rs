//! Action labels, in the form that FSP can write.

use std::fmt;

use indexmap::IndexSet;
use itertools::Itertools;
use parking_lot::RwLock;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use ustr::Ustr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Segment {
    Number(i32),
    Name(Ustr),
}

/// Segments, written with dots between them: `deposit.2.ok`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label(pub SmallVec<[Segment; 3]>);

impl Label {
    /// The words that LTSA refuses as a segment.
    pub const KEYWORDS: &[&str] = &[
        "const",
        "property",
        "range",
        "if",
        "then",
        "else",
        "forall",
        "when",
        "set",
        "progress",
        "menu",
        "animation",
        "actions",
        "controls",
        "deterministic",
        "minimal",
        "compose",
        "target",
        "import",
        "assert",
        "fluent",
        "exists",
        "rigid",
        "constraint",
        "initially",
        "tau",
    ];

    /// Reads the dotted form that `Display` writes.
    pub fn parse(text: &str) -> Self {
        let segment = |part: &str| match part.parse::<i32>() {
            Ok(number) if number.to_string() == part => Segment::Number(number),
            _ => Segment::Name(part.into()),
        };
        Self(text.split('.').map(segment).collect())
    }

    pub fn starts_with(&self, prefix: &Label) -> bool {
        self.0.starts_with(&prefix.0)
    }

    /// Its first segment, which names the action.
    pub fn action(&self) -> String {
        self.0.iter().take(1).join("")
    }

    /// The labels that start it, shortest first, and itself.
    pub fn prefixes(&self) -> impl DoubleEndedIterator<Item = Label> {
        (1..=self.0.len()).map(|end| Label(self.0[..end].into()))
    }

    pub fn join(&self, rest: &[Segment]) -> Label {
        Label(self.0.iter().chain(rest).copied().collect())
    }

    /// Whether its last segment is one of the reserved labels.
    pub fn ends_with(&self, reserved: LabelId) -> bool {
        matches!(self.0.last(), Some(Segment::Name(name)) if *name == Labels::RESERVED[reserved.index()])
    }

    pub fn is_tau(&self) -> bool {
        self.0.len() == 1 && self.ends_with(LabelId::TAU)
    }

    /// Whether it is `initialise`, with or without chosen constants.
    pub fn is_initialisation(&self) -> bool {
        matches!(self.0.first(), Some(Segment::Name(name)) if *name == Labels::RESERVED[1])
    }
}

impl fmt::Display for Segment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Segment::Number(number) => number.fmt(f),
            Segment::Name(name) => name.fmt(f),
        }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().format(".").fmt(f)
    }
}

/// An index into [`Labels`]. Threads race to number labels, so no output may depend on the order
/// of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LabelId(pub u32);

impl LabelId {
    pub const TAU: LabelId = LabelId(0);
    /// Leads from an extra state to each start, where a format needs a single one.
    pub const INITIALISE: LabelId = LabelId(1);
    /// Loops on a state that lost a step to a bound.
    pub const BEYOND_BOUND: LabelId = LabelId(2);
    /// Loops on a state that is declared final.
    pub const FINISHED: LabelId = LabelId(3);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The labels that a system has met so far.
#[derive(Debug)]
pub struct Labels(RwLock<IndexSet<Label, FxBuildHasher>>);

impl Labels {
    /// The labels of the [`LabelId`] constants, in order.
    pub const RESERVED: [&str; 4] = ["tau", "initialise", "beyondBound", "finished"];

    pub fn intern(&self, label: &Label) -> LabelId {
        self.find(label)
            .unwrap_or_else(|| LabelId(self.0.write().insert_full(label.clone()).0 as u32))
    }

    pub fn find(&self, label: &Label) -> Option<LabelId> {
        self.0.read().get_index_of(label).map(|index| LabelId(index as u32))
    }

    pub fn get(&self, id: LabelId) -> Label {
        self.0.read()[id.index()].clone()
    }

    pub fn count(&self) -> usize {
        self.0.read().len()
    }
}

impl Default for Labels {
    fn default() -> Self {
        Self(RwLock::new(Self::RESERVED.into_iter().map(Label::parse).collect()))
    }
}

impl Clone for Labels {
    fn clone(&self) -> Self {
        Self(RwLock::new(self.0.read().clone()))
    }
}

/// The reserved labels, then these in order.
impl<'a> FromIterator<&'a Label> for Labels {
    fn from_iter<I: IntoIterator<Item = &'a Label>>(labels: I) -> Self {
        let mut table = Self::default();
        table.0.get_mut().extend(labels.into_iter().cloned());
        table
    }
}

impl serde::Serialize for Label {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
