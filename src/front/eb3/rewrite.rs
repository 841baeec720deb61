//! Rewrites EB3's expressions as CSPm's, with no mention of the trace.
//!
//! A function `f` on the trace becomes `f`, which reads the attributes as they are, and one more
//! function for each action, which gives its value after that action.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use ustr::Ustr;

use super::parse::Signature;
use crate::diagnostic::{Code, Diagnostic};
use crate::front::csp::syntax::{Form, Node};
use crate::model::process::Combinator;
use crate::model::{BinaryOp, Value};
use crate::source::Span;

pub const TRACE: &str = "trace";

pub struct Rewriter<'a> {
    /// Each with its number of outputs.
    pub actions: IndexMap<Ustr, (&'a Signature, usize)>,
    pub definitions: IndexMap<Ustr, (&'a Signature, &'a Node)>,
}

/// What `trace` stands for.
#[derive(Clone, Copy)]
pub enum Moment<'a> {
    /// Nothing, outside guards, rules and functions on the trace.
    Never,
    Now,
    /// The trace with one more action, or the empty one.
    After(Option<&'a Signature>),
}

impl Signature {
    pub fn reads_trace(&self) -> bool {
        self.parameters.first().is_some_and(|(name, _)| name.text == TRACE)
    }
}

/// The name of a function's value after an action. No user can write it.
pub fn after_name(function: Ustr, action: Option<&Signature>) -> Ustr {
    match action {
        Some(action) => format!("{function} after {}", action.name.text).into(),
        None => format!("{function} at the start").into(),
    }
}

/// The names that the inputs of the last action go by.
pub fn inputs(action: Option<&Signature>) -> Vec<Node> {
    let parameters = action.iter().flat_map(|action| &action.parameters).zip(1..);
    let input = |((name, _), position): (&(super::Name, Node), usize)| {
        Node::leaf(Form::Name(format!("input {position}").into()), name.span)
    };
    parameters.map(input).collect()
}

fn is_trace(node: &Node) -> bool {
    node.name().is_some_and(|name| name == TRACE)
}

fn is_of_trace(node: &Node, function: &str) -> bool {
    matches!((&node.form, &node.parts[..]), (Form::Call(name), [it]) if *name == function && is_trace(it))
}

/// Whether it takes the trace apart, as an attribute does.
pub fn recurses(node: &Node) -> bool {
    is_of_trace(node, "last") || is_of_trace(node, "front") || node.parts.iter().any(recurses)
}

