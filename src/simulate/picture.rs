//! A user's SVG, with attributes bound to expressions.
//!
//! The page shows the result as an image, where a browser runs no script and fetches nothing.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use itertools::Itertools;
use roxmltree::{Document, Node, ParsingOptions};
use serde::Deserialize;
use toml::Spanned;

use super::engine::{Engine, Move, State};
use super::modelled::Modelled;
use crate::back::xml;
use crate::diagnostic::{Code, Diagnostic, Diagnostics};
use crate::front::Expected;
use crate::lts::Label;
use crate::model::{Expr, Model, Value};
use crate::project::{Loader, Specified};
use crate::source::{FileId, Fragment, Sources, Span};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    svg: String,
    #[serde(default)]
    bind: Vec<Written>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    id: Spanned<String>,
    when: Option<Spanned<String>>,
    after: Option<String>,
    set: BTreeMap<String, Spanned<String>>,
}

pub struct Picture {
    svg: String,
    bindings: Vec<Binding>,
}

struct Binding {
    when: Option<Expr>,
    after: Option<String>,
    settings: Vec<(Place, Vec<Piece>)>,
}

/// The bytes of the SVG that a value replaces, and the attribute that it is, unless it is text.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    start: usize,
    end: usize,
    attribute: Option<String>,
}

enum Piece {
    Text(String),
    Value(Expr),
    LastAction,
}

fn parse<'a>(text: &'a str, span: Span) -> Result<Document<'a>, Diagnostic> {
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    Document::parse_with_options(text, options).map_err(|error| {
        Diagnostic::error(Code::Picture, format!("this is not SVG: {error}"))
            .at(Span { end: span.start, ..span })
    })
}

impl Picture {
    pub fn read(
        loader: &Loader,
        specified: &mut Specified,
        file: FileId,
    ) -> Result<Self, Diagnostics> {
        let (sources, source) = (&loader.sources, loader.sources.file(file));
        let error = |range, message: String| {
            Diagnostic::error(Code::Picture, message).at(Span::new(file, range))
        };
        let written: File = toml::from_str(&source.text).map_err(|cause| {
            error(cause.span().unwrap_or(0..0), cause.message().into())
                .help("`statelift init --picture` writes bindings to start from")
        })?;
        let drawing = loader.read_file(&source.path.with_file_name(&written.svg))?;
        let svg = sources.file(drawing).text.clone();
        let document = parse(&svg, sources.whole(drawing))?;
        let mut read = |text: &str, range: Range<usize>, expected| {
            let line = sources.location(Span::new(file, range)).line;
            let fragment = Fragment { part: "binding".into(), line };
            specified.expression(sources.add_fragment(&source.path, fragment, text), expected)
        };
        let mut bindings = Vec::new();
        for Written { id, when, after, set } in written.bind {
            let name = id.get_ref().as_str();
            let element = document.descendants().find(|it| it.attribute("id") == Some(name));
            let element = element.ok_or_else(|| {
                error(id.span(), format!("{} has no element with the id `{name}`", written.svg))
                    .suggest(name, document.descendants().filter_map(|it| it.attribute("id")))
            })?;
            let mut settings = Vec::new();
            for (key, template) in set {
                let at = |message: &str| error(template.span(), message.into());
                let (mut pieces, mut rest) = (Vec::new(), template.get_ref().as_str());
                while let Some((before, hole)) = rest.split_once("{{ ") {
                    let (inside, after) =
                        hole.split_once(" }}").ok_or_else(|| at("this `{{ ` has no ` }}`"))?;
                    pieces.push(Piece::Text(before.into()));
                    pieces.push(match inside.trim() {
                        "@action" => Piece::LastAction,
                        text => Piece::Value(read(text, template.span(), Expected::Anything)?),
                    });
                    rest = after;
                }
                pieces.push(Piece::Text(rest.into()));
                settings.push((place(element, key).map_err(at)?, pieces));
            }
            let when =
                when.map(|it| read(it.get_ref(), it.span(), Expected::Predicate)).transpose()?;
            bindings.push(Binding { when, after, settings });
        }
        Ok(Picture { svg, bindings })
    }

