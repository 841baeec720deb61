//! The parts of the state that an abstraction follows, and how closely.

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use super::value::{ABOVE, Abstract, BELOW};
use crate::eval::{Domain, Instance};
use crate::extract::naming::{last_word, word};
use crate::model::{Model, Type, Value, VarId};

/// The most values of a cell whose declaration bounds it, and of any other.
const MOST_DECLARED: usize = 128;
const MOST_FOUND: usize = 24;

const LISTING_BUDGET: u64 = 100_000;

/// Records are taken apart to this depth.
pub const DEEPEST_FIELD: usize = 3;
const LARGEST_VALUE: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Exact,
    /// The keys of a map, and the quotes and truths under them.
    Outline,
    Keys,
    /// Whether it is empty, nil or zero.
    Test,
    Dropped,
}

/// A variable, or a field of one.
pub struct Cell {
    pub variable: VarId,
    pub path: Vec<usize>,
    pub name: String,
    ty: Type,
    pub declared: Domain,
    /// The values of its type, if they are few.
    all: Option<Vec<Value>>,
    /// The most values that it may hold.
    capacity: usize,
    /// The integers that are told from their neighbours at [`Level::Test`], sorted.
    marks: Vec<i64>,
    pub level: Level,
    pub values: IndexSet<Abstract, FxBuildHasher>,
}

/// A type without its names.
pub fn plain<'m>(model: &'m Model, mut ty: &'m Type) -> &'m Type {
    for _ in 0..=model.types.len() {
        let Type::Named(named) = ty else { break };
        ty = &model.types[*named].base;
    }
    ty
}

/// The values of a type, if they are at most `most`.
pub fn few_values(instance: &Instance, ty: &Type, most: usize) -> Option<Vec<Value>> {
    let is_large = |ty: &Type| {
        matches!(
            ty,
            Type::Seq { .. } | Type::Map { .. } | Type::Real | Type::Any | Type::Function { .. }
        )
    };
    (!instance.model().type_includes(ty, is_large)).then_some(())?;
    let (values, is_complete) = instance.default_values_within(ty, LISTING_BUDGET);
    (is_complete && values.len() <= most).then_some(values)
}

pub fn cells(instance: &Instance, variables: &[VarId], marks: &[i64]) -> Vec<Cell> {
    let (model, mut cells) = (instance.model(), Vec::new());
    for &variable in variables {
        let own = &model.variables[variable];
        let mut pending =
            vec![(Vec::new(), own.name.to_string(), &own.ty, instance.declared_domain(variable))];
        while let Some((path, name, ty, declared)) = pending.pop() {
            if let Type::Record(record) = plain(model, ty)
                && path.len() < DEEPEST_FIELD
            {
                for (index, field) in model.records[*record].fields.iter().enumerate().rev() {
                    let path = path.iter().copied().chain([index]).collect();
                    pending.push((
                        path,
                        format!("{name}.{}", field.name),
                        &field.ty,
                        declared.part(index),
                    ));
                }
                continue;
            }
            let (all, ty) = (few_values(instance, ty, MOST_DECLARED), plain(model, ty).clone());
            let (marks, values) = (marks.to_vec(), IndexSet::default());
            let is_bounded = declared.size() <= MOST_DECLARED as f64 || all.is_some();
            cells.push(Cell {
                capacity: if is_bounded { MOST_DECLARED } else { MOST_FOUND },
                variable,
                path,
                name,
                ty,
                declared,
                all,
                marks,
                level: Level::Exact,
                values,
            });
        }
    }
    cells
}

impl Cell {
    pub fn coarsen(&mut self) {
        self.values.clear();
        self.level = match self.level {
            Level::Exact => Level::Outline,
            Level::Outline => Level::Keys,
            Level::Keys => Level::Test,
            Level::Test | Level::Dropped => Level::Dropped,
        };
    }

    pub fn is_overfull(&self) -> bool {
        self.values.len() > self.capacity
    }

