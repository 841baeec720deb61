//! What the grammars of CSPm and EB3 are both built from: tokens, lists and operator precedence.

use std::fmt;

use chumsky::input::MappedInput;
use chumsky::prelude::*;
use logos::Logos;

use super::syntax::{Form, Name, Node};
use crate::diagnostic::{Code, Diagnostic};
use crate::front::syntax::{MAX_NESTING, stray_character, syntax_error, too_deep};
use crate::model::process::Combinator;
use crate::model::{BinaryOp, Division, Value};
use crate::source::{FileId, Span};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    /// Punctuation or a keyword.
    Symbol(&'a str),
    Word(&'a str),
    Number(i64),
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Token::Symbol(text) | Token::Word(text) => text.fmt(f),
            Token::Number(number) => number.fmt(f),
        }
    }
}

pub struct Vocabulary {
    /// Separated by spaces, as are the keywords.
    pub symbols: &'static str,
    pub keywords: &'static str,
    /// Words and symbols, each with what it is part of.
    pub unsupported: &'static [(&'static str, &'static str)],
    pub comment: (&'static str, &'static str),
}

#[derive(Logos)]
#[logos(skip r"[ \t\r\n\f\u{a0}\u{202f}\u{feff}]+")]
enum Raw {
    #[token("--")]
    LineComment,
    #[regex(r"[\p{L}_][\p{L}\p{Nd}_]*'*")]
    Word,
    #[regex(r"[0-9]+")]
    Number,
    #[regex(r"[!-/:-@\[-^`{-~]")]
    Punctuation,
}

impl Vocabulary {
    pub fn tokens<'a>(
        &self,
        file: FileId,
        text: &'a str,
    ) -> Result<Vec<(Token<'a>, Span)>, Diagnostic> {
        let (mut lexer, mut tokens, mut depth) = (Raw::lexer(text), Vec::new(), 0usize);
        while let Some(raw) = lexer.next() {
            let (rest, span) = (&text[lexer.span().start..], Span::new(file, lexer.span()));
            let stray = || {
                let character = rest.chars().next().unwrap_or_default();
                let end = span.start + character.len_utf8() as u32;
                stray_character(character, Span { end, ..span })
            };
            let token = match raw.map_err(|()| stray())? {
                Raw::LineComment => {
                    lexer.bump(rest.find(['\n', '\r']).unwrap_or(rest.len()) - 2);
                    continue;
                }
                Raw::Punctuation if self.opens_comment(rest) => {
                    lexer.bump(self.comment_length(rest, span)? - 1);
                    continue;
                }
                Raw::Punctuation => {
                    // In `<a>==s`, the `>` closes a sequence.
                    let fits = |symbol: &&str| {
                        rest.starts_with(symbol) && !(*symbol == ">=" && rest.starts_with(">=="))
                    };
                    let symbols = self.symbols.split(' ').filter(fits);
                    lexer.bump(symbols.map(str::len).max().ok_or_else(stray)? - 1);
                    Token::Symbol(lexer.slice())
                }
                Raw::Word if self.keywords.split(' ').any(|word| word == lexer.slice()) => {
                    Token::Symbol(lexer.slice())
                }
                Raw::Word => Token::Word(lexer.slice()),
                Raw::Number => Token::Number(lexer.slice().parse().map_err(|_| {
                    Diagnostic::error(Code::Character, "this number is too large").at(span)
                })?),
            };
            let span = Span::new(file, lexer.span());
            if let Some((_, what)) = self.unsupported.iter().find(|it| it.0 == lexer.slice()) {
                return Err(unsupported(what, span));
            }
            match token {
                Token::Symbol("(" | "{") if depth == MAX_NESTING => return Err(too_deep(span)),
                Token::Symbol("(" | "{") => depth += 1,
                Token::Symbol(")" | "}") => depth = depth.saturating_sub(1),
                _ => {}
            }
            tokens.push((token, span));
        }
        Ok(tokens)
    }

    /// `{-1..1}` is a set.
    fn opens_comment(&self, text: &str) -> bool {
        let inside = text.strip_prefix(self.comment.0);
        inside.is_some_and(|inside| !inside.starts_with(|first: char| first.is_ascii_digit()))
    }

    /// Comments nest.
    fn comment_length(&self, text: &str, span: Span) -> Result<usize, Diagnostic> {
        let (close, mut depth) = (self.comment.1, 0);
        for (position, _) in text.char_indices() {
            if self.opens_comment(&text[position..]) {
                depth += 1;
            } else if text[position..].starts_with(close) {
                depth -= 1;
                if depth == 0 {
                    return Ok(position + close.len());
                }
            }
        }
        let error = Diagnostic::error(Code::Syntax, "this comment never ends").at(span);
        Err(error.help(format!("close it with `{close}`")))
    }
}

