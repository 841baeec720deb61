//! Why a step leads to ERROR.

use serde::{Deserialize, Serialize};
use ustr::Ustr;

use crate::source::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FaultKind {
    Invariant,
    Precondition,
    Postcondition,
    Unsatisfiable,
    Undefined,
    /// FSP's ERROR.
    Error,
    Theorem,
    Refinement,
}

/// Two steps have the same fault if these are equal; a search reports each fault once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fault {
    pub kind: FaultKind,
    /// The invariant, routine, type or property concerned.
    pub name: Option<Ustr>,
    pub span: Option<Span>,
}

/// The details of one faulty step, worked out only for the traces that are reported.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Explanation {
    pub message: String,
    /// The conjunct or operation at fault, where that is narrower than the fault's own span.
    pub span: Option<Span>,
    /// The bound names and operands that show why, with their values.
    pub bindings: Vec<(String, String)>,
    /// The variables as the step left them, where it got that far.
    pub valuation: Vec<(String, String)>,
}