    /// The values of the cell that cover a value. There are none if it breaks the declaration, and
    /// there is no answer if the cell must be coarser to hold it.
    pub fn classes(&self, model: &Model, value: &Abstract) -> Option<Vec<Abstract>> {
        if value.known().is_some_and(|value| !self.declared.contains(value)) {
            return Some(Vec::new());
        }
        let possible = |all: Vec<Abstract>| {
            all.into_iter().filter(|it| it.equals(value) != Some(false)).collect()
        };
        match self.level {
            Level::Exact => match value {
                Abstract::Known(known) => {
                    (size(known) <= LARGEST_VALUE).then(|| vec![value.clone()])
                }
                _ => Some(possible(self.listed(value)?.into_iter().map(Abstract::Known).collect())),
            },
            Level::Outline | Level::Keys => {
                let (is_map, mut entries) =
                    value.as_keyed().filter(|_| self.has_keys(model) == Some(true))?;
                for value in entries.values_mut() {
                    *value = if self.level == Level::Keys { Abstract::Any } else { outline(value) };
                }
                Some(vec![Abstract::keyed(is_map, entries)])
            }
            Level::Test => self.tests(model).map(possible),
            Level::Dropped => Some(vec![Abstract::Any]),
        }
    }

    /// For a set or a map, whether it is made of pairs.
    pub fn has_keys(&self, model: &Model) -> Option<bool> {
        match &self.ty {
            Type::Set { element, .. } => Some(matches!(plain(model, element), Type::Tuple(_))),
            Type::Map { .. } => Some(true),
            _ => None,
        }
    }

    fn hull(&self) -> (i64, i64) {
        let (low, high) = self.declared.hull();
        let least = if let Type::Int { least } = self.ty { least } else { None };
        (low.max(least).unwrap_or(BELOW), high.unwrap_or(ABOVE))
    }

    fn listed(&self, value: &Abstract) -> Option<Vec<Value>> {
        let all = match (&self.declared, &self.ty) {
            (Domain::Values(values), _) => values.to_vec(),
            (_, Type::Int { .. }) => {
                let (own, given) = (self.hull(), value.range().unwrap_or((BELOW, ABOVE)));
                let (low, high) = (own.0.max(given.0), own.1.min(given.1));
                (high.saturating_sub(low) < MOST_DECLARED as i64)
                    .then(|| (low..=high).map(Value::Int).collect())?
            }
            _ => self.all.clone()?,
        };
        Some(all.into_iter().filter(|it| self.declared.contains(it)).collect())
    }

    fn tests(&self, model: &Model) -> Option<Vec<Abstract>> {
        let or_filled = |empty| Some(vec![Abstract::Known(empty), Abstract::Filled]);
        match &self.ty {
            Type::Set { .. } => or_filled(Value::Set(Vec::new().into())),
            Type::Seq { .. } => or_filled(Value::Seq(Vec::new().into())),
            Type::Map { .. } => or_filled(Value::Map(Vec::new().into())),
            Type::Union(members) if members.iter().any(|it| *plain(model, it) == Type::Nil) => {
                Some(vec![Abstract::Known(Value::Nil), Abstract::Present])
            }
            Type::Int { .. } => {
                let (low, high) = self.hull();
                let starts = self.marks.iter().flat_map(|mark| [*mark, mark + 1]).dedup();
                let starts = [low]
                    .into_iter()
                    .chain(starts.filter(|it| low < *it && *it <= high))
                    .collect_vec();
                let ends = starts[1..].iter().map(|next| next - 1).chain([high]);
                Some(
                    starts
                        .iter()
                        .zip(ends)
                        .map(|(low, high)| Abstract::between(*low, high))
                        .collect(),
                )
            }
            _ => None,
        }
    }

