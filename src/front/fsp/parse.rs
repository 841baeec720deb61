//! FSP's grammar.

use chumsky::input::MappedInput;
use chumsky::prelude::*;

use super::ast::*;
use super::lex::{Token, tokens};
use crate::diagnostic::Diagnostic;
use crate::front::syntax::syntax_error;
use crate::lts::Formula;
use crate::source::{FileId, Span};

type Tokens<'a> = MappedInput<'a, Token<'a>, Span, &'a [(Token<'a>, Span)]>;
type Extra<'a> = extra::Err<Rich<'a, Token<'a>, Span>>;
type Rule<'a, T> = Boxed<'a, 'a, Tokens<'a>, T, Extra<'a>>;

/// The precedence of `+` and `-`. Constants and ranges go no lower, or `const N = 2 ||P = ...`
/// would read on into the composite.
const ADDITIVE: u8 = 8;

pub fn definitions(file: FileId, text: &str) -> Result<Vec<Definition>, Diagnostic> {
    let tokens = tokens(file, text)?;
    let end = tokens.last().map_or(0, |(_, span)| span.end);
    let input = tokens.as_slice().split_token_span(Span { file, start: end, end });
    let program = Grammar::new().definition().repeated().collect();
    program.parse(input).into_result().map_err(|errors| explain(&errors[0]))
}

fn explain(error: &Rich<Token, Span>) -> Diagnostic {
    let diagnostic = syntax_error(error);
    match error.found() {
        Some(Token::Symbol(word)) if word.starts_with(char::is_alphabetic) => {
            let span = *error.span();
            Diagnostic { labels: vec![(span, "this word is reserved in FSP".into())], ..diagnostic }
        }
        _ => diagnostic,
    }
}

fn symbol<'a>(text: &'static str) -> impl Parser<'a, Tokens<'a>, (), Extra<'a>> + Clone {
    just(Token::Symbol(text)).ignored()
}

fn after<'a, T: 'a>(text: &'static str, rule: &Rule<'a, T>) -> Rule<'a, T> {
    symbol(text).ignore_then(rule.clone()).boxed()
}

fn between<'a, T: 'a>(open: &'static str, rule: &Rule<'a, T>, close: &'static str) -> Rule<'a, T> {
    rule.clone().delimited_by(symbol(open), symbol(close)).boxed()
}

fn list<'a, T: 'a>(rule: &Rule<'a, T>, separator: &'static str) -> Rule<'a, Vec<T>> {
    rule.clone().separated_by(symbol(separator)).at_least(1).collect().boxed()
}

fn upper<'a>() -> Rule<'a, Name> {
    select! { Token::Upper(text) = e => Name { text: text.into(), span: e.span() } }
        .labelled("a capitalised name")
        .boxed()
}

fn lower<'a>() -> Rule<'a, Name> {
    select! { Token::Lower(text) = e => Name { text: text.into(), span: e.span() } }
        .labelled("a lower-case name")
        .boxed()
}

fn quoted<'a>() -> Rule<'a, Name> {
    select! { Token::Text(text) = e => Name { text, span: e.span() } }
        .labelled("a file name in quotes")
        .boxed()
}

fn spanned<'a>(parts: impl Parser<'a, Tokens<'a>, Vec<Part>, Extra<'a>> + 'a) -> Rule<'a, Labels> {
    parts.map_with(|parts, extra| Labels { parts, span: extra.span() }).boxed()
}

fn operator(symbol: &str) -> Option<(Operator, u8)> {
    use Operator::*;
    Some(match symbol {
        "||" => (Or, 0),
        "&&" => (And, 1),
        "|" => (BitOr, 2),
        "^" => (Xor, 3),
        "&" => (BitAnd, 4),
        "==" => (Equal, 5),
        "!=" => (Unequal, 5),
        "<" => (Less, 6),
        "<=" => (AtMost, 6),
        ">" => (Greater, 6),
        ">=" => (AtLeast, 6),
        "<<" => (ShiftLeft, 7),
        ">>" => (ShiftRight, 7),
        "+" => (Add, ADDITIVE),
        "-" => (Subtract, ADDITIVE),
        "*" => (Multiply, 9),
        "/" => (Divide, 9),
        "%" => (Remainder, 9),
        _ => return None,
    })
}

