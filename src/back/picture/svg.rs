//! A laid-out picture as shapes and escaped text.

use itertools::Itertools;
use serde::Serialize;

use super::layout::{CHARACTER_WIDTH, LINE_HEIGHT, Layout, PADDING, REACH, text_size};
use super::{Line, Picture, Tone, wrap};
use crate::back::xml;

const MARGIN: f64 = 16.0;
const ARROWHEAD: f64 = 7.0;
/// From the top of a line of text to its baseline.
const ASCENT: f64 = 11.5;
/// A caption may be this wide, however narrow the picture.
const CAPTION_CHARACTERS: usize = 72;

#[derive(Serialize)]
pub struct View {
    title: String,
    width: i32,
    height: i32,
    caption: Vec<Text>,
    /// Where the drawing starts.
    left: i32,
    top: i32,
    boxes: Vec<Shape>,
    arrows: Vec<Curve>,
    texts: Vec<Text>,
}

#[derive(Serialize)]
struct Text {
    x: i32,
    y: i32,
    text: String,
    ink: &'static str,
    centred: bool,
    bold: bool,
}

#[derive(Serialize)]
struct Shape {
    x: i32,
    y: i32,
    width: i32,
    height: i32,
    ink: &'static str,
    fill: &'static str,
    dashed: bool,
    thick: bool,
}

#[derive(Serialize)]
struct Curve {
    path: String,
    /// The points of its head.
    head: String,
    tone: Tone,
    ink: &'static str,
}

fn whole(length: f64) -> i32 {
    length.round() as i32
}

fn texts(
    lines: &[Line],
    (x, top): (f64, f64),
    centred: bool,
    is_headed: bool,
) -> impl Iterator<Item = Text> {
    lines.iter().enumerate().map(move |(index, line)| Text {
        x: whole(x),
        y: whole(top + index as f64 * LINE_HEIGHT + ASCENT),
        text: xml(&line.text),
        ink: line.tone.ink(),
        centred,
        bold: is_headed && index == 0,
    })
}

/// Ends a path with an arrowhead whose tip is at a point, heading in a direction.
fn curve(path: String, (x, y): (f64, f64), (dx, dy): (f64, f64), tone: Tone) -> Curve {
    let (back, side) = ((x - dx * ARROWHEAD, y - dy * ARROWHEAD), ARROWHEAD / 2.0);
    let points = [
        (x, y),
        (back.0 + dy * side, back.1 + dx * side),
        (back.0 - dy * side, back.1 - dx * side),
    ];
    let head = points.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).join(" ");
    let ink = if tone == Tone::Plain { Tone::Quiet } else { tone }.ink();
    Curve { path: format!("{path} L{:.1},{:.1}", back.0, back.1), head, tone, ink }
}

impl View {
    pub fn new(picture: &Picture) -> Self {
        let layout = Layout::new(picture);
        let room = CAPTION_CHARACTERS.max((layout.width / CHARACTER_WIDTH) as usize);
        let heading = picture
            .heading()
            .into_iter()
            .flat_map(|line| {
                wrap(&line.text, " ", room)
                    .into_iter()
                    .map(move |text| Line { text, tone: line.tone })
            })
            .collect_vec();
        let (width, height) = text_size(&heading);
        let (width, top) = (width.max(layout.width), height + 2.0 * MARGIN);
        let mut view = View {
            title: xml(&picture.title),
            width: whole(width + 2.0 * MARGIN),
            height: whole(top + layout.bands.last().map_or(0.0, |band| band.1) + MARGIN),
            caption: texts(&heading, (MARGIN, MARGIN), false, true).collect(),
            left: whole(MARGIN + (width - layout.width) / 2.0),
            top: whole(top),
            boxes: Vec::new(),
            arrows: Vec::new(),
            texts: Vec::new(),
        };
        for (node, item) in picture.nodes.iter().zip(&layout.items) {
            let (left, top) = (item.x - item.width / 2.0, layout.bands[item.layer].0);
            let middle = top + item.height / 2.0;
            if view.boxes.is_empty() {
                let path = format!("M{:.1},{middle:.1}", left - REACH);
                view.arrows.push(curve(path, (left, middle), (1.0, 0.0), Tone::Plain));
            }
            view.boxes.push(Shape {
                x: whole(left),
                y: whole(top),
                width: whole(item.width),
                height: whole(item.height),
                ink: node.tone.ink(),
                fill: node.tone.fill(),
                dashed: node.is_open,
                thick: node.is_final,
            });
            let corner = (item.x, middle - text_size(&node.lines).1 / 2.0);
            view.texts.extend(texts(&node.lines, corner, true, true));
        }
        for (index, arrow) in picture.arrows.iter().enumerate() {
            let (curve, corner, centred) = match layout.chains[index].is_empty() {
                true => loop_at(&layout, arrow),
                false => route(&layout, index, arrow),
            };
            view.arrows.push(curve);
            view.texts.extend(texts(&arrow.lines, corner, centred, false));
        }
        view
    }
}

