//! Lets SPIN search, and has our own checker confirm and explain what it finds.

mod pan;
mod replay;

use crate::back::Templates;
use crate::back::promela::{self, CAPACITY, Obstacle, Promela, obstacle, translate};
use crate::check::{self, Doubt, Finding, FindingKind, Results, Trace};
use crate::diagnostic::{Code, Diagnostic, Diagnostics};
use crate::lts::{Claim, Fairness, Limits, Property};
use pan::{Failure, Pan};
use replay::Fenced;

/// Of the counts, only that of the states is known. `cut_states` is 1 if a bound may drop a step.
pub fn check(request: &promela::Request, keep_going: bool) -> Result<Results, Diagnostics> {
    let obstacles = request.properties.iter().filter_map(|it| obstacle(it, request.fairness));
    let errors: Diagnostics =
        obstacles.map(|(Obstacle::Operator(it) | Obstacle::Fairness(it))| it).collect();
    if !errors.is_empty() {
        return Err(errors);
    }
    let mut search = Search {
        request,
        keep_going,
        templates: Templates::embedded(),
        results: Results::default(),
    };
    match search.everything() {
        Ok(()) => {}
        Err(Failure::Stopped(limit)) => search.results.doubts.push(limit.into()),
        Err(Failure::Tool(error)) => return Err(error.into()),
    }
    let mut results = search.results;
    results.doubts.extend(request.system.is_abstract().then_some(Doubt::Abstract));
    if !results.findings.is_empty() {
        results.doubts.extend(request.system.guessed_start().map(Doubt::GuessedStart));
    }
    Ok(results)
}

struct Search<'a> {
    request: &'a promela::Request<'a>,
    keep_going: bool,
    templates: Templates,
    results: Results,
}

impl<'a> Search<'a> {
    /// A claim turns off the search for deadlocks, and its bits split states, so each has a model.
    fn everything(&mut self) -> Result<(), Failure> {
        self.safety()?;
        for property in self.request.properties {
            if self.results.findings.is_empty() && self.results.complete || self.keep_going {
                self.property(property)?;
            }
        }
        Ok(())
    }

    fn build(&self, properties: &[Property]) -> Result<(Promela, Pan<'a>), Failure> {
        let request = promela::Request { properties, numbers_steps: true, ..*self.request };
        let model = translate(&request, &self.templates).map_err(Failure::Tool)?;
        let pan = Pan::build(&model, !properties.is_empty(), self.request.limits)?;
        Ok((model, pan))
    }

    fn safety(&mut self) -> Result<(), Failure> {
        let (model, mut pan) = self.build(&[])?;
        let error = pan.search(&[]);
        self.results.counts.states = pan.states.saturating_sub(model.has_start.into());
        self.results.cut_states = model.may_cut.into();
        let Some(error) = error? else {
            self.results.complete = true;
            return Ok(());
        };
        let mut replayed = self.replay(&model, &pan, None)?;
        if replayed.findings.is_empty() && replayed.doubts.is_empty() {
            replayed.doubts.push(unconfirmed(&error));
        }
        self.results.doubts.append(&mut replayed.doubts);
        self.add(replayed.findings);
        if !self.keep_going {
            return Ok(());
        }
        let reason = Diagnostic::error(
            Code::Undecided,
            "SPIN stops at its first error, so there may be others",
        );
        let reason = reason.help("`statelift check --keep-going` finds them all without SPIN");
        self.results.doubts.push(Doubt::Undecided { reason, trace: Box::default() });
        let other = if error.starts_with("assertion") { "-A" } else { "-E" };
        if pan.search(&[other])?.is_some() {
            let replayed = self.replay(&model, &pan, None)?;
            self.add(replayed.findings);
        }
        Ok(())
    }

    fn property(&mut self, property: &Property) -> Result<(), Failure> {
        let (model, mut pan) = self.build(std::slice::from_ref(property))?;
        let (name, is_goal) =
            (property.name.clone(), matches!(property.claim, Claim::Reachable(_)));
        match pan.search(&["-a"])? {
            Some(error) => {
                let mut replayed = self.replay(&model, &pan, Some(property))?;
                // The fence is a bound too, but not one of the user's.
                replayed
                    .doubts
                    .retain(|it| !matches!(it, Doubt::Bound { .. }) || model.may_cut && !is_goal);
                if is_goal && replayed.held.contains(&name) {
                    self.results.held.push(name);
                } else if replayed.findings.is_empty() && replayed.doubts.is_empty() {
                    replayed.doubts.push(unconfirmed(&error));
                }
                self.results.doubts.append(&mut replayed.doubts);
                self.add(replayed.findings);
            }
            None if !is_goal => self.results.held.push(name),
            None if model.may_cut => {
                self.results.doubts.push(Doubt::Bound { property: name, trace: Box::default() })
            }
            None => self.add(vec![Finding {
                name: Some(name),
                span: property.span,
                ..Finding::new(FindingKind::Reachable, "no run gets there", Trace::default())
            }]),
        }
        Ok(())
    }

    fn replay(
        &self,
        model: &Promela,
        pan: &Pan,
        property: Option<&Property>,
    ) -> Result<Results, Failure> {
        let promela::Request { system, limits, fairness, .. } = *self.request;
        let trail = model.legend.labels(&pan.replay()?);
        let fenced = Fenced::along(system.underlying().unwrap_or(system), &trail, limits);
        let request = check::Request {
            keep_going: self.keep_going,
            properties: property.into_iter().cloned().collect(),
            // A fairness gets here only with formulas that finite runs refute.
            fairness: if fairness == Fairness::None { fairness } else { Fairness::Weak },
            limits: Limits { max_states: None, ..limits.clone() },
            ..check::Request::default()
        };
        Ok(check::check(&fenced.map_err(Failure::Stopped)?, &request))
    }

    fn add(&mut self, findings: Vec<Finding>) {
        let known = &mut self.results.findings;
        for new in findings {
            if !known
                .iter()
                .any(|it| (it.kind, &it.name, it.span) == (new.kind, &new.name, new.span))
            {
                known.push(new);
            }
        }
    }
}

fn unconfirmed(error: &str) -> Doubt {
    let reason = match error.split_once(&format!(" {CAPACITY}_")) {
        Some((_, name)) => Diagnostic::error(
            Code::Undecided,
            format!("`{name}` outgrows its capacity in the Promela model"),
        )
        .help("bound it with an invariant, or with `constraint` in statelift.toml"),
        None => Diagnostic::error(
            Code::Undecided,
            format!(
                "SPIN reports `{error}`, but its trail shows no violation of the specification"
            ),
        )
        .help("`statelift check` decides it without SPIN"),
    };
    Doubt::Undecided { reason, trace: Box::default() }
}
