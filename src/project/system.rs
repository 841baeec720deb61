//! From a loaded machine to the transition system that a search explores.

use super::behaviour::compile;
use super::{Behaviour, Form, Subject};
use crate::diagnostic::{Code, Diagnostic, Diagnostics};
use crate::eval::Instance;
use crate::fast::fastest;
use crate::lts::{Explicit, Fidelity, Graph, Limits, TransitionSystem};
use crate::model::Expr;
use crate::process::Purpose;
use crate::snapshot::Snapshot;

impl Subject {
    pub fn system(&self, limits: &Limits) -> Result<Box<dyn TransitionSystem>, Diagnostics> {
        self.system_with(Vec::new(), limits)
    }

    /// The system to compare with that of another. Two CSP processes also show their termination.
    pub fn system_beside(
        &self,
        other: &Subject,
        limits: &Limits,
    ) -> Result<Box<dyn TransitionSystem>, Diagnostics> {
        let [own, other] =
            [self, other].map(|it| it.script().filter(|(script, _)| !script.is_trace_based));
        match own.zip(other) {
            Some((own, _)) => {
                Ok(self.process_system(own, Vec::new(), Purpose::Comparing, limits)?)
            }
            None => self.system(limits),
        }
    }

    /// The machine together with its abstractions, if it has any or has a variant.
    pub fn refinement_system(
        &self,
        limits: &Limits,
    ) -> Result<Option<Box<dyn TransitionSystem>>, Diagnostics> {
        let Form::Specified(specified) = &self.form else { return Ok(None) };
        // Under a controller, the machine may not take every step that the product would.
        let product = self.controller.is_none().then(|| specified.model.refinement_product());
        let Some(product) = product.flatten() else { return Ok(None) };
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
            Form::Specified(_) if let Some(script) = self.script() => {
                self.process_system(script, predicates, Purpose::Exploring, limits)?
            }
            Form::Behaviour(Behaviour::Processes(script)) => {
                self.process_system((script, &self.name), predicates, Purpose::Exploring, limits)?
            }
            Form::Specified(specified) => {
                fastest(specified.instance(limits.deadline)?, predicates, limits)?
            }
            Form::Behaviour(Behaviour::Fsp(program)) => {
                Box::new(compile(program, &[&self.name], limits)?.system)
            }
            Form::Behaviour(Behaviour::Aut(graph)) => Box::new(Explicit::new(Graph::clone(graph))),
            Form::Behaviour(Behaviour::Snapshot(snapshot)) => Box::new(stored(snapshot)?),
        })
    }
}

fn stored(Snapshot { about, graph }: &Snapshot) -> Result<Explicit, Diagnostic> {
    if about.summary.is_some() {
        let message =
            format!("the snapshot of {} holds only the steps nearest its start", about.machine);
        return Err(Diagnostic::error(Code::Undecided, message)
            .help("use the specification, or write the snapshot with `--whole`"));
    }
    let mut system = Explicit::new(graph.clone());
    if about.fidelity != Fidelity::Exact {
        system.assumptions.push("the instance that the snapshot records".into());
    }
    Ok(system)
}
