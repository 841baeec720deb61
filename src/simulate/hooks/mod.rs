//! A user's Rhai script, which supplies what the solver cannot find.
//!
//! The name of a function says what it is for. Nothing that one gives is taken on trust: it must
//! have its type, and is tested against the guards and the axioms.

mod axioms;
mod convert;
mod install;
mod script;
mod stubs;

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use itertools::Itertools;
use rhai::{Dynamic, Map};
use rustc_hash::FxBuildHasher;

use self::axioms::Watched;
use self::convert::{from_script, to_script};
use self::script::Script;
pub use self::stubs::hook_stubs;
use super::modelled::Given;
use crate::check::{Finding, FindingKind, Trace};
use crate::diagnostic::Diagnostic;
use crate::eval::{Evaluator, Instance};
use crate::model::{Expr, Model, Role, VarId};
use crate::source::Span;

/// Ends the name of a hook that proposes an action's arguments.
const ARGUMENTS: &str = "_arguments";
const DRAW: &str = "draw";

pub struct Hooks {
    script: Arc<Script>,
    /// The hook for each action that has one.
    proposers: BTreeMap<usize, String>,
    can_draw: bool,
    axioms: Vec<Watched>,
    /// The conditions that each call is tested against, with the hook that must meet them.
    promises: Vec<(Span, String)>,
}

/// The finding for an error in a hook.
pub fn breach(error: &Diagnostic) -> Finding {
    Finding {
        span: error.span(),
        ..Finding::new(FindingKind::Hook, &error.message, Trace::default())
    }
}

impl Hooks {
    pub fn proposes_for(&self, action: usize) -> bool {
        self.proposers.contains_key(&action)
    }

    /// One state and one seed always give the same proposals.
    pub fn arguments(
        &self,
        instance: &Instance,
        evaluator: &mut Evaluator,
        action: usize,
        seed: u64,
    ) -> Result<Vec<Given>, Diagnostic> {
        let (model, name) = (instance.model(), &self.proposers[&action]);
        let parameters = instance.machine()?.actions[action].parameters.iter();
        let parameters = parameters.map(|id| &model.variables[*id]).collect_vec();
        let seed = FxBuildHasher.hash_one((seed, name, instance.named_values(evaluator)));
        let result = self.script.call(name, vec![state(model, evaluator)], seed)?;
        let read = |proposal: Dynamic| {
            let mut named = proposal.try_cast::<Map>().ok_or("what is not a map of arguments")?;
            let given = parameters.iter().map(|parameter| {
                let value = named.remove(parameter.name.as_str());
                value.map(|it| from_script(model, &it, &parameter.ty)).transpose()
            });
            let given: Given = given.collect::<Result<_, String>>()?;
            named
                .keys()
                .next()
                .map_or(Ok(given), |key| Err(format!("`{key}`, which is no parameter")))
        };
        let proposals = result.clone().into_array().unwrap_or_else(|_| vec![result]);
        let read = proposals.into_iter().map(read).collect::<Result<_, String>>();
        read.map_err(|what| self.script.wrong(name, &what))
    }

    pub fn draw(
        &self,
        instance: &Instance,
        evaluator: &mut Evaluator,
        action: &str,
    ) -> Option<Result<String, Diagnostic>> {
        self.can_draw.then(|| {
            let arguments = vec![state(instance.model(), evaluator), action.into()];
            let svg = self.script.call(DRAW, arguments, 0)?.into_string();
            svg.map_err(|_| self.script.wrong(DRAW, "what is not the text of an SVG"))
        })
    }

    /// Blames the hook for a fault, if that is a condition on its result.
    pub fn attribute(&self, finding: Finding) -> Finding {
        let Some((_, hook)) = self.promises.iter().find(|it| Some(it.0) == finding.span) else {
            return finding;
        };
        let condition = finding.name.as_deref().unwrap_or_default();
        let message = format!("the hook `{hook}` gives a result that breaks `{condition}`");
        Finding { kind: FindingKind::Hook, message, ..finding }
    }
}

/// The variables, and the constants that have a value, by name.
fn state(model: &Model, evaluator: &mut Evaluator) -> Dynamic {
    let is_constant =
        |id: &VarId| matches!(model.variables[*id].role, Role::Constant | Role::Defined(_));
    let variables = model.machine.iter().flat_map(|machine| machine.variables.iter().copied());
    let entries = model.variables.ids().filter(is_constant).chain(variables).filter_map(|id| {
        let variable = &model.variables[id];
        let value = evaluator.value_of(&Expr::variable(id, variable.span)).ok()?;
        Some((variable.name.as_str().into(), to_script(model, &value, &variable.ty)))
    });
    entries.collect::<Map>().into()
}
