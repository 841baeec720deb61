//! CSPm's grammar, with FDR's precedence.

use chumsky::prelude::*;

use super::grammar::*;
use super::syntax::{Clause, Form, Item, Node};
use crate::diagnostic::Diagnostic;
use crate::model::process::{Asserted, Combinator, Observation};
use crate::model::{BinaryOp, UnaryOp};
use crate::source::{FileId, Span};

const VOCABULARY: Vocabulary = Vocabulary {
    symbols: "( ) { } {| |} [ ] [[ ]] [| |] [] [> [T= [F= [FD= :[ |~| ||| || | /\\ \\ -> <- <-> |> \
              [+ $ \" ' :: @@ ; & ? ! . .. , : @ = == != < <= > >= + - * / % ^ #",
    keywords: "channel datatype subtype nametype assert if then else let within and or not true \
               false True False",
    unsupported: &[
        ("<->", "linked parallel"),
        ("|>", "the exception operator"),
        ("[+", "synchronising choice"),
        ("$", "nondeterministic input"),
        ("\"", "strings"),
        ("'", "characters"),
        ("::", "type annotations"),
        ("@@", "double patterns"),
        ("include", "`include`"),
        ("module", "modules"),
        ("transparent", "compression functions"),
        ("external", "external functions"),
        ("Timed", "timed sections"),
    ],
    comment: ("{-", "-}"),
};

const PARALLEL: u8 = 4;

pub fn items(file: FileId, text: &str) -> Result<Vec<Item>, Diagnostic> {
    let tokens = VOCABULARY.tokens(file, text)?;
    run(item().repeated().collect().boxed(), file, &tokens)
}

pub fn lone_expression(file: FileId, text: &str) -> Result<Node, Diagnostic> {
    let tokens = VOCABULARY.tokens(file, text)?;
    run(expression(), file, &tokens)
}

fn infix(symbol: &str) -> Option<(u8, Form)> {
    use Combinator::*;
    Some(match symbol {
        "<-" => (1, Form::Generator),
        "\\" => (2, Form::Hide),
        "|||" => (3, Form::Combine(Interleave)),
        "|~|" => (5, Form::Combine(Internal)),
        "[]" => (6, Form::Combine(External)),
        "/\\" => (7, Form::Combine(Interrupt)),
        "[>" => (8, Form::Combine(Timeout)),
        ";" => (9, Form::Combine(Sequence)),
        "->" => (10, Form::Prefix),
        "&" => (10, Form::Guard),
        "?" => (11, Form::Input),
        "!" => (11, Form::Output),
        ":" => (12, Form::Among),
        "==" => (COMPARISON, Form::Binary(BinaryOp::Equal)),
        "!=" => (COMPARISON, Form::Binary(BinaryOp::NotEqual)),
        "." => (COMPARISON + 1, Form::Dot),
        "^" => (SIGN + 1, Form::Binary(BinaryOp::Concat)),
        _ => return data_operator(symbol),
    })
}

fn expression<'a>() -> Rule<'a, Node> {
    recursive(|expression| {
        let expression: Rule<'a, Node> = expression.boxed();
        let prefix = prefix(&expression);
        let atom = recursive(|inner| {
            // Between angle brackets, `>` closes the sequence.
            let not_greater = operators(|symbol| infix(symbol).filter(|_| symbol != ">"));
            atom(&expression, &chain(&prefix, &inner.boxed(), not_greater))
        });
        let shared = all([between("[|", &expression, "|]")]);
        let alphabets = all([after("[", &expression), between("||", &expression, "]")]);
        let infix = choice([
            operators(infix),
            operator(PARALLEL, node(Form::Combine(Combinator::Generalised), shared)),
            operator(PARALLEL, node(Form::Combine(Combinator::Alphabetised), alphabets)),
        ]);
        chain(&prefix, &atom.boxed(), infix.boxed())
    })
    .boxed()
}

fn prefix<'a>(expression: &Rule<'a, Node>) -> Rule<'a, Operator> {
    use Combinator::*;
    let statements = node(Form::Tuple, list(expression, ",")).then_ignore(symbol("@")).boxed();
    let replicated = |text, combinator| {
        operator(0, node(Form::Replicate(combinator), all([after(text, &statements)])))
    };
    let alphabet = all([after("||", &statements), between("[", expression, "]")]);
    let shared = all([between("[|", expression, "|]"), statements.clone()]);
    let shared = shared.map(|parts| parts.into_iter().rev().collect()).boxed();
    let clauses = clause(expression).repeated().at_least(1).collect().boxed();
    let local = between("let", &clauses, "within")
        .map_with(|clauses, extra| Node::new(Form::Let(clauses), Vec::new(), extra.span()));
    choice([
        operators(|symbol| match symbol {
            "not" => Some((NOT, Form::Unary(UnaryOp::Not))),
            "-" => Some((SIGN, Form::Unary(UnaryOp::Negate))),
            "#" => Some((SIGN, Form::Unary(UnaryOp::Length))),
            _ => None,
        }),
        conditional(expression),
        operator(0, local.boxed()),
        replicated("[]", External),
        replicated("|~|", Internal),
        replicated("|||", Interleave),
        replicated(";", Sequence),
        operator(0, node(Form::Replicate(Alphabetised), alphabet)),
        operator(0, node(Form::Replicate(Generalised), shared)),
        operator(0, node(Form::Unsupported("lambda terms"), all([after("\\", &statements)]))),
    ])
    .boxed()
}

