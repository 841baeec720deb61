//! How the labels of a machine read in terms of the machine that it refines.

use itertools::Itertools;
use ustr::Ustr;

use super::Instance;
use crate::lts::{Label, Segment};
use crate::model::{Action, Machine, Model};

/// Two machines are compared on the abstract actions, with the parameters that both have.
pub struct Correspondence<'c> {
    abstraction: &'c Instance,
    concrete: &'c Instance,
    /// For each abstract action, the first of those that one concrete action merges with it.
    representatives: Vec<usize>,
    /// For each representative, the parameters that are shown, and whether the results are.
    shown: Vec<(Vec<Ustr>, bool)>,
}

impl Model {
    /// The model of the machine that this one refines, within the same bounds as far as they apply.
    pub fn abstraction(&self) -> Option<Model> {
        let machine = self.machine.as_ref()?;
        let (mut model, abstraction) = (self.clone(), machine.abstraction.as_deref()?);
        for action in &machine.actions {
            let inherited =
                action.refines.iter().flat_map(|refined| &abstraction.actions[*refined].parameters);
            for (own, inherited) in action.parameters.iter().cartesian_product(inherited) {
                if self.variables[*own].name == self.variables[*inherited].name {
                    model.variables[*inherited].domain = self.variables[*own].domain.clone();
                }
            }
        }
        (model.bounds.constraint, model.bounds.finished) = (None, None);
        Some(Model { name: abstraction.name, machine: Some(abstraction.clone()), ..model })
    }
}

impl<'c> Correspondence<'c> {
    /// `abstraction` is an instance of what [`Model::abstraction`] gives for `concrete`.
    pub fn new(abstraction: &'c Instance, concrete: &'c Instance) -> Self {
        let (coarse, fine) = (actions(abstraction), actions(concrete));
        let mut representatives = (0..coarse.len()).collect_vec();
        for action in fine {
            let merged =
                action.refines.iter().map(|refined| representatives[*refined]).collect_vec();
            let first = merged.iter().min().copied().unwrap_or(0);
            representatives.iter_mut().filter(|it| merged.contains(it)).for_each(|it| *it = first);
        }
        let shown = (0..coarse.len()).map(|index| {
            let own = coarse
                .iter()
                .zip(&representatives)
                .filter(|(_, it)| **it == index)
                .map(|(action, _)| action);
            let group =
                own.chain(fine.iter().filter(|action| {
                    action.refines.iter().any(|it| representatives[*it] == index)
                }))
                .collect_vec();
            let is_common = |name: &Ustr| {
                group.iter().all(|action| parameters(concrete, action).contains(name))
            };
            (
                parameters(concrete, &coarse[index]).filter(is_common).collect(),
                group.iter().map(|action| action.results.len()).all_equal(),
            )
        });
        Self { abstraction, concrete, shown: shown.collect(), representatives }
    }

    pub fn of_abstract(&self, label: &Label) -> Option<Label> {
        let index = self.abstraction.action_of(label)?;
        Some(self.shown_as(index, self.abstraction, index, label))
    }

    /// A new action is hidden.
    pub fn of_concrete(&self, label: &Label) -> Option<Label> {
        let index = self.concrete.action_of(label)?;
        Some(self.shown_as(
            *actions(self.concrete)[index].refines.first()?,
            self.concrete,
            index,
            label,
        ))
    }

    fn shown_as(&self, refined: usize, instance: &Instance, index: usize, label: &Label) -> Label {
        let (representative, action) = (self.representatives[refined], &actions(instance)[index]);
        let ((names, has_results), values) =
            (&self.shown[representative], instance.labeller.split(&label.0[1..]));
        let arguments = names.iter().filter_map(|name| {
            values.get(parameters(instance, action).position(|other| other == *name)?)
        });
        let results = values.iter().skip(action.parameters.len()).filter(|_| *has_results);
        let mut shown = self.abstraction.labeller.action(representative, []);
        shown
            .0
            .extend(arguments.chain(results).flat_map(|value: &&[Segment]| value.iter().copied()));
        shown
    }
}

fn actions(instance: &Instance) -> &[Action] {
    instance.model().machine.as_ref().map_or(&[], |machine: &Machine| &machine.actions)
}

fn parameters<'a>(instance: &'a Instance, action: &'a Action) -> impl Iterator<Item = Ustr> + 'a {
    action.parameters.iter().map(|parameter| instance.model().variables[*parameter].name)
}
