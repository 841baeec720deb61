//! Folds processes of one shape into one definition, by fitting each segment of each label as an
//! expression over parameters. A fit is an equation that holds for every instance, so expanding
//! the definition gives each process back.

use std::collections::HashMap;

use itertools::Itertools;

use super::label::{Piece, literal};
use super::shape::Filling;
use crate::extract::KEY_NAMES;
use crate::lts::{Label, Segment};

/// A value for each instance.
pub type Column = Vec<Segment>;

/// How many choices of expression are tried for the segments of one label.
const MOST_TRIES: usize = 200;

/// All but one of fewer values than this are written out.
const FEWEST_COLLAPSED: usize = 4;

#[derive(Default)]
pub struct Fold {
    pub parameters: Vec<(&'static str, Column)>,
    /// What stands for each key.
    pub keys: Vec<Piece>,
    /// The labels of each hole.
    pub patterns: Vec<Vec<Vec<Piece>>>,
    /// The ends of the numbers among keys and labels, round which an index may wrap.
    circles: Vec<(i32, i32)>,
    /// The names that are taken, as parameters or to speak of a key.
    named: usize,
}

/// Gives nothing if that would take too many parameters.
pub fn fold(instances: &[&Filling]) -> Option<Fold> {
    let first = instances.first()?;
    let keys = instances.iter().flat_map(|instance| &instance.keys);
    let labels = || instances.iter().flat_map(|it| it.labels.iter().flatten()).flat_map(|it| &it.0);
    let circles = [ends(keys.clone()), ends(labels()), ends(keys.chain(labels()))];
    let mut fold =
        Fold { circles: circles.into_iter().flatten().unique().collect(), ..Fold::default() };
    for key in 0..first.keys.len() {
        fold.named = key;
        let piece = fold.express(instances.iter().map(|instance| instance.keys[key]).collect())?;
        fold.keys.push(piece);
    }
    fold.named = first.keys.len();
    for hole in 0..first.labels.len() {
        if instances.iter().map(|it| &it.labels[hole]).all_equal() {
            fold.patterns.push(first.labels[hole].iter().map(literal).collect());
            continue;
        }
        let mut labels = instances.iter().map(|it| it.labels[hole].clone()).collect_vec();
        let others = fold.collapse(&mut labels);
        let mut left = labels.iter().map(|labels| labels.iter().collect_vec()).collect_vec();
        let mut patterns = Vec::new();
        while let Some(label) = left[0].first() {
            let candidates = left.iter().map(|labels| labels.to_vec()).collect_vec();
            let chosen = fold.matching(label, 0, candidates, &mut { MOST_TRIES });
            let chosen =
                chosen.unwrap_or_else(|| left.iter().map(|labels| labels[0]).collect_vec());
            let is_marked = |at: &usize| chosen.iter().any(|it| others.contains_key(&it.0[*at]));
            (0..label.0.len())
                .filter(is_marked)
                .all(|at| chosen.iter().map(|it| it.0[at]).all_equal())
                .then_some(())?;
            let columns = (0..label.0.len()).map(|at| chosen.iter().map(|it| it.0[at]).collect());
            patterns.push(
                columns
                    .map(|column: Column| {
                        others.get(&column[0]).cloned().or_else(|| fold.express(column))
                    })
                    .collect::<Option<_>>()?,
            );
            left.iter_mut()
                .zip(chosen)
                .for_each(|(labels, taken)| labels.retain(|it| *it != taken));
        }
        fold.patterns.push(patterns);
    }
    Some(fold)
}

fn number(segment: &Segment) -> Option<i32> {
    if let Segment::Number(number) = segment { Some(*number) } else { None }
}

fn ends<'a>(segments: impl Iterator<Item = &'a Segment>) -> Option<(i32, i32)> {
    segments.filter_map(number).minmax().into_option()
}

impl Fold {
    /// Where every instance has labels for all values but its own, puts one label with a marker in
    /// their place. Gives what each marker stands for.
    fn collapse(&self, instances: &mut Vec<Vec<Label>>) -> HashMap<Segment, Piece> {
        let mut others = HashMap::new();
        for (at, (name, own)) in itertools::iproduct!(0..instances[0][0].0.len(), &self.parameters)
        {
            let values =
                instances.iter().flatten().map(|label| label.0[at]).chain(own.iter().copied());
            let all = values.sorted().dedup().collect_vec();
            let marker = Segment::Name(format!("not {name} at {at}").into());
            let marked = |label: &Label| {
                let mut label = label.clone();
                label.0[at] = marker;
                label
            };
            let collapsed = instances.iter().zip(own).map(|(labels, own)| {
                let sizes = labels.iter().filter(|it| it.0[at] != *own).map(marked).counts();
                let is_whole = |it: &Label| it.0[at] != *own && sizes[&marked(it)] + 1 == all.len();
                // With its own value too, it is a plain set.
                let has_own = |it: &Label| {
                    labels.iter().any(|other| other.0[at] == *own && marked(other) == marked(it))
                };
                let labels = labels
                    .iter()
                    .map(|it| if is_whole(it) && !has_own(it) { marked(it) } else { it.clone() });
                labels.sorted().dedup().collect_vec()
            });
            let collapsed = collapsed.take_while(|_| all.len() >= FEWEST_COLLAPSED).collect_vec();
            let mut counts = collapsed
                .iter()
                .map(|labels| labels.iter().filter(|it| it.0[at] == marker).count());
            if counts.all_equal_value().is_ok_and(|count| count > 0)
                && !all.iter().any(|it| others.contains_key(it))
            {
                others.insert(marker, Piece::Others(all, name));
                *instances = collapsed;
            }
        }
        others
    }

