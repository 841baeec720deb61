//! Names for processes and their states, from the specification's variables and values.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::local::Values;
use super::network::{KEY_NAMES, Place, Role};
use super::partition::Share;
use super::rules::Rules;
use crate::eval::Instance;
use crate::ground::{Kind, Part, Slot};
use crate::lts::{Segment, StateId};
use crate::model::Value;

pub(super) const LONGEST_NAME: usize = 36;

/// Classes of more states than this are numbered.
const MOST_DESCRIBED: usize = 200;

pub(super) struct Naming<'a> {
    instance: &'a Instance,
    rules: &'a Rules,
    slots: Vec<&'a Slot>,
    pub keys: Vec<Segment>,
    pub places: Vec<Place>,
    /// What each slot is called within the process.
    pub aliases: Vec<String>,
}

/// The last part of a variable's name, as in `status` for ``M`tasks.status``.
pub(super) fn last_word(name: &str) -> &str {
    name.rsplit(['.', '`']).next().unwrap_or(name)
}

/// A value as a part of a name.
pub(super) fn word(instance: &Instance, value: &Value) -> String {
    match value {
        Value::Symbol(name) => name.to_string(),
        _ => instance.labeller.value(value).to_string().replace('-', "minus_"),
    }
}

impl<'a> Naming<'a> {
    pub fn new(instance: &'a Instance, rules: &'a Rules, share: &Share) -> Self {
        let slots = share.slots.iter().map(|slot| &rules.slots[slot.index()]).collect_vec();
        let mut keys = Vec::new();
        let mut place = |slot: &&Slot| {
            let own = slot.keys.iter().flat_map(leaves);
            let own = own.filter_map(|key| instance.labeller.value(key).0.last().copied());
            let position = |key| {
                keys.iter().position(|other| *other == key).unwrap_or_else(|| {
                    keys.push(key);
                    keys.len() - 1
                })
            };
            Place { name: slot.array.clone(), keys: own.map(position).collect() }
        };
        let places = slots.iter().map(&mut place).collect_vec();
        let stem = |slot: &Slot| match (slot.part, slot.array.rsplit_once('.')) {
            (Part::Defined, Some((map, _))) => format!("in_{}", last_word(map)),
            (Part::Length | Part::Tag, Some((whole, part))) => {
                format!("{}_{part}", last_word(whole))
            }
            (Part::Member, _) => format!("in_{}", last_word(&slot.array)),
            _ => last_word(&slot.array).to_owned(),
        };
        let stems = slots.iter().map(|slot| stem(slot)).collect_vec();
        let alias = |(index, stem): (usize, &String)| {
            let letters = places[index].keys.iter().map(|key| KEY_NAMES.get(*key).copied());
            let letters = letters.collect::<Option<String>>().filter(|it| !it.is_empty());
            let ordinal = stems[..=index].iter().filter(|other| *other == stem).count();
            match letters.filter(|_| share.role != Role::Variable) {
                _ if stems.iter().filter(|other| *other == stem).count() == 1 => stem.clone(),
                Some(letters) if stems.iter().all_equal() && slots[index].kind == Kind::Atom => {
                    letters
                }
                Some(letters) => format!("{stem}_{letters}"),
                None => format!("{stem}{ordinal}"),
            }
        };
        let aliases = stems.iter().enumerate().map(alias).collect();
        Self { instance, rules, slots, keys, places, aliases }
    }

