//! FSP, for LTSA.

mod label;
mod listing;

pub use listing::Listing;

use super::Namer;

/// A namer for processes, constants and ranges.
fn namer() -> Namer {
    Namer::reserving(["STOP", "END", "ERROR", "DEFAULT", "X", "U", "W", "True", "False"])
}

/// The name of the process that stands for a whole machine.
pub fn process_name(machine: &str) -> String {
    namer().shouted(machine)
}
