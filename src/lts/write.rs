//! Graphs as plain text and in the Aldebaran format.

use std::io::{self, Write};

use itertools::Itertools;

use super::{ERROR, Graph};

/// Aldebaran has no ERROR, so an extra state stands for it and loops on this label.
pub const ERROR_LABEL: &str = "ERROR";

impl Graph {
    /// One line for each state, and one below it for each of its edges.
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let labels = self.labels().iter().map(ToString::to_string).collect_vec();
        for state in self.states() {
            writeln!(out, "state {state}")?;
            for edge in self.edges(state) {
                let label = &labels[edge.label.index()];
                match edge.target {
                    ERROR => writeln!(out, "  {label} -> ERROR")?,
                    target => writeln!(out, "  {label} -> {target}")?,
                }
            }
        }
        Ok(())
    }

    pub fn write_aut(&self, out: &mut dyn Write) -> io::Result<()> {
        let labels = self.labels().iter().map(ToString::to_string).collect_vec();
        let (error, extra) = (self.len(), usize::from(self.has_error()));
        writeln!(out, "des (0, {}, {})", self.edge_count() + extra, self.len() + extra)?;
        for state in self.states() {
            for edge in self.edges(state) {
                let target = error.min(edge.target as usize);
                writeln!(out, "({state}, \"{}\", {target})", labels[edge.label.index()])?;
            }
        }
        if extra > 0 {
            writeln!(out, "({error}, \"{ERROR_LABEL}\", {error})")?;
        }
        Ok(())
    }
}
