//! Decides which process holds each slot and each conjunct, and which choices travel in labels.
//!
//! A process follows a set of slots that is closed under dataflow, so its state is a function of
//! the machine's. That is why their composition has exactly the machine's states.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::network::{Role, Signal};
use super::rules::{Cause, Conjunct, Event, Rules};
use crate::ground::{Part, SlotId, Term};

/// A key's presence and the slots under it stay together up to this many combinations.
const LARGEST_CELL: f64 = 4096.0;

/// With more keys than this, a coordinator for each pair of them would be too many.
const MOST_PAIRED: usize = 6;

/// For each slot, the first of those that only make sense together with it: the length of a
/// sequence and its items, the presence of a key and its value, a tag and its alternatives.
pub(super) fn cells(rules: &Rules) -> Vec<usize> {
    let mut cells = (0..rules.slots.len()).collect_vec();
    for (index, head) in rules.slots.iter().enumerate() {
        let stem = head.array.rsplit_once('.').map_or("", |(stem, _)| stem);
        let below = rules.slots[index..].iter().take_while(|slot| {
            let rest = slot.array.strip_prefix(stem);
            slot.keys.starts_with(&head.keys)
                && rest.is_some_and(|it| it.is_empty() || it.starts_with('.'))
        });
        let is_head = matches!(head.part, Part::Defined | Part::Length | Part::Tag);
        if is_head && head.low < head.high && cells[index] == index {
            let members = index..index + below.count();
            if rules.size(members.clone().map(SlotId::new)) <= LARGEST_CELL {
                cells[members].fill(index);
            }
        }
    }
    cells
}

/// For each slot, those that a process must also follow in order to follow it.
pub(super) struct Dataflow(Vec<Vec<SlotId>>);

impl Dataflow {
    /// If `merges`, whatever a guard reads together stays together.
    pub fn new(rules: &Rules, merges: bool) -> Self {
        let mut needs = vec![Vec::new(); rules.slots.len()];
        let mut tie = |a: SlotId, b: SlotId| {
            needs[a.index()].push(b);
            needs[b.index()].push(a);
        };
        for (slot, cell) in cells(rules).into_iter().enumerate() {
            if rules.slots[slot].low < rules.slots[slot].high {
                tie(SlotId::new(slot), SlotId::new(cell));
            }
        }
        for guard in rules.events.iter().filter(|_| merges).flat_map(|event| &event.guards) {
            guard.reads.iter().tuple_windows().for_each(|(a, b)| tie(*a, *b));
        }
        for update in rules.events.iter().flat_map(|event| &event.updates) {
            needs[update.slot.index()].extend(update.reads.iter());
        }
        Self(needs.into_iter().map(|all| all.into_iter().sorted().dedup().collect()).collect())
    }

    /// The given slots come first.
    pub fn closure(&self, slots: &[SlotId]) -> Vec<SlotId> {
        let (mut all, mut seen) = (slots.to_vec(), slots.iter().copied().collect::<FxHashSet<_>>());
        let mut next = 0;
        while let Some(slot) = all.get(next).copied() {
            all.extend(self.0[slot.index()].iter().filter(|other| seen.insert(**other)));
            next += 1;
        }
        all
    }
}

/// What one process follows, and what it answers for.
pub(super) struct Share {
    pub role: Role,
    pub slots: Vec<SlotId>,
    members: FxHashSet<SlotId>,
    /// The conjuncts that it was made for.
    pub reasons: Vec<Conjunct>,
    pub invariants: Vec<Term>,
    /// The events that it takes part in, by position.
    pub duties: IndexMap<usize, Duty>,
    /// Its alphabet, with the events that each signal stands for.
    pub signals: Vec<(Signal, Vec<usize>)>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Duty {
    pub guards: Vec<Term>,
    pub checks: Vec<Term>,
    /// Each slot by its position in the share.
    pub updates: Vec<(usize, Term)>,
}

impl Share {
    fn new(role: Role, slots: Vec<SlotId>) -> Self {
        let members = slots.iter().copied().collect();
        let (reasons, invariants, duties, signals) = Default::default();
        Self { role, slots, members, reasons, invariants, duties, signals }
    }

    pub fn covers(&self, slots: &[SlotId]) -> bool {
        slots.iter().all(|slot| self.members.contains(slot))
    }
}

#[derive(Clone, Copy)]
enum Use {
    Guard(usize),
    Check(usize),
    Invariant,
}

struct Partition<'r> {
    rules: &'r Rules,
    shares: Vec<Share>,
    /// For each slot, the shares that follow it.
    followers: Vec<Vec<usize>>,
}