/// Operands joined by operators of precedence `lowest` or more.
fn chain<'a>(operand: &Rule<'a, Vec<Term>>, lowest: u8) -> Rule<'a, Expr> {
    let infix = select! { Token::Symbol(text) => text }
        .map(operator)
        .filter(move |found| found.is_some_and(|(_, level)| level >= lowest))
        .labelled("an operator");
    let rest = infix.then(operand.clone()).repeated().collect::<Vec<_>>();
    (operand.clone().then(rest))
        .map_with(|(mut terms, rest), extra| {
            let mut waiting: Vec<(Operator, u8)> = Vec::new();
            for (infix, operand) in rest {
                while let Some((earlier, _)) =
                    waiting.pop_if(|top| infix.is_some_and(|it| top.1 >= it.1))
                {
                    terms.push(Term::Binary(earlier));
                }
                waiting.extend(infix);
                terms.extend(operand);
            }
            terms.extend(waiting.into_iter().rev().map(|(infix, _)| Term::Binary(infix)));
            Expr { terms, span: extra.span() }
        })
        .boxed()
}

/// The rules that the others build on.
struct Grammar<'a> {
    expression: Rule<'a, Expr>,
    simple: Rule<'a, Expr>,
    labels: Rule<'a, Labels>,
    /// One set, named or in braces.
    set: Rule<'a, Labels>,
    /// Any number of `[...]`.
    indices: Rule<'a, Labels>,
}

impl<'a> Grammar<'a> {
    fn new() -> Self {
        let (mut index_rule, mut set_rule, mut operand_rule) = (None, None, None);
        let labels = recursive(|labels| {
            let labels: Rule<Labels> = labels.boxed();
            let listed = between("{", &list(&labels, ","), "}").map(Set::Listed);
            let set = upper().map(Set::Named).or(listed).boxed();
            let whole_set = spanned(set.clone().map(|set| vec![Part::Set(set)]));
            let operand = Self::operand(&whole_set, &labels);
            let expression = chain(&operand, 0);
            let range = expression.clone().then(after("..", &expression).or_not());
            let domain = choice((
                symbol("{").rewind().ignore_then(labels).map(Domain::Labels),
                range.map(|(low, high)| match high {
                    Some(high) => Domain::Range(low, high),
                    None => Domain::Expr(low),
                }),
            ));
            let variable = lower().then_ignore(symbol(":")).or_not();
            let index =
                variable.then(domain).map(|(name, domain)| Part::Index(name, domain)).boxed();
            let index = between("[", &index, "]");
            let sets = set.clone().then(after("\\", &set).or_not()).map(|(set, less)| match less {
                Some(less) => Part::Difference(set, less),
                None => Part::Set(set),
            });
            let word = lower().map(|name| Part::Word(name.text));
            let part = choice((word, index.clone(), sets)).labelled("an action").boxed();
            let rest = after(".", &part).or(index.clone()).repeated();
            (index_rule, set_rule, operand_rule) = (Some(index), Some(whole_set), Some(operand));
            spanned(part.map(|first| vec![first]).foldl(rest, |mut parts, part| {
                parts.push(part);
                parts
            }))
        });
        let (Some(index), Some(set), Some(operand)) = (index_rule, set_rule, operand_rule) else {
            unreachable!("`recursive` runs its closure at once")
        };
        Self {
            expression: chain(&operand, 0),
            simple: chain(&operand, ADDITIVE),
            labels: labels.boxed(),
            set,
            indices: spanned(index.repeated().collect()),
        }
    }

