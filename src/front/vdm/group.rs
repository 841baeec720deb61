//! Finds which files of a folder form one specification, and checks each such group.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use ustr::{Ustr, ustr};

use super::ast::{Item, Module, Name};
use super::check::{Missing, check};
use super::declare::declare;
use super::program::{Aspect, Program};
use super::{Checked, parse};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::front::{Inputs, Unit};
use crate::source::FileId;

const LIBRARY: [(&str, &str); 3] = [
    ("IO", include_str!("library/IO.vdmsl")),
    ("MATH", include_str!("library/MATH.vdmsl")),
    ("VDMUtil", include_str!("library/VDMUtil.vdmsl")),
];

/// Reads VDM-SL files into the specifications that they form.
pub fn read(inputs: &Inputs) -> Vec<Unit> {
    let mut folder = Folder { inputs, documents: BTreeMap::new(), has_siblings: false };
    inputs.wanted.iter().for_each(|&file| folder.parse(file));
    let mut groups: Vec<Group> = Vec::new();
    for &file in &inputs.wanted {
        if groups.iter().any(|group| group.files.contains(&file)) {
            continue;
        }
        let mut group = folder.complete(BTreeSet::from([file]));
        for other in std::mem::take(&mut groups) {
            let joined = &group.files | &other.files;
            // Variants of one specification may share a file, but cannot be read together.
            if group.files.is_disjoint(&other.files) || folder.clashes(&joined) {
                groups.push(other);
            } else if joined != group.files {
                group = folder.complete(joined);
            }
        }
        groups.push(group);
    }
    let units = groups.into_iter().map(|group| folder.unit(group));
    units.sorted_by_key(|unit| inputs.sources.file(unit.files[0]).path.clone()).collect()
}

struct Document {
    modules: Vec<Module>,
    errors: Diagnostics,
    /// Its modules, or the definitions of a flat text.
    provides: BTreeSet<Missing>,
}

struct Group {
    files: BTreeSet<FileId>,
    /// Absent after a syntax error.
    program: Option<Program>,
    diagnostics: Diagnostics,
}

struct Folder<'a> {
    inputs: &'a Inputs<'a>,
    documents: BTreeMap<FileId, Document>,
    has_siblings: bool,
}

fn defined_names(item: &Item) -> Vec<Ustr> {
    match item {
        Item::Callable(callable) => vec![callable.name.text],
        Item::Value(value) => value.bind.pattern.names().iter().map(|name| name.0).collect(),
        Item::Type(ty) => {
            let variables = ty.fields().iter().filter(|_| ty.is_state).filter_map(|f| f.name);
            variables.chain([ty.name]).map(|name| name.text).collect()
        }
    }
}

fn provided(module: &Module) -> Vec<Missing> {
    match module.name {
        Some(name) => vec![Missing::Module(name.text)],
        None => module.items.iter().flat_map(defined_names).map(Missing::Name).collect(),
    }
}

fn is_stub(item: &Item) -> bool {
    matches!(item, Item::Callable(callable) if callable.is_unspecified())
}

/// A project's copy of a library keeps what it defines, and takes the rest from the built-in one.
fn fill_stub(mut copy: Module, library: Module) -> Module {
    let names = |module: &Module| module.items.iter().flat_map(defined_names).collect_vec();
    let built_in = names(&library);
    copy.items.retain(|item| !(is_stub(item) && built_in.contains(&defined_names(item)[0])));
    let kept = names(&copy);
    copy.items
        .extend(library.items.into_iter().filter(|item| !kept.contains(&defined_names(item)[0])));
    copy
}

