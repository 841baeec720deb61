//! What a simulation adds to a model from outside the specification.

use super::{Model, Type, Value};
use crate::diagnostic::Diagnostic;

/// Computes the functions that the specification knows only by their properties.
pub trait Host: std::fmt::Debug + Send + Sync {
    /// Equal arguments must give equal results.
    fn call(
        &self,
        model: &Model,
        function: usize,
        arguments: &[Value],
    ) -> Result<Value, Diagnostic>;
}

/// The values that stand for the elements of an abstract carrier set.
#[derive(Clone, Debug)]
pub struct Representation {
    pub ty: Type,
    /// Its default values. They never decide a formula about the whole set.
    pub samples: Vec<Value>,
}
