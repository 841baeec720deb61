//! Events, the sets of them that operators name, and the events that a prefix offers.

use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::eval::{Evaluated, Evaluator, Failure, Stop};
use crate::lts::{Fault, FaultKind};
use crate::model::process::{Communication, Script};
use crate::model::{BinaryOp, Expr, Value};
use crate::source::Span;

/// The most steps that one process may offer.
pub const MOST_STEPS: usize = 200_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EventId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SetId(u32);

pub struct EventSet {
    pub in_order: Vec<EventId>,
    pub members: FxHashSet<EventId>,
}

pub struct Events {
    script: Arc<Script>,
    /// Each with the position of its channel.
    all: IndexMap<Value, usize, FxBuildHasher>,
    sets: IndexMap<Value, Arc<EventSet>, FxBuildHasher>,
}

pub fn undefined(reason: impl Into<String>, span: Span) -> Stop {
    let fault = Fault { kind: FaultKind::Undefined, name: None, span: Some(span) };
    Stop::Fault(Box::new(Failure { fault, reason: reason.into().into(), details: None }))
}

pub fn too_many_steps(span: Span) -> Stop {
    let message = format!("a process offers more than {MOST_STEPS} steps at once");
    Stop::undecided(message, span, "make the types of its channels smaller")
}

/// The elements of a finite set.
fn listed(evaluator: &mut Evaluator, set: &Expr) -> Evaluated<Value> {
    match evaluator.value_of(set)? {
        value @ Value::Set(_) => Ok(value),
        Value::Closure(_) => Err(Stop::undecided(
            "this set is infinite, or too large to list",
            set.span(),
            "give the channel a finite type, or restrict the input, as in `c?x:{0..3}`",
        )),
        _ => Err(undefined("this is not a set", set.span())),
    }
}

/// The whole values among some atoms, and the start of one more.
pub fn split<'a>(script: &Script, mut atoms: &'a [Value]) -> (Vec<&'a [Value]>, &'a [Value]) {
    let whole = std::iter::from_fn(|| atoms.split_off(..script.first_value(atoms)?)).collect();
    (whole, atoms)
}

impl Events {
    pub fn new(script: Arc<Script>) -> Self {
        Self { script, all: IndexMap::default(), sets: IndexMap::default() }
    }

    /// The event, with the position of its channel.
    pub fn get(&self, event: EventId) -> (&Value, usize) {
        let (value, channel) = self.all.get_index(event.0 as usize).expect("it was interned");
        (value, *channel)
    }

    pub fn set(&self, set: SetId) -> Arc<EventSet> {
        self.sets[set.0 as usize].clone()
    }

    fn mistake(&self, atoms: &[Value], what: &str, span: Span) -> Stop {
        let event = atoms.iter().map(|atom| self.script.model.show_briefly(atom)).join(".");
        undefined(format!("`{event}` {what}"), span)
    }

    fn channel(&self, atoms: &[Value], span: Span) -> Evaluated<usize> {
        let mut channels = self.script.channels.iter();
        let found = channels.position(|(name, _)| atoms.first() == Some(&Value::Symbol(*name)));
        found.ok_or_else(|| self.mistake(atoms, "is not an event", span))
    }

    pub fn intern(
        &mut self,
        evaluator: &mut Evaluator,
        atoms: &[Value],
        span: Span,
    ) -> Evaluated<EventId> {
        let event = Value::dotted(atoms);
        if let Some(index) = self.all.get_index_of(&event) {
            return Ok(EventId(index as u32));
        }
        let channel = self.channel(atoms, span)?;
        let (types, (values, rest)) =
            (&self.script.channels[channel].1, split(&self.script, &atoms[1..]));
        if values.len() != types.len() || !rest.is_empty() {
            return Err(self.mistake(atoms, "does not have the fields of its channel", span));
        }
        for (value, ty) in values.into_iter().zip(types) {
            let value = Expr::literal(Value::dotted(value), span);
            if !evaluator.truth_of(&Expr::binary(BinaryOp::In, value, ty.clone(), span))? {
                return Err(self.mistake(atoms, "is outside the type of its channel", span));
            }
        }
        Ok(EventId(self.all.insert_full(event, channel).0 as u32))
    }

    /// Without an expression, the set is empty.
    pub fn intern_set(
        &mut self,
        evaluator: &mut Evaluator,
        set: Option<&Expr>,
    ) -> Evaluated<SetId> {
        let value = set.map_or(Ok(Value::set(Vec::new())), |set| listed(evaluator, set))?;
        if let Some(index) = self.sets.get_index_of(&value) {
            return Ok(SetId(index as u32));
        }
        let span = set.map_or(self.script.model.span, Expr::span);
        let events = value.parts().iter().map(|event| self.intern(evaluator, event.atoms(), span));
        let in_order: Vec<_> = events.try_collect()?;
        let set = EventSet { members: in_order.iter().copied().collect(), in_order };
        Ok(SetId(self.sets.insert_full(value, Arc::new(set)).0 as u32))
    }

    /// What an input can take after some atoms: one value, or if `is_last` all that the event lacks.
    pub fn inputs(
        &self,
        evaluator: &mut Evaluator,
        atoms: &[Value],
        input: &Communication,
        is_last: bool,
        span: Span,
    ) -> Evaluated<Vec<Value>> {
        if let Communication::Input { among: Some(set), .. } = input {
            return Ok(listed(evaluator, set)?.parts().to_vec());
        }
        let types = &self.script.channels[self.channel(atoms, span)?].1;
        let (whole, begun) = split(&self.script, &atoms[1..]);
        let Some((next, later)) = types.get(whole.len()..).and_then(<[_]>::split_first) else {
            return Err(self.mistake(atoms, "has no field left for this input", span));
        };
        let next = listed(evaluator, next)?;
        let rests = next.parts().iter().filter_map(|value| value.atoms().strip_prefix(begun));
        if !is_last {
            let first =
                |rest: &[Value]| Some(Value::dotted(&rest[..self.script.first_value(rest)?]));
            return Ok(rests.filter_map(first).unique().collect());
        }
        let mut rests = rests.map(<[_]>::to_vec).collect_vec();
        for ty in later {
            let values = listed(evaluator, ty)?;
            if rests.len() * values.parts().len() > MOST_STEPS {
                return Err(too_many_steps(span));
            }
            let pairs = rests.iter().cartesian_product(values.parts());
            rests = pairs.map(|(rest, value)| [rest, value.atoms()].concat()).collect();
        }
        Ok(rests.iter().map(|rest| Value::dotted(rest)).collect())
    }
}
