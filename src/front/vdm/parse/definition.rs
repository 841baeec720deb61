//! Definitions and modules, with recovery at the next definition.

use super::expression::{expression, value_definition};
use super::pattern::Parts;
use super::statement::{contract, statement};
use super::types::{fields, operation_type, type_expression};
use super::*;
use crate::front::vdm::ast::{
    Callable, Clause, Contract, Item, Listed, Listing, Pattern, PatternKind, Section, Shape,
    TypeDefinition, TypeExpr, TypeKind,
};
use crate::front::vdm::types::Ty;

pub fn document<'a>(text: &'a str, nesting: &Nesting) -> Rule<'a, Vec<Module>> {
    let ty = type_expression(nesting);
    let parts = Parts::new(&ty, expression(&ty, nesting), nesting);
    let items = items(text, &parts, nesting);
    let flat = items.clone().map_with(|items, extra| Module {
        name: None,
        span: extra.span(),
        imports: Vec::new(),
        exports: Some(Listing::All),
        items,
    });
    let import = after("from", &identifier()).then(listing(&parts)).boxed();
    let imports = after("imports", &separated(&import, ",", 1));
    let exports = optional("exports", &listing(&parts));
    let interface = imports.clone().or_not().then(exports).then(imports.or_not()).boxed();
    let module = after("module", &identifier())
        .then(interface)
        .then(optional("definitions", &items))
        .then(after("end", &identifier()))
        .validate(|(((name, ((early, exports), late)), items), closing), _, emitter| {
            if closing.text != name.text {
                let message = format!("the module `{name}` must close with `end {name}`");
                emitter.emit(Rich::custom(closing.span, message));
            }
            let imports = early.into_iter().chain(late).flatten().collect();
            let items = items.unwrap_or_default();
            Module { name: Some(name), span: name.span, imports, exports, items }
        });
    many(&module.boxed(), 1).or(flat.make(|module| vec![module])).boxed()
}

fn starts_section(token: &Token) -> bool {
    matches!(
        token,
        Token::Symbol("types" | "values" | "functions" | "operations" | "state" | "traces")
    )
}

/// Succeeds, reading nothing, where a section's definitions end.
fn section_end<'a>() -> Rule<'a, ()> {
    let module_end = any().filter(|token| *token == Token::Symbol("end")).then(identifier());
    let module_end = module_end.then(end().or(symbol("module")));
    any().filter(starts_section).ignored().or(module_end.ignored()).or(end()).rewind().boxed()
}

/// Skips a faulty definition. The next one follows a `;`, and is indented no further.
fn skip_definition<'a>(text: &'a str) -> Rule<'a, ()> {
    let at_end = section_end();
    let column = |span: Span| {
        text[..span.start as usize]
            .bytes()
            .rev()
            .take(200)
            .take_while(|&byte| byte != b'\n')
            .count()
    };
    let next = any().map_with(move |token, extra| (token, column(extra.span()))).boxed();
    let skip = custom(move |input| {
        let (mut previous, indent) = input.parse(&next)?;
        loop {
            let mark = input.save();
            let ends = input.check(&at_end).is_ok();
            input.rewind(mark.clone());
            if ends {
                return Ok(());
            }
            let (token, column) = input.parse(&next)?;
            if previous == Token::Symbol(";") && column <= indent && token != Token::Symbol(")") {
                input.rewind(mark);
                return Ok(());
            }
            previous = token;
        }
    });
    skip.boxed()
}

fn items<'a>(text: &'a str, parts: &Parts<'a>, nesting: &Nesting) -> Rule<'a, Vec<Item>> {
    let recovering = |item: Rule<'a, Item>| {
        item.map(Some).recover_with(via_parser(skip_definition(text).map(|()| None))).boxed()
    };
    let section = |keyword, item: Rule<'a, Item>| {
        let item = recovering(item.then_ignore(symbol(";").or(section_end())).boxed());
        after(keyword, &many(&section_end().not().ignore_then(item).boxed(), 0))
    };
    let callable = |callable| Item::Callable(Box::new(callable));
    let state = recovering(state(parts).then_ignore(symbol(";").or_not()).boxed());
    let section = first_of(vec![
        section("types", type_definition(parts).make(|ty| Item::Type(Box::new(ty)))),
        section("values", value_definition(parts).make(Item::Value)),
        section("functions", function(parts).make(callable)),
        section("operations", operation(parts, nesting).make(callable)),
        symbol("state").rewind().ignore_then(state).make(|state| vec![state]),
        // Traces are test scripts for other tools, and no part of the machine.
        symbol("traces").then(section_end().not().then(any()).repeated()).make(|_| Vec::new()),
    ]);
    let section = section.labelled("a section such as `types` or `functions`").boxed();
    many(&section, 0).make(|sections| sections.into_iter().flatten().flatten().collect())
}

