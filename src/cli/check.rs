//! `statelift check`.

use std::path::PathBuf;

use super::findings::counts_text;
use super::options::ModelOptions;
use super::report::{Report, Verdict};
use super::search::SearchOptions;
use crate::check::{Request, check};
use crate::diagnostic::Diagnostics;
use crate::project::{Entry, Loader, Selection};

#[derive(clap::Args)]
pub struct Arguments {
    /// Files, folders or archives
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Explore everything, and give a shortest trace for each distinct violation
    #[arg(long)]
    keep_going: bool,
    #[command(flatten)]
    model: ModelOptions,
    #[command(flatten)]
    search: SearchOptions,
}

pub fn run(arguments: Arguments) -> Verdict {
    let loader = arguments.model.loader();
    let entries = loader.entries(&arguments.inputs, Selection::Top);
    let has_machines = entries.iter().any(|entry| !entry.is_skipped());
    let verdicts = entries.iter().map(|entry| {
        let mut report = Report::about(entry);
        let diagnostics = if entry.is_skipped() && has_machines {
            report.verdict = Verdict::Skipped;
            report.text = format!("{}: skipped, no state machine\n", report.input);
            Vec::new()
        } else {
            let checked = check_entry(&arguments, &loader, entry, &mut report);
            checked.err().unwrap_or_else(|| entry.diagnostics.clone())
        };
        let report = report.with_diagnostics(&loader.sources, &diagnostics);
        report.print(&loader.sources, arguments.model.format)
    });
    verdicts.max().unwrap_or_default()
}

fn check_entry(
    arguments: &Arguments,
    loader: &Loader,
    entry: &Entry,
    report: &mut Report,
) -> Result<(), Diagnostics> {
    let request = Request { keep_going: arguments.keep_going, limits: arguments.search.limits() };
    let subject = loader.load(entry)?;
    let system = subject.system(&request.limits)?;
    let results = check(&*system, &request);

    report.set_counts(results.counts);
    report.add_fidelity(&*system, results.cut_states > 0);
    let summary = counts_text(results.counts) + if results.complete { "" } else { " so far" };
    report.conclude(&loader.sources, &summary, &results.findings, &results.doubts);
    report.idle_actions = results.idle_actions.into_iter().map(|action| action.name).collect();
    if !report.idle_actions.is_empty() {
        report.note("never fires", &report.idle_actions.join(", "));
    }
    Ok(())
}
