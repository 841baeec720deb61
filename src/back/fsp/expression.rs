//! Terms as FSP's integer expressions.

use std::cell::RefCell;
use std::collections::BTreeMap;

use itertools::Itertools;

use crate::back::Namer;
use crate::extract::KEY_NAMES;
use crate::ground::{Kind, Op, Term, Terms};

/// A term shares its parts and its text does not, so past this length it is given up.
const LONGEST: usize = 1_500;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Binding {
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Negation,
    Atom,
}

/// The named constants of one file.
pub struct Constants {
    namer: Namer,
    /// Keyed by what each stands for.
    named: BTreeMap<(String, Option<i32>), (String, i32)>,
    next: i32,
}

impl Constants {
    /// Values below `first_free` are the codes of atoms.
    pub fn new<'a>(reserved: impl Iterator<Item = &'a str>, first_free: usize) -> Self {
        let words =
            ["STOP", "END", "ERROR", "True", "False", "X", "U", "W"].into_iter().chain(KEY_NAMES);
        Self {
            namer: Namer::reserving(reserved.chain(words)),
            named: BTreeMap::new(),
            next: first_free as i32,
        }
    }

    /// Without a code, it is the atom of that name, or else gets a value that no other has.
    pub fn name(&mut self, word: &str, code: Option<i32>) -> String {
        let is_same =
            |key: &&(String, Option<i32>)| code.is_none() && key.0.eq_ignore_ascii_case(word);
        let key =
            self.named.keys().find(is_same).cloned().unwrap_or_else(|| (word.to_owned(), code));
        if !self.named.contains_key(&key) {
            self.next += i32::from(code.is_none());
            let entry = (self.fresh(word), code.unwrap_or(self.next - 1));
            self.named.insert(key.clone(), entry);
        }
        self.named[&key].0.clone()
    }

    /// A name in camel case that nothing else has.
    pub fn fresh(&mut self, word: &str) -> String {
        let parts = word.split('_').filter(|part| !part.is_empty()).map(|part| {
            let is_shouted = !part.chars().any(|it| it.is_ascii_lowercase());
            let part = if is_shouted { part.to_ascii_lowercase() } else { part.to_owned() };
            let lead = if part.starts_with(char::is_numeric) { "n" } else { "" };
            Namer::default().capitalised(&format!("{lead}{part}"))
        });
        let name = parts.collect::<String>();
        // Those are the names of parameters.
        let is_taken =
            name.strip_prefix("Start").is_some_and(|it| it.chars().all(char::is_numeric));
        self.namer.capitalised(&if is_taken { format!("Is{name}") } else { name })
    }

    pub fn all(&self) -> impl Iterator<Item = &(String, i32)> {
        self.named.values().sorted_by_key(|(_, value)| *value)
    }
}

pub struct Printer<'a> {
    pub terms: &'a Terms,
    /// The name of each index.
    pub indices: Vec<(Term, String)>,
    /// What each atom is called.
    pub atoms: &'a [String],
    pub constants: &'a RefCell<Constants>,
}

