//! Event-B as text, as Camille, CamilleX and rossi write it.
//!
//! The outline is parsed first, and then each formula by itself, so that an error in one formula
//! does not hide the next.

use chumsky::prelude::*;

use super::formula::{Passage, TEXT, misnamed};
use super::syntax::{Assignment, Claim, Component, Event, default_value};
use crate::diagnostic::{Code, Diagnostic};
use crate::front::b::math::grammar::{Rule, parse, symbol, token};
use crate::front::b::math::syntax::{Formula, Name};
use crate::front::b::math::token::{Class, Token, Tokens};
use crate::model::Convergence;
use crate::source::{FileId, Fragment, Sources, Span};

#[rustfmt::skip]
const KEYWORDS: [&str; 26] = [
    "context", "machine", "extends", "refines", "sees", "sets", "constants", "axioms", "theorems",
    "theorem", "variables", "invariants", "variant", "events", "event", "any", "where", "when",
    "with", "witness", "then", "begin", "end", "ordinary", "convergent", "anticipated",
];

/// Names of components and events follow these, and may hold hyphens and dots.
const NAMING: [&str; 6] = ["context", "machine", "extends", "refines", "sees", "event"];

thread_local!(static OUTLINE: Rule<Vec<Component>> = outline());

pub fn components(sources: &Sources, file: FileId) -> Result<Vec<Component>, Diagnostic> {
    let source = sources.file(file);
    let tokens = mark_keywords(&TEXT.tokens(file, &source.text), &source.text);
    match tokens.first() {
        Some((first, span)) if first.text.eq_ignore_ascii_case("theory") => {
            return Err(super::rodin::theory_refusal(*span));
        }
        Some(_) => {}
        None => {
            let error = Diagnostic::error(Code::Syntax, "this file holds no machine or context");
            return Err(error
                .at(sources.whole(file))
                .help("start it with `machine` or `context` and a name"));
        }
    }
    if let Some(fault) = tokens.last().and_then(|(last, span)| last.fault(*span)) {
        return Err(fault);
    }
    let mut components = OUTLINE.with(|outline| parse(outline, tokens, sources.whole(file)))?;
    for component in &mut components {
        let parameters = component.events.iter().flat_map(|event| &event.parameters);
        let mut declared = component.sets.iter().chain(&component.names).chain(parameters);
        if let Some(error) = declared.find_map(|name| misnamed(&name.text, name.span)) {
            return Err(error);
        }
        for (index, constant) in
            component.names.iter().enumerate().filter(|_| !component.is_machine)
        {
            // Its comment lies between it and the next constant, on the same line.
            let next = component
                .names
                .get(index + 1)
                .map_or(source.text.len(), |next| next.span.start as usize);
            let after = source.text[constant.span.end as usize..next].lines().next();
            if let Some(value) = after.and_then(default_value) {
                let line = source.line_index(constant.span.start as usize) + 1;
                let fragment = Fragment { part: format!("constant {}", constant.text), line };
                component
                    .defaults
                    .push((constant.text, sources.add_fragment(&source.path, fragment, value)));
            }
        }
    }
    Ok(components)
}

/// Keywords are lower case, or either case in a component whose first word is in capitals. That
/// leaves names such as `END` free elsewhere.
fn mark_keywords(tokens: &[(Token, Span)], text: &str) -> Tokens {
    let mut marked: Tokens = Vec::new();
    let (mut any_case, mut naming) = (false, false);
    let mut rest = tokens;
    while let [(first, start), ..] = rest {
        let joins = |pair: &[(Token, Span)]| {
            pair[0].1.end == pair[1].1.start
                && pair.iter().all(|(token, _)| token.symbol != "," && token.class != Class::Label)
        };
        let count =
            if naming { 1 + rest.windows(2).take_while(|pair| joins(pair)).count() } else { 1 };
        let span = start.to(rest[count - 1].1);
        let word = &text[span.range()];
        let previous = marked.last().map(|(token, _)| token.symbol);
        let opens = matches!(previous, None | Some("end"))
            && ["context", "machine"].iter().any(|k| k.eq_ignore_ascii_case(word));
        if opens {
            any_case = word.starts_with(char::is_uppercase);
        }
        // `context` and `machine` are fine as names, and whatever follows `event` is one.
        let keyword = KEYWORDS
            .into_iter()
            .find(|keyword| *keyword == word || (any_case && keyword.eq_ignore_ascii_case(word)))
            .filter(|keyword| opens || !matches!(*keyword, "context" | "machine"))
            .filter(|_| !previous.is_some_and(|previous| NAMING.contains(&previous)));
        let token = match keyword {
            Some(keyword) => {
                naming = NAMING.contains(&keyword);
                Token { text: first.text, ..Token::symbol(keyword) }
            }
            None if naming && first.symbol != "," && first.class != Class::Label => {
                Token::plain(Class::Name, word)
            }
            None => *first,
        };
        marked.push((token, span));
        rest = &rest[count..];
    }
    marked
}

fn is_keyword(token: &Token) -> bool {
    token.class == Class::Symbol && KEYWORDS.contains(&token.symbol)
}

/// Anything but a keyword. Whether a declared name is legal is checked later, in better words.
fn word() -> Rule<Name> {
    token("a name", |token, span| {
        (!is_keyword(&token) && token.class != Class::Label && token.symbol != ",")
            .then(|| Name::new(token.text, span))
    })
}

fn words() -> Rule<Vec<Name>> {
    word().then_ignore(symbol(",").or_not()).repeated().collect().boxed()
}

/// The tokens up to the next label or keyword.
fn passage() -> Rule<Passage> {
    token("a formula", |token, span| {
        (!is_keyword(&token) && token.class != Class::Label).then_some((token, span))
    })
    .repeated()
    .at_least(1)
    .collect()
    .map_with(|tokens, extra| Passage { tokens, span: extra.span() })
    .boxed()
}

