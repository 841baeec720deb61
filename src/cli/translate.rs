//! What `fsp` and `promela` share: many machines in, and a file for each out.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::console;
use super::options::{Format, ModelOptions};
use super::report::{Report, Verdict};
use super::search::SearchOptions;
use crate::back::Templates;
use crate::diagnostic::{Code, Diagnostic, Diagnostics};
use crate::lts::Limits;
use crate::project::{Entry, Loader, Selection, Subject};

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Files, folders or archives
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// A file for one machine, or a folder in which to mirror the inputs [default: standard output]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    #[command(flatten)]
    model: ModelOptions,
    #[command(flatten)]
    search: SearchOptions,
}

/// One machine to translate.
pub struct Job<'a> {
    pub loader: &'a Loader,
    pub entry: &'a Entry,
    pub subject: Subject,
    pub limits: Limits,
    pub templates: &'a Templates,
}

/// Fills in the report, and gives the text unless the report says why there is none.
pub type Translator<'a> =
    &'a (dyn Fn(Job, &mut Report) -> Result<Option<String>, Diagnostics> + Sync);

pub fn run(arguments: &Arguments, extension: &str, translate: Translator) -> Verdict {
    let (loader, templates) = (arguments.model.loader(), Templates::embedded());
    let names_folder =
        |path: &&Path| path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator);
    let folder = arguments.output.as_deref().filter(names_folder);
    let entries = match (folder, arguments.inputs.as_slice()) {
        (Some(_), inputs) => loader.entries(inputs, Selection::Chains),
        (None, [input]) => vec![loader.only_entry(input, Selection::Top)],
        (None, _) => {
            let error = Diagnostic::error(Code::Usage, "several inputs need a folder to go to")
                .help("add `-o out/`");
            console::diagnose(&loader.sources, &[error]);
            return Verdict::Error;
        }
    };
    let has_machines = entries.iter().any(|entry| !entry.is_skipped());
    let verdicts = entries.iter().map(|entry| {
        let mut report = Report::about(entry);
        if entry.is_skipped() && has_machines {
            return report.skipped().print(&loader.sources, arguments.model.format);
        }
        let path = folder
            .map(|folder| folder.join(file_name(entry, extension)))
            .or(arguments.output.clone());
        let written = loader.load(entry).and_then(|subject| {
            let job = Job {
                loader: &loader,
                entry,
                subject,
                limits: arguments.search.limits(),
                templates: &templates,
            };
            match (translate(job, &mut report)?, &path) {
                (Some(text), Some(path)) => {
                    write(path, &text)?;
                    report.output = Some(path.display().to_string());
                    report.note("wrote", &path.display().to_string());
                }
                (Some(text), None) if arguments.model.format == Format::Text => report.text = text,
                _ => {}
            }
            Ok(())
        });
        if path.is_none() && report.verdict != Verdict::Ok && arguments.model.format == Format::Text
        {
            console::remark(
                &(std::mem::take(&mut report.text) + &std::mem::take(&mut report.details)),
            );
        }
        let diagnostics = written.err().unwrap_or_else(|| entry.diagnostics.clone());
        report
            .with_diagnostics(&loader.sources, &diagnostics)
            .print(&loader.sources, arguments.model.format)
    });
    verdicts.max().unwrap_or_default()
}

fn file_name(entry: &Entry, extension: &str) -> PathBuf {
    match entry.target.as_ref().filter(|_| entry.shares_file) {
        Some(target) => entry.mirrored.with_extension(format!(
            "{}.{extension}",
            target.replace(std::path::is_separator, "_")
        )),
        None => entry.mirrored.with_extension(extension),
    }
}

fn write(path: &Path, text: &str) -> Result<(), Diagnostic> {
    let folder = Path::new(".").join(path.parent().unwrap_or(path));
    let written = std::fs::create_dir_all(&folder)
        .and_then(|()| std::fs::File::create(path)?.write_all(text.as_bytes()));
    written.map_err(|error| {
        Diagnostic::error(Code::Unwritable, format!("cannot write {}: {error}", path.display()))
    })
}