    /// What the header says is kept of it.
    pub fn summary(&self) -> String {
        let name = &self.name;
        match (self.level, &self.ty) {
            (Level::Outline, _) => format!("the keys of {name} and the quotes under them"),
            (Level::Keys, _) => format!("the keys of {name}"),
            (Level::Test, Type::Int { .. }) => {
                format!("how {name} compares with {}", self.marks.iter().join(", "))
            }
            (Level::Test, Type::Union(_)) => format!("whether {name} is nil"),
            (Level::Test, _) => format!("whether {name} is empty"),
            _ => name.clone(),
        }
    }

    /// One of its values as a part of a name, and in the specification's notation.
    pub fn describe(
        &self,
        instance: &Instance,
        value: &Abstract,
        is_alone: bool,
    ) -> (String, String) {
        let (name, (word, text)) = (last_word(&self.name), describe(instance, value));
        let word = match value {
            Abstract::Known(Value::Bool(false)) => format!("not_{name}"),
            Abstract::Known(Value::Bool(true)) => {
                format!("{}{name}", if is_alone { "is_" } else { "" })
            }
            Abstract::Known(Value::Int(_)) => format!("{name}_{word}"),
            Abstract::Known(Value::Symbol(_)) => word,
            _ if is_alone => word,
            _ => format!("{name}_{word}"),
        };
        (word, format!("{name} = {text}"))
    }
}

/// A value as a part of a name, and in the specification's notation.
pub fn describe(instance: &Instance, value: &Abstract) -> (String, String) {
    let model = instance.model();
    let both = |text: &str| (text.replace(' ', "_").replace('-', "minus_"), text.to_owned());
    let list = |parts: Vec<(String, String)>, open, close| {
        let (words, texts): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        (words.join("_"), format!("{open}{}{close}", texts.join(", ")))
    };
    match value {
        Abstract::Known(known) => {
            let parts = known
                .parts()
                .iter()
                .flat_map(|part| part.as_pair().map_or(vec![part], |(a, b)| vec![a, b]));
            let word = match (value.is_filled(), known.as_string()) {
                (Some(false), _) => "empty".into(),
                (Some(true), None) => {
                    format!("has_{}", parts.map(|part| word(instance, part)).join("_"))
                }
                _ => word(instance, known),
            };
            (word, model.show_briefly(known))
        }
        Abstract::Between(BELOW, ABOVE)
        | Abstract::Any
        | Abstract::Cell(_)
        | Abstract::Having(..) => ("unknown".into(), "?".into()),
        Abstract::Between(BELOW, -1) => both("negative"),
        Abstract::Between(1, ABOVE) => both("positive"),
        Abstract::Between(BELOW, high) => both(&format!("at most {high}")),
        Abstract::Between(low, ABOVE) => both(&format!("at least {low}")),
        Abstract::Between(low, high) => both(&format!("from {low} to {high}")),
        Abstract::Filled => both("not empty"),
        Abstract::Present => both("not nil"),
        Abstract::Parts(_, parts) => {
            list(parts.iter().map(|part| describe(instance, part)).collect(), "(", ")")
        }
        Abstract::Keyed(_, entries) => {
            let entry = |(key, value): (&Value, &Abstract)| {
                let (own, text) = describe(instance, value);
                let own = if *value == Abstract::Any { String::new() } else { format!("_{own}") };
                (word(instance, key) + &own, format!("{} |-> {text}", model.show_briefly(key)))
            };
            let (word, text) = list(entries.iter().map(entry).collect(), "{", "}");
            (format!("has_{word}"), text)
        }
    }
}

fn outline(value: &Abstract) -> Abstract {
    match (value, value.as_parts()) {
        (Abstract::Known(Value::Bool(_) | Value::Symbol(_) | Value::Nil), _) => value.clone(),
        (_, Some((record, parts))) => Abstract::parts(record, parts.iter().map(outline).collect()),
        _ => Abstract::Any,
    }
}

pub fn size(value: &Value) -> usize {
    1 + value.parts().iter().map(size).sum::<usize>()
}