    fn operand(set: &Rule<'a, Labels>, labels: &Rule<'a, Labels>) -> Rule<'a, Vec<Term>> {
        recursive(|operand| {
            let expression = chain(&operand.boxed(), 0);
            let element = between("(", &set.clone().then(after(",", &expression)).boxed(), ")");
            let single = choice((
                select! { Token::Number(number) => Term::Number(number) },
                lower().or(upper()).map(Term::Name),
                after("'", labels).map(Term::Quoted),
                after("#", set).map(Term::Size),
            ));
            let base = choice((
                single.map(|term| vec![term]),
                between("(", &expression, ")").map(|inner| inner.terms),
                after("@", &element).map(|(set, at)| [at.terms, vec![Term::Element(set)]].concat()),
            ));
            let sign = select! {
                Token::Symbol("-") => Some(Term::Negate),
                Token::Symbol("!") => Some(Term::Not),
                Token::Symbol("+") => None,
            };
            (sign.or_not().then(base.labelled("a value")))
                .map(|(sign, mut terms)| {
                    terms.extend(sign.flatten());
                    terms
                })
                .labelled("a value")
        })
        .boxed()
    }

    fn call(&self) -> Rule<'a, Call> {
        let arguments = between("(", &list(&self.expression, ","), ")").or_not();
        upper().then(arguments).map(|(name, arguments)| Call { name, arguments }).boxed()
    }

    fn bound(&self, keyword: &'static str) -> Rule<'a, Labels> {
        symbol(keyword).then(symbol("[").rewind()).ignore_then(self.indices.clone()).boxed()
    }

    fn conditional<T: 'a>(&self, body: &Rule<'a, T>) -> Rule<'a, Conditional<T>> {
        let arm = after("if", &self.expression).then(after("then", body));
        (arm.separated_by(symbol("else")).at_least(1).collect())
            .then(after("else", body).map(Box::new).or_not())
            .map(|(arms, otherwise)| Conditional { arms, otherwise })
            .boxed()
    }

    fn relabels(&self) -> Rule<'a, Vec<Relabel>> {
        recursive(|relabels| {
            let pair = self.labels.clone().then(after("/", &self.labels));
            let one = choice((
                self.bound("forall")
                    .then(relabels)
                    .map(|(over, inner)| Relabel::Forall(over, inner)),
                pair.map(|(new, old)| Relabel::Pair { new, old }),
            ));
            between("{", &list(&one.boxed(), ","), "}")
        })
        .boxed()
    }

    fn relabelling(&self) -> Rule<'a, Vec<Relabel>> {
        after("/", &self.relabels()).or_not().map(Option::unwrap_or_default).boxed()
    }

    fn visibility(&self) -> Rule<'a, Option<Visibility>> {
        let hide = after("\\", &self.set).map(Visibility::Hide);
        hide.or(after("@", &self.set).map(Visibility::Keep)).or_not().boxed()
    }

    fn local(&self) -> Rule<'a, Local> {
        recursive(|local| {
            let local: Rule<Local> = local.boxed();
            let actions = self.labels.clone().then_ignore(symbol("->")).repeated().at_least(1);
            let branch =
                group((after("when", &self.expression).or_not(), actions.collect(), local.clone()))
                    .map(|(guard, actions, then)| Branch { guard, actions, then });
            let before = self.call().then_ignore(symbol(";")).repeated().collect();
            choice((
                between("(", &list(&branch.boxed(), "|"), ")").map(Local::Choice),
                group((before, upper(), self.indices.clone()))
                    .map(|(before, name, indices)| Local::Jump { before, name, indices }),
                self.conditional(&local).map(Local::If),
            ))
            .labelled("a process")
        })
        .boxed()
    }

    fn parallel(&self) -> Rule<'a, Parallel> {
        recursive(|parallel| {
            let parallel: Rule<Parallel> = parallel.boxed();
            let prefix = |mark| self.labels.clone().then_ignore(symbol(mark)).or_not();
            let all = between("(", &list(&parallel, "||"), ")").map(Parallel::All);
            let inner = all.or(self.call().map(Parallel::Call)).map(Box::new);
            choice((
                (self.bound("forall").then(parallel.clone()))
                    .map(|(over, body)| Parallel::Forall(over, Box::new(body))),
                self.conditional(&parallel).map(Parallel::If),
                group((prefix("::"), prefix(":"), inner, self.relabelling())).map(
                    |(shared, labelled, inner, relabels)| Parallel::Decorated {
                        shared,
                        labelled,
                        inner,
                        relabels,
                    },
                ),
            ))
            .labelled("a process")
        })
        .boxed()
    }

    /// As in LTSA, `&&` binds most tightly, then one of `U`, `W`, `->` and `<->`, then `||`; and a
    /// whole formula has no infix operator outside brackets.
    fn temporal(&self) -> Rule<'a, Temporal> {
        type Build = fn(Vec<Formula>) -> Formula;
        fn one(mut operands: Vec<Formula>) -> Box<Formula> {
            Box::new(operands.remove(0))
        }
        fn two(mut operands: Vec<Formula>) -> Box<[Formula; 2]> {
            Box::new([operands.remove(0), operands.remove(0)])
        }
        let joined = |build: Build| {
            move |mut parts: Vec<Temporal>| match parts.len() {
                1 => parts.remove(0),
                _ => Temporal::Apply(build, parts),
            }
        };
        recursive(|unary| {
            let unary: Rule<Temporal> = unary.boxed();
            let prefix = select! {
                Token::Symbol("!") => (|it| Formula::Not(one(it))) as Build,
                Token::Symbol("[]") => |it| Formula::Always(one(it)),
                Token::Symbol("<>") => |it| Formula::Eventually(one(it)),
                Token::Upper("X") => |it| Formula::Next(one(it)),
            };
            let infix = select! {
                Token::Symbol("->") => (|it| Formula::Implies(two(it))) as Build,
                Token::Symbol("<->") => |it| Formula::Equivalent(two(it)),
                Token::Upper("U") => |it| Formula::Until(two(it)),
                Token::Upper("W") => |it| Formula::WeakUntil(two(it)),
            };
            let conjunction = list(&unary, "&&").map(joined(Formula::And));
            let right = infix.labelled("an operator").then(conjunction.clone());
            let binary = conjunction.then(right.or_not()).map(|(left, right)| match right {
                Some((build, right)) => Temporal::Apply(build, vec![left, right]),
                None => left,
            });
            let reserved = one_of(["X", "U", "W"].map(Token::Upper));
            let named = self.call().and_is(reserved.not()).then(self.indices.clone());
            let quantified = |keyword| self.bound(keyword).then(unary.clone().map(Box::new));
            choice((
                prefix
                    .then(unary.clone())
                    .map(|(build, inner)| Temporal::Apply(build, vec![inner])),
                between("(", &list(&binary.boxed(), "||"), ")").map(joined(Formula::Or)),
                quantified("forall").map(|(over, body)| Temporal::Forall(over, body)),
                quantified("exists").map(|(over, body)| Temporal::Exists(over, body)),
                after("rigid", &self.simple).map(Temporal::Rigid),
                named.map(|(call, indices)| Temporal::Named(call, indices)),
                upper().not().ignore_then(self.labels.clone()).map(Temporal::Actions),
            ))
            .labelled("a formula")
        })
        .boxed()
    }

    /// A name and its parameters.
    fn head(&self) -> Rule<'a, (Name, Vec<(Name, Expr)>)> {
        let parameter = upper().then(after("=", &self.expression)).boxed();
        let parameters = between("(", &list(&parameter, ","), ")").or_not();
        upper().then(parameters.map(Option::unwrap_or_default)).boxed()
    }

    fn process(&self) -> Rule<'a, Definition> {
        let modifier = select! {
            Token::Symbol(word @ ("property" | "deterministic" | "minimal" | "compose")) => word
        };
        let modifiers = modifier.repeated().collect::<Vec<_>>().map(|words| Modifiers {
            property: words.contains(&"property"),
            deterministic: words.contains(&"deterministic"),
            minimal: words.contains(&"minimal"),
            compose: words.contains(&"compose"),
        });
        let body = after("=", &self.local());
        let local = group((upper(), self.indices.clone(), body.clone()))
            .map(|(name, indices, body)| LocalDefinition { name, indices, body });
        let locals = after(",", &local.boxed()).repeated().collect::<Vec<_>>();
        let extension = after("+", &self.set).or_not();
        let primitive = group((
            modifiers,
            self.head(),
            body,
            locals,
            extension,
            self.relabelling(),
            self.visibility(),
        ))
        .map(
            |(modifiers, (name, parameters), body, mut locals, extension, relabels, visibility)| {
                let indices = Labels { parts: Vec::new(), span: name.span };
                locals.insert(0, LocalDefinition { name, indices, body });
                let body = Body::Primitive(Primitive {
                    modifiers,
                    locals,
                    extension,
                    relabels,
                    visibility,
                });
                Definition { name, parameters, body }
            },
        );
        let priority =
            symbol("<<").to(true).or(symbol(">>").to(false)).then(self.set.clone()).or_not();
        let composite = group((
            modifiers,
            after("||", &self.head()),
            after("=", &self.parallel()),
            priority,
            self.visibility(),
        ))
        .map(|(modifiers, (name, parameters), body, priority, visibility)| {
            let body = Body::Composite(Composite { modifiers, body, priority, visibility });
            Definition { name, parameters, body }
        });
        primitive.boxed().or(composite.boxed()).then_ignore(symbol(".")).boxed()
    }

    fn animation(&self) -> Rule<'a, Body> {
        let relabels = self.relabels();
        let composed = list(&upper().then(self.relabelling()).boxed(), "||");
        let parts = group((
            after("=", &quoted()),
            after("target", &upper()).or_not(),
            after("compose", &between("{", &composed, "}")).or_not(),
            after("actions", &relabels).or_not(),
            after("controls", &relabels).or_not(),
        ));
        parts.to(Body::Display).boxed()
    }

    fn definition(&self) -> Rule<'a, Definition> {
        let plain = |keyword, body: Rule<'a, Body>| {
            (after(keyword, &upper()).then(body))
                .map(|(name, body)| Definition { name, parameters: Vec::new(), body })
                .boxed()
        };
        let temporal = after("=", &self.temporal()).then(after("+", &self.set).or_not()).boxed();
        let assertion = |keyword, body: fn(Assertion) -> Body| {
            (after(keyword, &self.head()).then(temporal.clone()))
                .map(move |((name, parameters), (formula, extension))| Definition {
                    name,
                    parameters,
                    body: body(Assertion { formula, extension }),
                })
                .boxed()
        };
        let range = after("=", &self.simple).then(after("..", &self.simple));
        let pair = between("<", &self.labels.clone().then(after(",", &self.labels)).boxed(), ">");
        let fluent = group((
            self.indices.clone(),
            after("=", &pair),
            after("initially", &self.simple).or_not(),
        ))
        .map(|(indices, (initiating, terminating), initially)| Body::Fluent {
            indices,
            initiating,
            terminating,
            initially,
        });
        let given = between("if", &self.labels, "then").or_not();
        let progress = group((self.indices.clone(), symbol("="), given, self.labels.clone()))
            .map(|(indices, (), given, wanted)| Body::Progress { indices, given, wanted });
        choice([
            self.process(),
            plain("const", after("=", &self.simple).map(Body::Constant).boxed()),
            plain("range", range.map(|(low, high)| Body::Range(low, high)).boxed()),
            plain("set", after("=", &self.labels).map(Body::Set).boxed()),
            plain("import", after("=", &quoted()).map(Body::Import).boxed()),
            plain("fluent", fluent.boxed()),
            plain("progress", progress.boxed()),
            plain("menu", after("=", &self.labels).to(Body::Display).boxed()),
            plain("animation", self.animation()),
            assertion("assert", Body::Assert),
            assertion("constraint", Body::Constraint),
        ])
        .labelled("a definition")
        .boxed()
    }
}
