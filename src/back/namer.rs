//! Makes identifiers legal and unique.

use std::collections::HashSet;

/// The names that it gives are ASCII, start with a letter, are not reserved, differ from each
/// other, and depend only on the requests before them.
#[derive(Clone, Debug, Default)]
pub struct Namer {
    taken: HashSet<String>,
}

impl Namer {
    pub fn reserving<'a>(words: impl IntoIterator<Item = &'a str>) -> Self {
        Self { taken: words.into_iter().map(str::to_owned).collect() }
    }

    /// As near to the wanted name as possible.
    pub fn name(&mut self, wanted: &str) -> String {
        self.unique(legal(wanted))
    }

    /// Starts with a capital.
    pub fn capitalised(&mut self, wanted: &str) -> String {
        let mut name = legal(wanted);
        name[..1].make_ascii_uppercase();
        self.unique(name)
    }

    /// In capitals, with underscores between words: `TrafficLight` gives `TRAFFIC_LIGHT`.
    pub fn shouted(&mut self, wanted: &str) -> String {
        let (mut name, mut previous) = (String::new(), '_');
        for character in legal(wanted).chars() {
            if character.is_ascii_uppercase() && previous.is_ascii_lowercase() {
                name.push('_');
            }
            name.push(character.to_ascii_uppercase());
            previous = character;
        }
        self.unique(name)
    }

    fn unique(&mut self, stem: String) -> String {
        let (mut name, mut count) = (stem.clone(), 1);
        while !self.taken.insert(name.clone()) {
            count += 1;
            name = format!("{stem}_{count}");
        }
        name
    }
}

fn legal(wanted: &str) -> String {
    let words = wanted.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join("_");
    if name.starts_with(|first: char| first.is_ascii_alphabetic()) {
        name
    } else {
        format!("x{name}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hostile_names_come_out_legal_and_distinct() {
        let mut namer = Namer::reserving(["STOP"]);
        let names = ["stop", "Stop", "größe", "全部", "9 lives", "trafficLight"]
            .map(|name| namer.shouted(name));
        assert_eq!(names, ["STOP_2", "STOP_3", "GR_E", "X", "X9_LIVES", "TRAFFIC_LIGHT"]);
    }
}
