//! From paths on a command line to loaded machines: finding inputs, grouping files, configuration.

mod behaviour;
mod checks;
mod config;
mod discover;
mod load;
mod notation;
mod specified;
mod system;

pub use behaviour::Behaviour;
pub use checks::{Checkable, Stated};
pub use config::{CONFIG_FILE, InvariantTiming, Settings, Text};
pub use load::{Entry, Form, LoadOptions, Loader, Selection, Subject};
pub use notation::Notation;
pub use specified::Specified;
