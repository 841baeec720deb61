//! Actions and values as labels. The encoding is injective and prefix-free; `docs/labels.md` fixes it.

use std::collections::{BTreeSet, HashSet};

use itertools::Itertools;
use rustc_hash::FxHashMap;
use ustr::Ustr;

use super::universe::Universe;
use crate::lts::{Label, Labels, Segment};
use crate::model::{ExprKind, RecordId, Type, Value};

/// The segments that announce a kind of value. No name may be spelt as one of them.
const MARKERS: &[&str] = &[
    "true", "false", "nil", "unit", "big", "ratio", "char", "text", "token", "pair", "tuple",
    "setOf", "seqOf", "mapOf", "symbolic", "quote",
];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Named {
    Symbol,
    Token(Value),
    Record(RecordId),
    Action(usize),
}

pub struct Labeller {
    symbols: FxHashMap<Ustr, Ustr>,
    others: FxHashMap<Named, Ustr>,
    /// The number of fields of each record, by its segment.
    arities: FxHashMap<Ustr, usize>,
}

impl Labeller {
    pub(super) fn new(universe: &Universe) -> Labeller {
        let model = &*universe.model;
        let mut values = BTreeSet::new();
        let mut add_symbols = |value: &Value| {
            let mut pending = vec![value];
            while let Some(value) = pending.pop() {
                if let Value::Symbol(name) = value {
                    values.insert((*name, Named::Symbol));
                }
                pending.extend(value.parts());
            }
        };
        universe.carriers.iter().flat_map(|elements| elements.iter()).for_each(&mut add_symbols);
        model.reach(model.roots(), |expr| {
            if let ExprKind::Literal(value) = expr.kind() {
                add_symbols(value);
            }
        });
        let mut types = model.variables.values().map(|variable| &variable.ty).collect_vec();
        let mut seen = HashSet::new();
        while let Some(ty) = types.pop() {
            if let Type::Symbol(name) = ty {
                values.insert((*name, Named::Symbol));
            }
            types.extend(model.type_parts(ty).into_iter().filter(|part| seen.insert(*part)));
        }
        values.extend(
            universe
                .defaults()
                .token_names
                .iter()
                .map(|(token, name)| (*name, Named::Token(token.clone()))),
        );
        values.extend(model.records.iter().map(|(id, record)| (record.name, Named::Record(id))));
        let actions = model.machine.iter().flat_map(|machine| machine.actions.iter().enumerate());
        let actions = actions.map(|(index, action)| (action.name, Named::Action(index))).collect();

        let mut labeller = Labeller {
            symbols: FxHashMap::default(),
            others: FxHashMap::default(),
            arities: FxHashMap::default(),
        };
        labeller.spell(values, MARKERS);
        labeller.spell(actions, &Labels::RESERVED);
        labeller.arities = model
            .records
            .iter()
            .map(|(id, record)| (labeller.others[&Named::Record(id)], record.fields.len()))
            .collect();
        labeller
    }

    /// Gives each name a segment of its own. Where several would share one, the name that is
    /// already spelt that way keeps it, and the others take their exact spelling.
    fn spell(&mut self, names: BTreeSet<(Ustr, Named)>, reserved: &[&str]) {
        let mut taken: HashSet<String> =
            reserved.iter().chain(Label::KEYWORDS).map(|word| word.to_string()).collect();
        let rank = |(name, named): &(Ustr, Named)| {
            (matches!(named, Named::Record(_)), plain(name) != name.as_str())
        };
        let is_word = |text: &str| reserved.contains(&text) || Label::KEYWORDS.contains(&text);
        for (name, named) in names.into_iter().sorted_by_key(rank) {
            let mut segment = plain(&name);
            if taken.contains(&segment) && !is_word(&segment) {
                segment = exact(&name);
            }
            while !taken.insert(segment.clone()) {
                segment.push('_');
            }
            match named {
                Named::Symbol => self.symbols.insert(name, segment.as_str().into()),
                _ => self.others.insert(named, segment.as_str().into()),
            };
        }
    }

