//! The meaning of process expressions, for CSPm and EB3 alike, alone or in control of a machine.

mod events;
mod rules;
mod system;
mod term;

pub use system::{Controlled, Purpose};