impl Folder<'_> {
    fn parse(&mut self, file: FileId) {
        self.documents.entry(file).or_insert_with(|| {
            let (modules, errors) = parse::document(file, &self.inputs.sources.file(file).text);
            let provides = modules.iter().flat_map(provided).collect();
            Document { modules, errors, provides }
        });
    }

    fn clashes(&self, files: &BTreeSet<FileId>) -> bool {
        !files.iter().flat_map(|file| &self.documents[file].provides).all_unique()
    }

    /// The file outside the group that has what it lacks, best one that repeats nothing in it.
    fn provider(&mut self, missing: Missing, files: &BTreeSet<FileId>) -> Option<FileId> {
        let implied_by = |(_, prefix, _): &(_, &str, _)| match missing {
            Missing::Name(name) => name.strip_prefix(prefix).map(|rest| Missing::Name(ustr(rest))),
            Missing::Module(_) => None,
        };
        let wanted = Aspect::PREFIXES.iter().filter_map(implied_by).chain([missing]).collect_vec();
        let has = |document: &Document| wanted.iter().any(|one| document.provides.contains(one));
        if files.iter().any(|file| has(&self.documents[file])) {
            return None;
        }
        if !self.documents.values().any(has) && !std::mem::replace(&mut self.has_siblings, true) {
            (self.inputs.siblings)().into_iter().for_each(|file| self.parse(file));
        }
        let candidates = self.documents.iter().filter(|(_, document)| has(document));
        candidates.map(|(file, _)| *file).min_by_key(|&file| {
            let clashes = self.clashes(&(files | &BTreeSet::from([file])));
            (clashes, self.inputs.sources.file(file).path.clone())
        })
    }

    /// Adds the files that the given ones need, and checks them together.
    fn complete(&mut self, mut files: BTreeSet<FileId>) -> Group {
        let mut libraries = BTreeSet::new();
        let mut missing = Vec::new();
        let mut checked = None;
        loop {
            let modules = files.iter().flat_map(|file| &self.documents[file].modules);
            let imports = modules.flat_map(|module| &module.imports);
            missing.extend(imports.map(|(name, _): &(Name, _)| Missing::Module(name.text)));
            let size = (files.len(), libraries.len());
            for missing in missing.drain(..).unique() {
                files.extend(self.provider(missing, &files));
                let is_provided = |file| self.documents[file].provides.contains(&missing);
                if !files.iter().any(is_provided) {
                    let is_it = |(name, _): &(&str, _)| missing == Missing::Module(ustr(name));
                    libraries.extend(LIBRARY.into_iter().find(is_it));
                }
            }
            if size != (files.len(), libraries.len()) {
                checked = None;
                continue;
            }
            if let Some((program, diagnostics)) = checked {
                return Group { files, program: Some(program), diagnostics };
            }
            let errors = files.iter().flat_map(|file| self.documents[file].errors.clone());
            let diagnostics = errors.collect_vec();
            if !diagnostics.is_empty() {
                return Group { files, program: None, diagnostics };
            }
            let (program, mut diagnostics) = self.declare(&files, &libraries);
            let outcome = check(&program);
            diagnostics.extend(outcome.diagnostics);
            missing = outcome.missing;
            checked = Some((program, diagnostics));
        }
    }

    fn sorted(&self, files: &BTreeSet<FileId>) -> Vec<FileId> {
        let path = |file: &FileId| self.inputs.sources.file(*file).path.clone();
        files.iter().copied().sorted_by_key(path).collect()
    }

    fn declare(
        &self,
        files: &BTreeSet<FileId>,
        libraries: &BTreeSet<(&str, &str)>,
    ) -> (Program, Diagnostics) {
        let built_in = |(name, text): (&str, &str)| {
            let file = self.inputs.sources.add(format!("<built in>/{name}.vdmsl"), text);
            parse::document(file, text).0.pop()
        };
        let bind = |module: Module| {
            let is_it = |(name, _): &(&str, _)| module.name.is_some_and(|own| own.text == *name);
            let library =
                LIBRARY.into_iter().find(is_it).filter(|_| module.items.iter().any(is_stub));
            match library.and_then(built_in) {
                Some(library) => (true, fill_stub(module, library)),
                None => (false, module),
            }
        };
        let files = self.sorted(files);
        let own = files.iter().flat_map(|file| self.documents[file].modules.clone()).map(bind);
        let added = libraries.iter().copied().filter_map(built_in).map(|module| (true, module));
        declare(own.chain(added).collect())
    }

    fn unit(&self, group: Group) -> Unit {
        let Group { files, program, mut diagnostics } = group;
        let files = self.sorted(&files);
        diagnostics.sort_by_key(|diagnostic| {
            diagnostic.span().map(|at| (files.iter().position(|file| *file == at.file), at.start))
        });
        diagnostics.dedup();
        let program = program.filter(|_| !diagnostics.iter().any(Diagnostic::is_error));
        let specification = program.map(|program| {
            Box::new(Checked { program: Arc::new(program), sources: self.inputs.sources.clone() })
                as _
        });
        Unit { files, specification, diagnostics }
    }
}
