//! The integration tests, as one binary so that they link once.

mod agreement;
mod batch;
mod browser;
mod checking;
mod ci;
mod classical_b;
mod docs;
mod evaluation;
mod eventb;
mod extraction;
mod fsp;
mod fuzz;
mod ground;
mod inputs;
mod pictures;
mod promela;
mod random;
mod refinement;
mod serving;
mod simulation;
mod snapshot;
mod support;
mod translation;
mod twin;
mod vdm;
mod vdm_errors;
