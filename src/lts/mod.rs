//! Labelled transition systems: the interface under every input, and the algorithms on them.

mod fault;
mod label;
mod system;

pub use fault::{Explanation, Fault, FaultKind};
pub use label::{Label, LabelId, Labels, Segment};
pub use system::{ActionInfo, Expander, Incident, Move, Outcome, Steps, TransitionSystem};