fn atom<'a>(expression: &Rule<'a, Node>, element: &Rule<'a, Node>) -> Rule<'a, Node> {
    let events = between("{|", &collection(expression, true), "|}");
    let items = node(Form::Tuple, list(expression, ","));
    let statements = node(Form::Tuple, optional(after("|", &list(expression, ","))));
    let renaming = between("[[", &all([items, statements]), "]]");
    let plain = choice([
        plain_atom(expression),
        between("{", &collection(expression, true), "}"),
        between("<", &collection(element, false), ">"),
        node(Form::Productions, all([events])),
    ]);
    let plain = plain.map_with(|mut node, extra| {
        node.span = if node.name().is_some() { node.span } else { extra.span() };
        node
    });
    let rename = |process, parts: Vec<Node>, span| {
        Node::new(Form::Rename, [process].into_iter().chain(parts).collect(), span)
    };
    plain.foldl_with(renaming.repeated(), move |it, parts, e| rename(it, parts, e.span())).boxed()
}

/// What stands between the brackets of a set or sequence: items, a range or a comprehension.
fn collection<'a>(item: &Rule<'a, Node>, is_set: bool) -> Rule<'a, Node> {
    let items = list(item, ",");
    let range = after("..", &item.clone().or_not().boxed()).or_not();
    let parts = optional(items.clone()).then(range).then(after("|", &items).or_not());
    let build = move |mut items: Vec<Node>, range, statements, span: Span| {
        let new = |form, parts| Node::new(form, parts, span);
        match (range, statements) {
            (None, None) => new(if is_set { Form::Set } else { Form::Seq }, items),
            (None, Some(statements)) => new(
                if is_set { Form::SetOf } else { Form::SeqOf },
                vec![new(Form::Tuple, items), new(Form::Tuple, statements)],
            ),
            (Some(Some(high)), None) if items.len() == 1 => {
                items.push(high);
                let set = new(Form::Binary(BinaryOp::Interval), items);
                if is_set { set } else { new(Form::Unary(UnaryOp::Sorted), vec![set]) }
            }
            _ => new(Form::Unsupported("a range other than `low..high`"), Vec::new()),
        }
    };
    parts.map_with(move |((items, range), rest), e| build(items, range, rest, e.span())).boxed()
}

fn clause<'a>(expression: &Rule<'a, Node>) -> Rule<'a, Clause> {
    let patterns = optional(between("(", &optional(list(expression, ",")), ")"));
    let parts = name().then(patterns).then(after("=", expression));
    parts.map(|((name, patterns), body)| Clause { name, patterns, body }).boxed()
}

fn item<'a>() -> Rule<'a, Item> {
    let expression = expression();
    let alternatives = name().then(after("=", &list(&expression, "|"))).boxed();
    let channels = list(&name(), ",").then(after(":", &expression).or_not()).boxed();
    let nametype = name().then(after("=", &expression)).boxed();
    choice([
        after("channel", &channels).map(|(names, ty)| Item::Channels(names, ty)).boxed(),
        after("datatype", &alternatives).map(|(name, it)| Item::Datatype(name, it)).boxed(),
        after("subtype", &alternatives).map(|(name, it)| Item::Subtype(name, it)).boxed(),
        after("nametype", &nametype).map(|(name, it)| Item::Nametype(name, it)).boxed(),
        after("assert", &assertion(&expression)),
        clause(&expression).map(Item::Clause).boxed(),
    ])
    .labelled("a definition")
    .boxed()
}

fn assertion<'a>(expression: &Rule<'a, Node>) -> Rule<'a, Item> {
    use Observation::*;
    let relation = choice([
        symbol("[T=").to(Traces),
        symbol("[F=").to(Failures),
        symbol("[FD=").to(FailuresDivergences),
    ]);
    let refinement = relation.then(expression.clone()).map(|(model, it)| (model, Ok(it)));
    let free = |text| word(text).then_ignore(word("free")).boxed();
    let property = choice([
        free("deadlock").to(Asserted::DeadlockFree),
        free("divergence").to(Asserted::DivergenceFree),
        free("livelock").to(Asserted::DivergenceFree),
        word("deterministic").to(Asserted::Deterministic),
    ]);
    let model = choice([word("F").to(Failures), word("FD").to(FailuresDivergences)]).boxed();
    let close = symbol("]]").or(symbol("]").then_ignore(symbol("]")));
    let model = after("[", &model).then_ignore(close).or(symbol("]").to(FailuresDivergences));
    let property = symbol(":[").ignore_then(property).then(model);
    let claim = refinement.or(property.map(|(claim, model)| (model, Err(claim))));
    let parts = expression.clone().then(claim).map_with(|(left, (model, right)), extra| {
        let (claim, process) = match right {
            Ok(right) => (Asserted::Refines(left), right),
            Err(claim) => (claim, left),
        };
        Item::Assert { span: extra.span(), claim, model, process }
    });
    parts.boxed()
}
