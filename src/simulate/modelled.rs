//! Steps through a model with the evaluator. Nothing is stored, so a run may go on for ever.

use itertools::Itertools;

use super::engine::{BEYOND_BOUND, Engine, Move, Offer, State, finding_of};
use super::hooks::{Hooks, breach};
use crate::check::{Finding, Valuation};
use crate::diagnostic::{Code, Diagnostic};
use crate::eval::{Arguments, Evaluated, Evaluator, Firing, Instance, Stop, guard_of};
use crate::lts::Label;
use crate::model::{Action, Condition, Expr, ExprKind, Machine, Type, Value, VarId};

/// Starts beyond these are not offered.
const MOST_STARTS: usize = 10_000;
/// For the search that names the guard which blocks an action.
const GUARD_WORK: u64 = 200_000;

/// A value for some of an action's parameters, by position.
pub type Given = Vec<Option<Value>>;

pub struct Modelled<'m> {
    pub instance: &'m Instance,
    pub machine: &'m Machine,
    hooks: Option<&'m Hooks>,
    seed: u64,
    evaluator: Evaluator<'m>,
    valuation: usize,
    /// The state of the last offer, while the evaluator still stands in it.
    offered_in: Option<State>,
    guards: Vec<Vec<Expr>>,
    /// The positions of the variables that each invariant reads.
    reads: Vec<Vec<usize>>,
    firing: Firing,
    undecided: Option<Diagnostic>,
}

impl<'m> Modelled<'m> {
    pub fn new(
        instance: &'m Instance,
        hooks: Option<&'m Hooks>,
        seed: u64,
    ) -> Result<Self, Diagnostic> {
        let (machine, mut evaluator) = (instance.machine()?, instance.evaluator());
        evaluator.explain_faults(true);
        let reads = machine.invariants.iter().map(|invariant| {
            let reads = instance.model().footprint([&invariant.expr]).reads;
            machine.variables.iter().positions(|variable| reads.contains(variable)).collect()
        });
        Ok(Self {
            instance,
            machine,
            hooks,
            seed,
            evaluator,
            valuation: 0,
            offered_in: None,
            guards: machine.actions.iter().map(guard_of).collect(),
            reads: reads.collect(),
            firing: Firing::default(),
            undecided: None,
        })
    }

