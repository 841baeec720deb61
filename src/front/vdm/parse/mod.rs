//! Tokens to syntax trees.

mod definition;
mod expression;
mod pattern;
mod statement;
mod types;

use std::cell::Cell;
use std::rc::Rc;

use chumsky::error::RichPattern;
use chumsky::input::MappedInput;
use chumsky::prelude::*;

use super::ast::{Module, Name, Node, Term};
use super::lex::{Path, Token, lex};
use crate::diagnostic::{Code, Diagnostic, Diagnostics};
use crate::front::syntax::{MAX_NESTING, syntax_error, too_deep};
use crate::source::{FileId, Span};

type Tokens<'a> = MappedInput<'a, Token, Span, &'a [(Token, Span)]>;
type Extra<'a> = extra::Err<Rich<'a, Token, Span>>;
type Rule<'a, T> = Boxed<'a, 'a, Tokens<'a>, T, Extra<'a>>;

/// The modules of a file, as far as they can be made out, and its errors.
pub fn document(file: FileId, text: &str) -> (Vec<Module>, Diagnostics) {
    let (tokens, errors) = lex(file, text);
    if let Some(refusal) = other_dialect(&tokens) {
        return (Vec::new(), refusal.into());
    }
    let nesting = Nesting::default();
    let (modules, syntax) = run(definition::document(text, &nesting), file, &tokens, &nesting);
    // After a bad character, the grammar's complaints would only repeat it.
    (modules.unwrap_or_default(), if errors.is_empty() { syntax } else { errors })
}

pub fn expression(file: FileId, text: &str) -> Result<Term, Diagnostics> {
    let (tokens, errors) = lex(file, text);
    if !errors.is_empty() {
        return Err(errors);
    }
    let nesting = Nesting::default();
    let rule = expression::expression(&types::type_expression(&nesting), &nesting);
    match run(rule, file, &tokens, &nesting) {
        (Some(term), errors) if errors.is_empty() => Ok(term),
        (_, errors) => Err(errors),
    }
}

fn run<'a, T>(
    rule: Rule<'a, T>,
    file: FileId,
    tokens: &'a [(Token, Span)],
    nesting: &Nesting,
) -> (Option<T>, Diagnostics) {
    let end = tokens.last().map_or(0, |(_, span)| span.end);
    let input = tokens.split_token_span(Span { file, start: end, end });
    let (output, errors) = rule.parse(input).into_output_errors();
    match nesting.exceeded.get() {
        Some(span) => (None, too_deep(span).into()),
        None => (output, errors.iter().map(explain).collect()),
    }
}

fn explain(error: &Rich<'_, Token, Span>) -> Diagnostic {
    let diagnostic = syntax_error(error);
    let wants_name =
        error.expected().any(|it| matches!(it, RichPattern::Label(label) if label == "a name"));
    match error.found() {
        Some(Token::Is(_) | Token::Make(_)) if wants_name => {
            diagnostic.help("choose a name that does not start with `is_` or `mk_`")
        }
        _ => diagnostic,
    }
}

fn other_dialect(tokens: &[(Token, Span)]) -> Option<Diagnostic> {
    let [(Token::Name((None, word)), span), (Token::Name(_), _), ..] = tokens else { return None };
    let (message, help) = match word.as_str() {
        "class" | "system" => (
            "this is VDM++ or VDM-RT, and statelift reads only VDM-SL",
            "rewrite the class as a module, with its instance variables as the `state`",
        ),
        "dlmodule" => (
            "a `dlmodule` stands for compiled code, which statelift cannot run",
            "write it as a module with explicit or implicit definitions",
        ),
        _ => return None,
    };
    Some(Diagnostic::error(Code::Unsupported, message).at(*span).help(help))
}

/// Counts how deeply the recursive rules are nested.
#[derive(Clone, Default)]
struct Nesting {
    depth: Rc<Cell<usize>>,
    exceeded: Rc<Cell<Option<Span>>>,
}

