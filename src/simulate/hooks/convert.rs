//! Values as a script sees them, and back.

use itertools::Itertools;
use rhai::{Array, Dynamic, Map};

use crate::eval::operator::{self, parse_decimal};
use crate::model::{Model, Type, Value};

/// A whole number becomes a float where it is declared real, so that `/` means what it did.
pub fn to_script(model: &Model, value: &Value, ty: &Type) -> Dynamic {
    match value {
        _ if let Type::Named(named) = ty
            && !matches!(model.types[*named].base, Type::Named(_)) =>
        {
            to_script(model, value, &model.types[*named].base)
        }
        Value::Unit | Value::Nil | Value::Closure(_) => Dynamic::UNIT,
        Value::Bool(truth) => (*truth).into(),
        Value::Int(integer) if *ty == Type::Real => (*integer as f64).into(),
        Value::Int(integer) => (*integer).into(),
        Value::Big(number) => number.to_f64().value().into(),
        Value::Char(character) => (*character).into(),
        Value::Symbol(name) => name.as_str().into(),
        Value::Token(inner) => to_script(model, inner, &Type::Any),
        _ if let Some(text) = value.as_string() => text.into(),
        Value::Record(record, values) => {
            let fields = model.records[*record].fields.iter().zip(values.iter());
            let entries = fields
                .map(|(it, value)| (it.name.as_str().into(), to_script(model, value, &it.ty)));
            entries.collect::<Map>().into()
        }
        Value::Tuple(items) | Value::Seq(items) | Value::Set(items) | Value::Map(items) => {
            items.iter().map(|item| to_script(model, item, &Type::Any)).collect::<Array>().into()
        }
    }
}

/// The error says what was given instead. Type invariants are left to the evaluator.
pub fn from_script(model: &Model, given: &Dynamic, ty: &Type) -> Result<Value, String> {
    convert(model, given, ty, 0)
        .ok_or_else(|| format!("{given:?}, which is not a `{}`", model.show_type(ty)))
}

fn convert(model: &Model, given: &Dynamic, ty: &Type, depth: usize) -> Option<Value> {
    const DEEPEST: usize = 200;
    let part = |given: &Dynamic, ty: &Type| {
        (depth < DEEPEST).then(|| convert(model, given, ty, depth + 1))?
    };
    let items = || given.clone().into_array().ok();
    let each = |ty: &Type| items()?.iter().map(|item| part(item, ty)).collect::<Option<Vec<_>>>();
    let text = || given.clone().into_string().ok();
    let number = || match given.as_float() {
        Ok(float) => {
            parse_decimal(&float.to_string()).filter(|_| float.is_finite()).map(Value::number)
        }
        Err(_) => given.as_int().ok().map(Value::Int),
    };
    match ty {
        Type::Unit => given.is_unit().then_some(Value::Unit),
        Type::Nil => given.is_unit().then_some(Value::Nil),
        Type::Bool => given.as_bool().ok().map(Value::Bool),
        Type::Int { .. } => number().filter(|it| it.as_number().is_some_and(|it| it.is_int())),
        Type::Real => number(),
        Type::Char => given.as_char().ok().map(Value::Char),
        Type::Token => Some(Value::Token(part(given, &Type::Any)?.into())),
        Type::Symbol(name) => (text()? == name.as_str()).then_some(Value::Symbol(*name)),
        Type::Carrier(id) if let Some(it) = model.representations.get(id) => part(given, &it.ty),
        Type::Carrier(id) => {
            let (carrier, name) = (&model.carriers[*id], text()?.as_str().into());
            let is_numbered = text()?
                .strip_prefix(carrier.name.as_str())
                .is_some_and(|it| it.trim_start_matches('_').parse::<usize>().is_ok());
            (carrier.elements.contains(&name) || carrier.deferred && is_numbered)
                .then_some(Value::Symbol(name))
        }
        Type::Named(named) => part(given, &model.types[*named].base),
        Type::Record(id) => {
            let (named, fields) = (given.clone().try_cast::<Map>()?, &model.records[*id].fields);
            let values = fields.iter().map(|it| part(named.get(it.name.as_str())?, &it.ty));
            (named.len() == fields.len())
                .then_some(Value::Record(*id, values.collect::<Option<_>>()?))
        }
        Type::Union(members) => members.iter().find_map(|member| part(given, member)),
        Type::Tuple(types) => {
            let items = items().filter(|items| items.len() == types.len())?;
            items
                .iter()
                .zip(types)
                .map(|(item, ty)| part(item, ty))
                .collect::<Option<_>>()
                .map(Value::Tuple)
        }
        Type::Set { element, .. } => each(element).map(Value::set),
        Type::Seq { element, .. } if **element == Type::Char && given.is_string() => {
            Some(Value::string(&text()?))
        }
        Type::Seq { element, .. } => Some(Value::Seq(each(element)?.into())),
        Type::Map { key, value, .. } => {
            operator::map(each(&Type::Tuple(vec![(**key).clone(), (**value).clone()]))?).ok()
        }
        Type::Any => {
            let plain = [
                Type::Nil,
                Type::Bool,
                Type::Real,
                Type::Char,
                Type::seq(Type::Char),
                Type::seq(Type::Any),
            ];
            plain.iter().find_map(|ty| part(given, ty))
        }
        Type::Function { .. } => None,
    }
}

/// B's functions take one argument, whose pairs nest to the left. This takes it apart into `count`.
pub fn spread(value: &Value, count: usize) -> Vec<&Value> {
    match value.as_pair() {
        Some((first, last)) if count > 1 => {
            spread(first, count - 1).into_iter().chain([last]).collect_vec()
        }
        _ => vec![value],
    }
}