    /// Where several bindings set one attribute, the last that applies wins.
    pub fn draw(
        &self,
        engine: &mut Modelled,
        last: &Move,
        state: &State,
    ) -> Result<String, Diagnostic> {
        let (model, label, action) =
            (engine.instance.model(), engine.label(last), engine.describe(last));
        let is_after = |name: &String| {
            action.split(['(', ' ']).next() == Some(name) || label.starts_with(&Label::parse(name))
        };
        let evaluator = engine.at(state);
        let mut value =
            |expr: &Expr| evaluator.value_of(expr).map_err(|it| it.into_diagnostic(expr.span()));
        let mut edits = BTreeMap::new();
        for binding in self.bindings.iter().filter(|it| it.after.iter().all(is_after)) {
            if binding.when.as_ref().map(&mut value).transpose()? == Some(Value::Bool(false)) {
                continue;
            }
            for (place, pieces) in &binding.settings {
                let texts = pieces.iter().map(|piece| match piece {
                    Piece::Text(text) => Ok(text.clone()),
                    Piece::LastAction => Ok(action.clone()),
                    Piece::Value(expr) => value(expr).map(|it| bare(model, &it)),
                });
                edits.insert(place, xml(&texts.collect::<Result<String, _>>()?));
            }
        }
        let (mut svg, mut copied) = (String::new(), 0);
        for (place, text) in edits {
            svg += self.svg.get(copied..place.start).unwrap_or_default();
            svg += &place
                .attribute
                .as_ref()
                .map_or_else(|| text.clone(), |name| format!(" {name}=\"{text}\" "));
            copied = place.end;
        }
        Ok(svg + self.svg.get(copied..).unwrap_or_default())
    }
}

fn place(element: Node, key: String) -> Result<Place, &'static str> {
    if key == "text" {
        let mut texts = element.descendants().filter(Node::is_text);
        let text = texts.find(|it| it.text().is_some_and(|text| !text.trim().is_empty()));
        let Range { start, end } = text.ok_or("the element has no text to replace")?.range();
        return Ok(Place { start, end, attribute: None });
    }
    if key.is_empty() || !key.chars().all(|it| it.is_ascii_alphanumeric() || it == '-') {
        return Err("this is not the name of an attribute");
    }
    let range = |name: &str| element.attribute_node(name).map(|it| it.range());
    let beside_id = range("id").map(|id| id.start..id.start);
    let Range { start, end } = range(&key).or(beside_id).unwrap_or_default();
    Ok(Place { start, end, attribute: Some(key) })
}

/// A value as an attribute needs it: without quotes, and with numbers as decimals.
fn bare(model: &Model, value: &Value) -> String {
    match value {
        Value::Symbol(name) => name.to_string(),
        Value::Big(number) if !number.is_int() => number.to_f64().value().to_string(),
        _ => value.as_string().unwrap_or_else(|| model.show_briefly(value)),
    }
}

/// An SVG, unless there is one already, and bindings for it.
pub fn first_picture(
    model: &Model,
    path: &Path,
    existing: Option<FileId>,
) -> Result<(Option<String>, String), Diagnostic> {
    let variables = model.machine.iter().flat_map(|machine| &machine.variables);
    let names = variables.map(|id| model.variables[*id].name.as_str()).collect_vec();
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    let mut bindings = format!(
        "# Each binding sets attributes, or `text`, of the element with an id.\n\
         # {{{{ E }}}} is the value of an expression, and {{{{ @action }}}} the last step.\n\
         # Add `when = \"PREDICATE\"` or `after = \"ACTION\"` to apply one only then.\nsvg = {}\n",
        quoted(&file)
    );
    let rows = names.iter().map(|name| (*name, format!("{name} = {{{{ {name} }}}}")));
    let rows = rows.chain([("last-action", "{{ @action }}".into())]).collect_vec();
    let binding = |id: &str, setting: &str| {
        format!("\n[[bind]]\nid = {}\nset = {{ {setting} }}\n", quoted(id))
    };
    if let Some(file) = existing {
        for (id, has_text) in identified(&model.sources, file)? {
            bindings += &match rows.iter().find(|row| row.0 == id && has_text) {
                Some((_, text)) => binding(&id, &format!("text = {}", quoted(text))),
                None => binding(&id, "opacity = \"1\""),
            };
        }
        return Ok((None, bindings));
    }
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 640 {}\" font-family=\"sans-serif\">\n",
        rows.len() * 30 + 20
    );
    for ((id, text), row) in rows.iter().zip(1..) {
        svg += &format!("  <text id=\"{0}\" x=\"16\" y=\"{1}\">{0}</text>\n", xml(id), row * 30);
        bindings += &binding(id, &format!("text = {}", quoted(text)));
    }
    Ok((Some(svg + "</svg>\n"), bindings))
}

/// The ids in an SVG, each with whether its element has text.
fn identified(sources: &Sources, file: FileId) -> Result<Vec<(String, bool)>, Diagnostic> {
    let source = sources.file(file);
    let document = parse(&source.text, sources.whole(file))?;
    let entry = |it: Node| Some((it.attribute("id")?.to_owned(), place(it, "text".into()).is_ok()));
    Ok(document.descendants().filter_map(entry).collect())
}
