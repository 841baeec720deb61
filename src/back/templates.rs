//! The handlebars templates, embedded in the binary.

use handlebars::Handlebars;
use serde::Serialize;

use crate::diagnostic::{Code, Diagnostic};

macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../templates/", $name, ".hbs")))),*]
    };
}

const EMBEDDED: &[(&str, &str)] = embed!["config", "fsp-header", "fsp-listing"];

pub struct Templates(Handlebars<'static>);

impl Templates {
    pub fn embedded() -> Self {
        let mut registry = Handlebars::new();
        registry.set_strict_mode(true);
        registry.register_escape_fn(handlebars::no_escape);
        for (name, text) in EMBEDDED {
            registry
                .register_template_string(name, text)
                .expect("the embedded templates are tested");
        }
        Self(registry)
    }

    pub fn render(&self, name: &str, view: &impl Serialize) -> Result<String, Diagnostic> {
        self.0
            .render(name, view)
            .map_err(|error| Diagnostic::error(Code::Template, error.to_string()))
    }
}
