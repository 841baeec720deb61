//! The handlebars templates, embedded in the binary.

use std::path::Path;

use handlebars::{Handlebars, handlebars_helper};
use serde::Serialize;

use crate::diagnostic::{Code, Diagnostic};

macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../templates/", $name, ".hbs")))),*]
    };
}

/// Each name, with its text.
pub const EMBEDDED: &[(&str, &str)] = embed![
    "config",
    "explain",
    "fsp-components",
    "fsp-header",
    "fsp-properties",
    "fsp-listing",
    "picture-dot",
    "picture-svg",
    "promela",
    "promela-claims",
    "promela-header",
    "promela-table"
];

handlebars_helper!(json: |value: Json| format!("{value:#}"));

pub struct Templates(Handlebars<'static>);

impl Templates {
    pub fn embedded() -> Self {
        let mut registry = Handlebars::new();
        registry.set_strict_mode(true);
        registry.register_escape_fn(handlebars::no_escape);
        registry.register_helper("json", Box::new(json));
        for (name, text) in EMBEDDED {
            registry
                .register_template_string(name, text)
                .expect("the embedded templates are tested");
        }
        Self(registry)
    }

    /// Each `NAME.hbs` in the folder replaces the template of that name, or is a new partial.
    pub fn overridden(folder: &Path) -> Result<Self, Diagnostic> {
        let unreadable = |path: &Path, error| {
            Diagnostic::error(Code::Unreadable, format!("cannot read {}: {error}", path.display()))
        };
        let (mut this, mut replaces_any) = (Self::embedded(), false);
        for entry in folder.read_dir().map_err(|error| unreadable(folder, error))? {
            let path = entry.map_err(|error| unreadable(folder, error))?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let Some(name) = name.strip_suffix(".hbs") else { continue };
            let text = std::fs::read_to_string(&path).map_err(|error| unreadable(&path, error))?;
            replaces_any |= this.0.has_template(name);
            this.0.register_template_string(name, text).map_err(|error| {
                let (line, column) = error.pos().unwrap_or((1, 1));
                let message = format!("{}:{line}:{column}: {}", path.display(), error.reason());
                Diagnostic::error(Code::Template, message)
            })?;
        }
        if !replaces_any {
            let message = format!("no file in {} is named as a template is", folder.display());
            return Err(Diagnostic::error(Code::Template, message)
                .help("`statelift templates FOLDER` writes the templates to start from"));
        }
        Ok(this)
    }

    pub fn render(&self, name: &str, view: &impl Serialize) -> Result<String, Diagnostic> {
        self.0
            .render(name, view)
            .map_err(|error| Diagnostic::error(Code::Template, error.to_string()))
    }
}
