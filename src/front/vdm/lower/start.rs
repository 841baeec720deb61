//! Where a machine starts.

use itertools::Itertools;

use super::Lowering;
use super::machine::Part;
use super::statement::Updates;
use crate::diagnostic::{Code, Diagnostic, Diagnostics};
use crate::front::vdm::ast::{Infix, Term, TermKind as T};
use crate::front::vdm::program::{Aspect, DefinitionId, Entity};
use crate::front::{Expected, Request};
use crate::model::{Action, Binder, Expr, ExprKind as K, Guess, Otherwise};
use crate::source::FileId;

impl Lowering<'_> {
    pub(super) fn start(
        &mut self,
        parts: &[Part],
        request: &Request,
    ) -> Result<(Action, Option<Guess>), Diagnostics> {
        let mut given =
            request.initial.map_or(Ok(Vec::new()), |text| self.given_starts(parts, text))?;
        let (mut known, mut unknown) = (Vec::new(), Vec::new());
        for part in parts {
            let own = given.iter().position(|(ty, _)| *ty == part.ty).map(|at| given.remove(at).1);
            match own.or_else(|| self.initial_clause(part)).or_else(|| self.named_start(part.ty)) {
                Some(value) => known.push((&part.place, value)),
                None => unknown.push(part.place.clone()),
            }
        }
        let span = known.first().map_or(self.model.span, |(_, value)| value.span());
        let body = match &known[..] {
            [(place, value)] => self.assigning(place, value),
            _ => {
                let mut updates = Updates::default();
                known.into_iter().for_each(|(place, value)| self.store(place, value, &mut updates));
                updates.finish(span)
            }
        };
        let variables = unknown.iter().flat_map(Expr::free_variables).copied().collect_vec();
        let guess = (!variables.is_empty()).then(|| match <[Expr; 1]>::try_from(unknown) {
            Ok([initial]) => Guess { variables, initial },
            Err(all) => Guess { variables, initial: Expr::new(K::Tuple(all), span) },
        });
        Ok((Action::new("init".into(), span, body), guess))
    }

    /// `initial` is one state, or a tuple of the states of several modules.
    fn given_starts(
        &mut self,
        parts: &[Part],
        text: FileId,
    ) -> Result<Vec<(DefinitionId, Expr)>, Diagnostics> {
        if let [part] = parts {
            let ty = self.program.defined_type(part.ty);
            let term = self.setting(text, Expected::Anything, Some(&ty))?;
            return Ok(vec![(part.ty, self.typed(&term, &ty))]);
        }
        let term = self.setting(text, Expected::Anything, None)?;
        let terms = if let T::Tuple(all) = &*term.kind { all } else { std::slice::from_ref(&term) };
        let start = |term: &Term| {
            let types = parts.iter().map(|part| (part.ty, self.program.defined_type(part.ty)));
            let Some((id, ty)) =
                types.into_iter().find(|(_, ty)| self.types.overlap(term.ty(), ty))
            else {
                let message = format!(
                    "this is `{}`, which is no state of the machine",
                    self.types.show(term.ty())
                );
                let help = "give a state, or `mk_(a, b)` for the states of several modules";
                return Err(Diagnostic::error(Code::Configuration, message)
                    .at(term.span)
                    .help(help)
                    .into());
            };
            Ok((id, self.typed(term, &ty)))
        };
        terms.iter().map(start).collect()
    }

    /// The value that an equation gives, or else any state that meets the clause.
    fn initial_clause(&mut self, part: &Part) -> Option<Expr> {
        let clause = self.program.type_definition(part.ty)?.initial.as_ref()?;
        let (pattern, span) = (&clause.patterns[0], clause.body.span);
        let is_state =
            |term: &Term| term.name().is_some_and(|name| Some(name.text) == pattern.name());
        if let T::Infix(Infix::Equal, left, right) = &*clause.body.kind
            && (is_state(left) || is_state(right))
        {
            let (own, value) = self.inside(part.ty, |this| {
                let (own, _) = this.parameters([pattern]);
                (own[0], this.typed(if is_state(left) { right } else { left }, pattern.ty()))
            });
            if !value.mentions(own) {
                return Some(value);
            }
        }
        let variables =
            part.place.free_variables().iter().map(|it| self.twin(*it, "'")).collect_vec();
        let body = self.gathered(part.ty, &variables, span);
        let holds = self.clause(part.ty, Aspect::Initial, std::slice::from_ref(&body));
        let invariant = self.invariant(part.ty, body.clone()).map(|invariant| invariant.expr);
        let binder =
            Binder { variables, condition: Expr::and(holds.into_iter().chain(invariant), span) };
        Some(Expr::new(K::Choose { binder, body, otherwise: Otherwise::Unsatisfiable }, span))
    }

    /// The first value of the state's type, in the target or else in the type's own module.
    fn named_start(&mut self, ty: DefinitionId) -> Option<Expr> {
        let program = self.program;
        let modules = [self.tables.target, program.definitions[ty].module];
        let mut all = modules.into_iter().flat_map(|module| program.definitions_in(module));
        let (id, definition) = all.find(|(id, definition)| {
            matches!(definition.entity, Entity::Value(_))
                && self.constant_type(*id) == program.defined_type(ty)
        })?;
        self.assume(format!("the start is the value `{}`", definition.name));
        Some(Expr::variable(self.constant(id), definition.name.span))
    }
}
