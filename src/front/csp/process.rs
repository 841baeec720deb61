//! Expressions that give processes.

use itertools::Itertools;
use ustr::Ustr;

use super::data::{misplaced, require_arguments};
use super::declare::{Callable, Callee, Lowered, Lowerer, Meaning};
use super::syntax::{Form, Node};
use crate::diagnostic::{Code, Diagnostic};
use crate::model::process::{
    Combination, Combinator, Communication, Process, ProcessId, ProcessKind,
};
use crate::model::{Expr, ExprKind, VarId};
use crate::source::Span;

pub(super) const BUILT_IN: &[&str] = &["STOP", "SKIP", "DIV", "RUN", "CHAOS"];

pub(super) fn is_operator(form: &Form) -> bool {
    use Form::*;
    matches!(
        form,
        Skip | Prefix | Guard | TraceGuard | Combine(_) | Replicate(_) | Closure | Hide | Rename
    )
}

impl Lowerer {
    pub(super) fn process(&mut self, node: &Node) -> Lowered<ProcessId> {
        let (span, parts) = (node.span, &node.parts[..]);
        let kind = match &node.form {
            Form::Name(name) | Form::Call(name) => self.named_process(*name, node)?,
            Form::Skip => ProcessKind::Skip,
            Form::Let(clauses) => {
                return self.scoped(|this| {
                    this.local_definitions(clauses)?;
                    this.process(&parts[0])
                });
            }
            Form::If => {
                let condition = self.value(&parts[0])?;
                ProcessKind::If(condition, self.process(&parts[1])?, self.process(&parts[2])?)
            }
            Form::Guard => {
                let (condition, then) = (self.value(&parts[0])?, self.process(&parts[1])?);
                ProcessKind::If(condition, then, self.add(ProcessKind::Stop, span))
            }
            Form::TraceGuard => {
                ProcessKind::Guard(self.value(&parts[0])?, self.process(&parts[1])?)
            }
            Form::Prefix => {
                let kind = self.scoped(|this| -> Lowered<_> {
                    let mut fields = Vec::new();
                    this.communications(&parts[0], &mut fields)?;
                    Ok(ProcessKind::Prefix(fields, this.process(&parts[1])?))
                })?;
                return Ok(self.add(kind, parts[0].span));
            }
            Form::Closure => ProcessKind::Closure(self.process(&parts[0])?),
            Form::Hide => ProcessKind::Hide(self.process(&parts[0])?, self.value(&parts[1])?),
            Form::Rename => ProcessKind::Rename(self.process(&parts[0])?, self.renaming(parts)?),
            Form::Combine(combinator) => {
                ProcessKind::Combine(self.combination(*combinator, parts)?)
            }
            Form::Replicate(combinator) => {
                ProcessKind::Combine(self.scoped(|this| this.replication(*combinator, parts))?)
            }
            _ => return Err(misplaced(node)),
        };
        Ok(self.add(kind, span))
    }

    fn named_process(&mut self, name: Ustr, node: &Node) -> Lowered<ProcessKind> {
        match self.meaning(name).cloned() {
            Some(Meaning::Callable(it @ Callable { callee: Callee::Process(index), .. })) => {
                return Ok(ProcessKind::Call(index, self.arguments(name, &it, node)?));
            }
            Some(_) => {
                let help = "an event needs `-> P` after it, and a parameter cannot be a process";
                return Err(misplaced(node).help(help));
            }
            None if !BUILT_IN.contains(&name.as_str()) => return Err(self.unknown(name, node.span)),
            None => require_arguments(name, usize::from(name == "RUN" || name == "CHAOS"), node)?,
        }
        Ok(match name.as_str() {
            "RUN" => ProcessKind::Run(self.value(&node.parts[0])?),
            "CHAOS" => ProcessKind::Chaos(self.value(&node.parts[0])?),
            "SKIP" => ProcessKind::Skip,
            "DIV" => ProcessKind::Diverge,
            _ => ProcessKind::Stop,
        })
    }

