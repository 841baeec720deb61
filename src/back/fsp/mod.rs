//! FSP, for LTSA.

mod choose;
mod components;
mod definition;
mod effort;
mod explain;
mod expression;
mod fold;
mod label;
mod listing;
mod properties;
mod sets;
mod shape;
mod translate;
mod verify;

pub use explain::Explanation;
pub use label::LabelOrder;
pub use listing::Listing;
pub use translate::{Request, Style, Translation, Untranslated, translate};
pub use verify::{Verified, verify};

use super::Namer;

/// A namer for processes, constants and ranges.
fn namer() -> Namer {
    Namer::reserving(["STOP", "END", "ERROR", "DEFAULT", "X", "U", "W", "True", "False"])
}

/// The name of the process that stands for a whole machine.
pub fn process_name(machine: &str) -> String {
    namer().shouted(machine)
}
