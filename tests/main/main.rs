//! The integration tests, as one binary so that they link once.

mod agreement;
mod checking;
mod classical_b;
mod evaluation;
mod eventb;
mod fsp;
mod ground;
mod inputs;
mod promela;
mod random;
mod support;
mod translation;
mod twin;
mod vdm;
mod vdm_errors;
