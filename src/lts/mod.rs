//! Labelled transition systems: the interface under every input, and the algorithms on them.

mod explicit;
mod fault;
mod graph;
mod label;
mod limits;
mod pipeline;
mod rows;
mod search;
mod store;
mod system;
mod write;

pub use explicit::Explicit;
pub use fault::{Explanation, Fault, FaultKind};
pub use graph::{Counts, ERROR, Edge, Graph, StateId};
pub use label::{Label, LabelId, Labels, Segment};
pub use limits::{DEFAULT_MAX_STATES, Limit, Limits, Progress, Watch};
pub use search::{Exploration, Goal, Sighting, explore};
pub use system::{
    ActionInfo, Expander, Fidelity, Incident, Move, Outcome, Steps, TransitionSystem,
};
pub use write::ERROR_LABEL;
