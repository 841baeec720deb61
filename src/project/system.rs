//! From a loaded machine to the transition system that a search explores.

use super::behaviour::compile;
use super::{Behaviour, Form, Subject};
use crate::diagnostic::Diagnostics;
use crate::eval::Instance;
use crate::fast::fastest;
use crate::lts::{Explicit, Graph, Limits, TransitionSystem};
use crate::model::Expr;

impl Subject {
    pub fn system(&self, limits: &Limits) -> Result<Box<dyn TransitionSystem>, Diagnostics> {
        self.system_with(Vec::new(), limits)
    }

    /// The machine together with its abstractions, if it has any or has a variant.
    pub fn refinement_system(
        &self,
        limits: &Limits,
    ) -> Result<Option<Box<dyn TransitionSystem>>, Diagnostics> {
        let Form::Specified(specified) = &self.form else { return Ok(None) };
        let Some(product) = specified.model.refinement_product() else { return Ok(None) };
        let instance = Instance::new(product.into(), limits.deadline)?;
        Ok(Some(fastest(instance.into(), Vec::new(), limits)?))
    }

    /// A system that can also tell which of some state predicates hold.
    pub fn system_with(
        &self,
        predicates: Vec<Expr>,
        limits: &Limits,
    ) -> Result<Box<dyn TransitionSystem>, Diagnostics> {
        Ok(match &self.form {
            Form::Specified(specified) => {
                fastest(specified.instance(limits.deadline)?, predicates, limits)?
            }
            Form::Behaviour(Behaviour::Fsp(program)) => {
                Box::new(compile(program, &[&self.name], limits)?.system)
            }
            Form::Behaviour(Behaviour::Aut(graph)) => Box::new(Explicit::new(Graph::clone(graph))),
        })
    }
}