    /// The evaluator, standing in a state.
    pub fn at(&mut self, state: &State) -> &mut Evaluator<'m> {
        self.offered_in = None;
        if std::mem::replace(&mut self.valuation, state.valuation) != state.valuation {
            self.instance.load_constants(&mut self.evaluator, state.valuation);
        }
        for (variable, value) in self.machine.variables.iter().zip(&*state.values) {
            self.evaluator.set(*variable, value.clone());
        }
        &mut self.evaluator
    }

    /// The moves that have the given arguments. The solver finds the others.
    pub fn offer_with(&mut self, state: &State, index: usize, given: &Given) -> Offer {
        let action = &self.machine.actions[index];
        if self.mistyped(action, given).is_some() {
            return Offer::default();
        }
        let (bound, parameters) = split(action, given);
        let (rest, guard) = (Action { parameters, ..action.clone() }, guard_of(action));
        let mut firing = Firing::default();
        self.at(state).after(&bound, |evaluator| evaluator.fire(&rest, &guard, &mut firing));
        for step in &mut firing.steps {
            let mut found = std::mem::take(&mut step.values).into_iter();
            step.values = given.iter().flat_map(|it| it.clone().or_else(|| found.next())).collect();
            step.values.extend(found);
        }
        self.firing = firing;
        self.collect(state, index)
    }

    /// Says which of the given arguments lacks its parameter's type.
    pub fn mistyped(&mut self, action: &Action, given: &Given) -> Option<String> {
        let model = self.instance.model();
        split(action, given).0.into_iter().find_map(|(id, value)| {
            let (parameter, shown) = (&model.variables[id], model.show_briefly(&value));
            let fits = match &parameter.ty {
                Type::Carrier(set) if !model.representations.contains_key(set) => {
                    self.instance.carrier(*set).contains(&value)
                }
                ty => {
                    let test = ExprKind::Is(Expr::literal(value, parameter.span), ty.clone());
                    self.evaluator.truth_of(&Expr::new(test, parameter.span)).unwrap_or(false)
                }
            };
            (!fits).then(|| format!("{shown} is not a `{}`", model.show_type(&parameter.ty)))
        })
    }

    /// The first conjunct of the guard that no arguments get past.
    pub fn blocker(
        &mut self,
        state: &State,
        index: usize,
        given: &Given,
    ) -> Option<(&'m Condition, &'m Expr)> {
        let (action, assumed) = (&self.machine.actions[index], self.instance.checkpoint());
        let (bound, open) = split(action, given);
        let mut read = Vec::new();
        let blocker = self.at(state).after(&bound, |evaluator| {
            conjuncts(action).find(|(_, conjunct)| {
                read.push(Expr::clone(conjunct));
                let is_used = |id: &VarId| read.iter().any(|it| it.mentions(*id));
                let unknowns = open.iter().copied().filter(is_used).collect_vec();
                let found = evaluator.solutions(&unknowns, &read, 1, GUARD_WORK);
                found.values.is_empty() && found.stop.is_none()
            })
        });
        self.instance.restore(assumed);
        blocker
    }

    /// The moves for the arguments that a hook proposes. One that the guard refuses is a fault.
    fn offer_hooked(&mut self, state: &State, index: usize, hooks: &Hooks) -> Offer {
        let action = &self.machine.actions[index];
        let is_plain = |it: &&Expr| !action.parameters.iter().any(|id| it.mentions(*id));
        let evaluator = self.at(state);
        let mut plain = conjuncts(action).map(|it| it.1).filter(is_plain);
        if plain.any(|conjunct| matches!(evaluator.truth_of(conjunct), Ok(false))) {
            return Offer::default();
        }
        let gap = Some("only the arguments that its hook proposes are tried".into());
        let mut offer = Offer { moves: Vec::new(), gap };
        let faulty =
            |values, fault| Move { action: Some(index), values, target: None, faults: vec![fault] };
        match hooks.arguments(self.instance, &mut self.evaluator, index, self.seed) {
            Err(error) => offer.moves.push(faulty(Arguments::new(), breach(&error))),
            Ok(proposals) => {
                for given in proposals {
                    let found = self.offer_with(state, index, &given);
                    if found.moves.is_empty() && found.gap.is_none() {
                        let values = given.iter().map_while(Clone::clone).collect();
                        offer.moves.push(faulty(values, self.refusal(state, index, &given)));
                    }
                    offer.moves.extend(found.moves);
                }
            }
        }
        offer
    }

    fn refusal(&mut self, state: &State, index: usize, given: &Given) -> Finding {
        let (model, action) = (self.instance.model(), &self.machine.actions[index]);
        let (reason, span) = match (self.mistyped(action, given), self.blocker(state, index, given))
        {
            (Some(reason), _) => (reason, action.span),
            (None, Some((guard, conjunct))) => {
                (format!("`{}` is false", guard.name), conjunct.span())
            }
            (None, None) => ("it is not enabled".into(), action.span),
        };
        let message = format!("a hook proposes arguments for `{}`, but {reason}", action.name);
        let show =
            |(id, value): (VarId, _)| (model.variables[id].name.to_string(), model.show(&value));
        Finding {
            bindings: split(action, given).0.into_iter().map(show).collect(),
            ..breach(&Diagnostic::error(Code::Hook, message).at(span))
        }
    }

    /// Turns the last firing into moves.
    fn collect(&mut self, state: &State, index: usize) -> Offer {
        let (mut firing, variables) = (std::mem::take(&mut self.firing), &self.machine.variables);
        let gap = firing.is_sampled.then(|| "only the default values are tried".into());
        let mut offer = Offer { moves: Vec::with_capacity(firing.steps.len()), gap };
        for step in firing.steps.drain(..) {
            let target = step.outcome.map(|writes| {
                let after = |(variable, old): (&VarId, &Value)| {
                    writes.iter().find(|it| it.0 == *variable).map_or(old, |it| &it.1).clone()
                };
                let values = variables.iter().zip(&*state.values).map(after).collect();
                State { valuation: state.valuation, values }
            });
            self.add(&mut offer, Some(index), step.values, target);
        }
        self.firing = firing;
        offer
    }

    fn add(
        &mut self,
        offer: &mut Offer,
        action: Option<usize>,
        values: Arguments,
        target: Evaluated<State>,
    ) {
        match target.map_err(|stop| self.fault(stop)) {
            Ok(state) => {
                offer.moves.push(Move { action, values, target: Some(state), faults: Vec::new() })
            }
            Err(Ok(fault)) => {
                offer.moves.push(Move { action, values, target: None, faults: vec![fault] })
            }
            Err(Err(gap)) => offer.gap = Some(gap),
        }
    }

    /// The fault behind a stop, or else the reason why nothing is known.
    fn fault(&mut self, stop: Stop) -> Result<Finding, String> {
        match stop {
            Stop::Fault(failure) => {
                let finding = finding_of(&failure.fault, failure.explanation());
                Ok(self.hooks.iter().fold(finding, |finding, hooks| hooks.attribute(finding)))
            }
            Stop::Cut => Err(BEYOND_BOUND.into()),
            other => match other.into_diagnostic(self.machine.span) {
                error if error.code == Code::Hook => Ok(breach(&error)),
                error => {
                    self.undecided.get_or_insert_with(|| error.clone());
                    Err(error.message)
                }
            },
        }
    }
}

