//! What a command says about one machine, and the exit status that follows.

use std::process::ExitCode;

use serde::Serialize;

use super::console;
use super::findings::FindingReport;
use super::options::Format;
use crate::diagnostic::{Code, Diagnostic};
use crate::lts::{Fairness, Fidelity};
use crate::project::Entry;
use crate::source::{Location, Sources};

/// In order of rank: the greatest over all inputs gives the exit status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// A file in a batch that has no state machine.
    Skipped,
    #[default]
    Ok,
    Inconclusive,
    Violation,
    Error,
}

impl Verdict {
    pub fn exit_code(self) -> ExitCode {
        ExitCode::from(match self {
            Verdict::Skipped | Verdict::Ok => 0,
            Verdict::Violation => 1,
            Verdict::Error => 2,
            Verdict::Inconclusive => 3,
        })
    }
}

/// One line of `--format json`. Fields that do not apply are left out.
#[derive(Default, Serialize)]
pub struct Report {
    pub input: String,
    /// The second input of a comparison.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    pub verdict: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fidelity: Option<Fidelity>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub assumptions: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub states: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transitions: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_transitions: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub style: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub findings: Option<Vec<FindingReport>>,
    /// What the temporal properties assumed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fairness: Option<Fairness>,
    /// The properties that hold.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub holds: Vec<String>,
    /// The labels that a formula names and no step has.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub absent_labels: Vec<String>,
    /// Why it is inconclusive.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<String>,
    /// The actions that never fire.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub idle_actions: Vec<String>,
    /// What `eval` computed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub diagnostics: Vec<Message>,
    /// The report as `--format text` prints it.
    #[serde(skip)]
    pub text: String,
    /// The findings and doubts, which follow that text.
    #[serde(skip)]
    pub details: String,
}

#[derive(Serialize)]
pub struct Message {
    severity: &'static str,
    code: String,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    location: Option<Location>,
    #[serde(skip_serializing_if = "Option::is_none")]
    help: Option<String>,
    #[serde(skip)]
    diagnostic: Diagnostic,
}

impl Report {
    pub fn about(entry: &Entry) -> Report {
        let input = entry.input.display().to_string();
        Report { input, target: entry.target.clone(), ..Report::default() }
    }

    /// For a file in a batch that has no state machine.
    pub fn skipped(self) -> Report {
        let text = format!("{}: skipped, no state machine\n", self.input);
        Report { verdict: Verdict::Skipped, text, ..self }
    }

    /// Adds diagnostics. An error among them makes the verdict `error`, or `inconclusive` if it
    /// says only that something could not be decided.
    pub fn with_diagnostics(mut self, sources: &Sources, diagnostics: &[Diagnostic]) -> Report {
        for error in diagnostics.iter().filter(|diagnostic| diagnostic.is_error()) {
            let is_undecided = error.code == Code::Undecided;
            self.verdict =
                self.verdict.max(if is_undecided { Verdict::Inconclusive } else { Verdict::Error });
        }
        self.diagnostics.extend(diagnostics.iter().map(|diagnostic| Message {
            severity: if diagnostic.is_error() { "error" } else { "warning" },
            code: diagnostic.code.to_string(),
            message: diagnostic.message.clone(),
            location: diagnostic.span().map(|span| sources.location(span)),
            help: diagnostic.help.clone(),
            diagnostic: diagnostic.clone(),
        }));
        self
    }

    pub fn print(&self, sources: &Sources, format: Format) -> Verdict {
        match format {
            Format::Json => {
                let line = serde_json::to_string(self).expect("reports have only text keys");
                console::print(&(line + "\n"));
            }
            Format::Text => {
                for message in &self.diagnostics {
                    console::diagnose(sources, std::slice::from_ref(&message.diagnostic));
                }
                console::print(&self.text);
                console::print(&self.details);
            }
        }
        self.verdict
    }
}
