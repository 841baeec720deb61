//! Damages the fixtures at random. Every reader must answer with diagnostics, and never crash.

use fastrand::Rng;
use itertools::Itertools;

use crate::support::Scratch;

const COPIES: u64 = 20;

/// Deletes, repeats or swaps a few runs of words, or cuts the text short.
fn damage(text: &str, rng: &mut Rng) -> String {
    let mut words = text.split_inclusive(|it: char| !it.is_alphanumeric()).collect_vec();
    for _ in 0..rng.usize(1..4) {
        let (start, other) = (rng.usize(..words.len()), rng.usize(..words.len()));
        let run = start..words.len().min(start + rng.usize(1..6));
        match rng.u8(..10) {
            0 => words.truncate(start + 1),
            1..=3 => words[run].fill(""),
            4..=6 => drop(words.splice(other..other, words[run].to_vec())),
            _ => words.swap(start, other),
        }
    }
    words.concat()
}

#[test]
fn damaged_files_get_diagnostics() {
    let scratch = Scratch::with(&[]);
    let fixtures = Scratch::example().tree("fixtures");
    for (index, (name, text)) in fixtures.iter().enumerate() {
        for seed in 0..COPIES {
            let damaged = damage(text, &mut Rng::with_seed(seed));
            scratch.write(&format!("damaged/{index}-{seed}/{name}"), damaged);
        }
    }
    let run = scratch.run(&["typecheck", "damaged"]);
    assert!(run.status == 2 && !run.stderr.contains("panicked"), "{}", run.stderr);
    assert!(run.stdout.lines().count() > fixtures.len() * COPIES as usize / 2, "{}", run.stdout);
}
