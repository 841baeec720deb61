//! `statelift typecheck`.

use std::path::PathBuf;

use super::options::ModelOptions;
use super::report::{Report, Verdict};
use super::reporter::Reporter;
use crate::project::Selection;

#[derive(clap::Args)]
pub struct Arguments {
    /// Files, folders or archives
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    model: ModelOptions,
}

pub fn run(arguments: Arguments) -> Verdict {
    let loader = arguments.model.loader();
    let mut reporter = Reporter::new(arguments.model.format);
    for entry in loader.entries(&arguments.inputs, Selection::Whole) {
        let mut report =
            Report::about(&entry).with_diagnostics(&loader.sources, &entry.diagnostics);
        report.text = match entry.diagnostics.iter().filter(|found| found.is_error()).count() {
            0 => format!("{}: ok\n", report.input),
            1 => format!("{}: 1 error\n", report.input),
            errors => format!("{}: {errors} errors\n", report.input),
        };
        reporter.add(report.outcome(&loader.sources));
    }
    reporter.finish()
}