/// The `inv`, `eq`, `ord` and `init` clauses, each paired with the definition that it follows.
fn with_clauses<'a>(
    parts: &Parts<'a>,
    definition: Rule<'a, TypeDefinition>,
) -> Rule<'a, TypeDefinition> {
    type Slot = fn(&mut TypeDefinition) -> &mut Option<Clause>;
    let pattern = &parts.pattern;
    let one = pattern.clone().make(|pattern| vec![pattern]);
    let two = |by| pair(pattern, by, pattern).make(|(left, right)| vec![left, right]);
    let clause = |keyword: Rule<'a, ()>, patterns: &Rule<'a, Vec<Pattern>>, slot: Slot| {
        let clause = keyword.to_span().then(pair(patterns, "==", &parts.expression));
        clause.make(move |(span, (patterns, body))| (span, slot, Clause { patterns, body }))
    };
    let clause = first_of(vec![
        clause(symbol("inv"), &one, |ty| &mut ty.invariant),
        clause(word("eq"), &two("="), |ty| &mut ty.equality),
        clause(word("ord"), &two("<"), |ty| &mut ty.order),
        clause(symbol("init"), &one, |ty| &mut ty.initial),
    ]);
    let whole = definition.then(many(&clause, 0)).validate(|(mut ty, clauses), _, emitter| {
        for (span, slot, clause) in clauses {
            if slot(&mut ty).replace(clause).is_some() {
                emitter.emit(Rich::custom(span, "a definition can have this clause only once"));
            } else if !ty.is_state && ty.initial.take().is_some() {
                emitter.emit(Rich::custom(span, "only a `state` can have `init`"));
            }
        }
        ty
    });
    whole.boxed()
}

fn type_definition<'a>(parts: &Parts<'a>) -> Rule<'a, TypeDefinition> {
    let shape = after("=", &parts.ty)
        .make(Shape::Alias)
        .or(after("::", &fields(&parts.ty)).make(Shape::Record));
    let definition = identifier().then(shape).make(|(name, mut shape)| {
        if let Shape::Alias(alias) = &shape
            && let TypeKind::Compose(tag, fields) = &*alias.kind
            && tag.text == name.text
        {
            shape = Shape::Record(fields.clone());
        }
        TypeDefinition::new(name, shape)
    });
    with_clauses(parts, definition)
}

fn state<'a>(parts: &Parts<'a>) -> Rule<'a, Item> {
    let head = pair(&identifier(), "of", &fields(&parts.ty)).make(|(name, fields)| {
        TypeDefinition { is_state: true, ..TypeDefinition::new(name, Shape::Record(fields)) }
    });
    between("state", &with_clauses(parts, head), "end").make(|state| Item::Type(Box::new(state)))
}

fn type_parameters<'a>() -> Rule<'a, Vec<Name>> {
    let list = between("[", &separated(&after("@", &identifier()), ",", 1), "]");
    list.or_not().make(Option::unwrap_or_default)
}

/// What a function or operation says between its name and its conditions.
struct Heading {
    repeated_name: Option<Name>,
    signature: TypeExpr,
    parameters: Vec<Vec<Pattern>>,
    result: Option<Pattern>,
    body: Option<Term>,
}

fn heading<'a>(
    parts: &Parts<'a>,
    signature: &Rule<'a, TypeExpr>,
    body: &Rule<'a, Term>,
) -> Rule<'a, Heading> {
    let Parts { ty, pattern, .. } = parts;
    let lists = identifier().then(many(&arguments(pattern, 0), 1)).boxed();
    let explicit = after(":", signature).then(pair(&lists, "==", body));
    let explicit = explicit.make(|(signature, ((name, parameters), body))| Heading {
        repeated_name: Some(name),
        signature,
        parameters,
        result: None,
        body: Some(body),
    });
    let result = pair(&identifier().node(|name| PatternKind::Name(name.text)), ":", ty);
    let typed = arguments(&pair(&separated(pattern, ",", 1), ":", ty), 0);
    let typed = typed.then(separated(&result, ",", 0)).map_with(|both, extra| (both, extra.span()));
    let implicit = typed.then(optional("==", body)).make(|(((groups, results), span), body)| {
        let each = |(patterns, ty): (Vec<Pattern>, TypeExpr)| {
            patterns.into_iter().map(move |pattern| (pattern, ty.clone()))
        };
        let (parameters, types) = groups.into_iter().flat_map(each).unzip();
        let (mut names, mut results): (Vec<_>, Vec<_>) = results.into_iter().unzip();
        let (result, ty) = match names.len() {
            0 => (None, Node::new(TypeKind::Basic(Ty::Unit), span)),
            1 => (names.pop(), results.remove(0)),
            _ => (
                Some(Node::new(PatternKind::Tuple(names), span)),
                Node::new(TypeKind::Product(results), span),
            ),
        };
        let signature = Node::new(TypeKind::Function(types, ty), span);
        Heading { repeated_name: None, signature, parameters: vec![parameters], result, body }
    });
    explicit.or(implicit).boxed()
}

