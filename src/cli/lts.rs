//! `statelift lts`.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use super::console;
use super::findings::counts_text;
use super::options::{Format, ModelOptions};
use super::report::{Report, Verdict};
use super::search::SearchOptions;
use crate::check::{Doubt, doubts};
use crate::diagnostic::{Code, Diagnostic, Diagnostics};
use crate::lts::{Goal, Graph, Limits, explore};
use crate::project::{Entry, Loader, Selection, Subject};

#[derive(clap::Args)]
pub struct Arguments {
    /// A file, folder or archive that holds one machine
    input: PathBuf,
    /// The form of the LTS
    #[arg(long, value_enum, default_value_t)]
    to: Form,
    /// Write the LTS to this file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    model: ModelOptions,
    #[command(flatten)]
    search: SearchOptions,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Form {
    #[default]
    Text,
    /// Aldebaran, for CADP, mCRL2 and LTSmin
    Aut,
}

pub fn run(arguments: Arguments) -> Verdict {
    let loader = arguments.model.loader();
    let entry = loader.only_entry(&arguments.input, Selection::Top);
    let mut report = Report::about(&entry);
    let errors = write(&arguments, &loader, &entry, &mut report).err();
    let report = report.with_diagnostics(&loader.sources, &errors.unwrap_or(entry.diagnostics));
    report.print(&loader.sources, arguments.model.format)
}

/// The graph of a machine, as far as the limits let it be explored, and what is in doubt about it.
pub(super) fn graph_of(
    subject: &Subject,
    limits: &Limits,
    report: &mut Report,
) -> Result<(Graph, Vec<Doubt>), Diagnostics> {
    let system = subject.system(limits)?;
    let found = explore(&*system, Goal { graph: true, ..Goal::default() }, limits);
    report.add_fidelity(&*system, found.cut_states > 0);
    let doubts = doubts(&*system, &found);
    Ok((found.graph.unwrap_or_default(), doubts))
}

fn write(
    arguments: &Arguments,
    loader: &Loader,
    entry: &Entry,
    report: &mut Report,
) -> Result<(), Diagnostics> {
    let limits = arguments.search.limits();
    let (graph, mut doubts) = graph_of(&loader.load(entry)?, &limits, report)?;
    drop(limits);
    // The LTS of an abstraction is what was asked for, and the report gives its fidelity.
    doubts.retain(|doubt| !matches!(doubt, Doubt::Abstract));
    let counts = graph.counts();
    report.set_counts(counts);
    report.conclude(&loader.sources, &counts_text(counts), &[], &doubts);
    report.findings = None;
    if let Some(path) = &arguments.output {
        File::create(path).and_then(|file| arguments.to.write(&graph, file)).map_err(|error| {
            Diagnostic::error(Code::Unwritable, format!("cannot write {}: {error}", path.display()))
        })?;
        report.output = Some(path.display().to_string());
    } else if arguments.model.format == Format::Text {
        if doubts.iter().any(|doubt| matches!(doubt, Doubt::Limit { .. })) {
            report.note("not written", "give `--output` to keep the part that was explored");
        } else {
            console::stream(|out| arguments.to.write(&graph, out));
        }
        console::remark(&(std::mem::take(&mut report.text) + &std::mem::take(&mut report.details)));
    }
    Ok(())
}

impl Form {
    fn write(self, graph: &Graph, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(1 << 16, out);
        match self {
            Form::Text => graph.write_text(&mut out)?,
            Form::Aut => graph.write_aut(&mut out)?,
        }
        out.flush()
    }
}
