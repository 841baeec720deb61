//! EB3. Its processes become those of CSPm, and its attributes the variables of a machine that
//! those processes control.

mod parse;
mod rewrite;

use indexmap::IndexMap;
use itertools::Itertools;
use ustr::Ustr;

use super::csp::syntax::{Clause, Form, Item, Name, Node};
use super::csp::{Lowerer, require_arguments};
use crate::diagnostic::{Code, Diagnostic};
use crate::model::process::Script;
use crate::model::{Expr, ExprKind, Role, Type, VarId};
use crate::source::{FileId, Sources};
use parse::{Declaration, Signature};
use rewrite::{Moment, Rewriter, after_name, inputs, recurses};

/// A function by recursion on the trace. Its variable holds the value for each key.
struct Attribute<'a> {
    signature: &'a Signature,
    variable: VarId,
}

/// `constants` replace the definitions of those names, where there are any.
pub fn read(
    sources: &Sources,
    file: FileId,
    constants: &[(String, FileId)],
) -> Result<Script, Diagnostic> {
    let mut declarations = parse::declarations(file, &sources.file(file).text)?;
    let mut lowerer = Lowerer::new(sources, file, true);
    for declaration in &mut declarations {
        if let Declaration::Definition(signature, body) = declaration
            && signature.parameters.is_empty()
            && let Some(text) = lowerer.replacement(signature.name.text, constants)
        {
            *body = parse::lone_expression(text, &sources.file(text).text)?;
        }
    }
    let mut rewriter = Rewriter { actions: IndexMap::new(), definitions: IndexMap::new() };
    let (mut items, mut rules) = (Vec::new(), IndexMap::new());
    for declaration in &declarations {
        let (name, is_new) = match declaration {
            Declaration::Type(name, elements) => {
                items.push(Item::Datatype(*name, elements.iter().map(|&it| it.into()).collect()));
                continue;
            }
            Declaration::Action(it, outputs) => {
                let sets = it.parameters.iter().map(|(_, set)| set.clone()).collect();
                let ty = Node::new(Form::Dot, sets, it.name.span);
                items.push(Item::Channels(vec![it.name], Some(ty)));
                (it.name, rewriter.actions.insert(it.name.text, (it, *outputs)).is_none())
            }
            Declaration::Definition(it, body) => {
                (it.name, rewriter.definitions.insert(it.name.text, (it, body)).is_none())
            }
            Declaration::Rule(name, inputs, body) => {
                (*name, rules.insert(name.text, (*name, inputs, body)).is_none())
            }
        };
        if !is_new {
            let message = format!("`{}` is defined twice", name.text);
            return Err(Diagnostic::error(Code::Duplicate, message).at(name.span));
        }
    }
    let attributes = define(&rewriter, &mut lowerer, &mut items)?;
    lowerer.items(&items)?;

    let start = updates(&mut lowerer, &attributes, None, &items)?;
    lowerer.machine().initialisation.body = start;
    for (index, (action, outputs)) in rewriter.actions.values().enumerate() {
        let Name { text, span } = action.name;
        let parameters = action.parameters.iter().map(|(it, _)| lowerer.local(it.text, it.span));
        let parameters = parameters.collect_vec();
        let mut body = vec![lowerer.scoped(|lowerer| {
            let names = inputs(Some(action)).into_iter().filter_map(|input| input.name());
            names.zip(&parameters).for_each(|(name, id)| lowerer.bind(name, *id));
            updates(lowerer, &attributes, Some(action), &items)
        })?];
        if *outputs > 0 {
            let (name, inputs, result) = rules.shift_remove(&text).ok_or_else(|| {
                Diagnostic::error(Code::Returns, format!("no rule gives the output of `{text}`"))
                    .at(span)
                    .help(format!("write `rule {text}(...) = ...;`, or declare it `void`"))
            })?;
            let call =
                Node::new(Form::Tuple, inputs.iter().map(|&it| it.into()).collect(), name.span);
            require_arguments(text, parameters.len(), &call)?;
            body.push(lowerer.scoped(|lowerer| {
                inputs.iter().zip(&parameters).for_each(|(name, id)| lowerer.bind(name.text, *id));
                lowerer.value(&rewriter.rewrite(result, Moment::Now)?)
            })?);
        }
        let results = (0..*outputs).map(|_| lowerer.local("output", span)).collect();
        let action = &mut lowerer.machine().actions[index];
        (action.parameters, action.results) = (parameters, results);
        action.body = Expr::new(ExprKind::Block(body), span);
    }
    if let Some((name, ..)) = rules.values().next() {
        let message = format!("`{}` is not an action with an output", name.text);
        return Err(Diagnostic::error(Code::Returns, message).at(name.span));
    }
    Ok(lowerer.script)
}

