//! Nested scopes.

use rustc_hash::FxHashMap;
use ustr::Ustr;

#[derive(Clone, Debug)]
pub struct Names<T> {
    visible: FxHashMap<Ustr, T>,
    /// What each insertion replaced.
    shadowed: Vec<(Ustr, Option<T>)>,
}

impl<T> Default for Names<T> {
    fn default() -> Self {
        Self { visible: FxHashMap::default(), shadowed: Vec::new() }
    }
}

impl<T> Names<T> {
    pub fn get(&self, name: Ustr) -> Option<&T> {
        self.visible.get(&name)
    }

    pub fn insert(&mut self, name: Ustr, meaning: T) {
        self.shadowed.push((name, self.visible.insert(name, meaning)));
    }

    pub fn iter(&self) -> impl Iterator<Item = (Ustr, &T)> {
        self.visible.iter().map(|(name, meaning)| (*name, meaning))
    }

    /// Opens a scope, for [`Names::close`] to end.
    pub fn open(&self) -> usize {
        self.shadowed.len()
    }

    pub fn close(&mut self, scope: usize) {
        for (name, before) in self.shadowed.drain(scope..).rev() {
            match before {
                Some(meaning) => self.visible.insert(name, meaning),
                None => self.visible.remove(&name),
            };
        }
    }
}