fn label() -> Rule<Name> {
    token("a label such as `@name`", |token, span| {
        (token.class == Class::Label).then(|| Name::new(token.text, span))
    })
}

fn claims(are_theorems: bool) -> Rule<Vec<Claim>> {
    let theorem = || symbol("theorem").or_not().map(|mark| mark.is_some());
    let claim = theorem().then(label().or_not()).then(theorem()).then(passage()).map(
        move |(((before, label), after), passage)| {
            let is_theorem = are_theorems || before || after;
            let unnamed = |formula: Formula| Claim {
                label: Name::new("", formula.span),
                formula,
                is_theorem,
            };
            match label {
                Some(label) => vec![Claim { label, formula: passage.formula(), is_theorem }],
                None => passage.formulas().into_iter().map(unnamed).collect(),
            }
        },
    );
    claim.repeated().collect::<Vec<_>>().map(|groups| groups.concat()).boxed()
}

fn actions() -> Rule<Vec<Assignment>> {
    let action = label().or_not().then(passage()).map(|(label, passage)| match label {
        Some(_) => vec![passage.assignment()],
        None => passage.assignments(),
    });
    action.repeated().collect::<Vec<_>>().map(|groups| groups.concat()).boxed()
}

/// A keyword from a list and what follows it, or nothing.
fn clause<T: Default + 'static>(keywords: &[&'static str], content: Rule<T>) -> Rule<T> {
    let keyword = choice(keywords.iter().map(|keyword| symbol(keyword)).collect::<Vec<_>>());
    keyword.ignore_then(content).or_not().map(Option::unwrap_or_default).boxed()
}

fn event() -> Rule<Event> {
    let status = choice((
        symbol("ordinary").to(Convergence::Ordinary),
        symbol("convergent").to(Convergence::Convergent),
        symbol("anticipated").to(Convergence::Anticipated),
    ))
    .boxed();
    let status_word =
        token("a keyword", |token, _| token.text.eq_ignore_ascii_case("status").then_some(()));
    let late_status = status_word.clone().or_not().ignore_then(status.clone()).or_not().boxed();
    let abstract_events =
        word().and_is(status_word.then(status.clone()).not()).then_ignore(symbol(",").or_not());
    let refines = choice((symbol("refines").to(false), symbol("extends").to(true)))
        .then(abstract_events.repeated().at_least(1).collect::<Vec<_>>());
    let header = group((
        status.or_not(),
        symbol("event"),
        word(),
        late_status.clone(),
        refines.repeated().collect::<Vec<_>>(),
        late_status,
    ))
    .map(|(first, (), name, second, refines, third)| Event {
        convergence: first.or(second).or(third).unwrap_or(Convergence::Ordinary),
        is_extended: refines.iter().any(|(is_extended, _)| *is_extended),
        refines: refines.into_iter().flat_map(|(_, names)| names).collect(),
        ..Event::new(name)
    })
    .boxed();
    let witnesses = || clause(&["with", "witness"], claims(false));
    group((
        header,
        clause(&["any"], words()),
        clause(&["where", "when"], claims(false)),
        witnesses(),
        witnesses(),
        clause(&["then", "begin"], actions()),
        witnesses(),
        symbol("end"),
    ))
    .map(|(event, parameters, guards, first, second, actions, third, ())| Event {
        parameters,
        guards,
        witnesses: [first, second, third].concat(),
        actions,
        ..event
    })
    .boxed()
}

enum Section {
    Contexts(Vec<Name>),
    Refines(Name),
    Sets(Vec<Name>),
    Names(Vec<Name>),
    Claims(Vec<Claim>),
    Variants(Vec<Formula>),
    Events(Vec<Event>),
}

fn component(keyword: &'static str, sections: Vec<Rule<Section>>) -> Rule<Component> {
    let header = symbol(keyword)
        .ignore_then(word())
        .map(move |name| Component::new(name, keyword == "machine"));
    header
        .foldl(choice(sections).repeated(), |mut component, section| {
            match section {
                Section::Contexts(names) => component.contexts.extend(names),
                Section::Refines(name) => component.refines = Some(name),
                Section::Sets(names) => component.sets.extend(names),
                Section::Names(names) => component.names.extend(names),
                Section::Claims(claims) => component.claims.extend(claims),
                Section::Variants(variants) => component.variants.extend(variants),
                Section::Events(events) => component.events.extend(events),
            }
            component
        })
        .then_ignore(symbol("end"))
        .boxed()
}

fn outline() -> Rule<Vec<Component>> {
    fn section<T: 'static>(
        keyword: &'static str,
        content: Rule<T>,
        make: fn(T) -> Section,
    ) -> Rule<Section> {
        symbol(keyword).ignore_then(content).map(make).boxed()
    }
    let context = vec![
        section("extends", words(), Section::Contexts),
        section("sets", words(), Section::Sets),
        section("constants", words(), Section::Names),
        section("axioms", claims(false), Section::Claims),
        section("theorems", claims(true), Section::Claims),
    ];
    let variants =
        label().or_not().ignore_then(passage()).map(Passage::formula).repeated().collect();
    let machine = vec![
        section("refines", word(), Section::Refines),
        section("sees", words(), Section::Contexts),
        section("variables", words(), Section::Names),
        section("invariants", claims(false), Section::Claims),
        section("theorems", claims(true), Section::Claims),
        section("variant", variants.boxed(), Section::Variants),
        section("events", event().repeated().collect().boxed(), Section::Events),
    ];
    component("context", context).or(component("machine", machine)).repeated().collect().boxed()
}
