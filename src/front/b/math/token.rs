//! The lexer. Each notation brings a table of its symbols and reserved words.

use logos::{Lexer, Logos};
use rustc_hash::FxHashMap;
use ustr::ustr;

use super::syntax::Op;
use crate::diagnostic::{Code, Diagnostic};
use crate::front::syntax::stray_character;
use crate::source::{FileId, Span};

/// The length of `<<->>`.
const LONGEST_SYMBOL: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    Name,
    Number,
    Text,
    Label,
    /// Punctuation or a keyword.
    Symbol,
    /// A binary operator, with its precedence.
    Infix(u16, Op),
    /// An operator whose operands follow in brackets.
    Function(Op),
    Constant(Op),
    /// A character that starts no token.
    Stray,
    /// A comment or string that never ends.
    Unclosed,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub class: Class,
    /// The first spelling of a symbol or reserved word, and empty for other tokens.
    pub symbol: &'static str,
    pub text: &'static str,
}

pub type Tokens = Vec<(Token, Span)>;

impl Token {
    pub fn symbol(symbol: &'static str) -> Self {
        Self { class: Class::Symbol, symbol, text: symbol }
    }

    pub fn plain(class: Class, text: &str) -> Self {
        Self { class, symbol: "", text: ustr(text).as_str() }
    }

    /// What is wrong, if this is no token of the notation.
    pub fn fault(&self, span: Span) -> Option<Diagnostic> {
        match self.class {
            Class::Stray => self.text.chars().next().map(|first| stray_character(first, span)),
            Class::Unclosed => {
                let (what, end) =
                    if self.text == "/*" { ("comment", "*/") } else { ("string", "\"") };
                let error = Diagnostic::error(Code::Syntax, format!("this {what} never ends"));
                Some(error.at(span).help(format!("close it with `{end}`")))
            }
            _ => None,
        }
    }
}

impl PartialEq for Token {
    fn eq(&self, other: &Self) -> bool {
        self.symbol == other.symbol && (!self.symbol.is_empty() || self.text == other.text)
    }
}

impl std::fmt::Display for Token {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.class {
            Class::Label => write!(f, "@{}", self.text),
            Class::Text => write!(f, "\"{}\"", self.text),
            _ => f.write_str(self.text),
        }
    }
}

#[derive(Logos, Clone, Copy, PartialEq)]
#[logos(skip r"[\s\u{feff}\u{200b}]+")]
#[logos(skip(r"//[^\n\r]*", allow_greedy = true))]
enum Shape {
    #[token("/*")]
    Comment,
    #[regex(r"[[\p{XID_Start}_]--λ][\p{XID_Continue}--[λ·]]*", priority = 3)]
    Word,
    #[regex("[0-9]+|0x[0-9a-fA-F]+", priority = 3)]
    Number,
    #[regex(r#""([^"\\\n]|\\[^\n])*""#)]
    Text,
    #[regex(r"@[^\s:]+:?")]
    Label,
    #[regex(r"[^\s]", priority = 0)]
    Other,
}

pub struct Lexicon {
    reserved: FxHashMap<&'static str, Token>,
    /// The length of what continues a name, such as a prime, at the start of a text.
    suffix: fn(&str) -> usize,
}

impl Lexicon {
    /// Each entry lists the spellings of one token, with spaces between them. `symbols` lists
    /// those that have a single spelling and no class of their own.
    pub fn new(
        entries: &[(&'static str, Class)],
        symbols: &'static str,
        suffix: fn(&str) -> usize,
    ) -> Self {
        let symbols = symbols.split_whitespace().map(|symbol| (symbol, Class::Symbol));
        let mut reserved = FxHashMap::default();
        for (spellings, class) in symbols.chain(entries.iter().copied()) {
            let symbol = spellings.split(' ').next().unwrap_or(spellings);
            reserved.extend(spellings.split(' ').map(|text| (text, Token { class, symbol, text })));
        }
        Self { reserved, suffix }
    }

    /// Lets these words be names.
    pub fn without(mut self, words: &str) -> Self {
        self.reserved.retain(|text, _| !words.split(' ').any(|word| word == *text));
        self
    }

    pub fn tokens(&self, file: FileId, text: &str) -> Tokens {
        let mut lexer = Shape::lexer(text);
        let mut tokens = Vec::new();
        while let Some(shape) = lexer.next() {
            let slice = lexer.slice();
            let token = match shape {
                Ok(Shape::Comment) => match lexer.remainder().find("*/") {
                    Some(end) => {
                        lexer.bump(end + 2);
                        continue;
                    }
                    None => {
                        let span = Span::new(file, lexer.span());
                        tokens.push((Token::plain(Class::Unclosed, slice), span));
                        break;
                    }
                },
                Ok(Shape::Word) => self.reserved.get(slice).copied().unwrap_or_else(|| {
                    lexer.bump((self.suffix)(lexer.remainder()));
                    Token::plain(Class::Name, lexer.slice())
                }),
                Ok(Shape::Number) => Token::plain(Class::Number, slice),
                Ok(Shape::Text) => Token::plain(Class::Text, &slice[1..slice.len() - 1]),
                Ok(Shape::Label) => Token::plain(Class::Label, slice[1..].trim_end_matches(':')),
                Ok(Shape::Other) | Err(()) => self.longest_symbol(&mut lexer),
            };
            tokens.push((token, Span::new(file, lexer.span())));
        }
        tokens
    }

    fn longest_symbol(&self, lexer: &mut Lexer<'_, Shape>) -> Token {
        let first = lexer.slice();
        let rest = &lexer.source()[lexer.span().start..];
        let mut candidates = (first.len()..=LONGEST_SYMBOL).rev().filter_map(|end| rest.get(..end));
        match candidates.find_map(|text| self.reserved.get(text)) {
            Some(token) => {
                lexer.bump(token.text.len() - first.len());
                *token
            }
            None if first.starts_with('"') => Token::plain(Class::Unclosed, first),
            None => Token::plain(Class::Stray, first),
        }
    }
}
