//! Expressions.

use chumsky::pratt::{infix, left, postfix, prefix, right};

use super::definition::function;
use super::pattern::{Parts, literal};
use super::types::basic_type;
use super::*;
use crate::front::vdm::ast::{
    Bind, Domain, Infix, Local, PatternBind, Prefix, TermKind as T, TypeExpr, TypeKind,
    ValueDefinition,
};

pub fn expression<'a>(ty: &Rule<'a, TypeExpr>, nesting: &Nesting) -> Rule<'a, Term> {
    let rule = recursive(|whole| {
        let parts = Parts::new(ty, whole.boxed(), nesting);
        let operand = atom(&parts).labelled("an expression").boxed();
        nesting.limit(operators(operand, &parts)).labelled("an expression").boxed()
    });
    rule.boxed()
}

fn infix_level(operator: Infix) -> u16 {
    use Infix::*;
    match operator {
        Equivalent => 1,
        Implies => 2,
        Or => 3,
        And => 4,
        Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual | Subset | ProperSubset
        | In | NotIn => 6,
        Add | Subtract | Union | Difference | Munion | Override | Concat => 7,
        Multiply | Divide | Div | Rem | Mod | Inter => 8,
        DomainTo | DomainBy => 10,
        RangeTo | RangeBy => 11,
        Compose => 13,
        Iterate => 14,
    }
}

fn prefix_level(operator: Prefix) -> u16 {
    match operator {
        Prefix::Not => 5,
        Prefix::Inverse => 9,
        _ => 12,
    }
}

/// What follows an operand and selects from it or applies it.
pub enum Suffix {
    Arguments(Vec<Term>),
    Slice(Term, Term),
    Field(Name),
    Select(usize),
}

impl Suffix {
    pub fn onto(self, operand: Term, span: Span) -> Term {
        let kind = match self {
            Suffix::Arguments(arguments) => T::Apply(operand, arguments),
            Suffix::Slice(from, to) => T::Slice(operand, from, to),
            Suffix::Field(name) => T::Field(operand, name),
            Suffix::Select(position) => T::Select(operand, position),
        };
        Node::new(kind, span)
    }
}

fn operators<'a>(operand: Rule<'a, Term>, parts: &Parts<'a>) -> Rule<'a, Term> {
    let binary = |level, associativity: fn(u16) -> _| {
        let operator = chumsky::primitive::select(move |token, _| match token {
            Token::Symbol(text) => Infix::from_text(text).filter(|op| infix_level(*op) == level),
            _ => None,
        });
        infix(associativity(level), operator, |left: Term, operator, right: Term, extra| {
            Node::new(T::Infix(operator, left, right), extra.span())
        })
    };
    let unary = |level| {
        let operator = chumsky::primitive::select(move |token, _| match token {
            Token::Symbol(text) => Prefix::from_text(text).filter(|op| prefix_level(*op) == level),
            _ => None,
        });
        prefix(level, operator, |operator, operand: Term, extra| {
            Node::new(T::Prefix(operator, operand), extra.span())
        })
    };
    let listed = parts.expression.clone().then(list_rest(&parts.expression)).or_not();
    let applied = listed.make(|list| match list {
        None => Suffix::Arguments(Vec::new()),
        Some((from, Rest::Until(to))) => Suffix::Slice(from, to),
        Some((first, Rest::Elements(rest))) => Suffix::Arguments(cons(first, rest)),
    });
    let position = select! { Token::Number(text) => text.parse().unwrap_or(0) };
    let suffix = first_of(vec![
        between("(", &applied, ")"),
        after(".", &identifier()).make(Suffix::Field),
        after(".#", &position.labelled("a position").boxed()).make(Suffix::Select),
    ]);
    // Offering every suffix and operator would bury the separator that is really missing.
    let starts_suffix = select! { Token::Symbol("(" | "." | ".#") => () }.rewind();
    let suffix = starts_suffix.ignore_then(suffix).boxed();
    let leftwards = [1, 3, 4, 6, 7, 8, 11].map(|level| binary(level, left));
    let rightwards = [2, 10, 13, 14].map(|level| binary(level, right));
    operand
        .pratt((
            postfix(15, suffix, |operand, suffix: Suffix, extra| {
                suffix.onto(operand, extra.span())
            }),
            Vec::from([5, 9, 12].map(unary)),
            leftwards.into_iter().chain(rightwards).collect::<Vec<_>>(),
        ))
        .boxed()
}

/// What follows the first element of a list.
enum Rest {
    Until(Term),
    Elements(Vec<Term>),
}

