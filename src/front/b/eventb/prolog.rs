//! Prolog terms, as far as ProB's exporter uses them.

use chumsky::prelude::*;
use logos::Logos;

use crate::diagnostic::Diagnostic;
use crate::front::b::math::grammar::{Rule, brackets, list, parse, token, within};
use crate::front::b::math::token::{Class, Token};
use crate::source::{FileId, Span};

/// A list has the empty functor.
pub struct Term {
    pub functor: &'static str,
    pub arguments: Vec<Term>,
    pub span: Span,
}

#[derive(Logos)]
#[logos(skip r"[\s\u{feff}]+")]
#[logos(skip(r"%[^\n]*", allow_greedy = true))]
#[logos(skip r"/\*([^*]|\*+[^*/])*\*+/")]
enum Shape {
    #[regex(r"[A-Za-z_][A-Za-z0-9_]*|-?[0-9]+")]
    Plain,
    #[regex(r#"'([^'\\]|\\[0-7]+\\|\\[^0-7]|'')*'|"([^"\\]|\\.)*""#)]
    Quoted,
    #[regex(r"[()\[\],.]")]
    Punctuation,
}

/// The first term of a text. Later clauses say nothing about the model.
pub fn first_term(file: FileId, text: &str) -> Result<Term, Diagnostic> {
    let tokens = Shape::lexer(text).spanned().map(|(shape, range)| {
        let slice = &text[range.clone()];
        let token = match shape {
            Ok(Shape::Plain) => Token::plain(Class::Name, slice),
            Ok(Shape::Quoted) => Token::plain(Class::Name, &unquote(&slice[1..slice.len() - 1])),
            Ok(Shape::Punctuation) => Token::symbol(ustr::ustr(slice).as_str()),
            Err(()) => Token::plain(Class::Stray, slice),
        };
        (token, Span::new(file, range))
    });
    let tokens = tokens.take_while(|(token, _)| token.symbol != ".").collect();
    parse(&term(), tokens, Span::new(file, 0..text.len()))
}

fn term() -> Rule<Term> {
    recursive(|term| {
        let terms = list(term.boxed());
        let atom = token("a term", |token, _| (token.class == Class::Name).then_some(token.text));
        let items = within("[", terms.clone().or_not().boxed(), "]").map(|items| ("", items));
        atom.then(brackets(terms).or_not()).or(items).map_with(|(functor, arguments), extra| Term {
            functor,
            arguments: arguments.unwrap_or_default(),
            span: extra.span(),
        })
    })
    .boxed()
}

/// Undoes `\'`, `''` and octal escapes such as `\351\`.
fn unquote(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some((before, rest)) = text.split_once(['\\', '\'']) {
        plain.push_str(before);
        let octal = rest.split_once('\\').and_then(|(digits, rest)| {
            Some((char::from_u32(u32::from_str_radix(digits, 8).ok()?)?, rest))
        });
        let mut characters = rest.chars();
        let (character, after) =
            octal.unwrap_or_else(|| (characters.next().unwrap_or('\''), characters.as_str()));
        plain.push(character);
        text = after;
    }
    plain + text
}
