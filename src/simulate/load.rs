//! A machine, with the hooks and the picture that lie beside it.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::engine::{Engine, Move, State};
use super::hooks::Hooks;
use super::labelled::Labelled;
use super::modelled::Modelled;
use super::picture::Picture;
use crate::diagnostic::{Code, Diagnostic, Diagnostics};
use crate::eval::Instance;
use crate::front::Expected;
use crate::lts::{Limits, TransitionSystem};
use crate::model::Value;
use crate::project::{Entry, Form, Loader, Subject};
use crate::source::Sources;

/// The extensions that a specification's companions have in place of its own.
pub const HOOKS: &str = "rhai";
pub const BINDINGS: &str = "picture.toml";

/// The files to use instead of those beside the specification.
#[derive(Clone, Default)]
pub struct Companions {
    pub hooks: Option<PathBuf>,
    pub picture: Option<PathBuf>,
    pub wants_picture: bool,
}

pub struct Simulation {
    pub name: String,
    pub input: PathBuf,
    pub sources: Sources,
    pub warnings: Diagnostics,
    /// Reading an expression adds to its model.
    subject: RefCell<Subject>,
    basis: Basis,
    hooks: Option<Hooks>,
    picture: Option<Picture>,
}

enum Basis {
    Instance(Arc<Instance>),
    System(Box<dyn TransitionSystem>),
}

impl Simulation {
    pub fn load(
        loader: &Loader,
        entry: &Entry,
        companions: &Companions,
    ) -> Result<Self, Diagnostics> {
        let (mut subject, mut warnings) = (loader.load(entry)?, entry.diagnostics.clone());
        let read = |named: &Option<PathBuf>, extension| {
            let beside = Some(entry.input.with_extension(extension)).filter(|path| path.is_file());
            named.clone().or(beside).map(|path| loader.read_file(&path)).transpose()
        };
        let (mut hooks, mut picture) = (None, None);
        if companions.hooks.is_some() || companions.picture.is_some() {
            subject.specified()?;
        }
        let basis = match &mut subject.form {
            Form::Specified(specified) if subject.controller.is_none() => {
                if let Some(file) = read(&companions.hooks, HOOKS)? {
                    hooks = Some(Hooks::install(&mut specified.model, file, &mut warnings)?);
                }
                if companions.wants_picture
                    && let Some(file) = read(&companions.picture, BINDINGS)?
                {
                    picture = Some(Picture::read(loader, specified, file)?);
                }
                let blame = |error: Diagnostic| match [Code::Axioms, Code::Undefined]
                    .contains(&error.code)
                    && hooks.is_some()
                {
                    true => error.help("correct the axioms, or the hooks that they depend on"),
                    false => error,
                };
                Basis::Instance(specified.instance(None).map_err(blame)?)
            }
            _ => Basis::System(subject.system(&Limits::default())?),
        };
        Ok(Self {
            name: subject.name.clone(),
            input: entry.input.clone(),
            sources: loader.sources.clone(),
            warnings,
            subject: subject.into(),
            basis,
            hooks,
            picture,
        })
    }

    /// The seed decides what hooks draw at random.
    pub fn engine(&self, seed: u64) -> Result<Box<dyn Engine<'_> + '_>, Diagnostic> {
        Ok(match &self.basis {
            Basis::Instance(it) => Box::new(Modelled::new(it, self.hooks.as_ref(), seed)?),
            Basis::System(system) => Box::new(Labelled::new(&**system)),
        })
    }

    pub fn assumptions(&self) -> Vec<String> {
        match &self.basis {
            Basis::Instance(instance) => instance.assumptions(),
            Basis::System(system) => system.assumptions(),
        }
    }

    pub fn guessed_start(&self) -> Option<String> {
        match &self.basis {
            Basis::Instance(instance) => instance.guessed_start.clone(),
            Basis::System(system) => system.guessed_start(),
        }
    }

    /// The companions that would be read, whether or not they exist.
    pub(super) fn companion_paths(input: &Path) -> [PathBuf; 2] {
        [HOOKS, BINDINGS].map(|extension| input.with_extension(extension))
    }

    /// The value of a text in a state, and how to write it. The state is not changed.
    pub(super) fn evaluate(
        &self,
        text: &str,
        state: &State,
    ) -> Result<(Value, String), Diagnostics> {
        let mut subject = self.subject.borrow_mut();
        let specified = subject.specified()?;
        let Basis::Instance(instance) = &self.basis else {
            return Err(Diagnostic::error(Code::Usage, "this machine has no expressions").into());
        };
        // The specification has no names for the elements of a deferred set.
        let mut elements = specified.model.carriers.ids().flat_map(|id| instance.carrier(id));
        if let Some(element) = elements.find(|it| specified.model.show(it) == text.trim()) {
            return Ok((element.clone(), text.trim().into()));
        }
        let expr =
            specified.expression(self.sources.add("expression", text), Expected::Anything)?;
        let extended = instance.extended(Arc::new(specified.model.clone()));
        let value = Modelled::new(&extended, None, 0)?.at(state).value_of(&expr);
        let value = value.map_err(|stop| stop.into_diagnostic(expr.span()))?;
        let shown = specified.model.show(&value);
        Ok((value, shown))
    }

    /// The SVG for the state after a move, if there is a picture.
    pub(super) fn draw(
        &self,
        engine: &mut Modelled,
        last: &Move,
        state: &State,
    ) -> Option<Result<String, Diagnostic>> {
        match (&self.picture, &self.hooks) {
            (Some(picture), _) => Some(picture.draw(engine, last, state)),
            (None, Some(hooks)) => {
                let action =
                    last.action.map_or("initialise", |it| &engine.machine.actions[it].name);
                hooks.draw(engine.instance, engine.at(state), action)
            }
            (None, None) => None,
        }
    }
}
