//! Instantiates definitions, and flattens composites into networks of processes.

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use ustr::Ustr;

use super::ast::{Body, Call, Composite, Definition, Expr, Modifiers, Name, Parallel};
use super::values::{Globals, Scope, Value, too_many, unknown};
use super::{Failure, Program};
use crate::diagnostic::{Code, Diagnostic, Diagnostics};
use crate::front::syntax::MAX_NESTING;
use crate::lts::{
    Composition, Conventions, Goal, Label, Limits, Network, Priority, Process, Renaming, Watch,
    explore,
};
use crate::source::Span;

/// The most processes in one composition.
pub const MAX_PROCESSES: usize = 100_000;

type Result<T> = std::result::Result<T, Failure>;

pub struct Compiler<'a> {
    pub program: &'a Program,
    pub globals: Globals,
    pub conventions: Conventions,
    pub watch: Watch<'a>,
    pub warnings: Diagnostics,
    pub warned: FxHashSet<Span>,
    limits: &'a Limits,
    known: FxHashMap<(Ustr, Vec<Value>), Rc<Process>>,
    depth: usize,
}

/// The processes that one name in a composite stands for.
struct Group {
    name: String,
    processes: Vec<Process>,
}

/// A definition with values for its parameters.
pub struct Instance<'a> {
    pub definition: &'a Definition,
    pub arguments: Vec<Value>,
    pub scope: Scope,
}

impl Instance<'_> {
    fn name(&self) -> String {
        match &self.arguments[..] {
            [] => self.definition.name.text.to_string(),
            arguments => format!("{}({})", self.definition.name.text, arguments.iter().join(",")),
        }
    }
}

impl<'a> Compiler<'a> {
    pub fn new(program: &'a Program, limits: &'a Limits) -> std::result::Result<Self, Diagnostic> {
        let (mut globals, scope) = (Globals::default(), Scope::default());
        for Definition { name, body, .. } in program.definitions.iter() {
            match body {
                Body::Constant(expr) => {
                    let replaced = program.constants.get(&name.text).copied().map(Value::Number);
                    let value = replaced.map_or_else(|| globals.value(expr, &scope), Ok)?;
                    globals.constants.insert(name.text, value);
                }
                Body::Range(low, high) => {
                    globals.ranges.insert(name.text, globals.bounds(low, high, &scope)?);
                }
                Body::Set(labels) => {
                    drop(globals.sets.insert(name.text, globals.labels(labels, &scope)?))
                }
                _ => {}
            }
        }
        Ok(Self {
            program,
            globals,
            conventions: Conventions { reserved: program.reserves_labels, inner: false },
            watch: Watch::new(limits),
            warnings: Vec::new(),
            warned: FxHashSet::default(),
            limits,
            known: FxHashMap::default(),
            depth: 0,
        })
    }