pub fn unsupported(what: &str, span: Span) -> Diagnostic {
    Diagnostic::error(Code::Unsupported, format!("statelift does not read {what}"))
        .at(span)
        .help("docs/processes.md lists what it reads")
}

type Tokens<'a> = MappedInput<'a, Token<'a>, Span, &'a [(Token<'a>, Span)]>;
type Extra<'a> = extra::Err<Rich<'a, Token<'a>, Span>>;
pub type Rule<'a, T> = Boxed<'a, 'a, Tokens<'a>, T, Extra<'a>>;

pub fn run<'a, T>(
    rule: Rule<'a, T>,
    file: FileId,
    tokens: &'a [(Token<'a>, Span)],
) -> Result<T, Diagnostic> {
    let end = tokens.last().map_or(0, |(_, span)| span.end);
    let input = tokens.split_token_span(Span { file, start: end, end });
    rule.parse(input).into_result().map_err(|errors| syntax_error(&errors[0]))
}

pub fn symbol<'a>(text: &'static str) -> Rule<'a, ()> {
    just(Token::Symbol(text)).ignored().boxed()
}

pub fn word<'a>(text: &'static str) -> Rule<'a, ()> {
    just(Token::Word(text)).ignored().boxed()
}

pub fn after<'a, T: 'a>(text: &'static str, rule: &Rule<'a, T>) -> Rule<'a, T> {
    symbol(text).ignore_then(rule.clone()).boxed()
}

pub fn between<'a, T: 'a>(
    open: &'static str,
    rule: &Rule<'a, T>,
    close: &'static str,
) -> Rule<'a, T> {
    after(open, rule).then_ignore(symbol(close)).boxed()
}

pub fn list<'a, T: 'a>(rule: &Rule<'a, T>, separator: &'static str) -> Rule<'a, Vec<T>> {
    rule.clone().separated_by(symbol(separator)).at_least(1).collect().boxed()
}

pub fn optional<'a, T: Default + 'a>(rule: Rule<'a, T>) -> Rule<'a, T> {
    rule.or_not().map(Option::unwrap_or_default).boxed()
}

pub fn name<'a>() -> Rule<'a, Name> {
    select! { Token::Word(text) = e => Name { text: text.into(), span: e.span() } }
        .labelled("a name")
        .boxed()
}

pub fn node<'a>(form: Form, parts: Rule<'a, Vec<Node>>) -> Rule<'a, Node> {
    parts.map_with(move |parts, extra| Node::new(form.clone(), parts, extra.span())).boxed()
}

/// The parts that some rules give in turn.
pub fn all<'a, const N: usize>(rules: [Rule<'a, Node>; N]) -> Rule<'a, Vec<Node>> {
    rules.into_iter().fold(empty().to(Vec::new()).boxed(), |earlier, rule| {
        let push = |(mut parts, next): (Vec<Node>, Node)| {
            parts.push(next);
            parts
        };
        earlier.then(rule).map(push).boxed()
    })
}

/// A literal, a name, a call, or brackets round an expression or a tuple.
pub fn plain_atom<'a>(expression: &Rule<'a, Node>) -> Rule<'a, Node> {
    let literal = select! {
        Token::Number(number) => Value::Int(number),
        Token::Symbol("true" | "True") => Value::Bool(true),
        Token::Symbol("false" | "False") => Value::Bool(false),
        Token::Symbol("nil") => Value::Nil,
    };
    let items = list(expression, ",");
    let call = name().then(between("(", &optional(items.clone()), ")").or_not());
    choice((
        literal.map_with(|value, extra| Node::leaf(Form::Literal(value), extra.span())),
        call.map_with(|(name, arguments), extra| match arguments {
            Some(arguments) => Node::new(Form::Call(name.text), arguments, extra.span()),
            None => name.into(),
        }),
        between("(", &items, ")").map_with(|mut items, extra| match items.len() {
            1 => items.swap_remove(0),
            _ => Node::new(Form::Tuple, items, extra.span()),
        }),
    ))
    .boxed()
}

