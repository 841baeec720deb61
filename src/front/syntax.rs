//! What the parsers of all notations share.

use std::fmt::Display;
use std::ops::Range;

use chumsky::error::{Rich, RichPattern, RichReason};
use itertools::Itertools;

use crate::diagnostic::{Code, Diagnostic};
use crate::source::{FileId, Span};

/// How deeply a text may nest. Later phases recurse, and rely on this.
pub const MAX_NESTING: usize = 1_000;

/// Listing more alternatives than this helps nobody.
const MAX_ALTERNATIVES: usize = 5;

impl chumsky::span::Span for Span {
    type Context = FileId;
    type Offset = u32;

    fn new(file: FileId, range: Range<u32>) -> Self {
        Span { file, start: range.start, end: range.end }
    }

    fn context(&self) -> FileId {
        self.file
    }

    fn start(&self) -> u32 {
        self.start
    }

    fn end(&self) -> u32 {
        self.end
    }
}

/// Puts a parser's error into plain words. Tokens display as they are written in the source, and
/// labels read as noun phrases: "an expression".
pub fn syntax_error<T: Display>(error: &Rich<'_, T, Span>) -> Diagnostic {
    let span = *error.span();
    let (expected, found) = match error.reason() {
        RichReason::Custom(message) => return Diagnostic::error(Code::Syntax, message).at(span),
        RichReason::ExpectedFound { expected, found } => (expected, found),
    };
    let wanted: Vec<String> = expected.iter().filter_map(describe).sorted().dedup().collect();
    let message = match found {
        Some(token) => format!("`{}` cannot come here", **token),
        None => "the text ends too early".to_owned(),
    };
    let error = Diagnostic::error(Code::Syntax, message).at(span);
    match wanted.as_slice() {
        [only] => error.help(format!("write {only} here")),
        [most @ .., last] if most.len() < MAX_ALTERNATIVES => {
            error.help(format!("write {} or {last} here", most.join(", ")))
        }
        _ => error.help("look just before this point for a missing separator, operator or bracket"),
    }
}

fn describe<T: Display>(pattern: &RichPattern<'_, T>) -> Option<String> {
    match pattern {
        RichPattern::Token(token) => Some(format!("`{}`", **token)),
        RichPattern::Label(label) => Some(label.to_string()),
        RichPattern::Identifier(word) => Some(format!("`{word}`")),
        _ => None,
    }
}

/// The error for a character that starts no token, or for an undecodable byte.
pub fn stray_character(character: char, span: Span) -> Diagnostic {
    if character == char::REPLACEMENT_CHARACTER {
        return Diagnostic::error(
            Code::Encoding,
            "these bytes are not text in the file's encoding",
        )
        .at(span)
        .help("save the file as UTF-8, or name its encoding with `--encoding`");
    }
    if character == '\0' {
        return Diagnostic::error(
            Code::Encoding,
            "this is a zero byte, as in a UTF-16 or a binary file",
        )
        .at(span)
        .help("save the file as UTF-8, or name its encoding, as in `--encoding utf-16le`");
    }
    let code_point = character as u32;
    let message =
        format!("`{}` (U+{code_point:04X}) has no meaning here", character.escape_debug());
    Diagnostic::error(Code::Character, message)
        .at(span)
        .help("remove it, or retype it as plain text")
}

pub fn too_deep(span: Span) -> Diagnostic {
    Diagnostic::error(Code::Limit, format!("this is nested more than {MAX_NESTING} levels deep"))
        .at(span)
        .help("give the inner parts names of their own")
}
