//! VDM-SL, both classic and VDM-10.
//!
//! ```text
//! lex ─▶ parse ─▶ group ─▶ declare ─▶ check ─▶ lower
//! ```

mod ast;
mod check;
mod declare;
mod group;
mod lex;
mod parse;
mod program;
mod types;

use std::sync::Arc;

pub use group::read;

use super::{Lowered, Request, Specification, Target};
use crate::diagnostic::Diagnostics;
use crate::source::Sources;

struct Checked {
    program: Arc<program::Program>,
    sources: Sources,
}

impl Specification for Checked {
    fn targets(&self) -> Vec<Target> {
        Vec::new()
    }

    fn lower(&self, _: &str, _: &Request) -> Result<Lowered, Diagnostics> {
        Err(Vec::new())
    }
}