/// `if C then A else`, which takes all that follows.
pub fn conditional<'a>(expression: &Rule<'a, Node>) -> Rule<'a, Operator> {
    let parts = all([after("if", expression), between("then", expression, "else")]);
    operator(0, node(Form::If, parts))
}

/// An operator that waits for its operands. The higher its level, the tighter it binds.
#[derive(Clone)]
pub struct Operator {
    node: Node,
    level: u8,
}

pub fn operator<'a>(level: u8, rule: Rule<'a, Node>) -> Rule<'a, Operator> {
    rule.map(move |node| Operator { node, level }).boxed()
}

/// The operators that are one token each.
pub fn operators<'a>(table: impl Fn(&str) -> Option<(u8, Form)> + 'a) -> Rule<'a, Operator> {
    let table = std::rc::Rc::new(table);
    let find = move |token, extra: &mut chumsky::input::MapExtra<'a, '_, Tokens<'a>, Extra<'a>>| {
        let Token::Symbol(text) = token else { return None };
        table(text).map(|(level, form)| Operator { node: Node::leaf(form, extra.span()), level })
    };
    chumsky::primitive::select(find).boxed()
}

pub const NOT: u8 = 22;
pub const COMPARISON: u8 = 23;
pub const ADDITIVE: u8 = 25;
pub const SIGN: u8 = 27;

/// The operators on data that both notations have.
pub fn data_operator(symbol: &str) -> Option<(u8, Form)> {
    use BinaryOp::*;
    let (level, operator) = match symbol {
        "or" => return Some((20, Form::Or)),
        "and" => return Some((21, Form::And)),
        "<" => (COMPARISON, Less),
        "<=" => (COMPARISON, LessEqual),
        ">" => (COMPARISON, Greater),
        ">=" => (COMPARISON, GreaterEqual),
        "+" => (ADDITIVE, Add),
        "-" => (ADDITIVE, Subtract),
        "*" => (26, Multiply),
        "/" => (26, Divide(Division::Truncated)),
        "%" => (26, Divide(Division::Modulo)),
        _ => return None,
    };
    Some((level, Form::Binary(operator)))
}

/// Atoms with operators before and between them. It does not recurse, however long the chain is.
pub fn chain<'a>(
    prefix: &Rule<'a, Operator>,
    atom: &Rule<'a, Node>,
    infix: Rule<'a, Operator>,
) -> Rule<'a, Node> {
    let operand = prefix.clone().repeated().collect::<Vec<_>>().then(atom.clone());
    let operand = operand.labelled("an expression").boxed();
    let rest = infix.labelled("an operator").then(operand.clone()).repeated().collect::<Vec<_>>();
    let resolve = |((prefixes, mut current), rest): ((Vec<Operator>, Node), Vec<_>)| {
        let mut waiting = Vec::from_iter(prefixes.into_iter().map(|it| (None, it)));
        for (infix, (prefixes, atom)) in rest {
            let (infix, prefixes): (Operator, Vec<Operator>) = (infix, prefixes);
            let leans_right = matches!(infix.node.form, Form::Prefix | Form::Guard);
            let least = infix.level + u8::from(leans_right);
            while let Some((left, earlier)) = waiting.pop_if(|(_, it)| it.level >= least) {
                current = earlier.apply(left, current);
            }
            waiting.push((Some(std::mem::replace(&mut current, atom)), infix));
            waiting.extend(prefixes.into_iter().map(|it| (None, it)));
        }
        waiting.into_iter().rfold(current, |right, (left, earlier)| earlier.apply(left, right))
    };
    operand.then(rest).map(resolve).boxed()
}

impl Operator {
    fn apply(self, left: Option<Node>, right: Node) -> Node {
        use Combinator::{External, Interleave, Internal};
        let Node { form, mut parts, span, .. } = self.node;
        let span = left.as_ref().map_or(span, |left| left.span).to(right.span);
        match (left, &form) {
            // A long list of alternatives is not deep.
            (
                Some(Node { form: Form::Combine(inner), parts: earlier, .. }),
                Form::Combine(outer @ (External | Internal | Interleave)),
            ) if inner == *outer => parts = earlier,
            (left, _) => parts.extend(left),
        }
        parts.push(right);
        Node::new(form, parts, span)
    }
}