/// The first share has no slots. It offers the labels that no variable has a say in.
pub(super) fn partition(rules: &Rules, merges: bool) -> Vec<Share> {
    let flow = Dataflow::new(rules, merges);
    let followers = vec![Vec::new(); rules.slots.len()];
    let mut this =
        Partition { rules, shares: vec![Share::new(Role::Variable, Vec::new())], followers };
    let varying = rules.slots.iter().positions(|slot| slot.low < slot.high);
    let closures = varying.map(|slot| flow.closure(&[SlotId::new(slot)]));
    for slots in closures.sorted_by_key(|slots| std::cmp::Reverse(slots.len())) {
        if this.find(Role::Variable, &slots).is_none() {
            this.add(Role::Variable, slots.into_iter().sorted().collect());
        }
    }
    let of_events = rules.events.iter().enumerate().flat_map(|(index, event)| {
        let checks = event.checks.iter().map(move |check| (check, Use::Check(index)));
        event.guards.iter().map(move |guard| (guard, Use::Guard(index))).chain(checks)
    });
    let all = of_events.chain(rules.invariants.iter().map(|it| (it, Use::Invariant)));
    let mut apart = Vec::new();
    for (conjunct, used) in all {
        let (role, wanted) = match used {
            Use::Guard(event) => (Role::Coordinator, this.rivalry(&rules.events[event], conjunct)),
            _ => (Role::Monitor, None),
        };
        match this.find(Role::Variable, &conjunct.reads) {
            Some(share) if wanted.is_none() => this.assign(share, conjunct, used),
            _ => apart.push((
                role,
                flow.closure(wanted.as_deref().unwrap_or(&conjunct.reads)),
                conjunct,
                used,
            )),
        }
    }
    apart.sort_by_key(|(_, slots, ..)| std::cmp::Reverse(slots.len()));
    for (role, slots, conjunct, used) in apart {
        let share = this.find(role, &slots).unwrap_or_else(|| this.add(role, slots));
        this.shares[share].reasons.push(conjunct.clone());
        this.assign(share, conjunct, used);
    }
    this.assign_updates();
    this.assign_signals();
    this.shares.sort_by_key(|share| (share.role, share.slots.first().copied()));
    this.shares
}

impl Partition<'_> {
    fn find(&self, role: Role, slots: &[SlotId]) -> Option<usize> {
        let Some(first) = slots.first() else { return Some(0) };
        let fits = |share: &Share| share.role == role && share.covers(slots);
        self.followers[first.index()].iter().copied().find(|share| fits(&self.shares[*share]))
    }

    fn add(&mut self, role: Role, slots: Vec<SlotId>) -> usize {
        slots.iter().for_each(|slot| self.followers[slot.index()].push(self.shares.len()));
        self.shares.push(Share::new(role, slots));
        self.shares.len() - 1
    }

    /// Where a quantified guard makes one instance of a variable wait for another, that is
    /// coordination, and the instances are left alike. Gives the slots for the coordinator.
    fn rivalry(&self, event: &Event, guard: &Conjunct) -> Option<Vec<SlotId>> {
        let ([read], true) = (&guard.reads[..], guard.is_instance) else { return None };
        let slots = &self.rules.slots;
        let array = &slots[read.index()].array;
        let written = event.updates.iter().map(|update| update.slot);
        let own = written.filter(|slot| slots[slot.index()].array == *array).exactly_one().ok()?;
        let is_apart = own != *read && self.find(Role::Variable, &[own, *read]).is_none();
        let is_paired = slots.iter().filter(|slot| slot.array == *array).count() <= MOST_PAIRED;
        is_apart.then(|| if is_paired { vec![own.min(*read), own.max(*read)] } else { vec![*read] })
    }

    fn assign(&mut self, share: usize, conjunct: &Conjunct, used: Use) {
        let share = &mut self.shares[share];
        match used {
            Use::Guard(event) => share.duties.entry(event).or_default().guards.push(conjunct.term),
            Use::Check(event) => share.duties.entry(event).or_default().checks.push(conjunct.term),
            Use::Invariant => share.invariants.push(conjunct.term),
        }
    }

    fn assign_updates(&mut self) {
        for (index, event) in self.rules.events.iter().enumerate() {
            for share in self.shares.iter_mut().filter(|_| event.cause == Cause::Start) {
                let checks = event.checks.iter().map(|check| check.term).collect();
                share.duties.insert(index, Duty { checks, ..Duty::default() });
            }
            for update in &event.updates {
                for share in &self.followers[update.slot.index()] {
                    let Share { slots, duties, .. } = &mut self.shares[*share];
                    let position = slots.iter().position(|slot| *slot == update.slot);
                    duties
                        .entry(index)
                        .or_default()
                        .updates
                        .extend(position.zip(Some(update.term)));
                }
            }
        }
    }

    /// The events with one label can go unmarked if every combination of what the processes do
    /// in them is one of them. Otherwise each has a way of its own.
    fn assign_signals(&mut self) {
        let mut involved = vec![Vec::new(); self.rules.events.len()];
        for (index, share) in self.shares.iter().enumerate() {
            share.duties.keys().for_each(|event| involved[*event].push(index));
        }
        let mut by_label = IndexMap::<_, Vec<usize>>::new();
        for (index, event) in self.rules.events.iter().enumerate() {
            by_label.entry((event.cause, &event.label)).or_default().push(index);
        }
        for ((cause, label), events) in by_label {
            let takers = |events: &[usize]| {
                events
                    .iter()
                    .flat_map(|event| &involved[*event])
                    .copied()
                    .sorted()
                    .dedup()
                    .collect_vec()
            };
            let (shares, idle) = (takers(&events), Duty::default());
            let duty =
                |share: usize, event: &usize| self.shares[share].duties.get(event).unwrap_or(&idle);
            let options =
                |share: &usize| events.iter().map(|it| duty(*share, it)).unique().count() as f64;
            let combination = |event| shares.iter().map(|it| duty(*it, event)).collect_vec();
            let is_plain = events.len() == 1
                || shares.iter().map(options).product::<f64>()
                    == events.iter().map(combination).unique().count() as f64;
            for (way, events) in events.chunks(if is_plain { events.len() } else { 1 }).enumerate()
            {
                let signal =
                    Signal { cause, label: label.clone(), way: (!is_plain).then_some(way) };
                let mut shares = takers(events);
                if shares.iter().all(|share| self.shares[*share].role != Role::Variable) {
                    shares.push(0);
                }
                for share in shares {
                    self.shares[share].signals.push((signal.clone(), events.to_vec()));
                }
            }
        }
    }
}
