//! Patterns and binds.

use super::*;
use crate::front::vdm::ast::{
    Bind, Domain, Pattern, PatternBind, PatternKind as P, TermKind, TypeExpr,
};
use crate::front::vdm::lex::number;
use crate::model::Value;

/// The rules that expressions, statements and definitions are all made from.
#[derive(Clone)]
pub struct Parts<'a> {
    pub ty: Rule<'a, TypeExpr>,
    pub expression: Rule<'a, Term>,
    pub pattern: Rule<'a, Pattern>,
    /// With one pattern.
    pub bind: Rule<'a, Bind>,
    pub binds: Rule<'a, Vec<Bind>>,
    pub pattern_bind: Rule<'a, PatternBind>,
}

impl<'a> Parts<'a> {
    pub fn new(ty: &Rule<'a, TypeExpr>, expression: Rule<'a, Term>, nesting: &Nesting) -> Self {
        let pattern = pattern(&expression, nesting);
        let domain = first_of(vec![
            after("in set", &expression).make(Domain::Set),
            after("in seq", &expression).make(Domain::Seq),
            after(":", ty).make(Domain::Type),
        ]);
        let bind = pattern.clone().then(domain.clone());
        let multiple = separated(&pattern, ",", 1).then(domain.clone());
        let pattern_bind = pattern.clone().then(domain.or_not());
        Self {
            bind: bind.make(|(pattern, domain)| Bind { patterns: vec![pattern], domain }),
            binds: separated(
                &multiple.make(|(patterns, domain)| Bind { patterns, domain }),
                ",",
                1,
            ),
            pattern_bind: pattern_bind.make(|(pattern, domain)| PatternBind { pattern, domain }),
            ty: ty.clone(),
            expression,
            pattern,
        }
    }
}

pub fn literal<'a>() -> Rule<'a, Term> {
    let value = chumsky::primitive::select(|token, _| match token {
        Token::Number(text) => Some(Value::number(number(&text).unwrap_or_default())),
        Token::Char(character) => Some(Value::Char(character)),
        Token::Text(text) => Some(Value::string(&text)),
        Token::Quote(name) => Some(Value::Symbol(name)),
        Token::Symbol("true") => Some(Value::Bool(true)),
        Token::Symbol("false") => Some(Value::Bool(false)),
        Token::Symbol("nil") => Some(Value::Nil),
        _ => None,
    });
    value.node(TermKind::Literal)
}

fn pattern<'a>(expression: &Rule<'a, Term>, nesting: &Nesting) -> Rule<'a, Pattern> {
    let rule = recursive(|whole| {
        let whole: Rule<Pattern> = nesting.limit(whole.boxed()).labelled("a pattern").boxed();
        let more_maplets = many(&after(",", &pair(&whole, "|->", &whole)), 0);
        let map_rest = after("|->", &whole).then(more_maplets).make(|(value, more)| {
            let more = more.into_iter().flat_map(|(key, value)| [key, value]);
            (true, std::iter::once(value).chain(more).collect())
        });
        let rest = map_rest.or(many(&after(",", &whole), 0).make(|rest| (false, rest)));
        let braced = first_of(vec![
            symbol("|->").make(|()| P::Map(Vec::new())),
            whole.clone().then(rest).make(|(first, (is_map, mut all))| {
                all.insert(0, first);
                if is_map { P::Map(all) } else { P::Set(all) }
            }),
            empty().make(|()| P::Set(Vec::new())),
        ]);
        let atom = first_of(vec![
            identifier().node(|name| P::Name(name.text)),
            symbol("-").node(|()| P::Ignore),
            literal().or(between("(", expression, ")")).node(P::Value),
            constructor().then(arguments(&whole, 0)).node(|(name, parts)| P::Record(name, parts)),
            after("mk_", &arguments(&whole, 2)).node(P::Tuple),
            between("[", &separated(&whole, ",", 0), "]").node(P::Seq),
            between("{", &braced, "}").node(|kind| kind),
        ]);
        let atom = atom.labelled("a pattern").boxed();
        let join = select! {
            Token::Symbol("union") => P::Union as fn(Pattern, Pattern) -> P,
            Token::Symbol("munion") => P::Merge,
            Token::Symbol("^") => P::Concat,
        };
        let fold = |left: Pattern, (join, right): (fn(Pattern, Pattern) -> P, Pattern)| {
            let span = left.span.to(right.span);
            Node::new(join(left, right), span)
        };
        atom.clone().foldl(join.then(atom).repeated(), fold).boxed()
    });
    rule.boxed()
}
