//! EB3's grammar. Its expressions are read into the syntax tree of CSPm.

use chumsky::prelude::*;

use crate::diagnostic::Diagnostic;
use crate::front::csp::grammar::*;
use crate::front::csp::syntax::{Form, Name, Node};
use crate::model::process::Combinator;
use crate::model::{BinaryOp, UnaryOp};
use crate::source::FileId;

const VOCABULARY: Vocabulary = Vocabulary {
    symbols: "( ) { } [ ] |[ ]| | || ||| ==> -> ^* . .. , : :: ; = /= < <= > >= + - * / %",
    keywords: "type rule match with end if then else and or not in true false nil of lambda",
    unsupported: &[],
    comment: ("/*", "*/"),
};

const PARALLEL: u8 = 2;

pub enum Declaration {
    Type(Name, Vec<Name>),
    /// With its number of outputs.
    Action(Signature, usize),
    /// A process, a function or a constant.
    Definition(Signature, Node),
    Rule(Name, Vec<Name>, Node),
}

pub struct Signature {
    pub name: Name,
    /// Each with its set.
    pub parameters: Vec<(Name, Node)>,
}

pub fn declarations(file: FileId, text: &str) -> Result<Vec<Declaration>, Diagnostic> {
    let tokens = VOCABULARY.tokens(file, text)?;
    let all = declaration().then_ignore(symbol(";").ignored().or(end())).repeated().collect();
    run(all.boxed(), file, &tokens)
}

pub fn lone_expression(file: FileId, text: &str) -> Result<Node, Diagnostic> {
    let tokens = VOCABULARY.tokens(file, text)?;
    run(expression(), file, &tokens)
}

fn infix(symbol: &str) -> Option<(u8, Form)> {
    Some(match symbol {
        "|||" => (PARALLEL, Form::Combine(Combinator::Interleave)),
        "||" => (PARALLEL, Form::Synchronise),
        "|" => (3, Form::Combine(Combinator::External)),
        "." => (4, Form::Combine(Combinator::Sequence)),
        "==>" => (5, Form::Guard),
        "=" => (COMPARISON, Form::Binary(BinaryOp::Equal)),
        "/=" => (COMPARISON, Form::Binary(BinaryOp::NotEqual)),
        "in" => (COMPARISON, Form::Binary(BinaryOp::In)),
        ".." => (COMPARISON + 1, Form::Binary(BinaryOp::Interval)),
        // The rewriting puts the right operand in a list.
        "::" => (ADDITIVE, Form::Binary(BinaryOp::Concat)),
        "-" => (ADDITIVE, Form::Minus),
        _ => return data_operator(symbol),
    })
}

fn data_infix<'a>() -> Rule<'a, Operator> {
    operators(|symbol| infix(symbol).filter(|(level, _)| *level > 5))
}

fn expression<'a>() -> Rule<'a, Node> {
    recursive(|expression| {
        let expression: Rule<'a, Node> = expression.boxed();
        let signs = operators(|symbol| match symbol {
            "not" => Some((NOT, Form::Unary(UnaryOp::Not))),
            "-" => Some((SIGN, Form::Unary(UnaryOp::Negate))),
            _ => None,
        });
        let signs = signs.or(conditional(&expression)).boxed();
        let atom =
            recursive(|inner| atom(&expression, &chain(&signs, &inner.boxed(), data_infix())));
        let atom = atom.boxed();
        let set = between(":", &chain(&signs, &atom, data_infix()), ":");
        let among = node(Form::Among, all([name().map(Node::from).boxed(), set]));
        let statements = node(Form::Tuple, all([among]));
        let quantified = |text, combinator| {
            operator(0, node(Form::Replicate(combinator), all([after(text, &statements)])))
        };
        let prefix = choice([
            signs.clone(),
            quantified("|", Combinator::External),
            quantified("|||", Combinator::Interleave),
        ]);
        let names = name().map(Node::from).boxed();
        let actions = node(Form::Set, between("|[", &optional(list(&names, ",")), "]|"));
        let shared = all([node(Form::Productions, all([actions]))]);
        let shared = operator(PARALLEL, node(Form::Combine(Combinator::Generalised), shared));
        chain(&prefix.boxed(), &atom, operators(infix).or(shared).boxed())
    })
    .boxed()
}

/// `data` is an expression with no process operator, so that `|` can separate cases.
fn atom<'a>(expression: &Rule<'a, Node>, data: &Rule<'a, Node>) -> Rule<'a, Node> {
    let items = optional(list(expression, ","));
    let cases = list(&all([data.clone(), after("->", data)]), "|");
    let cases = symbol("|").or_not().ignore_then(cases).then_ignore(symbol("end").or_not());
    let cases = between("match", expression, "with")
        .then(cases)
        .map(|(subject, cases)| [subject].into_iter().chain(cases.into_iter().flatten()).collect());
    let plain = choice([
        plain_atom(expression),
        node(Form::Set, between("{", &items, "}")),
        node(Form::Seq, between("[", &items, "]")),
        node(Form::Match, cases.boxed()),
        node(Form::Skip, after("lambda", &all([]))),
    ]);
    let close = |body, span| Node::new(Form::Closure, vec![body], span);
    plain.foldl_with(symbol("^*").repeated(), move |body, (), e| close(body, e.span())).boxed()
}

fn declaration<'a>() -> Rule<'a, Declaration> {
    let expression = expression();
    let bound = plain_atom(&expression);
    let range = node(Form::Binary(BinaryOp::Interval), all([bound.clone(), after("..", &bound)]));
    let braces = node(Form::Set, between("{", &list(&expression, ","), "}"));
    let collections = name().then(symbol("of")).repeated().count();
    let ty = collections.then(choice([range, bound, braces])).map_with(|(count, set), extra| {
        let collection = Form::Unsupported("a list or set as the input of an action or attribute");
        if count == 0 { set } else { Node::leaf(collection, extra.span()) }
    });
    let ty = ty.labelled("a type").boxed();
    let typed = between("(", &optional(list(&name().then(after(":", &ty)).boxed(), ",")), ")");
    let signature = name().then(optional(typed.clone()));
    let signature = signature.map(|(name, parameters)| Signature { name, parameters });
    let outputs = choice((word("void").to(0), typed.map(|all| all.len()), ty.to(1))).boxed();
    let body = after("=", &expression);
    let rest =
        after(":", &outputs).then(body.clone().or_not()).or(body.clone().map(|it| (0, Some(it))));
    let names = list(&name(), ",");
    let elements = name().then(after("=", &between("{", &names, "}"))).boxed();
    let rule = name().then(optional(between("(", &optional(names), ")"))).then(body).boxed();
    choice((
        after("type", &elements).map(|(name, elements)| Declaration::Type(name, elements)),
        after("rule", &rule).map(|((name, inputs), body)| Declaration::Rule(name, inputs, body)),
        signature.then(rest).map(|(signature, (outputs, body))| match body {
            Some(body) => Declaration::Definition(signature, body),
            None => Declaration::Action(signature, outputs),
        }),
    ))
    .labelled("a declaration")
    .boxed()
}
