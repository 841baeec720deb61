//! Primitive processes. As in LTSA, every index is expanded whether or not it can be reached,
//! because the actions there belong to the alphabet.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use ustr::Ustr;

use super::Failure;
use super::ast::{Branch, Call, Definition, Local, Name, Primitive};
use super::compile::Compiler;
use super::values::{Scope, too_many};
use crate::diagnostic::{Code, Diagnostic};
use crate::lts::{END, ERROR, Edge, Graph, Label, LabelId, Labels, Process, StateId};

/// The most states and transitions, together, of one primitive process.
pub const MAX_SIZE: usize = 20_000_000;

type Result<T> = std::result::Result<T, Failure>;

struct Builder<'a, 'c> {
    compiler: &'c mut Compiler<'a>,
    definition: &'a Definition,
    primitive: &'a Primitive,
    labels: Labels,
    alphabet: Vec<Label>,
    /// The processes whose alphabets it has taken in.
    inserted: FxHashSet<String>,
    edges: Vec<(StateId, Edge)>,
    /// What each state stands for: itself, unless it is defined as another.
    aliases: Vec<StateId>,
    named: FxHashMap<(Ustr, Label), StateId>,
    /// A state, a branch, and the position in that branch of the action that leaves the state.
    waiting: Vec<(StateId, &'a Branch, usize, Scope)>,
}

impl<'a> Compiler<'a> {
    pub fn primitive(
        &mut self,
        name: String,
        definition: &'a Definition,
        primitive: &'a Primitive,
        scope: &Scope,
    ) -> Result<Process> {
        let builder = Builder {
            compiler: self,
            definition,
            primitive,
            labels: Labels::default(),
            alphabet: Vec::new(),
            inserted: FxHashSet::default(),
            edges: Vec::new(),
            aliases: Vec::new(),
            named: FxHashMap::default(),
            waiting: Vec::new(),
        };
        let (graph, mut alphabet) = builder.build(scope)?;
        if let Some(extension) = &primitive.extension {
            alphabet.extend(self.globals.labels(extension, scope)?);
        }
        let mut process = Process::new(name, Some(definition.name.span), graph, alphabet);
        if !primitive.relabels.is_empty() {
            let renaming = self.globals.renaming(&primitive.relabels, scope)?;
            process.relabel(|label| renaming.apply(label));
        }
        if let Some(hiding) = self.globals.hiding(primitive.visibility.as_ref(), scope)? {
            let is_shown = |label: &Label| self.conventions.is_mark(label) || !hiding.hides(label);
            process.relabel(|label| Some(label.clone()).into_iter().filter(is_shown).collect());
        }
        if primitive.modifiers.property && !process.is_deterministic() {
            let message = format!("the property `{}` is not deterministic", process.name);
            let help = "give each state one step for an action and hide nothing, or write `property ||NAME = ...`";
            return Err(Diagnostic::error(Code::TypeMismatch, message)
                .at(definition.name.span)
                .help(help)
                .into());
        }
        if primitive.modifiers.property {
            self.complete(&mut process, definition.name)?;
        }
        if primitive.modifiers.minimal {
            process.minimise(&mut self.watch)?;
        }
        if primitive.modifiers.deterministic {
            process.determinise(&mut self.watch)?;
        }
        Ok(process)
    }

    pub fn complete(&mut self, process: &mut Process, name: Name) -> Result<()> {
        if process.graph.len().saturating_mul(process.alphabet.len()) > MAX_SIZE {
            return Err(too_many("states and transitions", MAX_SIZE, name.span).into());
        }
        Ok(process.complete(&mut self.watch)?)
    }
}

impl<'a> Builder<'a, '_> {
    fn build(mut self, scope: &Scope) -> Result<(Graph, Vec<Label>)> {
        let mut bodies = Vec::new();
        for local in &self.primitive.locals {
            let name = local.name;
            if matches!(name.text.as_str(), "STOP" | "END" | "ERROR") {
                let error =
                    Diagnostic::error(Code::Duplicate, format!("`{}` is built in", name.text));
                return Err(error.at(name.span).help("give this process another name").into());
            }
            for (indices, scope) in self.compiler.globals.expand(&local.indices, scope)? {
                let state = self.state()?;
                if self.named.insert((name.text, indices.clone()), state).is_some() {
                    let indices: String =
                        indices.0.iter().map(|index| format!("[{index}]")).collect();
                    let message = format!("`{}{indices}` is defined twice", name.text);
                    let error = Diagnostic::error(Code::Duplicate, message).at(name.span);
                    return Err(error.help("remove one definition, or narrow its range").into());
                }
                bodies.push((state, &local.body, scope));
            }
        }
        for (state, body, scope) in bodies {
            self.aliases[state as usize] = self.start_of(body, &scope)?;
            while let Some((source, branch, position, scope)) = self.waiting.pop() {
                self.add_steps(source, branch, position, &scope)?;
            }
        }

        let mut edges = std::mem::take(&mut self.edges);
        edges.iter_mut().for_each(|(_, edge)| edge.target = self.resolve(edge.target));
        let mut start = self.resolve(0);
        if start == ERROR {
            start = self.state()?;
            edges.push((start, Edge::error(LabelId::TAU)));
        }
        let graph = Graph::from_edges(self.aliases.len(), edges, &self.labels);
        self.alphabet.extend(graph.actions());
        Ok((graph.reachable_from(start), self.alphabet))
    }