    pub fn instance(
        &self,
        definition: &'a Definition,
        call: &Call,
        scope: &Scope,
    ) -> Result<Instance<'a>> {
        let parameters = &definition.parameters;
        if let Some(given) = call.arguments.as_ref().filter(|given| given.len() != parameters.len())
        {
            let message = format!(
                "`{}` takes {}, not {}",
                call.name.text,
                arguments(parameters.len()),
                given.len()
            );
            let error = Diagnostic::error(Code::Arity, message).at(call.name.span);
            return Err(error.help("give all of them, or none to use the defaults").into());
        }
        let mut instance = Instance { definition, arguments: Vec::new(), scope: Scope::default() };
        for (index, (name, default)) in parameters.iter().enumerate() {
            let given: Option<&Expr> = call.arguments.as_ref().map(|given| &given[index]);
            let value = match given {
                Some(argument) => self.globals.value(argument, scope)?,
                None => self.globals.value(default, &instance.scope)?,
            };
            instance.scope = instance.scope.with(name.text, value.clone());
            instance.arguments.push(value);
        }
        Ok(instance)
    }

    /// Notes the start of work on a definition, which may come back to that definition.
    pub fn enter(&mut self, name: Name) -> Result<()> {
        if self.depth >= MAX_NESTING {
            let message = format!(
                "`{}` is defined in terms of itself, more than {MAX_NESTING} levels deep",
                name.text
            );
            return Err(Diagnostic::error(Code::Cycle, message)
                .at(name.span)
                .help("end the recursion with `if`")
                .into());
        }
        self.watch.poll()?;
        self.depth += 1;
        Ok(())
    }

    pub fn leave(&mut self) {
        self.depth -= 1;
    }

    fn nested<T>(&mut self, name: Name, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.enter(name)?;
        let result = step(self);
        self.leave();
        result
    }

    /// One process, written out in full.
    pub fn process(&mut self, call: &Call, scope: &Scope) -> Result<Rc<Process>> {
        let program = self.program;
        let Some(definition) = program.process(call.name.text) else {
            return self.outside(call.name);
        };
        let instance = self.instance(definition, call, scope)?;
        let key = (call.name.text, instance.arguments.clone());
        if let Some(process) = self.known.get(&key) {
            return Ok(process.clone());
        }
        let (name, scope) = (instance.name(), &instance.scope);
        let process = self.nested(call.name, |this| match &definition.body {
            Body::Primitive(primitive) => this.primitive(name, definition, primitive, scope),
            Body::Constraint(assertion) => this.constraint(name, definition.name, assertion, scope),
            Body::Composite(composite) => {
                let network = this.network(composite, scope)?;
                this.reduced(&instance, &network, composite.modifiers)
            }
            _ => this.outside(call.name).map(Rc::unwrap_or_clone),
        })?;
        Ok(self.known.entry(key).or_insert(Rc::new(process)).clone())
    }

    fn outside(&self, name: Name) -> Result<Rc<Process>> {
        let known = self.program.processes.keys().chain(self.program.outside.keys());
        let found = self.program.outside.get(&name.text).cloned().map(Rc::new);
        Ok(found.ok_or_else(|| unknown("process", name, known.map(Ustr::as_str)))?)
    }

    pub fn network(&mut self, composite: &'a Composite, scope: &Scope) -> Result<Network> {
        let groups = self.groups(&composite.body, scope)?;
        let priority = composite.priority.as_ref().map(|(is_high, set)| {
            let prefixes = self.globals.labels(set, scope)?.into_iter().collect();
            Ok::<_, Diagnostic>(if *is_high {
                Priority::High(prefixes)
            } else {
                Priority::Low(prefixes)
            })
        });
        Ok(Network {
            processes: groups.into_iter().flat_map(|group| group.processes).collect(),
            priority: priority.transpose()?,
            hiding: self.globals.hiding(composite.visibility.as_ref(), scope)?,
            renaming: None,
        })
    }

    /// As `network`, but a target that only renames another composite, as generated FSP does to
    /// erase the choices in its labels, is not written out.
    pub fn outermost(&mut self, composite: &'a Composite, scope: &Scope) -> Result<Network> {
        if let Parallel::Decorated { shared: None, labelled: None, inner, relabels } =
            &composite.body
            && let Parallel::Call(call) = &**inner
            && composite.modifiers == Modifiers::default()
            && composite.priority.is_none()
            && composite.visibility.is_none()
        {
            let (processes, renaming) =
                (self.group(call, scope)?.processes, self.globals.renaming(relabels, scope)?);
            let network = Network { processes, ..Network::default() };
            if network.alphabet().iter().all(|label| renaming.apply(label).len() == 1) {
                return Ok(Network { renaming: Some(renaming), ..network });
            }
        }
        self.network(composite, scope)
    }

    /// A composite as one process, with its modifiers applied.
    pub fn reduced(
        &mut self,
        instance: &Instance,
        network: &Network,
        modifiers: Modifiers,
    ) -> Result<Process> {
        let name = instance.definition.name;
        let mut process = self.compose(instance.name(), Some(name.span), network)?;
        if modifiers.deterministic || modifiers.property {
            process.determinise(&mut self.watch)?;
        } else if modifiers.minimal {
            process.minimise(&mut self.watch)?;
        }
        if modifiers.property {
            self.complete(&mut process, name)?;
        }
        Ok(process)
    }

    fn compose(&self, name: String, span: Option<Span>, network: &Network) -> Result<Process> {
        let system = Composition::new(network, Conventions { inner: true, ..self.conventions });
        let found = explore(&system, Goal { graph: true, ..Goal::default() }, self.limits);
        found.limit.map_or(Ok(()), Err)?;
        if let Some((reason, _)) = found.undecided.first() {
            return Err(span.into_iter().fold(Diagnostic::clone(reason), Diagnostic::at).into());
        }
        let mut alphabet = network.alphabet();
        if let Some(hiding) = &network.hiding {
            alphabet.retain(|label| self.conventions.is_mark(label) || !hiding.hides(label));
        }
        Ok(Process::new(name, span, found.graph.unwrap_or_default(), alphabet))
    }

    fn groups(&mut self, parallel: &'a Parallel, scope: &Scope) -> Result<Vec<Group>> {
        match parallel {
            Parallel::Call(call) => Ok(vec![self.group(call, scope)?]),
            Parallel::All(parts) => {
                parts.iter().map(|part| self.groups(part, scope)).flatten_ok().collect()
            }
            Parallel::If(conditional) => match self.globals.choose(conditional, scope)? {
                Some(arm) => self.groups(arm, scope),
                None => Ok(Vec::new()),
            },
            Parallel::Forall(over, body) => {
                let copies = self.globals.expand(over, scope)?;
                self.copies(copies, over.span, body, |_, _| {})
            }
            Parallel::Decorated { shared, labelled, inner, relabels } => {
                let mut groups = match labelled {
                    Some(labels) => {
                        let copies = self.globals.expand(labels, scope)?;
                        self.copies(copies, labels.span, inner, |process, prefix| {
                            process.relabel(|label| vec![prefix.join(&label.0)]);
                            process.name = format!("{prefix}:{}", process.name);
                            process.instance = Some(prefix.clone());
                        })?
                    }
                    None => self.groups(inner, scope)?,
                };
                if let Some(shared) = shared {
                    let prefixes = self.globals.labels(shared, scope)?;
                    for process in groups.iter_mut().flat_map(|group| &mut group.processes) {
                        process
                            .relabel(|label| prefixes.iter().map(|it| it.join(&label.0)).collect());
                        process.instance = None;
                    }
                }
                if !relabels.is_empty() {
                    let renaming = self.globals.renaming(relabels, scope)?;
                    groups.iter_mut().try_for_each(|group| self.rename(group, &renaming))?;
                }
                Ok(groups)
            }
        }
    }

    fn copies(
        &mut self,
        copies: Vec<(Label, Scope)>,
        span: Span,
        body: &'a Parallel,
        adjust: impl Fn(&mut Process, &Label),
    ) -> Result<Vec<Group>> {
        let (mut all, mut count) = (Vec::new(), 0);
        for (label, scope) in copies {
            let mut groups = self.groups(body, &scope)?;
            for process in groups.iter_mut().flat_map(|group| &mut group.processes) {
                self.watch.poll()?;
                adjust(process, &label);
                count += 1;
            }
            if count > MAX_PROCESSES {
                return Err(too_many("processes", MAX_PROCESSES, span).into());
            }
            all.append(&mut groups);
        }
        Ok(all)
    }

    /// A composite that only puts processes side by side is never written out.
    fn group(&mut self, call: &Call, scope: &Scope) -> Result<Group> {
        let program = self.program;
        if let Some(definition @ Definition { body: Body::Composite(composite), .. }) =
            program.process(call.name.text)
            && composite.modifiers == Modifiers::default()
            && composite.priority.is_none()
            && composite.visibility.is_none()
        {
            let instance = self.instance(definition, call, scope)?;
            let network =
                self.nested(call.name, |this| this.network(composite, &instance.scope))?;
            if network.processes.len() > MAX_PROCESSES {
                return Err(too_many("processes", MAX_PROCESSES, call.name.span).into());
            }
            return Ok(Group { name: instance.name(), processes: network.processes });
        }
        let process = Rc::unwrap_or_clone(self.process(call, scope)?);
        Ok(Group { name: process.name.clone(), processes: vec![process] })
    }

    /// Where two actions get one name, a named composite is composed first, so that its own
    /// processes do not start to synchronise on them.
    fn rename(&mut self, group: &mut Group, renaming: &Renaming) -> Result<()> {
        if group.processes.len() > 1 {
            let network =
                Network { processes: std::mem::take(&mut group.processes), ..Network::default() };
            group.processes =
                match network.alphabet().iter().flat_map(|it| renaming.apply(it)).all_unique() {
                    true => network.processes,
                    false => vec![self.compose(group.name.clone(), None, &network)?],
                };
        }
        group
            .processes
            .iter_mut()
            .for_each(|process| process.relabel(|label| renaming.apply(label)));
        Ok(())
    }
}

fn arguments(count: usize) -> String {
    format!("{count} argument{}", if count == 1 { "" } else { "s" })
}