impl Printer<'_> {
    pub fn constant(&self, kind: Kind, value: i32) -> String {
        match self.atoms.get(value as usize).filter(|_| kind == Kind::Atom) {
            Some(word) => self.constants.borrow_mut().name(word, Some(value)),
            None => value.to_string(),
        }
    }

    pub fn text(&self, term: Term) -> Option<String> {
        self.within(term, Binding::Or)
    }

    fn within(&self, term: Term, least: Binding) -> Option<String> {
        let (text, binding) = self.bare(term)?;
        (text.len() <= LONGEST).then(|| if binding < least { format!("({text})") } else { text })
    }

    fn joined(
        &self,
        parts: &[Term],
        sign: &str,
        own: Binding,
        least: Binding,
    ) -> Option<(String, Binding)> {
        let parts =
            parts.iter().map(|part| self.within(*part, least)).collect::<Option<Vec<_>>>()?;
        Some((parts.join(sign), own))
    }

    fn compared(&self, a: Term, b: Term, sign: &str, mirrored: &str) -> Option<(String, Binding)> {
        match self.terms.as_constant(a) {
            Some(_) => self.joined(&[b, a], mirrored, Binding::Comparison, Binding::Sum),
            None => self.joined(&[a, b], sign, Binding::Comparison, Binding::Sum),
        }
    }

    fn arithmetic(&self, a: Term, sign: &str, b: Term, own: Binding) -> Option<(String, Binding)> {
        let least = if own == Binding::Sum { Binding::Product } else { Binding::Negation };
        Some((format!("{}{sign}{}", self.within(a, own)?, self.within(b, least)?), own))
    }

    fn bare(&self, term: Term) -> Option<(String, Binding)> {
        use Binding::*;
        match *self.terms.op(term) {
            Op::Const(kind, value) => {
                Some((self.constant(kind, value), if value < 0 { Sum } else { Atom }))
            }
            Op::Slot(_) | Op::Input(_) => self
                .indices
                .iter()
                .find(|(own, _)| *own == term)
                .map(|(_, name)| (name.clone(), Atom)),
            Op::Not(inner) => match *self.terms.op(inner) {
                Op::Equal(a, b) => self.compared(a, b, " != ", " != "),
                Op::Less(a, b) => self.compared(a, b, " >= ", " <= "),
                _ => Some((format!("!{}", self.within(inner, Atom)?), Negation)),
            },
            Op::And(ref parts) => self.joined(parts, " && ", And, And),
            Op::Or(ref parts) => self.joined(parts, " || ", Or, Comparison),
            Op::Equal(a, b) => self.compared(a, b, " == ", " == "),
            Op::Less(a, b) => self.compared(a, b, " < ", " > "),
            Op::Add(a, b) => match self.terms.as_constant(b) {
                Some(value) if value < 0 => Some((format!("{}{value}", self.within(a, Sum)?), Sum)),
                _ => self.arithmetic(a, "+", b, Sum),
            },
            Op::Subtract(a, b) => self.arithmetic(a, "-", b, Sum),
            Op::Multiply(a, b) => self.arithmetic(a, "*", b, Product),
            Op::Quotient(a, b) => self.arithmetic(a, "/", b, Product),
            Op::Remainder(a, b) => self.arithmetic(a, "%", b, Product),
            Op::If(condition, then, otherwise) => {
                let condition = self.within(condition, Atom)?;
                self.weighted(
                    [(condition.clone(), then), (format!("(1-{condition})"), otherwise)].into(),
                )
            }
            Op::Select(index, ref options) => {
                let (kind, index) = (self.terms.kind(index), self.within(index, Sum)?);
                let ((_, last), others) = options.split_last()?;
                let test =
                    |key: &i32, sign| format!("{index} {sign} {}", self.constant(kind, *key));
                let rest = others.iter().map(|(key, _)| test(key, "!=")).join(" && ");
                let cases =
                    others.iter().map(|(key, option)| (format!("({})", test(key, "==")), *option));
                self.weighted(cases.chain([(format!("({rest})"), *last)]).collect())
            }
        }
    }

    /// The option whose condition holds, as a sum, since FSP has no conditional expression.
    fn weighted(&self, cases: Vec<(String, Term)>) -> Option<(String, Binding)> {
        let case = |(condition, option): (String, Term)| match self.terms.op(option) {
            Op::Const(Kind::Int | Kind::Bool, 1) => Some(condition),
            _ => Some(format!("{condition}*{}", self.within(option, Binding::Negation)?)),
        };
        let cases = cases.into_iter().filter(|(_, it)| self.terms.as_constant(*it) != Some(0));
        let cases = cases.map(case).collect::<Option<Vec<_>>>()?;
        Some((if cases.is_empty() { "0".into() } else { cases.join(" + ") }, Binding::Sum))
    }
}
