//! statelift lifts the state machine out of a formal specification, checks it, and writes it
//! for other tools.
//!
//! ```text
//! text ─ front ─▶ model ─ eval ─▶ TransitionSystem ─▶ check, lts, back
//! ```
//!
//! A module depends only on those declared before it in this file.
//!
//! # Example
//!
//! [`project::Loader`] turns paths into machines. Each gives a [`lts::TransitionSystem`], which
//! [`check::check`] explores.
//!
//! ```
//! use statelift::check::{Request, check};
//! use statelift::project::{LoadOptions, Loader, Selection};
//!
//! let loader = Loader::new(LoadOptions::default());
//! let entry = loader.only_entry("fixtures/vdm/crossing.vdmsl".as_ref(), Selection::Top);
//! let request = Request::default();
//!
//! match loader.load(&entry).and_then(|machine| machine.system(&request.limits)) {
//!     Ok(system) => {
//!         let results = check(&*system, &request);
//!         // A machine is sound only if nothing was found and nothing is in doubt.
//!         assert!(results.findings.is_empty() && results.doubts.is_empty());
//!         assert_eq!(results.counts.states, 17);
//!     }
//!     Err(errors) => panic!("{}", errors[0].render(&loader.sources, false)),
//! }
//! ```
//!
//! Parsers recurse as deeply as a text nests, up to [`front::syntax::MAX_NESTING`], so give a thread
//! that loads other people's files a large stack.

pub mod source;

pub mod scratch;

pub mod diagnostic;

pub mod lts;

pub mod model;

pub mod front;

pub mod eval;

pub mod process;

pub mod ground;

pub mod fast;

pub mod extract;

pub mod check;

pub mod back;

pub mod spin;

pub mod snapshot;

pub mod project;

pub mod simulate;

pub mod cli;
