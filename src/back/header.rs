//! What every generated file says about itself.

use std::path::Path;

use serde::Serialize;

use crate::lts::Fidelity;

#[derive(Clone, Debug, Serialize)]
pub struct Header {
    pub machine: String,
    /// The name of the source file, without its folder, so that output does not depend on where
    /// it was made.
    pub source: String,
    pub fidelity: Fidelity,
    pub assumptions: Vec<String>,
    /// Further lines, which are already safe as comments.
    pub remarks: Vec<String>,
}

impl Header {
    pub fn new(machine: &str, source: &Path, fidelity: Fidelity, assumptions: &[String]) -> Self {
        Self {
            machine: comment(machine),
            source: comment(&source.file_name().unwrap_or_default().to_string_lossy()),
            fidelity,
            assumptions: assumptions.iter().map(|assumption| comment(assumption)).collect(),
            remarks: Vec::new(),
        }
    }
}

/// Text that cannot end or extend a comment in FSP, Promela, C or TOML.
pub fn comment(text: &str) -> String {
    let words =
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line = words.collect::<Vec<_>>().join(" ").replace("*/", "* /").replace("/*", "/ *");
    // The C preprocessor joins the next line to one that ends in a backslash or its trigraph.
    if line.ends_with(['\\', '/']) { line + " ." } else { line }
}
