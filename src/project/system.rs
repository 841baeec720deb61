//! From a loaded machine to the transition system that a search explores.

use super::{Form, Subject};
use crate::diagnostic::{Code, Diagnostic, Diagnostics};
use crate::lts::TransitionSystem;

impl Subject {
    pub fn system(&self) -> Result<Box<dyn TransitionSystem + '_>, Diagnostics> {
        match &self.form {
            Form::Specified(_) => {
                Err(Diagnostic::error(Code::Unsupported, "specifications cannot be run").into())
            }
        }
    }
}
