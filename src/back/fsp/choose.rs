//! Tries the ways of splitting a machine exactly, and keeps the one that reads best.

use super::components::{Components, Setting};
use super::effort::Effort;
use crate::extract::{Network, Reach, Rules, Unreached, decompose};
use crate::lts::Counts;

/// Text up to this length is not worth a search for something shorter.
const SHORT_ENOUGH: usize = 5_000;
const LONG: usize = 40_000;

/// With labels of more segments than this in all, no way of splitting reads well.
const MOST_WRITTEN: usize = 300_000;

pub struct Extraction {
    pub network: Network,
    pub components: Components,
    /// Its length, weighted against what makes it harder to follow.
    pub cost: usize,
}

pub struct Choice {
    /// The error says why there is none.
    pub best: Result<Extraction, String>,
    pub counts: Result<Counts, Unreached>,
}

struct Chooser<'a> {
    setting: &'a Setting<'a>,
    effort: &'a Effort,
    best: Result<Extraction, String>,
    states: Option<usize>,
    /// The segments of the labels of all the processes that have been written.
    written: usize,
}

/// The dataflow alone comes first. The reachable states are used only where that gives nothing
/// good, to learn which values, faults and guards never matter.
pub fn choose(setting: &Setting, rules: &Rules, effort: &Effort) -> Choice {
    let mut reach = rules.reach(effort.counting);
    let states = reach.as_ref().ok().map(|reach| reach.counts.states);
    let mut chooser = Chooser { setting, effort, best: Err(String::new()), states, written: 0 };
    if !matches!(reach, Err(Unreached::Overflow(_))) {
        chooser.try_all(rules, None);
    }
    if matches!(reach, Err(Unreached::TooLarge)) && !chooser.has_within(LONG) {
        reach = rules.reach(effort.proving);
    }
    match &reach {
        Ok(reach) if !chooser.has_within(SHORT_ENOUGH / 2) => {
            let mut pruned = rules.clone();
            pruned.prune(reach);
            chooser.states = Some(reach.counts.states);
            chooser.try_all(&pruned, Some(reach));
        }
        Err(Unreached::Overflow(name)) => chooser.best = Err(format!("`{name}` keeps growing")),
        _ => {}
    }
    Choice { best: chooser.best, counts: reach.map(|reach| reach.counts) }
}

impl Chooser<'_> {
    fn has_within(&self, cost: usize) -> bool {
        self.best
            .as_ref()
            .is_ok_and(|best| best.cost <= cost && best.network.is_divided(self.states))
    }

    fn try_all(&mut self, rules: &Rules, reach: Option<&Reach>) {
        self.attempt(rules.clone(), reach, false);
        if self.has_within(SHORT_ENOUGH / 2) {
            return;
        }
        self.attempt(rules.clone(), reach, true);
        let mut passing = rules.clone();
        if !self.has_within(SHORT_ENOUGH) && passing.pass_values(self.setting.instance.model().span)
        {
            reach.into_iter().for_each(|reach| passing.prune(reach));
            self.attempt(passing, reach, false);
        }
    }

    fn attempt(&mut self, rules: Rules, reach: Option<&Reach>, merges: bool) {
        if self.best.is_ok() && self.written > MOST_WRITTEN {
            return;
        }
        let found = decompose(self.setting.instance, rules, reach, merges, self.effort.splitting)
            .and_then(|network| {
                self.written += network.signals().map(|it| it.label.0.len()).sum::<usize>();
                let components = Components::new(self.setting, &network)
                    .ok_or("a process is too long to write")?;
                let percentages = [
                    (!network.is_divided(self.states), 300),
                    (network.signals().any(|signal| signal.way.is_some()), 120),
                    (reach.is_some(), 125),
                ];
                let applying = percentages.into_iter().filter(|(applies, _)| *applies);
                let cost = applying
                    .fold(components.length(), |cost, (_, percentage)| cost * percentage / 100);
                Ok(Extraction { network, components, cost })
            });
        match (&self.best, &found) {
            (Ok(best), Ok(found)) if found.cost >= best.cost => {}
            (Ok(_), Err(_)) => {}
            _ => self.best = found,
        }
    }
}
