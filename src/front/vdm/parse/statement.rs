//! Statements.

use super::expression::{Suffix, structured, unspecified};
use super::pattern::Parts;
use super::*;
use crate::front::vdm::ast::{
    Contract, Declaration, External, PatternKind, Statement as S, TermKind as T,
};

/// Stands for a missing branch, and so covers no text.
fn skip(span: Span) -> Term {
    Node::new(T::Statement(S::Block(Vec::new(), Vec::new())), Span { start: span.end, ..span })
}

pub fn statement<'a>(parts: &Parts<'a>, nesting: &Nesting) -> Rule<'a, Term> {
    let rule = recursive(|statement| {
        let statement: Rule<Term> = statement.boxed();
        let any = first_of(vec![
            simple(parts, &statement).or(loops(parts, &statement)).node(T::Statement),
            structured(parts, &statement, Some(skip)),
            exceptional(parts, &statement).node(T::Statement),
            symbol("error").node(|()| T::Undefined),
            unspecified(),
        ]);
        nesting.limit(any).labelled("a statement").boxed()
    });
    rule.boxed()
}

fn simple<'a>(parts: &Parts<'a>, statement: &Rule<'a, Term>) -> Rule<'a, S> {
    let Parts { ty, expression, .. } = parts;
    let selector = after(".", &identifier())
        .make(Suffix::Field)
        .or(arguments(expression, 1).make(Suffix::Arguments));
    let target = name()
        .node(T::Name)
        .foldl_with(selector.repeated(), |target, suffix, extra| suffix.onto(target, extra.span()));
    let assignment = pair(&target.boxed(), ":=", expression);
    let declaration = pair(&identifier(), ":", ty).then(optional(":=", expression));
    let declaration = declaration.make(|((name, ty), value)| Declaration { name, ty, value });
    let declarations = many(&between("dcl", &separated(&declaration, ",", 1), ";"), 0);
    let block = declarations.then(terminated(statement)).boxed();
    first_of(vec![
        assignment.clone().make(|one| S::Assign(vec![one])),
        name().then(arguments(expression, 0)).make(|(name, all)| S::Call(name, all)),
        between("(", &block, ")")
            .make(|(declared, all)| S::Block(declared.into_iter().flatten().collect(), all)),
        symbol("return").ignore_then(expression.clone().or_not()).make(S::Return),
        symbol("skip").make(|()| S::Block(Vec::new(), Vec::new())),
        after("atomic", &between("(", &terminated(&assignment), ")")).make(S::Assign),
        after("||", &arguments(statement, 1)).make(S::AnyOrder),
        between("[", &contract(parts), "]").make(S::Specification),
    ])
}

fn loops<'a>(parts: &Parts<'a>, statement: &Rule<'a, Term>) -> Rule<'a, S> {
    let Parts { expression, pattern, pattern_bind, .. } = parts;
    let index = identifier().node(|name| PatternKind::Name(name.text));
    let range = pair(expression, "to", expression).then(optional("by", expression)).boxed();
    let counted = pair(&pair(&index, "=", &range), "do", statement)
        .make(|((index, ((from, to), step)), body)| S::ForIndex { index, from, to, step, body });
    let over_set = pair(&after("all", &pair(pattern, "in set", expression)), "do", statement);
    let over_sequence = pair(&pair(pattern_bind, "in", expression), "do", statement);
    let any_for = first_of(vec![
        over_set.make(|((pattern, set), body)| S::ForAll(pattern, set, body)),
        counted,
        over_sequence.make(|((bind, sequence), body)| S::ForEach(bind, sequence, body)),
    ]);
    let repeated = after("while", &pair(expression, "do", statement));
    after("for", &any_for).or(repeated.make(|(test, body)| S::While(test, body))).boxed()
}

fn exceptional<'a>(parts: &Parts<'a>, statement: &Rule<'a, Term>) -> Rule<'a, S> {
    let bind = &parts.pattern_bind;
    let handlers = between("{", &separated(&pair(bind, "|->", statement), ",", 1), "}");
    first_of(vec![
        symbol("exit").ignore_then(parts.expression.clone().or_not()).make(S::Exit),
        after("always", &pair(statement, "in", statement))
            .make(|(cleanup, body)| S::Always { cleanup, body }),
        after("trap", &pair(&pair(bind, "with", statement), "in", statement))
            .make(|(one, body)| S::Trap { handlers: vec![one], body, is_recursive: false }),
        after("tixe", &pair(&handlers, "in", statement)).make(|(handlers, body)| S::Trap {
            handlers,
            body,
            is_recursive: true,
        }),
    ])
}

pub fn contract<'a>(parts: &Parts<'a>) -> Rule<'a, Contract> {
    let Parts { ty, expression, .. } = parts;
    let mode = symbol("rd").to(false).or(symbol("wr").to(true));
    let external = mode.then(separated(&name(), ",", 1)).then(optional(":", ty));
    let external = external.make(|((is_writable, names), ty)| External { is_writable, names, ty });
    let error = identifier().ignore_then(after(":", &pair(expression, "->", expression))).boxed();
    optional("ext", &many(&external, 1))
        .then(optional("pre", expression))
        .then(optional("post", expression))
        .then(optional("errs", &many(&error, 1)))
        .make(|(((externals, pre), post), errors)| Contract {
            externals: externals.unwrap_or_default(),
            pre,
            post,
            errors: errors.unwrap_or_default(),
        })
}
