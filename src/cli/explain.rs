//! `statelift explain`.

use super::batch::{Batch, BatchOptions, Task};
use super::fsp::Form;
use super::options::ModelOptions;
use super::report::{Report, Verdict};
use super::search::SearchOptions;
use super::translate::Job;
use crate::back::Templates;
use crate::back::fsp::Explanation;
use crate::project::Selection;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    form: Form,
    #[command(flatten)]
    batch: BatchOptions,
    #[command(flatten)]
    model: ModelOptions,
    #[command(flatten)]
    search: SearchOptions,
}

pub fn run(Arguments { form, batch: options, model, search }: Arguments) -> Verdict {
    let templates = &Templates::embedded();
    let batch = Batch {
        options: &options,
        model: &model,
        search: &search,
        selection: Selection::Top,
        outputs: None,
    };
    batch.run(&|task: Task, report: &mut Report| {
        let (loader, entry, limits) = (task.loader, task.entry, task.limits.clone());
        let job = Job { loader, entry, subject: task.load(report)?, limits, templates };
        let text = form.translate(job, Vec::new(), report, |request, translation, report| {
            let explanation = Explanation::new(request.instance, &translation)?;
            Ok(Some(report.explanation.insert(explanation).render(templates)?))
        })?;
        report.details.extend(text);
        Ok(Vec::new())
    })
}
