//! The integration tests, as one binary so that they link once.

mod ground;
mod checking;
mod fsp;
mod inputs;
mod support;
mod twin;
