//! Pictures of machines, counterexamples and differences, as SVG or for Graphviz.

mod difference;
mod dot;
mod layout;
mod machine;
mod run;
mod svg;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::Templates;
use crate::check::Valuation;
use crate::diagnostic::Diagnostic;
use crate::lts::Label;

const LONGEST_LINE: usize = 44;
const MOST_LINES: usize = 6;
const MOST_VALUE_LINES: usize = 10;
/// An action with more labels than this on one arrow is written once.
const MOST_ALIKE: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Medium {
    Svg,
    Dot,
}

#[derive(Default)]
pub struct Picture {
    pub title: String,
    /// Lines below the title.
    caption: Vec<Line>,
    /// What was done to make it small enough. The caption ends with these.
    pub reductions: Vec<String>,
    /// The first is the start, and leads to all the others.
    nodes: Vec<Node>,
    arrows: Vec<Arrow>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
enum Tone {
    #[default]
    Plain,
    /// The values of variables, and remarks.
    Quiet,
    Added,
    Removed,
    Fault,
}

impl Tone {
    fn ink(self) -> &'static str {
        match self {
            Tone::Plain => "#1f2933",
            Tone::Quiet => "#5f6b7a",
            Tone::Added => "#15803d",
            Tone::Removed | Tone::Fault => "#c62828",
        }
    }

    fn fill(self) -> &'static str {
        match self {
            Tone::Plain | Tone::Quiet => "#eef3fb",
            Tone::Added => "#e3f6e8",
            Tone::Removed | Tone::Fault => "#fde8e8",
        }
    }
}

#[derive(Clone)]
struct Line {
    text: String,
    tone: Tone,
}

impl Line {
    fn new(text: &str, tone: Tone) -> Self {
        let mut line = Self::whole(text, tone);
        if let Some((end, _)) = line.text.char_indices().nth(LONGEST_LINE) {
            line.text.replace_range(end.., "…");
        }
        line
    }

    fn whole(text: &str, tone: Tone) -> Self {
        Self { text: text.replace(char::is_control, " "), tone }
    }

    /// A long value is broken after its commas, as far as there are lines to spare.
    fn values(valuation: &Valuation) -> Vec<Line> {
        let room = (MOST_VALUE_LINES / valuation.len().max(1)).max(1);
        let lines = valuation.iter().map(|(name, value)| {
            let mut parts = wrap(&format!("{name} = {value}"), ", ", LONGEST_LINE);
            let rest = parts.split_off(parts.len().min(room) - 1).concat();
            parts
                .iter()
                .chain([&rest])
                .map(|it| Line::new(it.trim_end(), Tone::Quiet))
                .collect_vec()
        });
        let lines = lines.concat();
        if valuation.len() > MOST_LINES { few(lines) } else { lines }
    }
}

/// Breaks a text after some of its separators, into at least one line.
fn wrap(text: &str, separator: &str, most: usize) -> Vec<String> {
    let mut lines = vec![String::new()];
    for part in text.split_inclusive(separator) {
        match lines.last_mut() {
            Some(last) if last.is_empty() || last.len() + part.len() <= most => *last += part,
            _ => lines.push(part.to_owned()),
        }
    }
    lines
}

/// Some names and values, for a caption.
fn listed(valuation: &Valuation) -> String {
    let line =
        |(name, value): &(String, String)| Line::new(&format!("{name} = {value}"), Tone::Quiet);
    few(valuation.iter().map(line).collect()).iter().map(|line| &line.text).join(", ")
}

fn few(mut lines: Vec<Line>) -> Vec<Line> {
    if lines.len() > MOST_LINES {
        let more = lines.drain(MOST_LINES - 1..).count();
        lines.push(Line::new(&format!("and {more} more"), Tone::Quiet));
    }
    lines
}

#[derive(Default)]
struct Node {
    lines: Vec<Line>,
    tone: Tone,
    /// Whether it has steps that are not shown.
    is_open: bool,
    is_final: bool,
}

impl Node {
    fn named(name: &str, tone: Tone) -> Self {
        Self { lines: vec![Line::new(name, tone)], tone, ..Self::default() }
    }
}

struct Arrow {
    from: usize,
    to: usize,
    lines: Vec<Line>,
    tone: Tone,
}

/// Makes one arrow of the steps that have the same ends and tone. A node has at most one loop.
fn arrows<'a>(steps: impl Iterator<Item = (usize, usize, Tone, &'a Label)>) -> Vec<Arrow> {
    let mut bundles = IndexMap::<_, Vec<_>>::new();
    for (from, to, tone, label) in steps {
        bundles.entry((from, to, (from != to).then_some(tone))).or_default().push((tone, label));
    }
    let arrow = |((from, to, _), mut labels): (_, Vec<(Tone, &Label)>)| {
        labels.sort_by_key(|&(tone, label)| (std::cmp::Reverse(tone), label));
        let groups = labels.chunk_by(|a, b| a.0 == b.0 && a.1.0.first() == b.1.0.first());
        let lines = groups.flat_map(|group| {
            let line = |tone: Tone, text: String| match tone {
                // Colour alone would not serve every reader.
                Tone::Added => Line::new(&format!("+ {text}"), tone),
                Tone::Removed => Line::new(&format!("- {text}"), tone),
                _ => Line::new(&text, tone),
            };
            match group {
                [(tone, label), ..] if group.len() > MOST_ALIKE => {
                    vec![line(*tone, format!("{}.* ({})", label.0[0], group.len()))]
                }
                _ => group.iter().map(|(tone, label)| line(*tone, label.to_string())).collect_vec(),
            }
        });
        Arrow { from, to, lines: few(lines.collect()), tone: labels[0].0 }
    };
    bundles.into_iter().map(arrow).collect()
}

impl Picture {
    /// Adds a line to the caption.
    pub fn remark(&mut self, text: &str) {
        self.caption.push(Line::whole(text, Tone::Quiet));
    }

    fn heading(&self) -> Vec<Line> {
        let reductions =
            self.reductions.iter().map(|it| Line::whole(&format!("Reduced: {it}"), Tone::Plain));
        let title = Line::whole(&self.title, Tone::Plain);
        [title].into_iter().chain(self.caption.iter().cloned()).chain(reductions).collect()
    }

    pub fn render(&self, medium: Medium, templates: &Templates) -> Result<String, Diagnostic> {
        match medium {
            Medium::Svg => templates.render("picture-svg", &svg::View::new(self)),
            Medium::Dot => templates.render("picture-dot", &dot::View::new(self)),
        }
    }
}
