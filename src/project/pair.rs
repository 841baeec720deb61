//! Loading the two sides of a comparison, each of which takes the options that fit it.

use super::{Entry, Loader, Subject};
use crate::diagnostic::{Code, Diagnostic, Diagnostics};

impl Loader {
    /// Gives the errors of both.
    pub fn load_pair(&self, entries: [&Entry; 2]) -> Result<[Subject; 2], Diagnostics> {
        match entries.map(|entry| self.load(entry)) {
            [Ok(first), Ok(second)] => Ok([first, second]),
            results => Err(results.into_iter().filter_map(Result::err).flatten().collect()),
        }
    }

    /// An option that fits neither side is a mistake.
    pub fn require_options_fit(&self, [first, second]: &[Subject; 2]) -> Result<(), Diagnostic> {
        if let Some(target) = self
            .options
            .target
            .as_ref()
            .filter(|name| first.name != **name && second.name != **name)
        {
            let help =
                format!("without `--target`, {} is compared with {}", first.name, second.name);
            return Err(Diagnostic::error(
                Code::Target,
                format!("neither side has a machine or process `{target}`"),
            )
            .help(help));
        }
        self.require_constants_fit(|name| first.has_set(name) || second.has_set(name))
    }

    pub fn require_constants_fit(&self, fits: impl Fn(&str) -> bool) -> Result<(), Diagnostic> {
        match self.options.constants.iter().find(|(name, _)| !fits(name)) {
            Some((name, _)) => Err(Diagnostic::error(
                Code::Configuration,
                format!("neither side has a value or constant `{name}`"),
            )),
            None => Ok(()),
        }
    }
}
