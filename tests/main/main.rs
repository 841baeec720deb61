//! The integration tests, as one binary so that they link once.

mod checking;
mod fsp;
mod ground;
mod inputs;
mod support;
mod twin;
