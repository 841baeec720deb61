//! Expressions as text.

use itertools::Itertools;

use super::code::{Constant, Head, Node};
use super::program::{Bound, Program};
use crate::ground::Kind;

const WIDTH: usize = 96;
const TIGHTEST: u8 = 9;

impl Program {
    pub fn literal(&self, (kind, value): Constant) -> String {
        match kind {
            Kind::Bool => (value != 0).to_string(),
            Kind::Atom if let Some(name) = self.atoms.get(value as usize - 1) => name.clone(),
            // An inline's arguments are pasted as text, and `a--1` is no subtraction.
            _ if value < 0 => format!("({value})"),
            _ => value.to_string(),
        }
    }

    pub fn text(&self, node: Node, bound: &Bound) -> String {
        self.operand(node, 0, bound)
    }

    /// In brackets, unless it binds as tightly as can be.
    pub fn enclosed(&self, node: Node, bound: &Bound) -> String {
        self.operand(node, TIGHTEST, bound)
    }

    /// As an operand of `&&`.
    pub fn conjunct(&self, node: Node, bound: &Bound) -> String {
        self.operand(node, 2, bound)
    }

    pub fn negated(&mut self, node: Node, bound: &Bound) -> String {
        if let Some(name) = bound.get(&node) {
            return format!("!{name}");
        }
        let opposite = self.code.not(node);
        self.text(opposite, bound)
    }

    pub fn assignment(&self, place: Node, value: Node, bound: &Bound) -> String {
        let text = self.text(value, bound);
        match self.parts(place, bound) {
            (mask, Some(index), true) if value == Node::TRUE => format!("ADD({mask}, {index})"),
            (mask, Some(index), true) if value == Node::FALSE => format!("DROP({mask}, {index})"),
            (mask, Some(index), true) => format!("PUT({mask}, {index}, {text})"),
            (array, Some(index), false) => format!("{array}[{index}] = {text}"),
            (name, None, _) => format!("{name} = {text}"),
        }
    }

    /// The name, the index, and whether that is the number of a bit.
    fn parts(&self, place: Node, bound: &Bound) -> (String, Option<String>, bool) {
        let Head::Place(variable) = self.code.head(place) else {
            return (self.text(place, bound), None, false);
        };
        let (variable, keys) = (&self.variables[variable], self.code.operands(place));
        let list = keys.iter().map(|key| self.text(*key, bound)).join(", ");
        let index = match &variable.indexer {
            Some((indexer, _)) => format!("{indexer}({list})"),
            None => list,
        };
        (variable.name.clone(), (!keys.is_empty()).then_some(index), variable.is_mask)
    }

    fn operand(&self, node: Node, least: u8, bound: &Bound) -> String {
        if let Some(name) = bound.get(&node) {
            return name.clone();
        }
        let operands = self.code.operands(node);
        let (precedence, text) = match self.code.head(node) {
            Head::Constant(constant) => (TIGHTEST, self.literal(constant)),
            Head::Name(name) => (TIGHTEST, name.to_string()),
            Head::Place(_) => match self.parts(node, bound) {
                (mask, Some(index), true) => (TIGHTEST, format!("HAS({mask}, {index})")),
                (array, Some(index), false) => (TIGHTEST, format!("{array}[{index}]")),
                (name, None, _) => (TIGHTEST, name),
            },
            Head::Not => (TIGHTEST - 1, format!("!{}", self.enclosed(operands[0], bound))),
            Head::If => {
                let [test, then, otherwise] = [0, 1, 2].map(|it| self.text(operands[it], bound));
                (TIGHTEST, format!("({test} -> {then} : {otherwise})"))
            }
            Head::Infix(operator) => {
                // The precedence, and what the first and the later operands need to go bare.
                let (own, first, later) = match operator {
                    "||" => (1, 3, 3),
                    "&&" => (2, 2, 2),
                    "+" | "-" => (5, 5, 6),
                    "*" | "/" | "%" => (6, 6, 7),
                    _ => (3, 4, 4),
                };
                let mut texts = operands.iter().enumerate().map(|(position, operand)| {
                    self.operand(*operand, if position == 0 { first } else { later }, bound)
                });
                (own, texts.join(&format!(" {operator} ")))
            }
        };
        if precedence < least { format!("({text})") } else { text }
    }
}

/// Breaks a long line after operators, where SPIN cannot take the break for a semicolon.
pub fn wrapped(line: &str) -> Vec<String> {
    let margin = " ".repeat(line.len() - line.trim_start().len() + 4);
    let (mut lines, mut rest) = (Vec::new(), line);
    loop {
        let indent = if lines.is_empty() { "" } else { &margin };
        let room = WIDTH.saturating_sub(indent.len()).max(WIDTH / 2);
        let (mut depth, mut breaks) = (0, Vec::new());
        for (at, character) in rest.char_indices().filter(|_| rest.len() > room) {
            depth += i32::from("([".contains(character)) - i32::from(")]".contains(character));
            if at > room && !breaks.is_empty() || rest[at..].starts_with(['"']) {
                break;
            }
            let rank =
                [" ||", " &&", " :", " +", ","].iter().position(|it| rest[..at].ends_with(it));
            if let Some(rank) = rank.filter(|_| character == ' ' && at > room / 3) {
                breaks.push((depth, rank / 2, std::cmp::Reverse(at)));
            }
        }
        let Some((.., std::cmp::Reverse(at))) = breaks.into_iter().min() else {
            lines.push(format!("{indent}{rest}"));
            return lines;
        };
        lines.push(format!("{indent}{}", &rest[..at]));
        rest = &rest[at + 1..];
    }
}
