//! The integration tests, as one binary so that they link once.

mod ground;
mod inputs;
mod support;
mod twin;