    /// The expressions that give a value for the first instance, simplest first, with their columns.
    fn expressions(&self, value: Segment, count: usize) -> Vec<(Piece, Column)> {
        const LARGEST: i32 = 1 << 20;
        let same = self.parameters.iter().filter(|(_, column)| column[0] == value);
        let same = same.map(|(name, column)| (Piece::Expression(name.to_string()), column.clone()));
        let mut all =
            [(Piece::Literal(value), vec![value; count])].into_iter().chain(same).collect_vec();
        let small =
            |segment: &Segment| number(segment).filter(|it| it.unsigned_abs() < LARGEST as u32);
        let offset = |by: i32| if by == 0 { String::new() } else { format!("{by:+}") };
        for (name, column) in &self.parameters {
            let Some((value, column)) =
                small(&value).zip(column.iter().map(small).collect::<Option<Vec<_>>>())
            else {
                continue;
            };
            let mut add = |text: String, apply: &dyn Fn(i32) -> i32| {
                all.push((
                    Piece::Expression(text),
                    column.iter().map(|it| Segment::Number(apply(*it))).collect(),
                ));
            };
            let by = value - column[0];
            add(format!("{name}{}", offset(by)), &|own| own + by);
            for &(low, high) in
                self.circles.iter().filter(|(low, high)| -LARGEST < *low && *high < LARGEST)
            {
                let size = high - low + 1;
                let shift = (by - low).rem_euclid(size);
                let turned =
                    if shift == 0 { name.to_string() } else { format!("({name}+{shift})") };
                add(format!("{turned}%{size}{}", offset(low)), &|own| (own + shift) % size + low);
            }
            let total = value + column[0];
            add(format!("{total}-{name}"), &|own| total - own);
        }
        all.retain(|(_, column)| column[0] == value);
        all
    }

    /// A label of each instance, such that expressions give all their segments from `position` on.
    fn matching<'l>(
        &self,
        label: &Label,
        position: usize,
        candidates: Vec<Vec<&'l Label>>,
        tries: &mut usize,
    ) -> Option<Vec<&'l Label>> {
        let Some(value) = label.0.get(position) else {
            return Some(candidates.iter().map(|labels| labels[0]).collect());
        };
        self.expressions(*value, candidates.len()).into_iter().find_map(|(_, column)| {
            *tries = tries.checked_sub(1)?;
            let narrowed = candidates.iter().zip(column).map(|(labels, wanted)| {
                let kept =
                    labels.iter().copied().filter(|it| it.0[position] == wanted).collect_vec();
                (!kept.is_empty()).then_some(kept)
            });
            self.matching(label, position + 1, narrowed.collect::<Option<_>>()?, tries)
        })
    }

    /// Makes a parameter of a column that no expression gives.
    fn express(&mut self, column: Column) -> Option<Piece> {
        let fitted =
            self.expressions(column[0], column.len()).into_iter().find(|(_, it)| *it == column);
        if let Some((piece, _)) = fitted {
            return Some(piece);
        }
        let name = *KEY_NAMES.get(self.named)?;
        self.named += 1;
        self.parameters.push((name, column));
        Some(Piece::Expression(name.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::back::fsp::label::gathered_patterns;

    #[test]
    fn a_neighbour_round_a_table_is_an_expression_of_the_key() {
        let seat = |own: i32| Filling {
            keys: vec![Segment::Number(own)],
            labels: vec![
                [own, own % 5 + 1]
                    .into_iter()
                    .sorted()
                    .map(|it| Label::parse(&format!("put.{it}")))
                    .collect(),
            ],
            start: Vec::new(),
        };
        let seats = (1..=5).map(seat).collect_vec();
        let fold = fold(&seats.iter().collect_vec()).unwrap();
        assert_eq!(fold.parameters.len(), 1);
        assert_eq!(gathered_patterns(&fold.patterns[0]), ["put.{[P], [P%5+1]}"]);
    }
}
