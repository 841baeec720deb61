//! The values of expressions, and the labels that label patterns stand for.

use std::fmt;
use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use ustr::Ustr;

use super::ast::{
    Conditional, Domain, Expr, Labels, Name, Operator, Part, Relabel, Set, Term, Visibility,
};
use crate::diagnostic::{Code, Diagnostic};
use crate::lts::{Hiding, Label, Renaming, Segment};
use crate::source::Span;

/// The most labels that one pattern may stand for.
pub const MAX_LABELS: usize = 2_000_000;

type Result<T> = std::result::Result<T, Diagnostic>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Number(i32),
    Label(Rc<Label>),
}

impl Value {
    fn of(label: &Label) -> Self {
        match label.0[..] {
            [Segment::Number(number)] => Value::Number(number),
            _ => Value::Label(Rc::new(label.clone())),
        }
    }

    fn number(&self, span: Span) -> Result<i32> {
        match self {
            Value::Number(number) => Ok(*number),
            Value::Label(label) => Err(Diagnostic::error(
                Code::TypeMismatch,
                format!("`{label}` is a label, not a number"),
            )
            .at(span)
            .help("labels can only be compared, with `==` and `!=`")),
        }
    }

    fn after(&self, label: &Label) -> Label {
        match self {
            Value::Number(number) => label.join(&[Segment::Number(*number)]),
            Value::Label(rest) => label.join(&rest.0),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.after(&Label::default()).fmt(f)
    }
}

/// The parameters and variables in force, innermost first.
#[derive(Clone, Default)]
pub struct Scope(Option<Rc<(Ustr, Value, Scope)>>);

impl Scope {
    pub fn with(&self, name: Ustr, value: Value) -> Scope {
        Scope(Some(Rc::new((name, value, self.clone()))))
    }

    fn bindings(&self) -> impl Iterator<Item = &(Ustr, Value, Scope)> {
        std::iter::successors(self.0.as_deref(), |binding| binding.2.0.as_deref())
    }

    fn get(&self, name: Ustr) -> Option<&Value> {
        self.bindings().find(|binding| binding.0 == name).map(|binding| &binding.1)
    }
}

#[derive(Default)]
pub struct Globals {
    pub constants: FxHashMap<Ustr, Value>,
    pub ranges: FxHashMap<Ustr, (i32, i32)>,
    pub sets: FxHashMap<Ustr, Vec<Label>>,
}

pub fn unknown<'a>(what: &str, name: Name, known: impl IntoIterator<Item = &'a str>) -> Diagnostic {
    Diagnostic::error(Code::UnknownName, format!("there is no {what} `{}`", name.text))
        .at(name.span)
        .suggest(&name.text, known)
}

pub fn too_many(what: &str, most: usize, span: Span) -> Diagnostic {
    Diagnostic::error(Code::Limit, format!("this expands to more than {most} {what}"))
        .at(span)
        .help("use smaller ranges, or split it into processes that run in parallel")
}

impl Globals {
    pub fn value(&self, expr: &Expr, scope: &Scope) -> Result<Value> {
        let mut stack = SmallVec::<[Value; 4]>::new();
        let pop = |stack: &mut SmallVec<_>| stack.pop().unwrap_or(Value::Number(0));
        for term in &expr.terms {
            let value = match term {
                Term::Number(number) => Value::Number(*number),
                Term::Quoted(pattern) => Value::of(&self.label(pattern, scope)?),
                Term::Name(name) => self.look_up(*name, scope)?,
                Term::Size(set) => Value::Number(self.labels(set, scope)?.len() as i32),
                Term::Element(set) => {
                    let (at, labels) =
                        (pop(&mut stack).number(expr.span)?, self.labels(set, scope)?);
                    Value::of(labels.get(at as usize).ok_or_else(|| {
                        Diagnostic::error(Code::Undefined, format!("the set has no element {at}"))
                            .at(expr.span)
                            .help(format!(
                                "its elements are numbered from 0 to {}",
                                labels.len() as i32 - 1
                            ))
                    })?)
                }
                Term::Negate => Value::Number(pop(&mut stack).number(expr.span)?.wrapping_neg()),
                Term::Not => Value::Number((pop(&mut stack).number(expr.span)? == 0).into()),
                Term::Binary(operator) => {
                    let (right, left) = (pop(&mut stack), pop(&mut stack));
                    Value::Number(match operator {
                        Operator::Equal => (left == right).into(),
                        Operator::Unequal => (left != right).into(),
                        _ => apply(*operator, left.number(expr.span)?, right.number(expr.span)?)
                            .ok_or_else(|| division_by_zero(expr.span))?,
                    })
                }
            };
            stack.push(value);
        }
        Ok(pop(&mut stack))
    }

