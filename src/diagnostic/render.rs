//! Diagnostics as text, through codespan-reporting.

use std::ops::Range;
use std::sync::Arc;

use codespan_reporting::diagnostic::{self as codespan, Label, LabelStyle};
use codespan_reporting::files::{Error, Files};
use codespan_reporting::term::{self, termcolor::Buffer};

use super::{Diagnostic, Severity};
use crate::source::{FileId, SourceFile, Sources};

impl Diagnostic {
    pub fn render(&self, sources: &Sources, colour: bool) -> String {
        let severity = match self.severity {
            Severity::Error => codespan::Severity::Error,
            Severity::Warning => codespan::Severity::Warning,
        };
        let labels = self.labels.iter().enumerate().map(|(index, (span, text))| {
            let style = if index == 0 { LabelStyle::Primary } else { LabelStyle::Secondary };
            Label::new(style, span.file, span.range()).with_message(text)
        });
        let diagnostic = codespan::Diagnostic::new(severity)
            .with_code(self.code)
            .with_message(&self.message)
            .with_labels(labels.collect())
            .with_notes(self.help.iter().map(|help| format!("help: {help}")).collect());
        let mut buffer = if colour { Buffer::ansi() } else { Buffer::no_color() };
        match term::emit_to_write_style(&mut buffer, &term::Config::default(), sources, &diagnostic)
        {
            Ok(()) => String::from_utf8_lossy(buffer.as_slice()).into_owned(),
            Err(_) => format!("error[{}]: {}\n", self.code, self.message),
        }
    }
}

pub struct Text(Arc<SourceFile>);

impl AsRef<str> for Text {
    fn as_ref(&self) -> &str {
        &self.0.text
    }
}

impl Files<'_> for Sources {
    type FileId = FileId;
    type Name = String;
    type Source = Text;

    fn name(&self, id: FileId) -> Result<String, Error> {
        Ok(self.file(id).name())
    }

    fn source(&self, id: FileId) -> Result<Text, Error> {
        Ok(Text(self.file(id)))
    }

    fn line_index(&self, id: FileId, offset: usize) -> Result<usize, Error> {
        Ok(self.file(id).line_index(offset))
    }

    fn line_number(&self, id: FileId, line: usize) -> Result<usize, Error> {
        Ok(self.file(id).first_line() + line)
    }

    fn line_range(&self, id: FileId, line: usize) -> Result<Range<usize>, Error> {
        let file = self.file(id);
        let start = |line| file.line_starts().get(line).copied().unwrap_or(file.text.len());
        Ok(start(line)..start(line + 1))
    }
}
