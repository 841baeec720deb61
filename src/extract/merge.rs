//! Makes a coordinator or a monitor remember no more than it must.
//!
//! Two states can be one if they agree wherever other processes allow a signal in both. The least
//! such partition is hard to find, so states are merged greedily, in order.

use itertools::Itertools;

use super::local::{Entry, renumbered};
use crate::lts::{ERROR, StateId};

const UNION_COST: u64 = 8;

struct Classes {
    parents: Vec<StateId>,
    rows: Vec<Vec<Entry>>,
    budget: u64,
}

/// The class of each state, and the row of each class. Merging stops when `budget` runs out.
pub(super) fn merge(rows: &[Vec<Entry>], budget: &mut u64) -> (Vec<StateId>, Vec<Vec<Entry>>) {
    let states = 0..rows.len() as StateId;
    let mut classes =
        Classes { parents: states.clone().collect(), rows: rows.to_vec(), budget: *budget };
    let mut leaders: Vec<StateId> = Vec::new();
    for state in states.clone() {
        if classes.budget == 0 {
            break;
        }
        if classes.find(state) == state && !leaders.iter().any(|it| classes.unite(*it, state)) {
            leaders.push(state);
        }
    }
    *budget = classes.budget;
    let leaders = states.clone().filter(|state| classes.find(*state) == *state).collect_vec();
    let number = |state| leaders.partition_point(|leader| *leader < classes.find(state)) as StateId;
    let numbers = states.map(number).collect_vec();
    let rows = leaders.iter().map(|it| renumbered(&classes.rows[*it as usize], &numbers)).collect();
    (numbers, rows)
}

impl Classes {
    fn find(&self, mut state: StateId) -> StateId {
        while state != ERROR && self.parents[state as usize] != state {
            state = self.parents[state as usize];
        }
        state
    }

    /// Merges two states and whatever that entails, or else changes nothing.
    fn unite(&mut self, a: StateId, b: StateId) -> bool {
        self.budget = self.budget.saturating_sub(UNION_COST);
        let (mut joined, mut filled) = (Vec::new(), Vec::new());
        let is_united = self.entail(vec![(a, b)], &mut joined, &mut filled).is_some();
        if !is_united {
            joined.into_iter().for_each(|state| self.parents[state] = state as StateId);
            filled.into_iter().for_each(|(state, signal)| self.rows[state][signal] = None);
        }
        is_united
    }

    fn entail(
        &mut self,
        mut pending: Vec<(StateId, StateId)>,
        joined: &mut Vec<usize>,
        filled: &mut Vec<(usize, usize)>,
    ) -> Option<()> {
        while let Some((a, b)) = pending.pop() {
            let (a, b) = (self.find(a), self.find(b));
            if a == b {
                continue;
            }
            (a.max(b) != ERROR).then_some(())?;
            let (kept, gone) = (a.min(b) as usize, a.max(b) as usize);
            self.parents[gone] = kept as StateId;
            joined.push(gone);
            for signal in 0..self.rows[kept].len() {
                self.budget = self.budget.checked_sub(1)?;
                match (&self.rows[kept][signal], &self.rows[gone][signal]) {
                    (_, None) => {}
                    (Some(ours), Some(theirs)) => {
                        (ours.len() == theirs.len()).then_some(())?;
                        pending.extend(ours.iter().copied().zip(theirs.iter().copied()));
                    }
                    (None, theirs) => {
                        self.rows[kept][signal] = theirs.clone();
                        filled.push((kept, signal));
                    }
                }
            }
        }
        Some(())
    }
}
