//! `statelift eval`.

use std::path::PathBuf;

use super::backstop::alone;
use super::console;
use super::options::ModelOptions;
use super::report::{Report, Verdict};
use super::reporter::Reporter;
use super::search::SearchOptions;
use crate::diagnostic::{Code, Diagnostics};
use crate::front::Expected;
use crate::lts::Limits;
use crate::project::{Entry, Loader, Selection};

#[derive(clap::Args)]
pub struct Arguments {
    /// A file, folder or archive
    input: PathBuf,
    /// The expression, in the notation of the input. It may call operations
    #[arg(long, value_name = "EXPRESSION", allow_hyphen_values = true)]
    expr: String,
    #[command(flatten)]
    model: ModelOptions,
    #[command(flatten)]
    search: SearchOptions,
}

pub fn run(arguments: Arguments) -> Verdict {
    let (loader, reporter) = (arguments.model.loader(), Reporter::new(arguments.model.format));
    alone(&arguments.input, arguments.search.limits(), reporter, |limits| {
        let entry = loader.only_entry(&arguments.input, Selection::First);
        let mut report = Report::about(&entry);
        let errors = evaluate(&arguments.expr, &loader, &entry, &limits, &mut report)
            .err()
            .unwrap_or_default();
        // The input was sound, so a fault at run time is a finding.
        let is_fault = errors.iter().any(|error| error.code == Code::Undefined);
        let mut report = report.with_diagnostics(&loader.sources, &errors);
        if is_fault {
            report.verdict = Verdict::Violation;
        }
        vec![report.outcome(&loader.sources)]
    })
}

fn evaluate(
    text: &str,
    loader: &Loader,
    entry: &Entry,
    limits: &Limits,
    report: &mut Report,
) -> Result<(), Diagnostics> {
    let mut subject = loader.load(entry)?;
    let specified = subject.specified()?;
    let expr = specified.expression(loader.sources.add("--expr", text), Expected::Anything)?;
    let instance = specified.instance(limits.deadline)?;
    let value = instance.evaluate(&expr, &mut report.text);
    report.assumptions = instance.assumptions();
    if instance.valuations().len() > 1 {
        report.assumptions.push("the constants have the first of their valuations".into());
    }
    report
        .assumptions
        .iter()
        .for_each(|assumption| console::remark(&format!("assumes: {assumption}\n")));
    let value = instance.model().show(&value.map_err(|stop| stop.into_diagnostic(expr.span()))?);
    report.text += &format!("{value}\n");
    report.value = Some(value);
    Ok(())
}
