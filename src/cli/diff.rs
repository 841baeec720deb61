//! `statelift diff`.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use itertools::Itertools;

use super::lts::{Relabelling, graph_of};
use super::options::ModelOptions;
use super::report::{Report, Verdict};
use super::search::SearchOptions;
use crate::check::{Doubt, Finding, FindingKind, Step, Trace};
use crate::diagnostic::{Code, Diagnostic, Diagnostics};
use crate::lts::{
    Difference, ERROR_LABEL, Equivalence, Label, LabelId, Reason, Side, Watch, compare,
};
use crate::project::{Loader, Selection};

#[derive(clap::Args)]
pub struct Arguments {
    old: PathBuf,
    new: PathBuf,
    /// What counts as the same behaviour
    #[arg(long, value_enum, default_value_t)]
    equivalence: Equivalence,
    #[command(flatten)]
    relabelling: Relabelling,
    #[command(flatten)]
    model: ModelOptions,
    #[command(flatten)]
    search: SearchOptions,
}

pub fn run(arguments: Arguments) -> Verdict {
    let mut loader = arguments.model.loader();
    loader.shared_options = true;
    let mut report = Report { input: arguments.old.display().to_string(), ..Report::default() };
    report.other = Some(arguments.new.display().to_string());
    let (Ok(diagnostics) | Err(diagnostics)) = diff(&arguments, &loader, &mut report);
    report
        .with_diagnostics(&loader.sources, &diagnostics)
        .print(&loader.sources, arguments.model.format)
}

/// Gives the warnings.
fn diff(
    arguments: &Arguments,
    loader: &Loader,
    report: &mut Report,
) -> Result<Diagnostics, Diagnostics> {
    let limits = arguments.search.limits();
    let entries =
        [&arguments.old, &arguments.new].map(|input| loader.only_entry(input, Selection::Top));
    let subjects = match entries.each_ref().map(|entry| loader.load(entry)) {
        [Ok(old), Ok(new)] => [old, new],
        results => return Err(results.into_iter().filter_map(Result::err).flatten().collect()),
    };
    if let Some(target) =
        loader.options.target.as_ref().filter(|&name| subjects.iter().all(|it| it.name != *name))
    {
        let error = Diagnostic::error(
            Code::Target,
            format!("neither side has a machine or process `{target}`"),
        );
        return Err(error
            .help(format!(
                "without `--target`, {} is compared with {}",
                subjects[0].name, subjects[1].name
            ))
            .into());
    }
    if let Some((name, _)) = loader
        .options
        .constants
        .iter()
        .find(|(name, _)| !subjects.iter().any(|it| it.has_set(name)))
    {
        return Err(Diagnostic::error(
            Code::Configuration,
            format!("neither side has a value or constant `{name}`"),
        )
        .into());
    }
    let (old, mut doubts) = graph_of(&subjects[0], &limits, report)?;
    let (new, more) = graph_of(&subjects[1], &limits, report)?;
    doubts.extend(more);

    let mut findings = Vec::new();
    // Where a search is unfinished, the graphs differ by how far it got.
    if doubts.iter().all(Doubt::undermines_findings) {
        let [old, new] = [old, new].map(|graph| arguments.relabelling.apply(graph));
        match compare(&old, &new, arguments.equivalence, &mut Watch::new(&limits)) {
            Ok(difference) => {
                findings.extend(difference.map(|it| finding(it, &arguments.old, &arguments.new)))
            }
            Err(limit) => doubts.push(limit.into()),
        }
    }
    drop(limits);
    doubts.retain(|doubt| !findings.is_empty() || !matches!(doubt, Doubt::GuessedStart(_)));
    doubts.dedup_by(|a, b| matches!((a, b), (Doubt::Abstract, Doubt::Abstract)));
    let relation = match findings.is_empty() {
        false => "differs from",
        true if doubts.is_empty() => "behaves as",
        true => "cannot be compared with",
    };
    let equivalence = arguments.equivalence.to_possible_value().unwrap_or_default();
    let summary =
        format!("{relation} {} ({} equivalence)", arguments.new.display(), equivalence.get_name());
    report.conclude(&loader.sources, &summary, &findings, &doubts);
    Ok(entries.into_iter().flat_map(|entry| entry.diagnostics).collect())
}

fn finding(Difference { mut trace, side, reason }: Difference, old: &Path, new: &Path) -> Finding {
    let (name, this, other) = match side {
        Side::Old => ("old", old.display(), new.display()),
        Side::New => ("new", new.display(), old.display()),
    };
    let offering = |labels: &[Label]| match labels {
        [] => "nothing can happen".to_owned(),
        _ => format!("just {{{}}} can happen", labels.iter().join(", ")),
    };
    let when = if trace.is_empty() { "at the start" } else { "after this" };
    let message = match reason {
        Reason::LastStep if trace.pop_if(|last| *last == Label::parse(ERROR_LABEL)).is_some() => {
            format!("only in {this} can this lead to ERROR")
        }
        Reason::LastStep
            if trace.last().is_some_and(|last| last.ends_with(LabelId::BEYOND_BOUND)) =>
        {
            format!("only {this} loses a step to a bound here")
        }
        Reason::LastStep => format!("only {this} can take the last step"),
        Reason::Offers(labels) => {
            format!(
                "{when}, {this} can be in a state where {}, and {other} cannot",
                offering(&labels)
            )
        }
        Reason::Branching(labels) => format!(
            "{when}, {this} can be in a state where {}, whose later choices no state of {other} matches",
            offering(&labels)
        ),
    };
    let trace = Trace { steps: trace.into_iter().map(Step::bare).collect(), ..Trace::default() };
    Finding { name: Some(name.into()), ..Finding::new(FindingKind::Difference, message, trace) }
}