    /// The variables that it follows.
    pub fn variables(&self) -> String {
        let stem = |slot: &&'a Slot| match slot.part {
            Part::Value | Part::Member => last_word(&slot.array),
            _ => last_word(slot.array.rsplit_once('.').map_or("", |(whole, _)| whole)),
        };
        self.slots.iter().map(stem).unique().take(2).join("_")
    }

    fn value(&self, position: usize, value: i32) -> Value {
        self.rules.terms.value(self.slots[position].kind, value)
    }

    /// That a slot has, or if not `is_so` lacks, a value.
    fn phrase(&self, position: usize, value: i32, is_so: bool, is_alone: bool) -> String {
        let (slot, alias) = (self.slots[position], &self.aliases[position]);
        let (word, not) =
            (word(self.instance, &self.value(position, value)), if is_so { "" } else { "not_" });
        let is_only_atom = self.slots.iter().filter(|slot| slot.kind == Kind::Atom).count() == 1;
        match slot.kind {
            Kind::Bool if (value != 0) != is_so => format!("not_{alias}"),
            Kind::Bool if is_alone && slot.part == Part::Value => format!("is_{alias}"),
            Kind::Bool => alias.clone(),
            Kind::Atom if is_only_atom => format!("{not}{word}"),
            _ => format!("{alias}_{not}{word}"),
        }
    }

    /// The name of a state that is told from all others, and its meaning if it has no name.
    pub fn state(&self, values: &Values) -> (String, String) {
        let Some(values) = values else { return ("start".into(), String::new()) };
        let phrase = |(position, value): (usize, &i32)| {
            self.phrase(position, *value, true, values.len() == 1)
        };
        let name = values.iter().enumerate().map(phrase).join("_");
        if name.len() <= LONGEST_NAME {
            return (name, String::new());
        }
        (String::new(), self.meaning(values))
    }

    pub fn meaning(&self, values: &[i32]) -> String {
        let model = self.instance.model();
        let show = |(position, value): (usize, &i32)| {
            format!(
                "{} = {}",
                self.aliases[position],
                model.show_briefly(&self.value(position, *value))
            )
        };
        values.iter().enumerate().map(show).join(", ")
    }

    /// The names of classes of states. Each says no more than tells its class from the others.
    pub fn classes(&self, states: &[Values], classes: &[StateId], count: usize) -> Vec<String> {
        let name = |class| {
            self.class(states, classes, class as StateId).filter(|it| it.len() <= LONGEST_NAME)
        };
        let names =
            (0..count).map(|class| (states.len() <= MOST_DESCRIBED).then(|| name(class)).flatten());
        let names = names.collect_vec();
        let rest = match &names.iter().flatten().collect_vec()[..] {
            [other] if count == 2 && !other.contains("not_") && !other.starts_with("neither") => {
                format!("not_{other}")
            }
            named if named.len() + 1 == count => "otherwise".into(),
            _ => String::new(),
        };
        names.into_iter().map(|name| name.unwrap_or_else(|| rest.clone())).collect()
    }

    fn class(&self, states: &[Values], classes: &[StateId], class: StateId) -> Option<String> {
        let states =
            states.iter().zip(classes).filter_map(|(values, it)| Some((values.as_ref()?, *it)));
        let (inside, outside): (Vec<_>, Vec<_>) = states.partition(|(_, other)| *other == class);
        if inside.is_empty() {
            return Some("start".into());
        }
        let column = |all: &[(&Vec<i32>, StateId)], at: usize| -> BTreeSet<i32> {
            all.iter().map(|(values, _)| values[at]).collect()
        };
        let mut tests = (0..self.slots.len()).map(|at| (at, column(&inside, at))).collect_vec();
        let tells = |tests: &[(usize, BTreeSet<i32>)]| {
            outside
                .iter()
                .all(|(values, _)| tests.iter().any(|(at, own)| !own.contains(&values[*at])))
        };
        tells(&tests).then_some(())?;
        for position in (0..tests.len()).rev() {
            let test = tests.remove(position);
            if !tells(&tests) {
                tests.insert(position, test);
            }
        }
        let phrase = |(at, own): &(usize, BTreeSet<i32>)| {
            let others = column(&outside, *at).difference(own).copied().collect_vec();
            let say = |value: &i32, is_so| self.phrase(*at, *value, is_so, tests.len() == 1);
            match &others[..] {
                [other] if own.len() > 1 => say(other, false),
                _ => own.iter().map(|value| say(value, true)).join("_or_"),
            }
        };
        let phrases = tests.iter().map(phrase).collect_vec();
        let tail = |(phrase, (at, _)): (&String, &(usize, _))| {
            phrase.strip_prefix(&self.aliases[*at]).map(str::to_owned)
        };
        let shared = phrases.iter().zip(&tests).map(tail).all_equal_value().ok().flatten();
        Some(
            match shared
                .filter(|tail| tests.len() == 2 && self.slots.len() == 2 && !tail.is_empty())
            {
                Some(tail) => tail
                    .strip_prefix("_not")
                    .map_or(format!("both{tail}"), |it| format!("neither{it}")),
                None => phrases.join("_"),
            },
        )
    }
}

fn leaves(value: &Value) -> Vec<&Value> {
    match value {
        Value::Tuple(parts) | Value::Record(_, parts) => parts.iter().flat_map(leaves).collect(),
        _ => vec![value],
    }
}
