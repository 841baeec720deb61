//! The fast search. A grounded model becomes one Boolean circuit, which runs on hundreds of states
//! at once: each wire is a word with one bit for each state.
//!
//! The circuit decides only the ordinary steps. A state with a fault, or with a successor that
//! outgrows its capacity, is handed to the evaluator, so both report such things alike.

mod blast;
mod circuit;
mod expander;
mod lanes;
mod packing;
mod pilot;
mod program;
mod system;

pub use pilot::fastest;
pub use system::FastSystem;