fn list_rest<'a>(expression: &Rule<'a, Term>) -> Rule<'a, Rest> {
    let until = after(",", &after("...", &after(",", expression))).make(Rest::Until);
    until.or(many(&after(",", expression), 0).make(Rest::Elements)).boxed()
}

fn cons<E>(first: E, mut rest: Vec<E>) -> Vec<E> {
    rest.insert(0, first);
    rest
}

fn atom<'a>(parts: &Parts<'a>) -> Rule<'a, Term> {
    let Parts { ty, expression, pattern, bind, binds, .. } = parts;
    let bracketed = between("(", expression, ")");
    let typed = between("(", &pair(expression, ",", ty), ")");
    let tested = named(|token| if let Token::Is(path) = token { Some(path) } else { None });
    let tested = tested.node(|name| match basic_type(&name.text) {
        Some(basic) => TypeKind::Basic(basic),
        None => TypeKind::Name(name),
    });
    let changes = separated(&pair(&identifier(), "|->", expression), ",", 1);
    let parameters = separated(&pair(pattern, ":", ty), ",", 0);
    let marked = select! { Token::Symbol("~" | "[") => () }.rewind();
    let instance = between("[", &separated(ty, ",", 1), "]").make(Some).or(symbol("~").to(None));
    first_of(vec![
        name().then(marked.ignore_then(instance).or_not()).node(|(name, mark)| match mark {
            None => T::Name(name),
            Some(None) => T::Old(name),
            Some(Some(types)) => T::Instantiate(name, types),
        }),
        literal(),
        bracketed.clone(),
        constructor().then(arguments(expression, 0)).node(|(name, all)| T::Record(name, all)),
        between("{", &braced(parts), "}").node(|kind| kind),
        between("[", &sequence(parts), "]").node(|kind| kind),
        after("mk_", &arguments(expression, 2)).node(T::Tuple),
        after("mk_token", &bracketed).node(T::Token),
        structured(parts, expression, None),
        after("forall", &pair(binds, "&", expression)).node(|(all, body)| T::Forall(all, body)),
        after("exists", &pair(binds, "&", expression)).node(|(all, body)| T::Exists(all, body)),
        after("exists1", &pair(bind, "&", expression)).node(|(one, body)| T::ExistsOne(one, body)),
        after("iota", &pair(bind, "&", expression)).node(|(one, body)| T::Iota(one, body)),
        after("lambda", &pair(&parameters, "&", expression))
            .node(|(all, body)| T::Lambda(all, body)),
        after("mu", &between("(", &pair(expression, ",", &changes), ")"))
            .node(|(record, changes)| T::Modify(record, changes)),
        tested.then(bracketed).node(|(ty, value)| T::Is(value, ty)),
        after("is_", &typed).node(|(value, ty)| T::Is(value, ty)),
        after("narrow_", &typed).node(|(value, ty)| T::Narrow(value, ty)),
        after("pre_", &arguments(expression, 1)).node(|mut all| T::Accepts(all.remove(0), all)),
        symbol("undefined").node(|()| T::Undefined),
        unspecified(),
    ])
}

pub fn unspecified<'a>() -> Rule<'a, Term> {
    after("is", &after("not", &after("yet", &symbol("specified")))).node(|()| T::Unspecified)
}

/// The inside of `{ }`. Each alternative starts after the first element, which is read only once.
fn braced<'a>(parts: &Parts<'a>) -> Rule<'a, T> {
    enum After {
        Maplets(Term, Vec<(Term, Term)>),
        Binds(Option<Term>, (Vec<Bind>, Option<Term>)),
        List(Rest),
    }
    let expression = &parts.expression;
    let binds = after("|", &parts.binds).then(optional("&", expression)).boxed();
    let maplets = many(&after(",", &pair(expression, "|->", expression)), 0);
    let after_value = binds.clone().make(Ok).or(maplets.make(Err));
    let rest = first_of(vec![
        after("|->", expression).then(after_value).make(|(value, rest)| match rest {
            Ok(binds) => After::Binds(Some(value), binds),
            Err(maplets) => After::Maplets(value, maplets),
        }),
        binds.make(|binds| After::Binds(None, binds)),
        list_rest(expression).make(After::List),
    ]);
    first_of(vec![
        symbol("|->").make(|()| T::Map(Vec::new())),
        expression.clone().then(rest).make(|(first, rest)| match rest {
            After::Maplets(value, more) => T::Map(cons((first, value), more)),
            After::Binds(Some(value), (binds, filter)) => T::MapOf((first, value), binds, filter),
            After::Binds(None, (binds, filter)) => T::SetOf(first, binds, filter),
            After::List(Rest::Until(last)) => T::Interval(first, last),
            After::List(Rest::Elements(more)) => T::Set(cons(first, more)),
        }),
        empty().make(|()| T::Set(Vec::new())),
    ])
}