impl Rewriter<'_> {
    pub fn rewrite(&self, node: &Node, moment: Moment) -> Result<Node, Diagnostic> {
        let (span, parts) = (node.span, &node.parts[..]);
        let new = |form, parts| Node::new(form, parts, span);
        let all = |parts: &[Node]| -> Result<Vec<_>, _> {
            parts.iter().map(|part| self.rewrite(part, moment)).collect()
        };
        Ok(match (&node.form, moment) {
            _ if is_trace(node) => return Err(misused(span)),
            (Form::Name(name) | Form::Call(name), _) if self.actions.contains_key(name) => {
                self.require_inputs(*name, node)?;
                let fields = [new(Form::Name(*name), Vec::new())].into_iter().chain(all(parts)?);
                let event = new(Form::Dot, fields.collect());
                new(Form::Prefix, vec![event, new(Form::Skip, Vec::new())])
            }
            (Form::Call(name), _)
                if self.definitions.get(name).is_some_and(|it| it.0.reads_trace()) =>
            {
                let (trace, rest) = parts.split_first().ok_or_else(|| misused(span))?;
                match moment {
                    Moment::Now if is_trace(trace) => new(Form::Call(*name), all(rest)?),
                    Moment::After(action) if is_trace(trace) => new(
                        Form::Call(after_name(*name, action)),
                        [inputs(action), all(rest)?].concat(),
                    ),
                    Moment::After(_) if is_of_trace(trace, "front") => {
                        new(Form::Call(*name), all(rest)?)
                    }
                    _ => return Err(misused(trace.span)),
                }
            }
            (Form::Call(name), _) if parts.len() == 1 && !self.definitions.contains_key(name) => {
                let form = match name.as_str() {
                    "first" => Form::First,
                    "last" => Form::Last,
                    "front" => Form::Front,
                    _ => node.form.clone(),
                };
                new(form, all(parts)?)
            }
            (Form::Match, Moment::After(action)) if is_of_trace(&parts[0], "last") => {
                self.cases_for(action, node)?
            }
            (Form::Guard, _) if parts[0].names().contains(&TRACE.into()) => {
                let condition = self.rewrite(&parts[0], Moment::Now)?;
                new(Form::TraceGuard, vec![condition, self.rewrite(&parts[1], moment)?])
            }
            (Form::Synchronise, _) => {
                let shared = &self.alphabet(&parts[0]) & &self.alphabet(&parts[1]);
                let names = shared.into_iter().map(|name| new(Form::Name(name), Vec::new()));
                let shared = new(Form::Productions, vec![new(Form::Set, names.collect())]);
                new(Form::Combine(Combinator::Generalised), [vec![shared], all(parts)?].concat())
            }
            (Form::Productions, _) => node.clone(),
            (Form::Binary(BinaryOp::Concat), _) => {
                let last = new(Form::Seq, all(&parts[1..])?);
                new(node.form.clone(), vec![self.rewrite(&parts[0], moment)?, last])
            }
            (form, _) => new(form.clone(), all(parts)?),
        })
    }

    /// The cases of `match last(trace)` that one action can meet, as a match on its inputs.
    fn cases_for(&self, action: Option<&Signature>, node: &Node) -> Result<Node, Diagnostic> {
        let mut kept = vec![Node::new(Form::Tuple, inputs(action), node.span)];
        for case in node.parts[1..].chunks(2) {
            let pattern = &case[0];
            let (applies, is_last) = match &pattern.form {
                Form::Name(name) if *name == "_" => (true, true),
                Form::Literal(Value::Nil) => (action.is_none(), action.is_none()),
                Form::Name(name) | Form::Call(name) if self.actions.contains_key(name) => {
                    self.require_inputs(*name, pattern)?;
                    (action.is_some_and(|action| action.name.text == *name), false)
                }
                _ => {
                    let error = Diagnostic::error(Code::UnknownName, "this is not an action");
                    return Err(error.at(pattern.span).help("write an action, `nil` or `_`"));
                }
            };
            if applies {
                let result = self.rewrite(&case[1], Moment::After(action))?;
                if is_last && kept.len() == 1 {
                    return Ok(result);
                }
                kept.extend([Node::new(Form::Tuple, pattern.parts.clone(), pattern.span), result]);
            }
        }
        Ok(Node::new(Form::Match, kept, node.span))
    }

    fn require_inputs(&self, action: Ustr, call: &Node) -> Result<(), Diagnostic> {
        crate::front::csp::require_arguments(action, self.actions[&action].0.parameters.len(), call)
    }

    /// The actions that a process names, itself or through its calls.
    fn alphabet(&self, process: &Node) -> BTreeSet<Ustr> {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![process]);
        while let Some(node) = pending.pop() {
            if let Form::Name(name) | Form::Call(name) = node.form {
                let called = self.definitions.get(&name).filter(|it| !it.0.reads_trace());
                pending.extend(called.filter(|_| !seen.contains(&name)).map(|it| it.1));
                seen.insert(name);
            }
            pending.extend(node.parts.iter().filter(|it| !matches!(it.form, Form::Productions)));
        }
        seen.retain(|name| self.actions.contains_key(name));
        seen
    }
}

fn misused(span: Span) -> Diagnostic {
    Diagnostic::error(Code::Unsupported, "the trace cannot be used in this way").at(span).help(
        "guards and rules may call `f(trace, ...)`; such a function may also use \
         `match last(trace) with` and `f(front(trace), ...)`",
    )
}
