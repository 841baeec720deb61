//! `statelift fsp`.

use super::findings::counts_text;
use super::report::{Report, Verdict};
use super::translate::{self, Job};
use crate::back::Header;
use crate::back::fsp::Listing;
use crate::check::doubts;
use crate::diagnostic::Diagnostics;
use crate::eval::{DEFAULT_VALUATIONS, System};
use crate::lts::{DEFAULT_MAX_STATES, Goal, TransitionSystem, explore};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    translate: translate::Arguments,
}

pub fn run(arguments: Arguments) -> Verdict {
    translate::run(&arguments.translate, "lts", &listing)
}

fn listing(mut job: Job, report: &mut Report) -> Result<Option<String>, Diagnostics> {
    let specified = job.subject.specified()?;
    specified.model.bounds.valuations.get_or_insert(DEFAULT_VALUATIONS);
    let instance = specified.instance(job.limits.deadline)?;
    let system = System::new(instance.clone(), Vec::new())?;
    job.limits.max_states.get_or_insert(DEFAULT_MAX_STATES);
    let mut found = explore(&system, Goal { graph: true, ..Goal::default() }, &job.limits);
    let (graph, doubts) = (found.graph.take().unwrap_or_default(), doubts(&system, &found));
    report.add_fidelity(&system, found.cut_states > 0);
    report.set_counts(found.counts);
    report.conclude(&job.loader.sources, &counts_text(found.counts), &[], &doubts);
    report.findings = None;
    if !doubts.is_empty() {
        return Ok(None);
    }
    report.style = Some("listing");
    let listing = Listing {
        header: Header::new(
            &job.subject.name,
            &job.entry.input,
            report.fidelity.unwrap_or_default(),
            &report.assumptions,
        ),
        graph: &graph,
        valuation: &|state| system.valuation(found.state(state)),
        alphabet: &instance.alphabet(),
    };
    Ok(Some(listing.render(job.templates)?))
}
