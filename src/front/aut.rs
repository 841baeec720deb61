//! The Aldebaran format: `des (start, transitions, states)`, then `(source, "label", target)`.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::diagnostic::{Code, Diagnostic};
use crate::lts::{ERROR, ERROR_LABEL, Edge, Graph, Label, LabelId, Labels, StateId};
use crate::source::{FileId, Sources, Span};

pub fn read(sources: &Sources, file: FileId) -> Result<Graph, Diagnostic> {
    let source = sources.file(file);
    let span = |line: &str| {
        let start = line.as_ptr().addr() - source.text.as_ptr().addr();
        Span::new(file, start..start + line.len())
    };
    let error =
        |line: &str, message: String| Diagnostic::error(Code::Syntax, message).at(span(line));
    let mut lines = source.text.lines().map(str::trim).filter(|line| !line.is_empty());
    let header = lines.next().unwrap_or(&source.text[..0]);
    let (start, transitions, states) = (header.strip_prefix("des").and_then(triple))
        .and_then(|(start, count, states)| Some((start, count.parse::<usize>().ok()?, states)))
        .ok_or_else(|| {
            error(header, "this is not the header of an .aut file".into())
                .help("write `des (START, TRANSITIONS, STATES)`")
        })?;

    // States are numbered as they appear, so that a header's word alone costs no memory.
    let mut numbers = IndexSet::<u64, FxBuildHasher>::default();
    let mut number = |line: &str, state: u64| match state < states {
        true => Ok(numbers.insert_full(state).0 as StateId),
        false => Err(error(line, format!("there is no state {state}"))
            .help(format!("the header declares {states} states, numbered from 0"))),
    };
    number(header, start)?;
    let (labels, mut known) = (Labels::default(), FxHashMap::default());
    let mut edges = Vec::new();
    for line in lines {
        let (from, text, to) = triple(line).ok_or_else(|| {
            error(line, "this is not a transition".into())
                .help("write `(SOURCE, \"LABEL\", TARGET)`")
        })?;
        let label = *known.entry(text).or_insert_with(|| match text {
            "i" => LabelId::TAU,
            _ => labels.intern(&Label::parse(unquoted(text))),
        });
        edges.push((number(line, from)?, Edge { label, target: number(line, to)? }));
    }
    if edges.len() != transitions {
        let message =
            format!("the header declares {transitions} transitions, but {} follow", edges.len());
        return Err(error(header, message).help("check that the file is complete"));
    }
    restore_error(&mut edges, &labels);
    let mut graph = Graph::from_edges(numbers.len(), edges, &labels);
    graph.rooted = graph.has_root();
    Ok(graph)
}

/// A label may hold commas, so the numbers are split off both ends.
fn triple(text: &str) -> Option<(u64, &str, u64)> {
    let (first, rest) = text.trim().strip_prefix('(')?.strip_suffix(')')?.split_once(',')?;
    let (middle, last) = rest.rsplit_once(',')?;
    let middle = Some(middle.trim()).filter(|text| !unquoted(text).is_empty())?;
    Some((first.trim().parse().ok()?, middle, last.trim().parse().ok()?))
}

fn unquoted(text: &str) -> &str {
    text.strip_prefix('"').and_then(|text| text.strip_suffix('"')).unwrap_or(text)
}

/// Turns a state that does nothing but loop on `ERROR` back into ERROR.
fn restore_error(edges: &mut [(StateId, Edge)], labels: &Labels) {
    let Some(label) = labels.find(&Label::parse(ERROR_LABEL)) else { return };
    let is_mark = |&(source, edge): &(StateId, Edge)| edge == Edge { label, target: source };
    let mut marked: FxHashSet<StateId> = edges.iter().filter(|e| is_mark(e)).map(|e| e.0).collect();
    for (source, _) in edges.iter().filter(|edge| !is_mark(edge)) {
        marked.remove(source);
    }
    for (_, edge) in edges.iter_mut().filter(|(_, edge)| marked.contains(&edge.target)) {
        edge.target = ERROR;
    }
}
