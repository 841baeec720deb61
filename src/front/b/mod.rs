//! Event-B and classical B, which share one mathematics.

pub mod classical;
pub mod eventb;

mod enumeration;
mod math;
mod request;
mod units;
