//! statelift lifts the state machine out of a formal specification, checks it, and writes it
//! for other tools.
//!
//! ```text
//! text ─ front ─▶ model ─ eval ─▶ TransitionSystem ─▶ check, lts, back
//! ```
//!
//! A module depends only on those listed before it.

pub mod source;

pub mod diagnostic;

pub mod lts;

pub mod model;

pub mod front;

pub mod eval;

pub mod ground;

pub mod fast;

pub mod extract;

pub mod check;

pub mod back;

pub mod spin;

pub mod snapshot;

pub mod project;

pub mod cli;
