//! The ways in which an evaluation can end without a value.

use std::borrow::Cow;
use std::sync::Arc;

use crate::diagnostic::{Code, Diagnostic};
use crate::lts::{Explanation, Fault, FaultKind};
use crate::model::VarId;
use crate::source::Span;

pub type Evaluated<T> = Result<T, Stop>;

#[derive(Clone, Debug)]
pub enum Stop {
    Fault(Box<Failure>),
    Undecided(Arc<Diagnostic>),
    /// The step is not possible.
    Disabled,
    /// The step is not possible within the bounds, but may be beyond them.
    Cut,
    /// A value is needed that the solver has yet to choose.
    Blocked(Target),
    /// A `return` is on its way out. The evaluator carries the value.
    Return,
    /// An exception is on its way out. The evaluator carries the value.
    Raise,
}

/// An unknown, or one point or field of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    pub variable: VarId,
    pub point: Option<u16>,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub fault: Fault,
    pub reason: Cow<'static, str>,
    /// Filled only while the evaluator is explaining.
    pub details: Option<Explanation>,
}

impl Target {
    pub fn whole(variable: VarId) -> Self {
        Self { variable, point: None }
    }
}

impl Stop {
    pub fn undecided(message: impl Into<String>, span: Span, help: impl Into<String>) -> Stop {
        Stop::Undecided(Arc::new(Diagnostic::error(Code::Undecided, message).at(span).help(help)))
    }

    /// Whether a condition was evaluated and found false, rather than found to have no truth.
    pub fn is_falsehood(&self) -> bool {
        matches!(self, Stop::Fault(failure) if failure.fault.kind != FaultKind::Undefined)
    }

    /// For a stop that reaches the user outside any step.
    pub fn into_diagnostic(self, span: Span) -> Diagnostic {
        let (message, span) = match self {
            Stop::Undecided(diagnostic) => return Arc::unwrap_or_clone(diagnostic),
            Stop::Fault(failure) => {
                let explanation = failure.explanation();
                let span = explanation.span.or(failure.fault.span).unwrap_or(span);
                let values =
                    explanation.bindings.iter().map(|(name, value)| format!("{name} = {value}"));
                let values = values.collect::<Vec<_>>().join(", ");
                return Diagnostic::error(Code::Undefined, explanation.message).label(span, values);
            }
            Stop::Disabled | Stop::Cut => ("this is not enabled", span),
            Stop::Blocked(_) | Stop::Return | Stop::Raise => ("this has no value", span),
        };
        Diagnostic::error(Code::Undefined, message).at(span)
    }
}

impl Failure {
    pub fn explanation(&self) -> Explanation {
        Explanation { message: self.reason.to_string(), ..self.details.clone().unwrap_or_default() }
    }
}
