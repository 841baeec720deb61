//! A picture for Graphviz to lay out.

use serde::Serialize;

use super::{Line, Picture, Tone};
use crate::back::xml;

#[derive(Serialize)]
pub struct View {
    caption: Vec<Text>,
    nodes: Vec<Node>,
    arrows: Vec<Arrow>,
}

/// Escaped for one of Graphviz's HTML-like labels.
#[derive(Serialize)]
struct Text {
    text: String,
    ink: &'static str,
}

#[derive(Serialize)]
struct Node {
    lines: Vec<Text>,
    ink: &'static str,
    fill: &'static str,
    dashed: bool,
    thick: bool,
}

#[derive(Serialize)]
struct Arrow {
    from: usize,
    to: usize,
    lines: Vec<Text>,
    tone: Tone,
    ink: &'static str,
}

fn texts(lines: &[Line]) -> Vec<Text> {
    // Graphviz puts names in place of `\N` and the like, even here.
    let text =
        |line: &Line| Text { text: xml(&line.text).replace('\\', "\\\\"), ink: line.tone.ink() };
    lines.iter().filter(|line| !line.text.is_empty()).map(text).collect()
}

impl View {
    pub fn new(picture: &Picture) -> Self {
        let nodes = picture.nodes.iter().map(|node| Node {
            lines: texts(&node.lines),
            ink: node.tone.ink(),
            fill: node.tone.fill(),
            dashed: node.is_open,
            thick: node.is_final,
        });
        let arrows = picture.arrows.iter().map(|arrow| Arrow {
            from: arrow.from,
            to: arrow.to,
            lines: texts(&arrow.lines),
            tone: arrow.tone,
            ink: arrow.tone.ink(),
        });
        Self {
            caption: texts(&picture.heading()),
            nodes: nodes.collect(),
            arrows: arrows.collect(),
        }
    }
}
