//! Text to tokens.

use std::fmt::{self, Display};
use std::ops::Range;

use dashu::integer::{IBig, UBig};
use dashu::rational::RBig;
use logos::Logos;
use ustr::{Ustr, ustr};

use crate::diagnostic::{Code, Diagnostic, Diagnostics};
use crate::front::syntax::stray_character;
use crate::source::{FileId, Span};

/// The greatest power of ten that a literal may have, since numbers are kept exactly.
const MAX_EXPONENT: i64 = 10_000;

/// A name, with the module that qualifies it.
pub type Path = (Option<Ustr>, Ustr);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token {
    /// A keyword or punctuation.
    Symbol(&'static str),
    Name(Path),
    /// `mk_Name`
    Make(Path),
    /// `is_Name`
    Is(Path),
    Number(Ustr),
    Char(char),
    Text(Ustr),
    Quote(Ustr),
}

impl Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (prefix, (module, name)) = match self {
            Token::Symbol(text) => return f.write_str(text),
            Token::Number(text) => return f.write_str(text),
            Token::Char(character) => return write!(f, "{character:?}"),
            Token::Text(text) => return write!(f, "{:?}", text.as_str()),
            Token::Quote(name) => return write!(f, "<{name}>"),
            Token::Name(path) => ("", path),
            Token::Make(path) => ("mk_", path),
            Token::Is(path) => ("is_", path),
        };
        match module {
            Some(module) => write!(f, "{prefix}{module}`{name}"),
            None => write!(f, "{prefix}{name}"),
        }
    }
}

macro_rules! spellings {
    ($text:expr; $($word:literal)*) => {
        match $text {
            $($word => Some($word),)*
            _ => None,
        }
    };
}

/// Words that only VDM-10 reserves (`eq`, `ord`, `pure`, `set1`) stay names, for classic texts.
fn reserved(text: &str) -> Option<&'static str> {
    spellings!(text;
        "abs" "all" "always" "and" "atomic" "be" "bool" "by" "card" "cases" "char" "comp"
        "compose" "conc" "dcl" "def" "definitions" "dinter" "div" "do" "dom" "dunion" "elems"
        "else" "elseif" "end" "error" "errs" "exists" "exists1" "exit" "exports" "ext" "false"
        "floor" "for" "forall" "from" "functions" "hd" "if" "imports" "in" "inds" "init" "inmap"
        "int" "inter" "inv" "inverse" "iota" "is" "is_" "lambda" "len" "let" "map" "measure"
        "merge" "mk_" "mk_token" "mod" "module" "mu" "munion" "narrow_" "nat" "nat1" "nil" "not"
        "of" "operations" "or" "others" "post" "power" "pre" "pre_" "psubset" "rat" "rd" "real"
        "rem" "renamed" "return" "reverse" "rng" "seq" "seq1" "set" "skip" "specified" "st"
        "state" "struct" "subset" "then" "tixe" "tl" "to" "token" "traces" "trap" "true" "types"
        "undefined" "union" "values" "while" "with" "wr" "yet"
        "(" ")" "[" "]" "{" "}" "," ";" ":" "." "&" "|" "~" "@" "?" "^" "\\" "+" "-" "*" "/" "="
        "<" ">" "<=" ">=" "<>" "=>" "<=>" "==" "==>" "->" "+>" "|->" "||" "::" ":=" ":-" ":>"
        ":->" "<:" "<-:" "++" "**" "..." ".#" "*/"
    )
}

#[derive(Logos, Clone, Copy)]
#[logos(skip r"[ \t\r\n\x0B\x0C\x1A]+")]
enum Lexeme {
    #[token("--")]
    LineComment,
    #[token("/*")]
    BlockComment,
    #[regex(r"[A-Za-z$]|[^\x00-\x7F]")]
    Letter,
    #[regex(r"[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?|0[xX][0-9a-fA-F]+")]
    Number,
    #[token("\"")]
    Text,
    #[token("'")]
    Char,
    #[regex(r"[()\[\]{},;:.&|~@?^\\+*/=<>-]")]
    #[regex(
        r"<=|>=|<>|=>|<=>|==|==>|->|\+>|\|->|\|\||::|:=|:-|:>|:->|<:|<-:|\+\+|\*\*|\.\.\.|\.#|\*/"
    )]
    Punctuation,
}

pub fn lex(file: FileId, text: &str) -> (Vec<(Token, Span)>, Diagnostics) {
    let run = |comments_nest| {
        let mut lexer = Lexer { file, comments_nest, tokens: Vec::new(), errors: Vec::new() };
        for region in regions(text) {
            lexer.region(&text[region.clone()], region.start);
        }
        (lexer.tokens, lexer.errors)
    };
    // Tools disagree on whether comments nest. Only a left-over `*/` shows that the author meant so.
    let flat = run(false);
    if flat.0.iter().any(|(token, _)| *token == Token::Symbol("*/")) { run(true) } else { flat }
}