fn sequence<'a>(parts: &Parts<'a>) -> Rule<'a, T> {
    let expression = &parts.expression;
    let bind = after("|", &parts.bind).then(optional("&", expression));
    let rest = bind.make(Ok).or(many(&after(",", expression), 0).make(Err));
    expression.clone().then(rest).or_not().make(|inside| match inside {
        None => T::Seq(Vec::new()),
        Some((body, Ok((bind, filter)))) => T::SeqOf(body, bind, filter),
        Some((first, Err(more))) => T::Seq(cons(first, more)),
    })
}

pub fn value_definition<'a>(parts: &Parts<'a>) -> Rule<'a, ValueDefinition> {
    let bind = parts.pattern.clone().then(optional(":", &parts.ty)).boxed();
    pair(&bind, "=", &parts.expression).make(|((pattern, ty), value)| ValueDefinition {
        bind: PatternBind { pattern, domain: ty.map(Domain::Type) },
        value,
    })
}

/// In `def p in set S = e`, the set and the value have been read as one equation.
fn bound_definition(bind: PatternBind) -> Option<ValueDefinition> {
    let (domain, equation): (fn(Term) -> Domain, _) = match bind.domain? {
        Domain::Set(equation) => (Domain::Set, equation),
        Domain::Seq(equation) => (Domain::Seq, equation),
        Domain::Type(_) => return None,
    };
    let T::Infix(Infix::Equal, collection, value) = equation.into_kind() else { return None };
    let bind = PatternBind { pattern: bind.pattern, domain: Some(domain(collection)) };
    Some(ValueDefinition { bind, value })
}

/// `let`, `def`, `if` and `cases`, around expressions or around statements. Statements say what
/// stands for a missing branch.
pub fn structured<'a>(
    parts: &Parts<'a>,
    body: &Rule<'a, Term>,
    missing: Option<fn(Span) -> Term>,
) -> Rule<'a, Term> {
    let Parts { expression, pattern, binds, .. } = parts;
    let value = value_definition(parts).make(Local::Value);
    let local = value.clone().or(function(parts).make(|f| Local::Function(Box::new(f)))).boxed();
    let bound = parts.pattern_bind.clone().try_map(|bind, span| {
        let missing = || Rich::custom(span, "this definition needs `=` and a value");
        bound_definition(bind).map(Local::Value).ok_or_else(missing)
    });
    let choice = binds.clone().then(optional("be", &after("st", expression))).boxed();

    let branch = pair(expression, "then", body);
    let branches = separated(&branch, "elseif", 1);
    let otherwise = match missing {
        None => after("else", body),
        Some(skip) => after("else", body).or(empty().to_span().map(skip)).boxed(),
    };
    let conditional = after("if", &branches).then(otherwise).map_with(|(branches, last), extra| {
        let whole: Span = extra.span();
        let nest = |otherwise, (index, (condition, then)): (usize, (Term, Term))| {
            let start = if index == 0 { whole.start } else { condition.span.start };
            Node::new(T::If(condition, then, otherwise), Span { start, ..whole })
        };
        branches.into_iter().enumerate().rfold(last, nest)
    });

    let alternatives = separated(&pair(&separated(pattern, ",", 1), "->", body), ",", 0);
    let others = symbol(",").or_not().ignore_then(after("others", &after("->", body))).or_not();
    let cases = pair(expression, ":", &alternatives).then(others).boxed();
    let cases = between("cases", &cases, "end").map_with(move |((subject, all), others), extra| {
        let others = others.or_else(|| missing.map(|skip| skip(extra.span())));
        Node::new(T::Cases(subject, all, others), extra.span())
    });

    first_of(vec![
        conditional.boxed(),
        after("let", &pair(&separated(&local, ",", 1), "in", body))
            .node(|(locals, body)| T::Let(locals, body)),
        after("let", &pair(&choice, "in", body))
            .node(|((binds, filter), body)| T::LetBe(binds, filter, body)),
        cases.boxed(),
        after("def", &pair(&terminated(&value.or(bound).boxed()), "in", body))
            .node(|(locals, body)| T::Let(locals, body)),
    ])
}