impl Nesting {
    fn limit<'a, K: Default + 'a>(&self, rule: Rule<'a, Node<K>>) -> Rule<'a, Node<K>> {
        let Nesting { depth, exceeded } = self.clone();
        let enter = any().to_span().rewind().filter(move |span| {
            if depth.get() == MAX_NESTING {
                exceeded.set(exceeded.get().or(Some(*span)));
                return false;
            }
            depth.set(depth.get() + 1);
            true
        });
        // Wrapping the rule itself in a filter would lose the place where it failed.
        let leave = |has_succeeded: bool| {
            let depth = self.depth.clone();
            empty().filter(move |()| {
                depth.set(depth.get() - 1);
                has_succeeded
            })
        };
        let failure = leave(false).node(|()| K::default());
        enter.ignore_then(rule.then_ignore(leave(true)).or(failure)).boxed()
    }
}

/// Steps that most rules end with. Each boxes its result, which keeps builds short.
trait Build<'a, T: 'a>: Parser<'a, Tokens<'a>, T, Extra<'a>> + Sized + 'a {
    fn make<U: 'a>(self, build: impl Fn(T) -> U + 'a) -> Rule<'a, U> {
        self.map(build).boxed()
    }

    fn node<K: Default + 'a>(self, build: impl Fn(T) -> K + 'a) -> Rule<'a, Node<K>> {
        self.map_with(move |parts, extra| Node::new(build(parts), extra.span())).boxed()
    }
}

impl<'a, T: 'a, P: Parser<'a, Tokens<'a>, T, Extra<'a>> + 'a> Build<'a, T> for P {}

fn symbol<'a>(text: &'static str) -> Rule<'a, ()> {
    just(Token::Symbol(text)).ignored().boxed()
}

/// A word that is a keyword only where it is expected.
fn word<'a>(text: &str) -> Rule<'a, ()> {
    just(Token::Name((None, text.into()))).ignored().boxed()
}

fn after<'a, T: 'a>(keyword: &'static str, rule: &Rule<'a, T>) -> Rule<'a, T> {
    just(Token::Symbol(keyword)).ignore_then(rule.clone()).boxed()
}

fn optional<'a, T: 'a>(keyword: &'static str, rule: &Rule<'a, T>) -> Rule<'a, Option<T>> {
    just(Token::Symbol(keyword)).ignore_then(rule.clone()).or_not().boxed()
}

fn between<'a, T: 'a>(open: &'static str, rule: &Rule<'a, T>, close: &'static str) -> Rule<'a, T> {
    rule.clone().delimited_by(just(Token::Symbol(open)), just(Token::Symbol(close))).boxed()
}

fn separated<'a, T: 'a>(rule: &Rule<'a, T>, by: &'static str, least: usize) -> Rule<'a, Vec<T>> {
    rule.clone().separated_by(just(Token::Symbol(by))).at_least(least).collect().boxed()
}

/// One or more, with a `;` between them and maybe after the last.
fn terminated<'a, T: 'a>(rule: &Rule<'a, T>) -> Rule<'a, Vec<T>> {
    rule.clone().separated_by(symbol(";")).at_least(1).allow_trailing().collect().boxed()
}

fn many<'a, T: 'a>(rule: &Rule<'a, T>, least: usize) -> Rule<'a, Vec<T>> {
    rule.clone().repeated().at_least(least).collect().boxed()
}

/// A list between round brackets.
fn arguments<'a, T: 'a>(rule: &Rule<'a, T>, least: usize) -> Rule<'a, Vec<T>> {
    between("(", &separated(rule, ",", least), ")")
}

fn pair<'a, A: 'a, B: 'a>(a: &Rule<'a, A>, by: &'static str, b: &Rule<'a, B>) -> Rule<'a, (A, B)> {
    a.clone().then_ignore(just(Token::Symbol(by))).then(b.clone()).boxed()
}

fn first_of<'a, T: 'a>(rules: Vec<Rule<'a, T>>) -> Rule<'a, T> {
    choice(rules).boxed()
}

fn named<'a>(path: fn(Token) -> Option<Path>) -> Rule<'a, Name> {
    let name = move |token, span| path(token).map(|(module, text)| Name { module, text, span });
    chumsky::primitive::select(move |token, extra| name(token, extra.span())).boxed()
}

/// A name that a module may qualify.
fn name<'a>() -> Rule<'a, Name> {
    let name = named(|token| if let Token::Name(path) = token { Some(path) } else { None });
    name.labelled("a name").boxed()
}

fn identifier<'a>() -> Rule<'a, Name> {
    named(|token| if let Token::Name(path @ (None, _)) = token { Some(path) } else { None })
        .labelled("a name")
        .boxed()
}

fn constructor<'a>() -> Rule<'a, Name> {
    named(|token| if let Token::Make(path) = token { Some(path) } else { None })
}