/// The parts of a LaTeX-literate text that are VDM, or else the whole text.
fn regions(text: &str) -> Vec<Range<usize>> {
    const BEGIN: &str = "\\begin{vdm_al}";
    let starts_line = |at: usize| text[..at].chars().rev().take_while(|&c| c != '\n').all(is_blank);
    let mut regions: Vec<Range<usize>> = Vec::new();
    for (at, _) in text.match_indices(BEGIN).filter(|(at, _)| starts_line(*at)) {
        if regions.last().is_none_or(|last| last.end <= at) {
            let start = at + BEGIN.len();
            let length = text[start..].find("\\end{vdm_al}").unwrap_or(text.len() - start);
            regions.push(start..start + length);
        }
    }
    if regions.is_empty() {
        regions.push(0..text.len());
    }
    regions
}

fn is_blank(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\u{FEFF}' | '\u{200B}')
}

/// Names may use any script and its symbols, but not the punctuation, arrows and mathematical
/// operators that come with text pasted from a paper.
fn starts_word(character: char) -> bool {
    match character {
        '$' => true,
        '\u{2000}'..='\u{206F}' | '\u{2190}'..='\u{22FF}' | char::REPLACEMENT_CHARACTER => false,
        '\u{100}'.. => !is_blank(character),
        _ => character.is_alphabetic(),
    }
}

fn word_length(text: &str) -> usize {
    let continues = |c: char| starts_word(c) || c.is_ascii_digit() || matches!(c, '_' | '\'');
    if !text.starts_with(starts_word) {
        return 0;
    }
    text.find(|c| !continues(c)).unwrap_or(text.len())
}

struct Lexer {
    file: FileId,
    comments_nest: bool,
    tokens: Vec<(Token, Span)>,
    errors: Diagnostics,
}

impl Lexer {
    fn region(&mut self, text: &str, offset: usize) {
        let mut lexemes = Lexeme::lexer(text);
        while let Some(lexeme) = lexemes.next() {
            let (start, matched) = (lexemes.span().start, lexemes.slice());
            let rest = &text[start..];
            let file = self.file;
            let span = |length: usize| Span::new(file, offset + start..offset + start + length);
            let first = rest.chars().next().unwrap_or_default();
            let (token, length) = match lexeme {
                Ok(Lexeme::LineComment) => (None, rest.find(['\n', '\r']).unwrap_or(rest.len())),
                Ok(Lexeme::BlockComment) => (None, self.comment(rest, span(2))),
                Ok(Lexeme::Letter) if is_blank(first) => (None, matched.len()),
                Ok(Lexeme::Letter) if starts_word(first) => word(rest),
                Ok(Lexeme::Number) => {
                    if number(matched).is_none() {
                        let message = format!("this exponent is beyond ±{MAX_EXPONENT}");
                        let error = Diagnostic::error(Code::Limit, message).at(span(matched.len()));
                        self.errors.push(error.help("use a smaller number"));
                    }
                    (Some(Token::Number(ustr(matched))), matched.len())
                }
                Ok(Lexeme::Text | Lexeme::Char) => self.quoted(rest, first, span),
                Ok(Lexeme::Punctuation) => match word_length(&rest[1..]) {
                    length @ 1.. if matched == "<" && rest[1 + length..].starts_with('>') => {
                        (Some(Token::Quote(ustr(&rest[1..=length]))), length + 2)
                    }
                    _ => (reserved(matched).map(Token::Symbol), matched.len()),
                },
                Ok(Lexeme::Letter) | Err(()) => {
                    let error = stray_character(first, span(first.len_utf8()));
                    let previous = self.errors.last().and_then(Diagnostic::span);
                    if previous.is_none_or(|previous| previous.end + 8 < span(0).start) {
                        self.errors.push(error);
                    }
                    // A file with one zero byte has thousands.
                    (None, if first == '\0' { rest.len() } else { matched.len() })
                }
            };
            lexemes.bump(length - matched.len());
            if let Some(token) = token {
                self.push(token, span(length));
            }
        }
    }

    /// Joins the operators that are written as several words.
    fn push(&mut self, token: Token, span: Span) {
        let joined = match (self.tokens.last(), token) {
            (Some((Token::Symbol("in"), _)), Token::Symbol("set")) => "in set",
            (Some((Token::Symbol("in"), _)), Token::Symbol("seq")) => "in seq",
            (Some((Token::Symbol("not"), _)), Token::Symbol("in set")) => "not in set",
            _ => return self.tokens.push((token, span)),
        };
        let first = self.tokens.pop().map_or(span, |(_, first)| first);
        self.push(Token::Symbol(joined), first.to(span));
    }

