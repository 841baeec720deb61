//! Statements, with the scratch variables that make assignments simultaneous.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::code::{Code, Head, Node};
use super::print::wrapped;
use super::program::{Bound, Program, Write};

/// The statements of one `d_step`, or of a part of one.
#[derive(Default)]
pub struct Block {
    pub lines: Vec<String>,
    pub bound: Bound,
    /// How many scratch variables of each type it uses.
    pub scratch: BTreeMap<&'static str, usize>,
    /// As SPIN counts them, or a few more.
    pub statements: usize,
    /// Of the expressions, in nodes.
    pub size: usize,
    depth: usize,
}

pub fn scratch_name(ty: &str, number: usize) -> String {
    format!("t_{ty}{number}")
}

impl Block {
    pub fn line(&mut self, text: &str) {
        self.statements +=
            1 + text.matches([';']).count().saturating_sub(1) + text.matches("::").count() * 2;
        self.lines.extend(wrapped(&format!("{}{text}", " ".repeat(self.depth))));
    }

    pub fn statement(&mut self, text: &str) {
        self.line(&format!("{text};"));
    }

    /// The statements of an option, below its guard.
    pub fn option(&mut self, guard: &str, body: impl FnOnce(&mut Self)) {
        self.line(&format!(":: {guard} ->"));
        self.depth += 3;
        let (first, bound) = (self.lines.len(), self.bound.clone());
        body(self);
        if self.lines.len() == first {
            self.statement("skip");
        }
        (self.depth, self.bound) = (self.depth - 3, bound);
    }

    /// Computes once what some expressions share.
    pub fn share(&mut self, program: &Program, roots: &[Node]) {
        let (shared, size) = program.code.shared(roots);
        self.size = self.size.saturating_add(size);
        shared.into_iter().for_each(|node| self.keep(program, node));
    }

    fn keep(&mut self, program: &Program, node: Node) {
        if self.bound.contains_key(&node) {
            return;
        }
        let ty = program.code.type_of(node);
        let count = self.scratch.entry(ty).or_default();
        *count += 1;
        let name = scratch_name(ty, *count);
        self.statement(&format!("{name} = {}", program.text(node, &self.bound)));
        self.bound.insert(node, name);
    }

    /// Whatever a write would read too late is computed first.
    pub fn write(&mut self, program: &Program, writes: &[Write]) {
        let (code, writes) = (&program.code, ordered(&program.code, writes));
        for (position, write) in writes.iter().enumerate() {
            for node in reads(code, write) {
                let is_stale = |place: Node| {
                    writes[..position].iter().any(|earlier| may_overlap(code, earlier.place, place))
                };
                if self.places(code, node).into_iter().any(is_stale) {
                    self.keep(program, node);
                }
            }
        }
        for Write { condition, place, value } in writes {
            let assignment = program.assignment(place, value, &self.bound);
            self.statement(&match condition {
                Node::TRUE => assignment,
                _ => format!(
                    "if :: {} -> {assignment} :: else -> skip fi",
                    program.text(condition, &self.bound)
                ),
            });
        }
    }

    /// The places that an expression reads when it is run.
    fn places(&self, code: &Code, root: Node) -> Vec<Node> {
        let all = code.reachable_until([root], |node| self.bound.contains_key(&node));
        all.into_iter().filter(|node| matches!(code.head(*node), Head::Place(_))).collect()
    }

    /// Scratch variables are part of the state, so they must end as they began.
    pub fn clear_scratch(&mut self) {
        const PER_LINE: usize = 6;
        let all = self
            .scratch
            .iter()
            .flat_map(|(ty, count)| (1..=*count).map(|it| scratch_name(ty, it) + " = 0"));
        for some in all.collect_vec().chunks(PER_LINE) {
            self.statement(&some.join("; "));
        }
    }
}

pub fn reads(code: &Code, write: &Write) -> Vec<Node> {
    [write.condition, write.value]
        .into_iter()
        .chain(code.operands(write.place).iter().copied())
        .collect()
}

fn may_overlap(code: &Code, a: Node, b: Node) -> bool {
    let differ = |(a, b): (&Node, &Node)| {
        code.as_constant(*a).zip(code.as_constant(*b)).is_some_and(|(a, b)| a.1 != b.1)
    };
    code.head(a) == code.head(b) && !code.operands(a).iter().zip(code.operands(b)).any(differ)
}

/// Writes each variable after the others that read it, as far as that can be done.
fn ordered(code: &Code, writes: &[Write]) -> Vec<Write> {
    let groups = writes.chunk_by(|a, b| code.head(a.place) == code.head(b.place)).map(|group| {
        let read = code.reachable(group.iter().flat_map(|write| reads(code, write)));
        let read = read.into_iter().map(|node| code.head(node));
        (group, read.filter(|head| matches!(head, Head::Place(_))).unique().collect_vec())
    });
    let (mut groups, mut ordered) = (groups.collect_vec(), Vec::new());
    while !groups.is_empty() {
        let is_free = |own: usize| {
            let head = code.head(groups[own].0[0].place);
            groups
                .iter()
                .enumerate()
                .all(|(other, (_, read))| other == own || !read.contains(&head))
        };
        let next = (0..groups.len()).find(|own| is_free(*own)).unwrap_or(0);
        ordered.extend(groups.remove(next).0);
    }
    ordered
}