    /// The label of an action, by its position in the machine, with its arguments and results.
    pub fn action<'a>(&self, action: usize, values: impl IntoIterator<Item = &'a Value>) -> Label {
        self.extended(
            Label([Segment::Name(self.others[&Named::Action(action)])].into_iter().collect()),
            values,
        )
    }

    pub fn extended<'a>(
        &self,
        mut label: Label,
        values: impl IntoIterator<Item = &'a Value>,
    ) -> Label {
        values.into_iter().for_each(|value| self.encode(value, &mut label));
        label
    }

    /// The segments of one value.
    pub fn value(&self, value: &Value) -> Label {
        self.extended(Label::default(), [value])
    }

    /// Takes apart the segments of several values.
    pub fn split<'a>(&self, mut segments: &'a [Segment]) -> Vec<&'a [Segment]> {
        let values = std::iter::from_fn(|| {
            segments.split_off(..self.length(segments)).filter(|value| !value.is_empty())
        });
        values.collect()
    }

    /// The value that some segments encode. Functions kept as expressions cannot be read back.
    pub fn decode(&self, segments: &[Segment]) -> Option<Value> {
        let name = match segments.first()? {
            Segment::Number(number) => return Some(Value::Int((*number).into())),
            Segment::Name(name) => name,
        };
        let parts = |from: usize| -> Option<Vec<Value>> {
            self.split(segments.get(from..)?).into_iter().map(|part| self.decode(part)).collect()
        };
        let text = || inexact(&segments.get(1)?.to_string());
        Some(match name.as_str() {
            "unit" => Value::Unit,
            "nil" => Value::Nil,
            "true" | "false" => Value::Bool(*name == "true"),
            "big" => Value::integer(text()?.replace('m', "-").parse().ok()?),
            "ratio" => {
                let (above, below) = parts(1)?.iter().flat_map(Value::as_number).collect_tuple()?;
                Value::number((!below.is_zero()).then(|| above / below)?)
            }
            "char" => Value::Char(text()?.chars().next()?),
            "text" => Value::string(&text()?),
            "quote" => Value::Symbol(text()?.as_str().into()),
            "token" => Value::Token(parts(1)?.pop()?.into()),
            "pair" => Value::Tuple(parts(1)?.into()),
            "tuple" => Value::Tuple(parts(2)?.into()),
            "seqOf" => Value::Seq(parts(2)?.into()),
            "setOf" => Value::set(parts(2)?),
            "mapOf" => {
                let entries = parts(2)?.into_iter().tuples().map(|(a, b)| Value::pair(a, b));
                Value::Map(entries.sorted().collect())
            }
            _ if let Some((symbol, _)) = self.symbols.iter().find(|it| it.1 == name) => {
                Value::Symbol(*symbol)
            }
            _ => self.others.iter().filter(|it| it.1 == name).find_map(|it| match it.0 {
                Named::Token(token) => Some(token.clone()),
                Named::Record(id) => Some(Value::Record(*id, parts(1)?.into())),
                Named::Symbol | Named::Action(_) => None,
            })?,
        })
    }

    /// How many of the segments encode the first value.
    fn length(&self, segments: &[Segment]) -> usize {
        let (mut length, mut values_left) = (0, 1);
        while values_left > 0 && length < segments.len() {
            let count = if let Some(Segment::Number(count)) = segments.get(length + 1) {
                (*count).max(0) as usize
            } else {
                0
            };
            let (own, inside) = match segments[length] {
                Segment::Number(_) => (1, 0),
                Segment::Name(name) => match name.as_str() {
                    "big" | "char" | "text" | "quote" => (2, 0),
                    "ratio" | "pair" => (1, 2),
                    "token" => (1, 1),
                    "tuple" | "setOf" | "seqOf" => (2, count),
                    "mapOf" => (2, 2 * count),
                    "symbolic" => (2, 1),
                    _ => (1, self.arities.get(&name).copied().unwrap_or(0)),
                },
            };
            (length, values_left) = (length + own, values_left - 1 + inside);
        }
        length.min(segments.len())
    }

    fn encode(&self, value: &Value, label: &mut Label) {
        let name = |text: &str| Segment::Name(text.into());
        let counted = |marker| [name(marker), Segment::Number(value.parts().len() as i32)];
        match value {
            Value::Unit => label.0.push(name("unit")),
            Value::Nil => label.0.push(name("nil")),
            Value::Bool(truth) => label.0.push(name(if *truth { "true" } else { "false" })),
            // FSP writes a negative number as a negated one, so the least has no literal.
            Value::Int(integer) if integer.unsigned_abs() <= i32::MAX as u64 => {
                label.0.push(Segment::Number(*integer as i32))
            }
            Value::Big(number) if !number.is_int() => {
                label.0.push(name("ratio"));
                self.encode(&Value::integer(number.numerator().clone()), label);
                self.encode(&Value::integer(number.denominator().clone().into()), label);
            }
            Value::Int(_) | Value::Big(_) => {
                let digits = value.as_number().unwrap_or_default().to_string().replace('-', "m");
                label.0.extend([name("big"), name(&format!("_{digits}"))]);
            }
            Value::Char(character) => {
                label.0.extend([name("char"), name(&exact(&character.to_string()))])
            }
            Value::Symbol(symbol) => match self.symbols.get(symbol) {
                Some(segment) => label.0.push(Segment::Name(*segment)),
                None => label.0.extend([name("quote"), name(&exact(symbol))]),
            },
            Value::Token(_)
                if let Some(segment) = self.others.get(&Named::Token(value.clone())) =>
            {
                label.0.push(Segment::Name(*segment));
            }
            Value::Seq(_) if let Some(text) = value.as_string() => {
                label.0.extend([name("text"), name(&exact(&text))])
            }
            Value::Token(_) | Value::Tuple(_) | Value::Record(..) | Value::Seq(_) => {
                match value {
                    Value::Token(_) => label.0.push(name("token")),
                    Value::Tuple(parts) if parts.len() == 2 => label.0.push(name("pair")),
                    Value::Tuple(_) => label.0.extend(counted("tuple")),
                    Value::Record(id, _) => {
                        label.0.push(Segment::Name(self.others[&Named::Record(*id)]))
                    }
                    _ => label.0.extend(counted("seqOf")),
                }
                value.parts().iter().for_each(|part| self.encode(part, label));
            }
            // Sorting by label keeps the order independent of how the specification is arranged.
            Value::Set(elements) => {
                label.0.extend(counted("setOf"));
                label.0.extend(
                    elements
                        .iter()
                        .map(|element| self.value(element))
                        .sorted()
                        .flat_map(|part| part.0),
                );
            }
            Value::Map(entries) => {
                label.0.extend(counted("mapOf"));
                let entries =
                    entries.iter().map(|entry| self.extended(Label::default(), entry.parts()));
                label.0.extend(entries.sorted().flat_map(|entry| entry.0));
            }
            Value::Closure(closure) => {
                label
                    .0
                    .extend([name("symbolic"), Segment::Number(closure.expr.span().start as i32)]);
                self.encode(
                    &Value::Seq(closure.captured.iter().map(|(_, value)| value.clone()).collect()),
                    label,
                );
            }
        }
    }
}