    fn look_up(&self, name: Name, scope: &Scope) -> Result<Value> {
        scope.get(name.text).or_else(|| self.constants.get(&name.text)).cloned().ok_or_else(|| {
            let known = scope.bindings().map(|binding| &binding.0).chain(self.constants.keys());
            let is_constant = name.text.starts_with(char::is_uppercase);
            unknown(
                if is_constant { "constant or parameter" } else { "variable" },
                name,
                known.map(Ustr::as_str),
            )
        })
    }

    pub fn holds(&self, expr: &Expr, scope: &Scope) -> Result<bool> {
        Ok(self.value(expr, scope)?.number(expr.span)? != 0)
    }

    pub fn choose<'a, T>(
        &self,
        conditional: &'a Conditional<T>,
        scope: &Scope,
    ) -> Result<Option<&'a T>> {
        for (condition, arm) in &conditional.arms {
            if self.holds(condition, scope)? {
                return Ok(Some(arm));
            }
        }
        Ok(conditional.otherwise.as_deref())
    }

    pub fn bounds(&self, low: &Expr, high: &Expr, scope: &Scope) -> Result<(i32, i32)> {
        Ok((self.value(low, scope)?.number(low.span)?, self.value(high, scope)?.number(high.span)?))
    }

    /// Each label of a pattern, with the variables that it binds.
    pub fn expand(&self, pattern: &Labels, scope: &Scope) -> Result<Vec<(Label, Scope)>> {
        self.expand_within(pattern, scope, false)
    }

    /// A variable that is bound within braces does not outlive them, so it may hide another.
    fn expand_within(
        &self,
        pattern: &Labels,
        scope: &Scope,
        in_braces: bool,
    ) -> Result<Vec<(Label, Scope)>> {
        let mut found = vec![(Label::default(), scope.clone())];
        for part in &pattern.parts {
            if let Part::Word(word) = part {
                found.iter_mut().for_each(|(label, _)| label.0.push(Segment::Name(*word)));
                continue;
            }
            let mut longer = Vec::new();
            for (label, scope) in &found {
                let values = self.values(part, scope, pattern.span)?;
                if longer.len() + values.len() > MAX_LABELS {
                    return Err(too_many("labels", MAX_LABELS, pattern.span));
                }
                let variable = if let Part::Index(variable, _) = part { *variable } else { None };
                if let Some(name) =
                    variable.filter(|name| !in_braces && scope.get(name.text).is_some())
                {
                    let message = format!("the variable `{}` is already in use", name.text);
                    return Err(Diagnostic::error(Code::Duplicate, message)
                        .at(name.span)
                        .help("give this one another name"));
                }
                longer.extend(values.into_iter().map(|value| {
                    let label = value.after(label);
                    (
                        label,
                        variable.map_or_else(|| scope.clone(), |name| scope.with(name.text, value)),
                    )
                }));
            }
            found = longer;
        }
        Ok(found)
    }

    /// The one label of a pattern.
    pub fn label(&self, pattern: &Labels, scope: &Scope) -> Result<Label> {
        let labels = self.expand(pattern, scope)?.into_iter().map(|(label, _)| label);
        labels.exactly_one().map_err(|_| {
            Diagnostic::error(Code::TypeMismatch, "this must stand for exactly one thing")
                .at(pattern.span)
                .help("give each index one value")
        })
    }

    /// The distinct labels of a pattern, in order of appearance.
    pub fn labels(&self, pattern: &Labels, scope: &Scope) -> Result<Vec<Label>> {
        Ok(self.expand(pattern, scope)?.into_iter().map(|(label, _)| label).unique().collect())
    }

    fn values(&self, part: &Part, scope: &Scope, span: Span) -> Result<Vec<Value>> {
        let range = |(low, high): (i32, i32)| match i64::from(high) - i64::from(low) {
            ..0 => {
                Err(Diagnostic::error(Code::Undefined, format!("the range {low}..{high} is empty"))
                    .at(span)
                    .help("FSP has no empty ranges, so guard this with `when` or `if`"))
            }
            size if size >= MAX_LABELS as i64 => Err(too_many("labels", MAX_LABELS, span)),
            _ => Ok((low..=high).map(Value::Number).collect()),
        };
        let labels = match part {
            Part::Word(word) => vec![Label::parse(word)],
            Part::Set(set) => self.set(set, scope)?,
            Part::Difference(all, less) => {
                let less: FxHashSet<Label> = self.set(less, scope)?.into_iter().collect();
                self.set(all, scope)?.into_iter().filter(|label| !less.contains(label)).collect()
            }
            Part::Index(_, Domain::Labels(pattern)) => self.labels(pattern, scope)?,
            Part::Index(_, Domain::Range(low, high)) => {
                return range(self.bounds(low, high, scope)?);
            }
            Part::Index(_, Domain::Expr(expr)) => match &expr.terms[..] {
                [Term::Name(name)] if self.sets.contains_key(&name.text) => {
                    self.sets[&name.text].clone()
                }
                [Term::Name(name)] if self.ranges.contains_key(&name.text) => {
                    return range(self.ranges[&name.text]);
                }
                _ => return Ok(vec![self.value(expr, scope)?]),
            },
        };
        Ok(labels.iter().map(Value::of).collect())
    }

    fn set(&self, set: &Set, scope: &Scope) -> Result<Vec<Label>> {
        match set {
            Set::Named(name) => self.sets.get(&name.text).cloned().ok_or_else(|| {
                let error = unknown("set", *name, self.sets.keys().map(Ustr::as_str));
                let help = error.help.clone();
                error.help(help.unwrap_or("an action starts with a lower-case letter".into()))
            }),
            Set::Listed(patterns) => {
                let mut labels = Vec::new();
                for pattern in patterns {
                    labels.extend(
                        self.expand_within(pattern, scope, true)?
                            .into_iter()
                            .map(|(label, _)| label),
                    );
                    if labels.len() > MAX_LABELS {
                        return Err(too_many("labels", MAX_LABELS, pattern.span));
                    }
                }
                Ok(labels.into_iter().unique().collect())
            }
        }
    }

    pub fn renaming(&self, relabels: &[Relabel], scope: &Scope) -> Result<Renaming> {
        let (mut renaming, mut size) = (Renaming::default(), 0);
        let mut waiting = relabels.iter().map(|relabel| (relabel, scope.clone())).collect_vec();
        while let Some((relabel, scope)) = waiting.pop() {
            let (Relabel::Pair { new: first, .. } | Relabel::Forall(first, _)) = relabel;
            for (new, scope) in self.expand(first, &scope)? {
                match relabel {
                    Relabel::Pair { old, .. } => {
                        self.labels(old, &scope)?.into_iter().for_each(|old| {
                            size += 1;
                            renaming.add(old, new.clone());
                        })
                    }
                    Relabel::Forall(_, inner) => {
                        waiting.extend(inner.iter().map(|it| (it, scope.clone())))
                    }
                }
                if size + waiting.len() > MAX_LABELS {
                    return Err(too_many("labels", MAX_LABELS, first.span));
                }
            }
        }
        Ok(renaming)
    }

    pub fn hiding(&self, visibility: Option<&Visibility>, scope: &Scope) -> Result<Option<Hiding>> {
        let prefixes = |set| self.labels(set, scope).map(FromIterator::from_iter);
        Ok(match visibility {
            Some(Visibility::Hide(set)) => Some(Hiding::These(prefixes(set)?)),
            Some(Visibility::Keep(set)) => Some(Hiding::AllBut(prefixes(set)?)),
            None => None,
        })
    }
}