fn callable<'a>(
    heading: Rule<'a, Heading>,
    conditions: Rule<'a, (Contract, Option<Term>)>,
) -> Rule<'a, Callable> {
    let whole = identifier().then(type_parameters()).then(heading).then(conditions);
    let whole = whole.validate(|(((name, type_parameters), heading), conditions), _, emitter| {
        let Heading { repeated_name, signature, parameters, result, body } = heading;
        let (contract, measure) = conditions;
        if let Some(other) = repeated_name.filter(|other| other.text != name.text) {
            let message = format!("this must repeat the name `{name}` from the signature above");
            emitter.emit(Rich::custom(other.span, message));
        } else if body.is_none() && contract.post.is_none() {
            let message = format!("`{name}` needs either `==` and a body, or a `post` condition");
            emitter.emit(Rich::custom(name.span, message));
        }
        let unnamed = || Node::new(PatternKind::Name("RESULT".into()), name.span);
        Callable {
            name,
            is_operation: false,
            is_pure: false,
            type_parameters,
            signature,
            parameters,
            result: result.unwrap_or_else(unnamed),
            body,
            contract,
            measure,
        }
    });
    whole.boxed()
}

pub fn function<'a>(parts: &Parts<'a>) -> Rule<'a, Callable> {
    let expression = &parts.expression;
    let contract = optional("pre", expression)
        .then(optional("post", expression))
        .make(|(pre, post)| Contract { pre, post, ..Contract::default() });
    let conditions = contract.then(optional("measure", expression)).boxed();
    callable(heading(parts, &parts.ty, expression), conditions)
}

fn operation<'a>(parts: &Parts<'a>, nesting: &Nesting) -> Rule<'a, Callable> {
    let heading = heading(parts, &operation_type(&parts.ty), &statement(parts, nesting));
    let conditions = contract(parts).then(optional("measure", &parts.expression)).boxed();
    let pure = word("pure").then(identifier().rewind()).or_not();
    pure.then(callable(heading, conditions)).make(|(pure, callable)| Callable {
        is_operation: true,
        is_pure: pure.is_some(),
        ..callable
    })
}

/// What is imported from one module, or what a module exports.
fn listing<'a>(parts: &Parts<'a>) -> Rule<'a, Listing> {
    let entry = |section, name| Listed {
        section,
        name,
        type_parameters: Vec::new(),
        ty: None,
        is_struct: false,
        renamed: None,
    };
    let renamed = optional("renamed", &identifier());
    let defined = type_definition(parts).make(|definition| match definition.shape {
        Shape::Alias(ty) => (definition.name, Some(ty)),
        Shape::Record(fields) => {
            let name = definition.name;
            (name, Some(Node::new(TypeKind::Compose(name, fields), name.span)))
        }
    });
    let ty = symbol("struct").or_not().then(defined.or(name().make(|name| (name, None))));
    let ty = ty.then(renamed.clone()).make(move |((is_struct, (name, ty)), renamed)| {
        vec![Listed { ty, is_struct: is_struct.is_some(), renamed, ..entry(Section::Types, name) }]
    });
    let typed = |section, ty: &Rule<'a, TypeExpr>| {
        let names = separated(&name(), ",", 1).then(type_parameters()).then(optional(":", ty));
        names.then(renamed.clone()).make(move |(((names, parameters), ty), renamed)| {
            let each = |name| Listed {
                type_parameters: parameters.clone(),
                ty: ty.clone(),
                renamed,
                ..entry(section, name)
            };
            names.into_iter().map(each).collect()
        })
    };
    let group = |keyword, entries: Rule<'a, Vec<Listed>>| {
        after(keyword, &many(&entries.then_ignore(symbol(";").or_not()).boxed(), 1))
    };
    let group = first_of(vec![
        group("types", ty),
        group("values", typed(Section::Values, &parts.ty)),
        group("functions", typed(Section::Functions, &parts.ty)),
        group("operations", typed(Section::Operations, &operation_type(&parts.ty))),
    ]);
    let only =
        many(&group, 1).make(|all| Listing::Only(all.into_iter().flatten().flatten().collect()));
    symbol("all").make(|()| Listing::All).or(only).boxed()
}
