//! Reads back the steps that a model prints when SPIN replays a trail.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::lts::Label;

/// What a numbered step prints first. Its number and the values of its inputs follow.
pub const MARK: &str = "@step";

#[derive(Clone, PartialEq, Eq)]
pub enum Piece {
    Fixed(Label),
    /// By the value of an input.
    Chosen(Arc<BTreeMap<i32, Label>>),
}

impl Piece {
    pub fn fixed(&self) -> Option<&Label> {
        if let Piece::Fixed(label) = self { Some(label) } else { None }
    }
}

/// The label of each numbered step.
#[derive(Default)]
pub struct Legend(Vec<Vec<Piece>>);

impl Legend {
    pub(super) fn number(&mut self, pieces: Vec<Piece>) -> i32 {
        self.0.push(pieces);
        self.0.len() as i32 - 1
    }

    /// The steps in a replay. A label may lack the results at its end.
    pub fn labels(&self, replay: &str) -> Vec<Label> {
        replay.lines().filter_map(|line| self.label(line.trim().strip_prefix(MARK)?)).collect()
    }

    fn label(&self, line: &str) -> Option<Label> {
        let mut numbers = line.split_whitespace().map_while(|word| word.parse::<i32>().ok());
        let pieces = self.0.get(usize::try_from(numbers.next()?).ok()?)?;
        pieces.iter().try_fold(Label::default(), |label, piece| {
            let more = match piece {
                Piece::Fixed(more) => more,
                Piece::Chosen(labels) => labels.get(&numbers.next()?)?,
            };
            Some(label.join(&more.0))
        })
    }
}
