//! Patterns and binds.

use ustr::Ustr;

use super::{Checker, Local};
use crate::diagnostic::Code;
use crate::front::vdm::ast::{Bind, Domain, Name, Pattern, PatternBind, PatternKind as P};
use crate::front::vdm::types::Ty;

impl Checker<'_> {
    pub(super) fn introduce(&mut self, name: Ustr, ty: Ty, is_variable: bool) {
        self.context.locals.push(Local { name, ty, is_variable, type_parameters: Vec::new() });
    }

    /// Matches patterns side by side, and brings their names into scope.
    pub(super) fn bind_all<'p>(&mut self, all: impl IntoIterator<Item = (&'p Pattern, Ty)>) {
        let mut names: Vec<(Ustr, &Pattern)> = Vec::new();
        for (pattern, ty) in all {
            self.pattern(pattern, &ty);
            for (name, place) in pattern.names() {
                let Some((_, first)) = names.iter().find(|(other, _)| *other == name) else {
                    names.push((name, place));
                    continue;
                };
                if !self.types().overlap(first.ty(), place.ty()) {
                    let (a, b) = (self.show(first.ty()), self.show(place.ty()));
                    let message = format!("`{name}` would have to be both `{a}` and `{b}`");
                    let help = "a repeated name must match equal values, so rename one";
                    self.error(Code::NeverMatches, place.span, message, help);
                }
            }
        }
        for (name, place) in names {
            self.introduce(name, place.ty().clone(), false);
        }
    }

    pub(super) fn bind(&mut self, pattern: &Pattern, ty: Ty) {
        self.bind_all([(pattern, ty)]);
    }

    pub(super) fn domain(&mut self, domain: &Domain) -> Ty {
        match domain {
            Domain::Set(set) => self.set_element(set, "`in set`"),
            Domain::Seq(sequence) => self.seq_element(sequence, "`in seq`"),
            Domain::Type(ty) => self.resolve(ty),
        }
    }

    /// The domains do not see each other's names.
    pub(super) fn binds(&mut self, binds: &[Bind]) {
        let mut all = Vec::new();
        for bind in binds {
            let ty = self.domain(&bind.domain);
            all.extend(bind.patterns.iter().map(|pattern| (pattern, ty.clone())));
        }
        self.bind_all(all);
    }

    /// Binds a pattern to a value of the given type.
    pub(super) fn pattern_bind(&mut self, bind: &PatternBind, given: Ty) {
        let ty = bind.domain.as_ref().map_or(given.clone(), |domain| self.domain(domain));
        if !self.types().overlap(&given, &ty) {
            let message = format!("`{}` is bound here to `{}`", self.show(&given), self.show(&ty));
            self.error(Code::NeverMatches, bind.pattern.span, message, "make the two types agree");
        }
        self.bind(&bind.pattern, ty);
    }

    pub(super) fn pattern(&mut self, pattern: &Pattern, ty: &Ty) {
        self.annotate(pattern, |this| {
            if this.parts_match(pattern, ty).is_none() {
                let message = format!("this pattern can never match `{}`", this.show(ty));
                let help = "use a pattern of the same shape as the value";
                this.error(Code::NeverMatches, pattern.span, message, help);
                this.parts_match(pattern, &Ty::Any);
            }
            ty.clone()
        });
    }

    fn parts_match(&mut self, pattern: &Pattern, ty: &Ty) -> Option<()> {
        let types = self.types();
        let parts: Vec<(&Pattern, Ty)> = match &*pattern.kind {
            P::Ignore | P::Name(_) => Vec::new(),
            P::Value(value) => {
                let found = self.infer(value);
                return types.overlap(&found, ty).then_some(());
            }
            P::Tuple(all) => {
                let part = |index: usize| {
                    types.project(ty, |ty| match ty {
                        Ty::Tuple(parts) if parts.len() == all.len() => Some(parts[index].clone()),
                        _ => None,
                    })
                };
                all.iter().zip((0..all.len()).map(part).collect::<Option<Vec<_>>>()?).collect()
            }
            P::Record(name, all) => {
                all.iter().zip(self.record_parts(*name, all.len(), ty)?).collect()
            }
            P::Set(all) => all.iter().zip(std::iter::repeat(types.set_element(ty)?)).collect(),
            P::Seq(all) => all.iter().zip(std::iter::repeat(types.seq_element(ty)?)).collect(),
            P::Map(all) => {
                let both: [Ty; 2] = types.map_parts(ty)?.into();
                all.iter().zip(both.into_iter().cycle()).collect()
            }
            P::Union(a, b) | P::Concat(a, b) | P::Merge(a, b) => {
                let half = match &*pattern.kind {
                    P::Union(..) => Ty::set(types.set_element(ty)?),
                    P::Concat(..) => Ty::seq(types.seq_element(ty)?),
                    _ => types.map_parts(ty).map(|(key, value)| Ty::map(key, value))?,
                };
                vec![(a, half.clone()), (b, half)]
            }
        };
        parts.iter().for_each(|(part, ty)| self.pattern(part, ty));
        Some(())
    }

    fn record_parts(&mut self, name: Name, count: usize, ty: &Ty) -> Option<Vec<Ty>> {
        let Some(record) = self.record_named(name) else { return Some(vec![Ty::Any; count]) };
        let fields = self.types().field_types(record);
        if fields.len() != count {
            self.arity(name.span, &format!("`mk_{name}`"), "field", fields.len(), count);
            return Some(vec![Ty::Any; count]);
        }
        self.types().overlap(ty, &Ty::Record(record)).then_some(fields)
    }
}
