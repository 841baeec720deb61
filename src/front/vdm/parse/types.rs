//! Types.

use super::*;
use crate::front::vdm::ast::{Field, TypeExpr, TypeKind};
use crate::front::vdm::types::{Numeric, Ty};

pub fn basic_type(word: &str) -> Option<Ty> {
    Some(match word {
        "bool" => Ty::Bool,
        "nat1" => Ty::Number(Numeric::Nat1),
        "nat" => Ty::Number(Numeric::Nat),
        "int" => Ty::Number(Numeric::Int),
        "rat" => Ty::Number(Numeric::Rat),
        "real" => Ty::Number(Numeric::Real),
        "char" => Ty::Char,
        "token" => Ty::Token,
        _ => return None,
    })
}

pub fn type_expression<'a>(nesting: &Nesting) -> Rule<'a, TypeExpr> {
    let rule = recursive(|whole| {
        let whole: Rule<TypeExpr> = whole.boxed();
        let factor = recursive(|factor| {
            nesting.limit(type_factor(&whole, &factor.boxed())).labelled("a type").boxed()
        });
        let product = joined(&factor.boxed(), "*", TypeKind::Product);
        let result = symbol("->").or(symbol("+>")).ignore_then(nesting.limit(whole)).or_not();
        joined(&product, "|", TypeKind::Union).then(result).make(|(domain, result)| match result {
            Some(result) => function_type(domain, result),
            None => domain,
        })
    });
    rule.boxed()
}

fn joined<'a>(
    part: &Rule<'a, TypeExpr>,
    by: &'static str,
    join: fn(Vec<TypeExpr>) -> TypeKind,
) -> Rule<'a, TypeExpr> {
    let build = move |parts: Vec<TypeExpr>, span| match <[TypeExpr; 1]>::try_from(parts) {
        Ok([only]) => only,
        Err(parts) => Node::new(join(parts), span),
    };
    separated(part, by, 1).map_with(move |parts, extra| build(parts, extra.span())).boxed()
}

fn type_factor<'a>(whole: &Rule<'a, TypeExpr>, factor: &Rule<'a, TypeExpr>) -> Rule<'a, TypeExpr> {
    let basic = chumsky::primitive::select(|token, _| match token {
        Token::Symbol(word) => basic_type(word),
        Token::Quote(name) => Some(Ty::Quote(name)),
        _ => None,
    });
    let element = after("of", factor);
    let set = symbol("set").to(false).or(word("set1").to(true)).then(element.clone());
    let seq = symbol("seq").to(false).or(symbol("seq1").to(true)).then(element);
    let map = symbol("map").to(false).or(symbol("inmap").to(true)).then(pair(whole, "to", factor));
    first_of(vec![
        basic.node(TypeKind::Basic),
        set.node(|(non_empty, element)| TypeKind::Set { element, non_empty }),
        name().node(TypeKind::Name),
        seq.node(|(non_empty, element)| TypeKind::Seq { element, non_empty }),
        map.node(|(injective, (key, value))| TypeKind::Map { key, value, injective }),
        between("(", &whole.clone().or_not().boxed(), ")")
            .node(|inner| inner.map_or(TypeKind::Basic(Ty::Unit), TypeKind::Bracketed)),
        between("[", whole, "]").node(TypeKind::Optional),
        after("@", &identifier()).node(|name| TypeKind::Parameter(name.text)),
        between("compose", &pair(&identifier(), "of", &fields(whole)), "end")
            .node(|(name, fields)| TypeKind::Compose(name, fields)),
        symbol("?").node(|()| TypeKind::Any),
    ])
}

pub fn function_type(domain: TypeExpr, result: TypeExpr) -> TypeExpr {
    let span = domain.span.to(result.span);
    let parameters = match &*domain.kind {
        TypeKind::Basic(Ty::Unit) => Vec::new(),
        TypeKind::Product(parts) => parts.clone(),
        _ => vec![domain],
    };
    Node::new(TypeKind::Function(parameters, result), span)
}

pub fn operation_type<'a>(ty: &Rule<'a, TypeExpr>) -> Rule<'a, TypeExpr> {
    pair(ty, "==>", ty).make(|(domain, result)| function_type(domain, result))
}

pub fn fields<'a>(ty: &Rule<'a, TypeExpr>) -> Rule<'a, Vec<Field>> {
    let tag = identifier().then(symbol(":").to(false).or(symbol(":-").to(true)));
    let tagged = tag.then(ty.clone()).make(|((name, is_abstracted), ty)| Field {
        name: Some(name),
        ty,
        is_abstracted,
    });
    // A field needs no name, so what follows the last one could be taken for another.
    let next_definition = identifier().then(symbol("=").or(symbol("::")).or(symbol(":"))).ignored();
    let follower = first_of(vec![word("eq"), word("ord"), next_definition.boxed()]);
    let bare = follower.not().ignore_then(ty.clone());
    many(&tagged.or(bare.make(|ty| Field { name: None, ty, is_abstracted: false })).boxed(), 0)
}