    fn state(&mut self) -> Result<StateId> {
        self.check_size()?;
        self.aliases.push(self.aliases.len() as StateId);
        Ok(self.aliases.len() as StateId - 1)
    }

    fn check_size(&mut self) -> Result<()> {
        if self.aliases.len() + self.edges.len() > MAX_SIZE {
            return Err(
                too_many("states and transitions", MAX_SIZE, self.definition.name.span).into()
            );
        }
        Ok(self.compiler.watch.poll()?)
    }

    /// Follows aliases. A circle of them does nothing, like STOP.
    fn resolve(&mut self, mut state: StateId) -> StateId {
        let mut passed = Vec::new();
        // Each state is made its own alias on the way, which ends any circle.
        while let Some(alias) =
            self.aliases.get_mut(state as usize).filter(|alias| **alias != state)
        {
            passed.push(state);
            state = std::mem::replace(alias, state);
        }
        passed.into_iter().for_each(|passed| self.aliases[passed as usize] = state);
        state
    }

    fn add_steps(
        &mut self,
        source: StateId,
        branch: &'a Branch,
        position: usize,
        scope: &Scope,
    ) -> Result<()> {
        for (label, scope) in self.compiler.globals.expand(&branch.actions[position], scope)? {
            self.check_size()?;
            let target = if position + 1 == branch.actions.len() {
                self.start_of(&branch.then, &scope)?
            } else {
                let next = self.state()?;
                self.waiting.push((next, branch, position + 1, scope));
                next
            };
            self.edges.push((source, Edge { label: self.labels.intern(&label), target }));
        }
        Ok(())
    }

    fn start_of(&mut self, local: &'a Local, scope: &Scope) -> Result<StateId> {
        match local {
            Local::If(conditional) => match self.compiler.globals.choose(conditional, scope)? {
                Some(arm) => self.start_of(arm, scope),
                None => self.terminal("STOP".into()),
            },
            Local::Choice(branches) => {
                let (state, globals) = (self.state()?, &self.compiler.globals);
                for branch in branches {
                    if branch
                        .guard
                        .as_ref()
                        .map_or(Ok(true), |guard| globals.holds(guard, scope))?
                    {
                        self.waiting.push((state, branch, 0, scope.clone()));
                    }
                }
                Ok(state)
            }
            Local::Jump { before, name, indices } => {
                let chosen = self.compiler.globals.label(indices, scope)?;
                let last = self.named(*name, chosen)?;
                before.iter().rev().try_fold(last, |next, call| self.insert(call, scope, next))
            }
        }
    }

    fn named(&mut self, name: Name, indices: Label) -> Result<StateId> {
        match (self.named.get(&(name.text, indices)), name.text.as_str()) {
            (Some(&state), _) => Ok(state),
            (None, "STOP" | "END") => self.terminal(name.text),
            (None, "ERROR") => Ok(ERROR),
            (None, _) => {
                let locals = self.primitive.locals.iter().map(|local| local.name.text.as_str());
                // An index out of range is an idiom, but an unknown name is a slip.
                if self.compiler.warned.insert(name.span)
                    && !locals.clone().contains(&name.text.as_str())
                {
                    let message =
                        format!("there is no local process `{}`, so this is ERROR", name.text);
                    let warning = Diagnostic::warning(Code::UnknownName, message).at(name.span);
                    self.compiler.warnings.push(warning.suggest(&name.text, locals));
                }
                Ok(ERROR)
            }
        }
    }

    /// The one STOP or END.
    fn terminal(&mut self, name: Ustr) -> Result<StateId> {
        if let Some(&state) = self.named.get(&(name, Label::default())) {
            return Ok(state);
        }
        let state = self.state()?;
        self.named.insert((name, Label::default()), state);
        if name == "END" {
            self.edges.push((state, Edge { label: self.labels.intern(&END), target: state }));
        }
        Ok(state)
    }

    /// Copies in a process, with `next` in place of its END.
    fn insert(&mut self, call: &Call, scope: &Scope, next: StateId) -> Result<StateId> {
        let process = self.compiler.process(call, scope)?;
        let graph = &process.graph;
        if !graph.states().any(|state| process.is_end(state)) {
            let message = format!("`{}` never reaches END, so nothing can follow it", process.name);
            let error = Diagnostic::error(Code::TypeMismatch, message).at(call.name.span);
            return Err(error.help("use `;` only after a process that can END").into());
        }
        if self.inserted.insert(process.name.clone()) {
            self.alphabet.extend_from_slice(&process.alphabet);
        }
        let offset = self.aliases.len() as StateId;
        for state in graph.states() {
            let copy = self.state()?;
            if process.is_end(state) {
                self.aliases[copy as usize] = next;
                continue;
            }
            for edge in graph.edges(state) {
                let label = self.labels.intern(graph.label(edge.label));
                self.edges.push((copy, Edge { label, target: edge.target.saturating_add(offset) }));
            }
        }
        Ok(offset)
    }
}
