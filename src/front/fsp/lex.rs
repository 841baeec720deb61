//! FSP's tokens.

use std::fmt;

use logos::Logos;
use ustr::Ustr;

use crate::diagnostic::{Code, Diagnostic};
use crate::front::syntax::{MAX_NESTING, stray_character, too_deep};
use crate::lts::Label;
use crate::source::{FileId, Span};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    /// Punctuation or a keyword.
    Symbol(&'a str),
    Lower(&'a str),
    Upper(&'a str),
    Number(i32),
    Text(Ustr),
}

#[derive(Logos, Clone, Copy)]
#[logos(skip r"[ \t\r\n\f]+")]
enum Raw {
    #[token("//")]
    LineComment,
    #[token("/*")]
    BlockComment,
    #[regex(r"->|<->|<>|\[\]|\.\.|::|\|\||&&|<<|>>|<=|>=|==|!=|[-+*/%^&|!<>=(){}\[\],.:;\\@#']")]
    Symbol,
    #[regex(r"[a-z_][\p{L}\p{Nd}_]*")]
    Lower,
    #[regex(r"[A-Z][\p{L}\p{Nd}_]*")]
    Upper,
    #[regex(r"[0-9]+|0[xX][0-9a-fA-F]+")]
    Number,
    #[regex(r#""[^"\n]*""#)]
    Text,
}

pub fn tokens(file: FileId, text: &str) -> Result<Vec<(Token<'_>, Span)>, Diagnostic> {
    let (mut lexer, mut tokens) = (Raw::lexer(text), Vec::new());
    while let Some(raw) = lexer.next() {
        let (word, span) = (lexer.slice(), Span::new(file, lexer.span()));
        let token = match raw {
            Ok(Raw::LineComment) => {
                let rest = lexer.remainder();
                lexer.bump(rest.find(['\n', '\r']).unwrap_or(rest.len()));
                continue;
            }
            Ok(Raw::BlockComment) => {
                let unclosed = || {
                    Diagnostic::error(Code::Syntax, "this comment never ends")
                        .at(span)
                        .help("close it with `*/`")
                };
                lexer.bump(lexer.remainder().find("*/").ok_or_else(unclosed)? + 2);
                continue;
            }
            Ok(Raw::Symbol) => Token::Symbol(word),
            Ok(Raw::Lower) if Label::KEYWORDS.contains(&word) => Token::Symbol(word),
            Ok(Raw::Lower) => Token::Lower(word),
            Ok(Raw::Upper) => Token::Upper(word),
            Ok(Raw::Number) => Token::Number(number(word, span)?),
            Ok(Raw::Text) => Token::Text(word.trim_matches('"').into()),
            Err(()) => {
                let character = text[lexer.span().start..].chars().next().unwrap_or_default();
                let end = span.start + character.len_utf8() as u32;
                return Err(stray_character(character, Span { end, ..span }));
            }
        };
        tokens.push((token, span));
    }
    check_nesting(&tokens)?;
    Ok(tokens)
}

fn number(word: &str, span: Span) -> Result<i32, Diagnostic> {
    let value = match word.as_bytes() {
        [b'0', b'x' | b'X', ..] => i32::from_str_radix(&word[2..], 16),
        [b'0', ..] => i32::from_str_radix(word, 8),
        _ => word.parse(),
    };
    value.map_err(|_| {
        Diagnostic::error(Code::Character, format!("`{word}` is not a number in FSP"))
            .at(span)
            .help("numbers go up to 2147483647, and a leading 0 makes one octal")
    })
}

/// Counts open brackets, and the prefix operators that are open within each.
fn check_nesting(tokens: &[(Token, Span)]) -> Result<(), Diagnostic> {
    let (mut outer, mut depth, mut previous) = (Vec::new(), 0, None);
    for &(token, span) in tokens {
        match token {
            Token::Symbol("(" | "[" | "{") => {
                outer.push(depth);
                depth += 1;
            }
            Token::Symbol(")" | "]" | "}") => depth = outer.pop().unwrap_or(0),
            Token::Symbol("if") if previous == Some(Token::Symbol("else")) => {}
            Token::Symbol("if" | "forall" | "exists" | "!" | "[]" | "<>") | Token::Upper("X") => {
                depth += 1
            }
            Token::Symbol("," | "|" | "||" | "&&" | "=") => {
                depth = outer.last().map_or(0, |it| it + 1)
            }
            _ => {}
        }
        if depth > MAX_NESTING {
            return Err(too_deep(span));
        }
        previous = Some(token);
    }
    Ok(())
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Token::Symbol(word) | Token::Lower(word) | Token::Upper(word) => f.write_str(word),
            Token::Number(number) => number.fmt(f),
            Token::Text(text) => write!(f, "\"{text}\""),
        }
    }
}
