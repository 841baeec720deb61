//! Gathers the components that refer to each other, and puts them in dependency order.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use ustr::Ustr;

use super::math::descend;
use super::math::syntax::Name;
use crate::diagnostic::{Code, Diagnostic, Diagnostics};
use crate::front::{Inputs, Specification, Unit};
use crate::source::FileId;

pub trait Linked {
    fn name(&self) -> &Name;
    /// The components that it needs.
    fn references(&self) -> Vec<&Name>;
}

/// What one file holds.
pub struct Parsed<C> {
    pub file: FileId,
    pub components: Vec<C>,
    pub errors: Diagnostics,
    /// Whether it holds all that it needs, and offers nothing to other files.
    pub is_closed: bool,
}

/// Checks components, of which each follows those that it needs.
pub type Check<'a, C> = &'a dyn Fn(Vec<(FileId, C)>, &mut Diagnostics) -> Box<dyn Specification>;

/// A component, by its file and its position there.
type Place = (usize, usize);

struct Linker<'a, C> {
    inputs: &'a Inputs<'a>,
    parse: &'a dyn Fn(FileId) -> Parsed<C>,
    files: Vec<Parsed<C>>,
    has_siblings: bool,
    /// For each component reached, whether all that it needs has been reached too.
    finished: FxHashMap<Place, bool>,
    order: Vec<Place>,
    /// For each file, another of its unit, or itself.
    leaders: Vec<usize>,
}

pub fn units<C: Linked + Clone>(
    inputs: &Inputs,
    parse: &dyn Fn(FileId) -> Parsed<C>,
    check: Check<C>,
) -> Vec<Unit> {
    let files = inputs.wanted.iter().map(|file| parse(*file)).collect_vec();
    let leaders = (0..files.len()).collect();
    let mut linker = Linker {
        inputs,
        parse,
        files,
        has_siblings: false,
        finished: FxHashMap::default(),
        order: Vec::new(),
        leaders,
    };
    let wanted = (0..inputs.wanted.len()).filter(|file| !linker.is_copy(*file)).collect_vec();
    for &file in &wanted {
        (0..linker.files[file].components.len()).for_each(|index| linker.visit((file, index)));
    }
    let leaders = wanted.iter().map(|file| linker.leader(*file)).unique();
    leaders.map(|leader| linker.unit(leader, check)).collect()
}

impl<C: Linked + Clone> Linker<'_, C> {
    fn component(&self, (file, index): Place) -> &C {
        &self.files[file].components[index]
    }

    fn position(&self, file: usize, name: Ustr) -> Option<Place> {
        let index = self.files[file].components.iter().position(|other| other.name().text == name);
        Some((file, index?))
    }

    fn path(&self, file: usize) -> std::path::PathBuf {
        self.inputs.sources.file(self.files[file].file).path.clone()
    }

    /// Whether an earlier file of the same stem holds this file's only component in another form.
    fn is_copy(&self, file: usize) -> bool {
        let [only] = self.files[file].components.as_slice() else { return false };
        (0..file).any(|other| {
            self.files[other].components.len() == 1
                && self.position(other, only.name().text).is_some()
                && self.path(other).file_stem() == self.path(file).file_stem()
        })
    }

    fn leader(&self, mut file: usize) -> usize {
        while self.leaders[file] != file {
            file = self.leaders[file];
        }
        file
    }

    /// Looks in the same file, then in files of that name, then in the rest.
    fn find(&mut self, from: usize, name: Ustr) -> Option<Place> {
        let own = self.position(from, name);
        if own.is_some() || self.files[from].is_closed {
            return own;
        }
        let open = (0..self.files.len()).filter(|file| !self.files[*file].is_closed);
        let found = open
            .filter_map(|file| self.position(file, name))
            .min_by_key(|(file, _)| !self.is_named(*file, name));
        if found.is_some() || self.has_siblings {
            return found;
        }
        self.has_siblings = true;
        self.files.extend((self.inputs.siblings)().into_iter().map(self.parse));
        self.leaders.extend(self.leaders.len()..self.files.len());
        self.find(from, name)
    }

    fn is_named(&self, file: usize, name: Ustr) -> bool {
        self.path(file).file_stem().is_some_and(|stem| stem == name.as_str())
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.leader(a), self.leader(b));
        self.leaders[a.max(b)] = a.min(b);
    }

    fn visit(&mut self, place: Place) {
        if self.finished.contains_key(&place) {
            return;
        }
        self.finished.insert(place, false);
        let file = place.0;
        for reference in self.component(place).references().into_iter().cloned().collect_vec() {
            let name = reference.text;
            let error = match self.find(file, name) {
                Some(needed) if self.finished.get(&needed) == Some(&false) => {
                    Diagnostic::error(Code::Cycle, format!("`{name}` depends on itself"))
                        .help("remove one of the references that form the circle")
                }
                Some(needed) => {
                    self.join(file, needed.0);
                    descend(|| self.visit(needed));
                    continue;
                }
                None => match self.unreadable(file, name) {
                    Some(broken) => {
                        self.join(file, broken);
                        continue;
                    }
                    None => {
                        let all = self.files.iter().flat_map(|file| &file.components);
                        Diagnostic::error(
                            Code::MissingComponent,
                            format!("`{name}` is not in this folder"),
                        )
                        .help("put the file that defines it beside this one")
                        .suggest(&name, all.map(|other| other.name().text.as_str()))
                    }
                },
            };
            self.files[file].errors.push(error.at(reference.span));
        }
        self.finished.insert(place, true);
        self.order.push(place);
    }

    /// The file whose errors explain why a component is missing.
    fn unreadable(&self, from: usize, name: Ustr) -> Option<usize> {
        (0..self.files.len()).find(|&file| {
            let Parsed { components, errors, .. } = &self.files[file];
            file != from && components.is_empty() && !errors.is_empty() && self.is_named(file, name)
        })
    }

    fn unit(&self, leader: usize, check: Check<C>) -> Unit {
        let members = (0..self.files.len()).filter(|file| self.leader(*file) == leader);
        let members = members.sorted_by_cached_key(|file| self.path(*file)).collect_vec();
        let mut diagnostics =
            members.iter().flat_map(|file| self.files[*file].errors.clone()).collect_vec();
        let places = self.order.iter().filter(|(file, _)| self.leader(*file) == leader);
        let components = places
            .map(|place| (self.files[place.0].file, self.component(*place).clone()))
            .collect_vec();
        let mut names = FxHashMap::default();
        for name in components.iter().map(|(_, component)| component.name()) {
            if let Some(first) = names.insert(name.text, name.span) {
                let message = format!("there are two components named `{}`", name.text);
                let error = Diagnostic::error(Code::Duplicate, message).at(name.span);
                diagnostics
                    .push(error.label(first, "the other").help("rename or remove one of them"));
            }
        }
        let is_sound = |diagnostics: &Diagnostics| !diagnostics.iter().any(Diagnostic::is_error);
        let specification = is_sound(&diagnostics).then(|| check(components, &mut diagnostics));
        Unit {
            files: members.iter().map(|file| self.files[*file].file).collect(),
            specification: specification.filter(|_| is_sound(&diagnostics)),
            diagnostics,
        }
    }
}
