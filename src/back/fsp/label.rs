//! Labels as FSP writes them.

use itertools::Itertools;

use crate::lts::{Label, Segment};

/// `deposit.2.ok` is written `deposit[2].ok`.
pub fn written(label: &Label) -> String {
    path(&label.0)
}

fn path(segments: &[Segment]) -> String {
    let segment = |(position, segment): (usize, &Segment)| match segment {
        Segment::Number(number) => format!("[{number}]"),
        Segment::Name(name) if position == 0 => name.to_string(),
        Segment::Name(name) => format!(".{name}"),
    };
    segments.iter().enumerate().map(segment).collect()
}

/// Writes sorted labels briefly, by gathering the last segments of those that differ only there:
/// `set[1..3]`, `toRed.{p1, p2}`.
pub fn gathered<'a>(labels: impl IntoIterator<Item = &'a Label>) -> Vec<String> {
    let stem = |label: &&'a Label| label.0.split_last().map_or(&[][..], |(_, stem)| stem);
    let mut terms = Vec::new();
    for (stem, group) in &labels.into_iter().chunk_by(stem) {
        let (numbers, names): (Vec<i32>, Vec<_>) =
            group.flat_map(|label| label.0.last()).partition_map(|last| match last {
                Segment::Number(number) => itertools::Either::Left(*number),
                Segment::Name(name) => itertools::Either::Right(name.as_str()),
            });
        let stem = path(stem);
        for run in numbers.chunk_by(|a, b| a.checked_add(1) == Some(*b)) {
            terms.push(match run {
                [first, .., last] => format!("{stem}[{first}..{last}]"),
                _ => format!("{stem}[{}]", run[0]),
            });
        }
        match names.as_slice() {
            _ if stem.is_empty() => terms.extend(names.iter().map(|name| name.to_string())),
            [] => {}
            [only] => terms.push(format!("{stem}.{only}")),
            _ => terms.push(format!("{stem}.{{{}}}", names.join(", "))),
        }
    }
    terms
}

/// A prefix that offers each of some sorted labels.
pub fn choice_of<'a>(labels: impl IntoIterator<Item = &'a Label>) -> String {
    match <[String; 1]>::try_from(gathered(labels)) {
        Ok([only]) => only,
        Err(terms) => format!("{{{}}}", terms.join(", ")),
    }
}