    fn comment(&mut self, text: &str, opening: Span) -> usize {
        let (mut depth, mut at) = (1, 2);
        while let Some(pair) = text.as_bytes().get(at..at + 2) {
            match pair {
                b"*/" if depth == 1 => return at + 2,
                b"*/" => (depth, at) = (depth - 1, at + 2),
                b"/*" if self.comments_nest => (depth, at) = (depth + 1, at + 2),
                _ => at += 1,
            }
        }
        let error = Diagnostic::error(Code::Character, "this comment never ends");
        self.errors.push(error.at(opening).help("close it with `*/`"));
        text.len()
    }

    fn quoted(
        &mut self,
        text: &str,
        delimiter: char,
        span: impl Fn(usize) -> Span,
    ) -> (Option<Token>, usize) {
        if text.starts_with("'''") {
            return (Some(Token::Char('\'')), 3);
        }
        let mut content = String::new();
        let mut at = 1;
        let fault = loop {
            let Some(next) = text[at..].chars().next().filter(|&c| c != '\n') else {
                break Some(("these quotes are never closed", "close them on the same line"));
            };
            at += next.len_utf8();
            let here = Span { start: span(at - next.len_utf8()).end, ..span(at) };
            match next {
                _ if next == delimiter => break None,
                char::REPLACEMENT_CHARACTER => self.errors.push(stray_character(next, here)),
                '\\' => match escape(&text[at..]) {
                    Some((character, length)) => {
                        content.push(character);
                        at += length;
                    }
                    None => self.errors.push(
                        Diagnostic::error(Code::Character, "this backslash starts no known escape")
                            .at(here)
                            .help("write `\\\\` for a backslash"),
                    ),
                },
                _ => content.push(next),
            }
        };
        let fault = fault.or((delimiter == '\'' && content.chars().count() != 1).then_some((
            "single quotes must hold exactly one character",
            "put a string between double quotes",
        )));
        if let Some((message, help)) = fault {
            self.errors.push(Diagnostic::error(Code::Character, message).at(span(at)).help(help));
        }
        let token = match delimiter {
            '"' => Token::Text(ustr(&content)),
            _ => Token::Char(content.chars().next().unwrap_or_default()),
        };
        (Some(token), at)
    }
}

fn word(text: &str) -> (Option<Token>, usize) {
    let mut length = word_length(text);
    let first = &text[..length];
    let member = text[length..].strip_prefix('`').map(|rest| &rest[..word_length(rest)]);
    let member = member.filter(|member| !member.is_empty());
    if let (Some(keyword), None) = (reserved(first), member) {
        return (Some(Token::Symbol(keyword)), length);
    }
    length += member.map_or(0, |member| member.len() + 1);
    let path = |first| match member {
        Some(member) => (Some(ustr(first)), ustr(member)),
        None => (None, ustr(first)),
    };
    let token = match (first.strip_prefix("mk_"), first.strip_prefix("is_")) {
        (Some(name), _) => Token::Make(path(name)),
        (_, Some(name)) => Token::Is(path(name)),
        _ => Token::Name(path(first)),
    };
    (Some(token), length)
}

/// The character that the text after a backslash stands for, and the length of that text.
fn escape(text: &str) -> Option<(char, usize)> {
    let coded = |digits: Range<usize>, radix| {
        let code = u32::from_str_radix(text.get(digits.clone())?, radix).ok()?;
        Some((char::from_u32(code)?, digits.end))
    };
    let character = match text.chars().next()? {
        'x' => return coded(1..3, 16),
        'u' => return coded(1..5, 16),
        '0'..='7' => return coded(0..3, 8),
        'c' => {
            return text
                .as_bytes()
                .get(1)
                .copied()
                .filter(u8::is_ascii)
                .map(|c| (char::from(c & 31), 2));
        }
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'f' => '\x0C',
        'e' => '\x1B',
        'a' => '\x07',
        same @ ('\\' | '"' | '\'') => same,
        _ => return None,
    };
    Some((character, 1))
}

/// The exact value of a numeric literal, unless its exponent is past the limit.
pub fn number(text: &str) -> Option<RBig> {
    if let Some(digits) = text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        return IBig::from_str_radix(digits, 16).ok().map(RBig::from);
    }
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let exponent = exponent.parse::<i64>().ok().filter(|e| e.abs() <= MAX_EXPONENT)?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits: IBig = [whole, fraction].concat().parse().ok()?;
    let exponent = exponent - fraction.len() as i64;
    let scale = UBig::from(10u8).pow(exponent.unsigned_abs() as usize);
    Some(if exponent < 0 { RBig::from_parts(digits, scale) } else { RBig::from(digits * scale) })
}
