//! The library routines that the model cannot define by itself.

use std::iter::Peekable;
use std::str::Chars;

use itertools::Itertools;

use super::evaluator::Evaluator;
use super::operator;
use super::stop::{Evaluated, Stop};
use crate::model::{Builtin, Expr, Value};

impl Evaluator<'_> {
    pub(super) fn builtin(
        &mut self,
        builtin: Builtin,
        arguments: &[Expr],
        expr: &Expr,
    ) -> Evaluated<Value> {
        let arguments = self.eval_all(arguments)?;
        let first = arguments.first().unwrap_or(&Value::Unit);
        match builtin {
            Builtin::Show => Ok(Value::string(&self.model.show(first))),
            Builtin::Read => {
                let value = read(&first.as_string().unwrap_or_default());
                Ok(Value::pair(Value::Bool(value.is_some()), value.unwrap_or(Value::Nil)))
            }
            Builtin::Print => {
                if let Some(output) = &mut self.output {
                    let text =
                        |value: &Value| value.as_string().unwrap_or_else(|| self.model.show(value));
                    output.extend(arguments.iter().map(text));
                }
                Ok(Value::Unit)
            }
            Builtin::Host(function) if let Some(host) = &self.model.host => host
                .call(self.model, function, &arguments)
                .map_err(|error| Stop::Undecided(error.into())),
            _ => self.settle(operator::irrational(builtin, first), expr),
        }
    }
}

/// Reads a number, truth value, quote, character or string, or a sequence or set of such values.
fn read(text: &str) -> Option<Value> {
    let mut rest = text.chars().peekable();
    let value = read_value(&mut rest, 0)?;
    rest.all(char::is_whitespace).then_some(value)
}

fn read_value(rest: &mut Peekable<Chars>, depth: usize) -> Option<Value> {
    const DEEPEST: usize = 100;
    rest.peeking_take_while(|c| c.is_whitespace()).for_each(drop);
    let Some(opening) = rest.next_if(|c| "\"'<[{".contains(*c) && depth < DEEPEST) else {
        let word: String =
            rest.peeking_take_while(|c| c.is_alphanumeric() || "-.".contains(*c)).collect();
        return read_word(&word);
    };
    let mut up_to = |end: char| {
        let text: String = rest.peeking_take_while(|c| *c != end).collect();
        rest.next().map(|_| text)
    };
    match opening {
        '"' => Some(Value::string(&up_to('"')?)),
        '\'' => Some(Value::Char(up_to('\'')?.chars().exactly_one().ok()?)),
        '<' => Some(Value::Symbol(up_to('>')?.as_str().into())),
        '[' => Some(Value::Seq(read_list(rest, ']', depth)?.into())),
        _ => Some(Value::set(read_list(rest, '}', depth)?)),
    }
}

fn read_list(rest: &mut Peekable<Chars>, closing: char, depth: usize) -> Option<Vec<Value>> {
    let mut items = Vec::new();
    loop {
        rest.peeking_take_while(|c| c.is_whitespace()).for_each(drop);
        if rest.next_if_eq(&closing).is_some() {
            return Some(items);
        }
        if !items.is_empty() {
            rest.next_if_eq(&',')?;
        }
        items.push(read_value(rest, depth + 1)?);
    }
}

fn read_word(word: &str) -> Option<Value> {
    match word {
        "nil" => Some(Value::Nil),
        "true" | "false" => Some(Value::Bool(word == "true")),
        _ => operator::parse_decimal(word).map(Value::number),
    }
}