/// Adds the clauses for the processes and functions, and a variable for each attribute.
fn define<'a>(
    rewriter: &Rewriter<'a>,
    lowerer: &mut Lowerer,
    items: &mut Vec<Item>,
) -> Result<Vec<Attribute<'a>>, Diagnostic> {
    let mut attributes = Vec::new();
    for &(signature, body) in rewriter.definitions.values() {
        let Name { text, span } = signature.name;
        let mut add = |text, patterns, body| {
            items.push(Item::Clause(Clause { name: Name { text, span }, patterns, body }));
        };
        let keys = keys(signature);
        if !signature.reads_trace() {
            add(text, keys, rewriter.rewrite(body, Moment::Never)?);
            continue;
        }
        let now = if recurses(body) {
            let variable = lowerer.script.model.declare(text, Type::Any, Role::State, span);
            let stored = Ustr::from(&format!("{text} as stored"));
            lowerer.bind(stored, variable);
            lowerer.machine().variables.push(variable);
            attributes.push(Attribute { signature, variable });
            let stored = Node::leaf(Form::Name(stored), span);
            match key(signature) {
                Some(key) => Node::new(Form::Lookup, vec![stored, key], span),
                None => stored,
            }
        } else {
            rewriter.rewrite(body, Moment::Now)?
        };
        add(text, keys.clone(), now);
        lowerer.varying.insert(text);
        for action in rewriter.actions.values().map(|it| Some(it.0)).chain([None]) {
            let after = rewriter.rewrite(body, Moment::After(action))?;
            lowerer.varying.insert(after_name(text, action));
            add(after_name(text, action), [inputs(action), keys.clone()].concat(), after);
        }
    }
    Ok(attributes)
}

/// The parameters, apart from the trace.
fn keys(signature: &Signature) -> Vec<Node> {
    let parameters = signature.parameters.iter().skip(signature.reads_trace().into());
    parameters.map(|(name, _)| Node::from(*name)).collect()
}

fn key(signature: &Signature) -> Option<Node> {
    keys(signature)
        .into_iter()
        .reduce(|a, b| Node::new(Form::Tuple, vec![a, b], signature.name.span))
}

/// Assigns each attribute that an action, or the start, can change.
fn updates(
    lowerer: &mut Lowerer,
    attributes: &[Attribute],
    action: Option<&Signature>,
    items: &[Item],
) -> Result<Expr, Diagnostic> {
    let mut updates = Vec::new();
    for Attribute { signature, variable } in attributes {
        let Name { text, span } = signature.name;
        let (name, keys) = (after_name(text, action), keys(signature));
        let stays = |body: &Node| {
            matches!(body.form, Form::Call(called) if called == text)
                && body.parts.iter().map(Node::name).eq(keys.iter().map(Node::name))
        };
        let mut clauses = items.iter().filter(|_| action.is_some());
        if clauses
            .any(|it| matches!(it, Item::Clause(it) if it.name.text == name && stays(&it.body)))
        {
            continue;
        }
        let new = |form, parts| Node::new(form, parts, span);
        let mut value = new(Form::Call(name), [inputs(action), keys].concat());
        if let Some(key) = key(signature) {
            let generators = signature.parameters[1..]
                .iter()
                .map(|(name, set)| new(Form::Generator, vec![(*name).into(), set.clone()]));
            let pairs = new(Form::Tuple, vec![new(Form::Tuple, vec![key, value])]);
            value = new(Form::SetOf, vec![pairs, new(Form::Tuple, generators.collect())]);
        }
        updates.push((*variable, lowerer.value(&value)?));
    }
    Ok(Expr::new(ExprKind::Assign(updates), lowerer.script.model.span))
}