/// Java's arithmetic, as LTSA has it.
fn apply(operator: Operator, left: i32, right: i32) -> Option<i32> {
    Some(match operator {
        Operator::Or => (left != 0 || right != 0).into(),
        Operator::And => (left != 0 && right != 0).into(),
        Operator::BitOr => left | right,
        Operator::Xor => left ^ right,
        Operator::BitAnd => left & right,
        Operator::Equal => (left == right).into(),
        Operator::Unequal => (left != right).into(),
        Operator::Less => (left < right).into(),
        Operator::AtMost => (left <= right).into(),
        Operator::Greater => (left > right).into(),
        Operator::AtLeast => (left >= right).into(),
        Operator::ShiftLeft => left.wrapping_shl(right as u32),
        Operator::ShiftRight => left.wrapping_shr(right as u32),
        Operator::Add => left.wrapping_add(right),
        Operator::Subtract => left.wrapping_sub(right),
        Operator::Multiply => left.wrapping_mul(right),
        Operator::Divide | Operator::Remainder if right == 0 => return None,
        Operator::Divide => left.wrapping_div(right),
        Operator::Remainder => left.wrapping_rem(right),
    })
}

fn division_by_zero(span: Span) -> Diagnostic {
    Diagnostic::error(Code::Undefined, "this divides by zero")
        .at(span)
        .help("FSP evaluates both sides of `&&` and `||`, for every index, reachable or not")
}
