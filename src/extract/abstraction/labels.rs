//! Which arguments and results the labels of an abstraction show.

use std::collections::{BTreeSet, HashSet};

use itertools::Itertools;

use super::cell::{few_values, size};
use crate::eval::{Instance, guard_of};
use crate::lts::{Label, Segment};
use crate::model::{Action, BinaryOp, ExprKind, Role, Value, VarId};

/// Up to this many lists of arguments are analysed one by one.
const MOST_APART: usize = 64;
const MOST_RESULTS: usize = 24;

/// Past this many parts in all its labels, an action's arguments are left out.
const MOST_PARTS: usize = 1_200;

/// The labels of one action.
pub struct Labelling {
    pub arguments: Vec<Vec<Value>>,
    /// Whether no other arguments are possible.
    pub is_complete: bool,
    pub hides_arguments: bool,
    /// Those that stand for an unknown result. Absent if labels do not show results.
    pub results: Option<Vec<Vec<Value>>>,
    pub has_all_results: bool,
}

impl Labelling {
    /// `seen` has the arguments and results of the steps of a sample.
    pub fn new(instance: &Instance, action: &Action, seen: &BTreeSet<Vec<Value>>) -> Self {
        let (model, arity) = (instance.model(), action.parameters.len());
        let lists =
            action.parameters.iter().map(|id| match declared_values(instance, action, *id) {
                Some(values) => (values, true),
                None => (instance.label_values(*id), false),
            });
        let (lists, are_complete): (Vec<_>, Vec<_>) = lists.unzip();
        let declared = combinations(lists, MOST_APART);
        let is_complete = declared.is_some() && are_complete.into_iter().all(|it| it);
        let found = seen.iter().filter_map(|values| values.get(..arity)).map(<[Value]>::to_vec);
        let arguments = declared.into_iter().flatten().chain(found).sorted().dedup().collect_vec();
        let lists = action
            .results
            .iter()
            .map(|id| few_values(instance, &model.variables[*id].ty, MOST_RESULTS));
        let declared =
            lists.collect::<Option<Vec<_>>>().and_then(|lists| combinations(lists, MOST_RESULTS));
        let found = seen
            .iter()
            .filter(|values| values.len() > arity)
            .map(|values| values[arity..].to_vec());
        let has_all_results = declared.is_some();
        let results = declared.unwrap_or_else(|| found.sorted().dedup().collect());
        let parts = |lists: &[Vec<Value>]| lists.iter().flatten().map(size).sum::<usize>();
        let shows_results =
            (1..=MOST_RESULTS).contains(&results.len()) && parts(&results) <= MOST_PARTS / 10;
        let mut this = Self {
            arguments,
            is_complete,
            hides_arguments: false,
            results: shows_results.then_some(results),
            has_all_results,
        };
        if this.arguments.is_empty() && !is_complete || parts(&this.arguments) > MOST_PARTS {
            this.hide_arguments();
        }
        this
    }

    pub fn hide_arguments(&mut self) {
        (self.arguments, self.hides_arguments, self.results) = (vec![Vec::new()], true, None);
    }

    /// Whether the arguments are analysed as values, or else as unknown.
    pub fn is_apart(&self) -> bool {
        !self.hides_arguments && self.arguments.len() <= 2 * MOST_APART
    }
}

fn combinations(lists: Vec<Vec<Value>>, most: usize) -> Option<Vec<Vec<Value>>> {
    let count: f64 = lists.iter().map(|list| list.len() as f64).product();
    (count <= most as f64).then(|| lists.into_iter().multi_cartesian_product().collect())
}

/// All the values that a parameter can have, by its type or by a guard that no state affects.
fn declared_values(instance: &Instance, action: &Action, parameter: VarId) -> Option<Vec<Value>> {
    let (model, guard) = (instance.model(), guard_of(action));
    let is_varying =
        |id: VarId| matches!(model.variables[id].role, Role::State) || instance.is_varying(id);
    let sets = guard.iter().filter_map(|conjunct| match conjunct.kind() {
        ExprKind::Binary(BinaryOp::In, element, set)
            if element.as_variable() == Some(parameter) =>
        {
            Some(set)
        }
        _ => None,
    });
    let mut sets = model.variables[parameter].domain.iter().chain(sets).filter(|set| {
        !action.parameters.iter().any(|id| set.mentions(*id))
            && !model.footprint([*set]).reads.into_iter().any(is_varying)
    });
    let listed = sets.find_map(|set| match instance.evaluator().value_of(set) {
        Ok(Value::Set(elements)) => Some(elements.to_vec()),
        _ => None,
    });
    listed.or_else(|| few_values(instance, &model.variables[parameter].ty, MOST_APART))
}

/// The labels of a specification that an abstraction answers for.
#[derive(Default)]
pub struct Coverage {
    /// Labels that stand for all that they start.
    pub(super) stems: HashSet<Label>,
    /// The actions of which only the `listed` labels are covered.
    pub(super) partial: HashSet<Segment>,
    pub(super) listed: HashSet<Label>,
}

impl Coverage {
    /// What a label of the specification is in the abstraction, if it is covered.
    pub fn written(&self, label: &Label) -> Option<Label> {
        let is_covered = !self.partial.contains(&label.0[0]) || self.listed.contains(label);
        label
            .prefixes()
            .find(|it| self.stems.contains(it))
            .or_else(|| is_covered.then(|| label.clone()))
    }
}