    fn communications(&mut self, event: &Node, fields: &mut Vec<Communication>) -> Lowered<()> {
        match (&event.form, &event.parts[..]) {
            (Form::Output, [earlier, last]) => {
                self.communications(earlier, fields)?;
                fields.push(Communication::Output(self.value(last)?));
            }
            (Form::Input, [earlier, last]) => {
                self.communications(earlier, fields)?;
                let (patterns, among) = match (&last.form, &last.parts[..]) {
                    (Form::Among, [pattern, set]) => (vec![pattern], Some(self.value(set)?)),
                    _ => (last.dotted(), None),
                };
                for pattern in patterns {
                    let meaning = pattern.name().and_then(|name| self.meaning(name));
                    if among.is_none() && matches!(meaning, Some(Meaning::Tag(_))) {
                        fields.push(Communication::Output(self.value(pattern)?));
                        continue;
                    }
                    let variable =
                        self.local(pattern.name().unwrap_or("input".into()), pattern.span);
                    let test =
                        self.pattern(pattern, Expr::variable(variable, pattern.span), false)?;
                    fields.push(Communication::Input { variable, among: among.clone(), test });
                }
            }
            _ => fields.push(Communication::Output(self.value(event)?)),
        }
        Ok(())
    }

    fn renaming(&mut self, parts: &[Node]) -> Lowered<Expr> {
        let pair = |this: &mut Self, item: &Node| match item.form {
            Form::Generator => Ok(Expr::new(ExprKind::Tuple(this.values(&item.parts)?), item.span)),
            _ => Err(Diagnostic::error(Code::Syntax, "write `old <- new` here").at(item.span)),
        };
        self.scoped(|this| {
            this.comprehension(&parts[2], true, &mut |this, _| {
                parts[1].parts.iter().map(|item| pair(this, item)).collect()
            })
        })
    }

    fn combination(&mut self, combinator: Combinator, parts: &[Node]) -> Lowered<Combination> {
        let (sets, operands) = parts.split_at(match combinator {
            Combinator::Generalised => 1,
            Combinator::Alphabetised => 2,
            _ => 0,
        });
        let mut sets = self.values(sets)?.into_iter();
        let shared = (combinator == Combinator::Generalised).then(|| sets.next()).flatten();
        let operands = operands.iter().map(|it| Ok((self.process(it)?, sets.next())));
        Ok(Combination {
            combinator,
            shared,
            operands: operands.collect::<Lowered<_>>()?,
            each: None,
        })
    }

    fn replication(&mut self, combinator: Combinator, parts: &[Node]) -> Lowered<Combination> {
        let set = |this: &mut Self, wanted| (combinator == wanted).then(|| this.value(&parts[1]));
        let shared = set(self, Combinator::Generalised).transpose()?;
        let (span, mut variables) = (parts[0].span, Vec::new());
        let over_sets = combinator != Combinator::Sequence;
        let tuples = self.comprehension(&parts[0], over_sets, &mut |_, bound| {
            variables = bound.to_vec();
            let fields = bound.iter().map(|id| Expr::variable(*id, span)).collect();
            Ok(vec![Expr::new(ExprKind::Tuple(fields), span)])
        })?;
        let alphabet = set(self, Combinator::Alphabetised).transpose()?;
        let operands = vec![(self.process(&parts[parts.len() - 1])?, alphabet)];
        Ok(Combination { combinator, shared, operands, each: Some((variables, tuples)) })
    }

    pub(super) fn add(&mut self, kind: ProcessKind, span: Span) -> ProcessId {
        use ProcessKind as K;
        let (mut values, mut inner) = (Vec::<&Expr>::new(), Vec::<&ProcessId>::new());
        let mut bound = Vec::<VarId>::new();
        match &kind {
            K::Stop | K::Skip | K::Diverge => {}
            K::Run(set) | K::Chaos(set) => values.push(set),
            K::Call(_, arguments) => values.extend(arguments),
            K::Closure(body) => inner.push(body),
            K::Guard(value, body) | K::Hide(body, value) | K::Rename(body, value) => {
                (values, inner) = (vec![value], vec![body]);
            }
            K::If(test, then, otherwise) => (values, inner) = (vec![test], vec![then, otherwise]),
            K::Prefix(fields, then) => {
                inner.push(then);
                for field in fields {
                    match field {
                        Communication::Output(value) => values.push(value),
                        Communication::Input { variable, among, test } => {
                            bound.push(*variable);
                            values.extend(among.iter().chain([test]));
                        }
                    }
                }
            }
            K::Combine(Combination { shared, operands, each, .. }) => {
                inner.extend(operands.iter().map(|(process, _)| process));
                values.extend(operands.iter().flat_map(|(_, alphabet)| alphabet).chain(shared));
                values.extend(each.iter().map(|(_, tuples)| tuples));
                bound.extend(each.iter().flat_map(|(variables, _)| variables));
            }
        }
        let inner = inner.into_iter().flat_map(|id| &self.script.processes[*id].free).copied();
        let free = values.into_iter().flat_map(|value| self.locals_of(value)).chain(inner);
        let free = free.filter(|id| !bound.contains(id)).sorted().dedup().collect();
        self.script.processes.push(Process { kind, span, free })
    }
}