/// The name with its leading capitals lowered, and whatever FSP cannot spell replaced.
fn plain(name: &str) -> String {
    let capitals = name.chars().take_while(char::is_ascii_uppercase).count();
    let mut segment = name[..capitals].to_ascii_lowercase();
    for character in name[capitals..].chars() {
        match character {
            _ if character.is_ascii_alphanumeric() => segment.push(character),
            _ if character.is_ascii() => segment.push('_'),
            _ => segment.push_str(&format!("_x{:x}_", character as u32)),
        }
    }
    legal(segment)
}

/// A spelling from which the text can be recovered.
fn exact(text: &str) -> String {
    let escape = |character: char| match character {
        '_' => "__".to_owned(),
        _ if character.is_ascii_alphanumeric() => character.to_string(),
        _ => format!("_x{:x}_", character as u32),
    };
    let segment = legal(text.chars().map(escape).collect());
    if Label::KEYWORDS.contains(&segment.as_str()) { format!("_{segment}") } else { segment }
}

/// The text that [`exact`] spells this way.
fn inexact(segment: &str) -> Option<String> {
    let (mut text, mut rest) = (String::new(), segment.chars());
    while let Some(character) = rest.next() {
        text.push(match (character, (character == '_').then(|| rest.next()).flatten()) {
            (_, Some('x')) => {
                let digits: String = rest.by_ref().take_while(|digit| *digit != '_').collect();
                char::from_u32(u32::from_str_radix(&digits, 16).ok()?)?
            }
            (_, Some(escaped)) => escaped,
            (plain, None) => plain,
        });
    }
    Some(text)
}

fn legal(segment: String) -> String {
    let is_legal = segment.starts_with(|first: char| first.is_ascii_lowercase() || first == '_');
    if is_legal { segment } else { format!("_{segment}") }
}
