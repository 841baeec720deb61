//! From a loaded machine to the transition system that a search explores.

use super::{Form, Subject};
use crate::diagnostic::Diagnostics;
use crate::eval::System;
use crate::lts::{Limits, TransitionSystem};

impl Subject {
    pub fn system(&self, limits: &Limits) -> Result<Box<dyn TransitionSystem + '_>, Diagnostics> {
        match &self.form {
            Form::Specified(specified) => {
                Ok(Box::new(System::new(specified.instance(limits.deadline)?, Vec::new())?))
            }
        }
    }
}