fn conjuncts(action: &Action) -> impl Iterator<Item = (&Condition, &Expr)> {
    let guards = action.conditions().filter(|guard| !guard.is_theorem);
    guards.flat_map(|guard| guard.expr.conjuncts().iter().map(move |conjunct| (guard, conjunct)))
}

/// The parameters that have a value, and those that do not.
fn split(action: &Action, given: &Given) -> (Vec<(VarId, Value)>, Vec<VarId>) {
    let value = |position| given.get(position).cloned().flatten();
    let each = action.parameters.iter().enumerate();
    each.map(|(position, id)| value(position).map(|it| (*id, it)).ok_or(*id)).partition_result()
}

impl<'m> Engine<'m> for Modelled<'m> {
    fn actions(&self) -> Vec<String> {
        self.machine.actions.iter().map(|action| action.name.to_string()).collect()
    }

    fn starts(&mut self) -> Offer {
        let mut offer = Offer::default();
        for valuation in 0..self.instance.valuations().len() {
            if offer.moves.len() >= MOST_STARTS {
                offer.gap = Some(BEYOND_BOUND.into());
                break;
            }
            self.valuation = valuation;
            self.offered_in = None;
            for start in self.instance.starts(&mut self.evaluator, valuation) {
                let state = start.state.map(|values| State { valuation, values: values.into() });
                let values = self.instance.chosen_constants(valuation).map(|it| it.1.clone());
                self.add(&mut offer, None, values.collect(), state);
            }
        }
        offer
    }

    fn offer(&mut self, state: &State, index: usize) -> Offer {
        if let Some(hooks) = self.hooks.filter(|hooks| hooks.proposes_for(index)) {
            return self.offer_hooked(state, index, hooks);
        }
        let is_loaded = |it: &State| {
            std::ptr::eq(&*it.values, &*state.values) && it.valuation == state.valuation
        };
        if !self.offered_in.as_ref().is_some_and(is_loaded) {
            self.at(state);
            self.offered_in = Some(state.clone());
        }
        self.evaluator.fire(&self.machine.actions[index], &self.guards[index], &mut self.firing);
        self.collect(state, index)
    }

    fn offer_labelled(&mut self, state: &State, label: &Label) -> Offer {
        let Some(index) = self.instance.action_of(label) else { return Offer::default() };
        let labeller = &self.instance.labeller;
        let mut given =
            labeller.split(&label.0[1..]).iter().map(|it| labeller.decode(it)).collect_vec();
        given.resize(self.machine.actions[index].parameters.len(), None);
        let found = self.offer_with(state, index, &given);
        // The step may be one that is a fault just because the guard refuses it.
        let is_whole = !found.moves.is_empty() && given.iter().all(Option::is_some);
        if is_whole { found } else { self.offer(state, index) }
    }

    fn judge(&mut self, source: Option<&State>, step: &mut Move) -> bool {
        let Some(target) = step.onward() else { return true };
        let (model, machine) = (self.instance.model(), self.machine);
        self.at(target);
        let evaluator = &mut self.evaluator;
        let mut faults = Vec::new();
        if let Some(hooks) = self.hooks {
            faults.extend(hooks.broken_axiom(self.instance, evaluator, source.is_none()));
        }
        let theorems = model.axioms.iter().filter(|axiom| axiom.is_theorem && source.is_none());
        let mut stops = theorems.filter_map(|it| evaluator.check_condition(it).err()).collect_vec();
        let is_touched = |reads: &[usize]| {
            source.is_none_or(|old| reads.iter().any(|at| old.values[*at] != target.values[*at]))
        };
        let mut touched = machine.invariants.iter().zip(&self.reads).filter(|it| is_touched(it.1));
        if touched.any(|(invariant, _)| evaluator.check_condition(invariant).is_err()) {
            stops.extend(evaluator.broken_invariants());
        }
        let is_within = match model.bounds.constraint.as_ref().map(|it| evaluator.truth_of(it)) {
            Some(Err(stop)) => {
                stops.push(stop);
                false
            }
            Some(Ok(holds)) => holds,
            None => true,
        };
        faults.extend(stops.into_iter().flat_map(|stop| self.fault(stop)));
        faults.dedup_by(|a, b| a.message == b.message && a.span == b.span);
        step.faults = faults;
        is_within || !step.faults.is_empty()
    }

    fn label(&self, step: &Move) -> Label {
        let labeller = &self.instance.labeller;
        match step.action {
            Some(index) => labeller.action(index, &step.values),
            None => labeller.extended(Label::parse("initialise"), &step.values),
        }
    }

    fn describe(&self, step: &Move) -> String {
        let model = self.instance.model();
        let list = |values: &[Value]| values.iter().map(|it| model.show_briefly(it)).join(", ");
        let action = step.action.map(|index| &self.machine.actions[index]);
        let count = action.map_or(usize::MAX, |action| action.parameters.len());
        let (arguments, results) = step.values.split_at(count.min(step.values.len()));
        let mut text = action.map_or("initialise", |action| &action.name).to_owned();
        text.extend((!arguments.is_empty()).then(|| format!("({})", list(arguments))));
        text.extend((!results.is_empty()).then(|| format!(" → {}", list(results))));
        text
    }

    fn valuation(&mut self, state: &State) -> Valuation {
        self.instance.named_values(self.at(state))
    }

    fn is_final(&mut self, state: &State) -> bool {
        let finished = self.instance.model().bounds.finished.as_ref();
        finished.is_some_and(|finished| matches!(self.at(state).truth_of(finished), Ok(true)))
    }

    fn undecided(&self) -> Option<&Diagnostic> {
        self.undecided.as_ref()
    }

    fn modelled(&mut self) -> Option<&mut Modelled<'m>> {
        Some(self)
    }
}