/// An arrow, where its label starts, and whether that is centred there.
type Route = (Curve, (f64, f64), bool);

fn loop_at(layout: &Layout, arrow: &super::Arrow) -> Route {
    let item = &layout.items[arrow.from];
    let (x, y) = (item.x + item.width / 2.0, layout.bands[item.layer].0 + item.height / 2.0);
    let (out, up, down) = (x + REACH, y - 7.0, y + 7.0);
    let path = format!(
        "M{x:.1},{up:.1} h{ARROWHEAD} C{out:.1},{up:.1} {out:.1},{down:.1} {:.1},{down:.1}",
        x + ARROWHEAD
    );
    let corner = (out, y - text_size(&arrow.lines).1 / 2.0);
    (curve(path, (x, down), (-1.0, 0.0), arrow.tone), corner, false)
}

/// Where an arrow meets a state. The arrows on one side are spread in the order of their next points.
fn port(layout: &Layout, node: usize, next: usize) -> (f64, f64) {
    let (item, items) = (&layout.items[node], &layout.items);
    let is_above = items[next].layer < item.layer;
    let others = layout.beside(node, is_above).collect_vec();
    let before = others.iter().filter(|&&other| items[other].x < items[next].x).count();
    let share = (before as f64 + 1.0) / (others.len() as f64 + 1.0);
    let top = layout.bands[item.layer].0;
    (item.x + item.width * (share - 0.5), if is_above { top } else { top + item.height })
}

fn route(layout: &Layout, index: usize, arrow: &super::Arrow) -> Route {
    let (chain, items) = (&layout.chains[index], &layout.items);
    let (label, last) = (&items[chain[1]], chain[chain.len() - 2]);
    let (start, end) = (port(layout, arrow.from, chain[1]), port(layout, arrow.to, last));
    let ((top, bottom), from) = (layout.bands[label.layer], items[arrow.from].layer);
    let mut path = format!("M{:.1},{:.1}", start.0, start.1);
    if from == items[arrow.to].layer {
        let (x, level, low) = (label.x, layout.bands[from].1, top);
        let (a, b, rise) = (start.0, end.0, level + ARROWHEAD);
        path += &format!(
            " V{level:.1} Q{a:.1},{low:.1} {x:.1},{low:.1} Q{b:.1},{low:.1} {b:.1},{rise:.1}"
        );
        return (curve(path, end, (0.0, -1.0), arrow.tone), (x, low + PADDING / 2.0), true);
    }
    let sign = if label.layer > from { 1.0 } else { -1.0 };
    // Where the arrow enters a layer, and where it leaves.
    let passage = |item: usize| {
        let (top, bottom) = layout.bands[items[item].layer];
        if sign > 0.0 { (top, bottom) } else { (bottom, top) }
    };
    let mut x = start.0;
    for (&before, &after) in chain.iter().tuple_windows() {
        let (y, (mut next_x, mut next_y)) = (passage(before).1, (items[after].x, passage(after).0));
        if after == arrow.to {
            (next_x, next_y) = (end.0, next_y - sign * ARROWHEAD);
        }
        let middle = (y + next_y) / 2.0;
        path += &format!(
            " V{y:.1} C{x:.1},{middle:.1} {next_x:.1},{middle:.1} {next_x:.1},{next_y:.1}"
        );
        x = next_x;
    }
    let corner = (label.x + PADDING, (top + bottom - label.height) / 2.0);
    (curve(path, end, (0.0, sign), arrow.tone), corner, false)
}
