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
use crate::lts::{
    Conventions, Equivalence, Goal, Graph, Hiding, Label, Limit, Limits, Renaming, Watch, explore,
};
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
    /// Merge equivalent states
    #[arg(long, visible_alias = "minimize", value_enum, value_name = "EQUIVALENCE")]
    minimise: Option<Equivalence>,
    /// Remove `tau` and nondeterminism, before any minimisation
    #[arg(long, visible_alias = "determinize")]
    determinise: bool,
    #[command(flatten)]
    relabelling: Relabelling,
    #[command(flatten)]
    model: ModelOptions,
    #[command(flatten)]
    search: SearchOptions,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Labels (each stands for all that it starts)")]
pub(super) struct Relabelling {
    /// Rename a label, before any hiding
    #[arg(long, value_name = "OLD=NEW", value_delimiter = ',', value_parser = renaming)]
    rename: Vec<(Label, Label)>,
    /// Turn these labels into `tau`
    #[arg(long, value_name = "LABEL", value_delimiter = ',', value_parser = label)]
    hide: Vec<Label>,
    /// Turn all other labels into `tau`
    #[arg(long, value_name = "LABEL", value_delimiter = ',', value_parser = label, conflicts_with = "hide")]
    keep: Vec<Label>,
}

impl Relabelling {
    pub fn apply(&self, graph: Graph) -> Graph {
        if self.rename.is_empty() && self.hide.is_empty() && self.keep.is_empty() {
            return graph;
        }
        let mut renaming = Renaming::default();
        self.rename.iter().cloned().for_each(|(old, new)| renaming.add(old, new));
        let hiding = match self.keep.is_empty() {
            true => Hiding::These(self.hide.iter().cloned().collect()),
            false => Hiding::AllBut(self.keep.iter().cloned().collect()),
        };
        let conventions = Conventions { reserved: true, ..Conventions::default() };
        graph.relabel(|label| match conventions.is_mark(label) {
            true => vec![label.clone()],
            false => renaming.apply(label).into_iter().filter(|it| !hiding.hides(it)).collect(),
        })
    }
}

fn label(text: &str) -> Result<Label, &'static str> {
    let is_whole = text.trim().split('.').all(|segment| !segment.is_empty());
    is_whole.then(|| Label::parse(text.trim())).ok_or("write a label, such as deposit or deposit.2")
}

fn renaming(text: &str) -> Result<(Label, Label), &'static str> {
    let (old, new) = text.split_once('=').ok_or("write OLD=NEW, as in put=send")?;
    Ok((label(old)?, label(new)?))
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
    let mut doubts = doubts(&*system, &found);
    doubts.extend(system.guessed_start().map(Doubt::GuessedStart));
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
    let mut graph = arguments.relabelling.apply(graph);
    if !doubts.iter().any(|doubt| matches!(doubt, Doubt::Limit { .. })) {
        doubts
            .extend(reduce(arguments, &mut graph, &mut Watch::new(&limits)).err().map(Doubt::from));
    }
    drop(limits);
    // An LTS claims nothing, and the report gives its fidelity and assumptions.
    doubts.retain(|doubt| !doubt.undermines_findings());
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

fn reduce(arguments: &Arguments, graph: &mut Graph, watch: &mut Watch) -> Result<(), Limit> {
    if arguments.determinise {
        *graph = graph.determinise(watch)?;
    }
    if let Some(equivalence) = arguments.minimise {
        *graph = graph.minimise(equivalence, watch)?;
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
