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
mod lower;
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
        lower::targets(&self.program, &self.sources)
    }

    fn lower(&self, target: &str, request: &Request) -> Result<Lowered, Diagnostics> {
        lower::lower(&self.program, &self.sources, target, request)
    }
}
