//! The set theory and logic of B: tokens, syntax trees, type inference and lowering.

pub mod grammar;
pub mod infer;
pub mod lower;
pub mod names;
mod operators;
mod signature;
pub mod syntax;
pub mod token;
pub mod types;

/// Runs one step of a recursion over a syntax tree, on more stack if little is left.
pub fn descend<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 << 10, 2 << 20, step)
}
