//! The pieces from which both notations build their parsers.

use chumsky::input::{Input as _, MappedInput, Stream};
use chumsky::prelude::*;
use dashu::integer::IBig;

use super::syntax::{Formula, Kind, Name, Op};
use super::token::{Class, Token, Tokens};
use crate::diagnostic::{Code, Diagnostic};
use crate::front::syntax::{MAX_NESTING, syntax_error, too_deep};
use crate::model::BinaryOp;
use crate::source::Span;

type Spanned = (Token, Span);

/// An input that owns its tokens, so that a parser outlives it and is built only once.
type Input =
    MappedInput<'static, Token, Span, Stream<std::vec::IntoIter<Spanned>>, fn(Spanned) -> Spanned>;
type Extra = extra::Err<Rich<'static, Token, Span>>;
pub type Rule<T> = Boxed<'static, 'static, Input, T, Extra>;

/// Parses all the tokens. `end` is where the text stops.
pub fn parse<T>(rule: &Rule<T>, tokens: Tokens, end: Span) -> Result<T, Diagnostic> {
    let mut depth = 0usize;
    for (token, span) in &tokens {
        match token.symbol {
            "(" | "{" | "[" => depth += 1,
            ")" | "}" | "]" => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_NESTING {
            return Err(too_deep(*span));
        }
    }
    let unchanged: fn(Spanned) -> Spanned = |spanned| spanned;
    let input = Stream::from_iter(tokens).map(Span { start: end.end, ..end }, unchanged);
    rule.parse(input).into_result().map_err(|errors| {
        let error = &errors[0];
        let fault = error.found().and_then(|token| token.fault(*error.span()));
        fault.unwrap_or_else(|| syntax_error(error))
    })
}

pub fn symbol(text: &'static str) -> Rule<()> {
    just(Token::symbol(text)).ignored().boxed()
}

/// One token for which `read` gives something.
pub fn token<T: 'static>(
    label: &'static str,
    read: impl Fn(Token, Span) -> Option<T> + Clone + 'static,
) -> Rule<T> {
    chumsky::primitive::select(move |token, extra| read(token, extra.span()))
        .labelled(label)
        .boxed()
}

pub fn name() -> Rule<Name> {
    token("a name", |token, span| (token.class == Class::Name).then(|| Name::new(token.text, span)))
}

pub fn list<T: 'static>(item: Rule<T>) -> Rule<Vec<T>> {
    item.separated_by(symbol(",")).at_least(1).collect().boxed()
}

pub fn within<T: 'static>(open: &'static str, inner: Rule<T>, close: &'static str) -> Rule<T> {
    inner.delimited_by(symbol(open), symbol(close)).boxed()
}

pub fn brackets<T: 'static>(inner: Rule<T>) -> Rule<T> {
    within("(", inner, ")")
}

/// Any binary operator of one precedence.
pub fn operator(precedence: u16) -> Rule<(Op, Spanned)> {
    token("an operator", move |token, span| match token.class {
        Class::Infix(level, op) if level == precedence => Some((op, (token, span))),
        _ => None,
    })
}

/// A name, a literal, or a constant of the notation.
pub fn leaf() -> Rule<Formula> {
    token("an expression", |token, span| {
        let kind = match token.class {
            Class::Name => Kind::Name(token.text.into()),
            Class::Number => Kind::Number(IBig::from_str_with_radix_prefix(token.text).ok()?.0),
            Class::Text => {
                Kind::Text(token.text.replace("\\\"", "\"").replace("\\\\", "\\").into())
            }
            Class::Constant(op) => Kind::Op(op),
            _ => return None,
        };
        Some(Formula::new(kind, Vec::new(), span))
    })
}

/// A built-in operator with its operands in brackets.
pub fn call(operand: Rule<Formula>) -> Rule<Formula> {
    let function = token("an expression", |token, _| match token.class {
        Class::Function(op) => Some((op, token.text)),
        _ => None,
    });
    let apply = |(op, text): (Op, &str), operands: Vec<Formula>, span| {
        let wanted = match op {
            Op::Partition => operands.len(),
            Op::Project(_) | Op::Binary(BinaryOp::Iterate) => 2,
            _ => 1,
        };
        if operands.len() == wanted {
            return Formula::op(op, operands, span);
        }
        let count = if wanted == 1 { "one operand" } else { "two operands" };
        let message = format!("`{text}` takes {count}, but has {}", operands.len());
        let error = Diagnostic::error(Code::Arity, message).at(span);
        Formula::invalid(error.help(format!("give it {count}")), span)
    };
    function
        .then(brackets(list(operand)))
        .map_with(move |(function, operands), extra| apply(function, operands, extra.span()))
        .boxed()
}

/// An atom, and then any number of suffixes. Each makes a node whose first operand is all before it.
pub fn suffixed(atom: Rule<Formula>, suffix: Rule<(Kind, Option<Formula>)>) -> Rule<Formula> {
    atom.labelled("an expression")
        .foldl_with(suffix.labelled("an operator").repeated(), |left, (kind, right), extra| {
            Formula::new(kind, std::iter::once(left).chain(right).collect(), extra.span())
        })
        .boxed()
}

/// The error for something else in a place where a bound name belongs.
pub fn not_a_name(span: Span) -> Formula {
    let error = Diagnostic::error(Code::Syntax, "only a name can be bound here").at(span);
    Formula::invalid(error.help("write a name, and constrain it in the predicate"), span)
}
