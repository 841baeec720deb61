//! Values and types as the user would write them.

use dashu::base::Abs;
use dashu::integer::UBig;
use dashu::rational::RBig;
use itertools::Itertools;

use super::{Dialect, Model, Type, Value};

impl Model {
    pub fn show(&self, value: &Value) -> String {
        let list = |items: &[Value]| items.iter().map(|item| self.show(item)).join(", ");
        let is_vdm = self.dialect == Dialect::Vdm;
        match value {
            Value::Unit => "()".into(),
            Value::Nil => "nil".into(),
            Value::Bool(truth) if is_vdm => truth.to_string(),
            Value::Bool(truth) => truth.to_string().to_uppercase(),
            Value::Int(integer) => integer.to_string(),
            Value::Big(number) => decimal(number),
            Value::Char(character) => format!("'{}'", escape(*character, '\'')),
            Value::Symbol(name) if is_vdm => format!("<{name}>"),
            Value::Symbol(name) => name.to_string(),
            Value::Token(inner) => format!("mk_token({})", self.show(inner)),
            Value::Tuple(items) if is_vdm => format!("mk_({})", list(items)),
            Value::Tuple(items) => {
                let arrow = if self.dialect == Dialect::EventB { " ↦ " } else { " |-> " };
                let part = |(position, item): (usize, &Value)| match item {
                    Value::Tuple(_) if position > 0 => format!("({})", self.show(item)),
                    _ => self.show(item),
                };
                items.iter().enumerate().map(part).join(arrow)
            }
            Value::Record(record, fields) if is_vdm => {
                format!("mk_{}({})", self.records[*record].name, list(fields))
            }
            Value::Record(record, values) => {
                let fields = self.records[*record].fields.iter().zip(values.iter());
                let fields =
                    fields.map(|(field, value)| format!("{}: {}", field.name, self.show(value)));
                format!("rec({})", fields.format(", "))
            }
            Value::Seq(items) => match value.as_string() {
                Some(text) => format!("\"{}\"", text.chars().map(|c| escape(c, '"')).format("")),
                None => format!("[{}]", list(items)),
            },
            Value::Set(items) if items.is_empty() && self.dialect == Dialect::EventB => "∅".into(),
            Value::Set(items) => format!("{{{}}}", list(items)),
            Value::Map(entries) if entries.is_empty() => "{|->}".into(),
            Value::Map(entries) => {
                let entry =
                    |pair: &Value| pair.parts().iter().map(|part| self.show(part)).join(" |-> ");
                format!("{{{}}}", entries.iter().map(entry).format(", "))
            }
            Value::Closure(closure) => self.sources.excerpt(closure.expr.span()),
        }
    }

    /// As [`Model::show`], cut short where a message has no room for it all.
    pub fn show_briefly(&self, value: &Value) -> String {
        const ROOM: usize = 400;
        let text = self.show(value);
        match text.char_indices().nth(ROOM) {
            Some((end, _)) => format!("{} ...", &text[..end]),
            None => text,
        }
    }

    pub fn show_type(&self, ty: &Type) -> String {
        let inner = |ty: &Type| match ty {
            Type::Union(_) | Type::Tuple(_) | Type::Map { .. } | Type::Function { .. } => {
                format!("({})", self.show_type(ty))
            }
            _ => self.show_type(ty),
        };
        let one = |non_empty: &bool| if *non_empty { "1" } else { "" };
        match ty {
            Type::Any => "?".into(),
            Type::Unit => "()".into(),
            Type::Bool => "bool".into(),
            Type::Int { least: Some(0) } => "nat".into(),
            Type::Int { least: Some(1) } => "nat1".into(),
            Type::Int { .. } => "int".into(),
            Type::Real => "real".into(),
            Type::Char => "char".into(),
            Type::Token => "token".into(),
            Type::Nil => "nil".into(),
            Type::Symbol(name) => format!("<{name}>"),
            Type::Carrier(carrier) => self.carriers[*carrier].name.to_string(),
            Type::Named(named) => self.types[*named].name.to_string(),
            Type::Record(record) => self.records[*record].name.to_string(),
            Type::Union(members) => members.iter().map(inner).join(" | "),
            Type::Tuple(parts) => parts.iter().map(inner).join(" * "),
            Type::Set { element, non_empty } => {
                format!("set{} of {}", one(non_empty), inner(element))
            }
            Type::Seq { element, non_empty } => {
                format!("seq{} of {}", one(non_empty), inner(element))
            }
            Type::Map { key, value, injective } => {
                format!(
                    "{}map {} to {}",
                    if *injective { "in" } else { "" },
                    inner(key),
                    inner(value)
                )
            }
            Type::Function { parameters, result } => {
                format!("{} -> {}", parameters.iter().map(inner).join(" * "), inner(result))
            }
        }
    }
}

/// A decimal where one is exact, else a quotient.
fn decimal(number: &RBig) -> String {
    const MOST_PLACES: usize = 400;
    if number.is_int() {
        return number.numerator().to_string();
    }
    let scale = |places| UBig::from(10u8).pow(places);
    let Some(places) =
        (1..MOST_PLACES).find(|&places| (scale(places) % number.denominator()).is_zero())
    else {
        return format!("{}/{}", number.numerator(), number.denominator());
    };
    let digits = (number.numerator().abs() * scale(places) / number.denominator()).to_string();
    let digits = format!("{digits:0>width$}", width = places + 1);
    let (whole, fraction) = digits.split_at(digits.len() - places);
    format!("{}{whole}.{fraction}", if *number < RBig::ZERO { "-" } else { "" })
}

fn escape(character: char, quote: char) -> String {
    match character {
        '\n' | '\r' | '\t' | '\\' => character.escape_default().to_string(),
        _ if character == quote => format!("\\{quote}"),
        _ if character.is_control() => format!("\\u{:04x}", character as u32),
        _ => character.to_string(),
    }
}
