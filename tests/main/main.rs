//! The integration tests, as one binary so that they link once.

mod agreement;
mod checking;
mod classical_b;
mod eventb;
mod fsp;
mod ground;
mod inputs;
mod random;
mod support;
mod twin;
mod vdm;
mod vdm_errors;
