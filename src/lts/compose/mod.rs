//! Parallel composition, on the fly. A state packs each process's own state into a few bits.
//!
//! Each action has one leader, the process that offers it most rarely. Expanding a state runs
//! through the offers of the leaders, and asks the other participants by table look-up.

mod expand;

use itertools::Itertools;

use super::components::Groups;
use super::process::END;
use super::{
    ERROR, Edge, Expander, Fault, FaultKind, Graph, Hiding, Label, LabelId, Labels, Outcome,
    Prefixes, Process, Renaming, StateId, Steps, TransitionSystem,
};

/// The most entries of all the look-up tables together. Past it, edges are searched.
const TABLE_BUDGET: usize = 1 << 24;
/// A table entry: the process refuses the action.
const REFUSED: u32 = u32::MAX;
/// A table entry: the process has a choice, or goes to ERROR.
const INTRICATE: u32 = u32::MAX - 1;

#[derive(Clone, Debug, Default)]
pub struct Network {
    pub processes: Vec<Process>,
    pub priority: Option<Priority>,
    /// Applied last.
    pub hiding: Option<Hiding>,
    /// Applied in place of hiding, and gives each action one name.
    pub renaming: Option<Renaming>,
}

#[derive(Clone, Debug)]
pub enum Priority {
    /// These actions pre-empt all others, and `tau`.
    High(Prefixes),
    /// All other actions, and `tau`, pre-empt these.
    Low(Prefixes),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Conventions {
    /// `initialise` and `finished` have their reserved meanings, as `beyondBound` always does.
    pub reserved: bool,
    /// The result will be a process in another composition, so every mark stays an edge.
    pub inner: bool,
}

impl Conventions {
    /// Whether a label only marks a state, and so escapes hiding and priority.
    pub fn is_mark(self, label: &Label) -> bool {
        label.ends_with(LabelId::BEYOND_BOUND)
            || self.reserved && (label.ends_with(LabelId::FINISHED) || label.is_initialisation())
    }
}

pub struct Composition {
    labels: Labels,
    conventions: Conventions,
    width: usize,
    /// Those that are used of the last word.
    bits: u32,
    /// Whether different actions may be shown as one.
    renames: bool,
    members: Vec<Member>,
    /// By label, before hiding.
    actions: Vec<Action>,
    partners: Vec<Partner>,
    tables: Vec<u32>,
    /// The leaders of each rank: urgent actions, the other actions, and marks.
    ranks: [Vec<Leader>; 3],
    ending: Option<Ending>,
    /// The labels that end in `finished`, where that is reserved.
    finishers: Vec<LabelId>,
    /// The labels of the processes, as in `p1:LIGHT`.
    instances: Vec<Label>,
    pub assumptions: Vec<String>,
    pub is_abstract: bool,
    pub underlying: Option<Box<Composition>>,
}

/// Where a process keeps its state.
#[derive(Clone, Copy, Default)]
struct Field {
    word: u32,
    shift: u32,
    mask: u32,
}

impl Field {
    #[inline(always)]
    fn read(self, state: &[u64]) -> StateId {
        (state[if state.len() == 1 { 0 } else { self.word as usize }] >> self.shift) as u32
            & self.mask
    }

    #[inline(always)]
    fn flip(self, state: &mut [u64], bits: u32) {
        state[if state.len() == 1 { 0 } else { self.word as usize }] ^=
            u64::from(bits) << self.shift;
    }
}

struct Member {
    field: Field,
    /// Its labels are those of the composition.
    graph: Graph,
    end: Option<StateId>,
    fault: Fault,
}

#[derive(Clone, Copy)]
struct Action {
    shown: LabelId,
    rank: usize,
    leader: Option<usize>,
    partners: (u32, u32),
}

#[derive(Clone, Copy)]
struct Partner {
    field: Field,
    member: u32,
    /// Where its table starts. Each entry has the bits of its state that the action flips.
    table: Option<u32>,
}

struct Leader {
    field: Field,
    member: usize,
    offers: Groups<Offer>,
}

/// An edge of a leader.
#[derive(Clone, Copy, Default)]
struct Offer {
    label: u32,
    shown: u32,
    /// The bits of the leader's state that it flips, or `INTRICATE`.
    flips: u32,
    partners: (u32, u32),
}

/// As in LTSA, a state is END if nothing can happen and every process that has an END is there.
/// All such states are one. There is no END if some action belongs only to processes that have none.
struct Ending {
    mask: Vec<u64>,
    value: Vec<u64>,
    /// The state that stands for them, where there can be several.
    merged: Option<Vec<u64>>,
}

#[derive(Default)]
struct Layout {
    word: u32,
    used: u32,
}

impl Layout {
    fn field(&mut self, values: usize) -> Field {
        let bits = values.next_power_of_two().ilog2();
        if self.used + bits > u64::BITS {
            *self = Layout { word: self.word + 1, used: 0 };
        }
        self.used += bits;
        let shift = (self.used - bits) % u64::BITS;
        Field { word: self.word, shift, mask: ((1u64 << bits) - 1) as u32 }
    }
}

impl Network {
    /// The actions of all the processes, sorted.
    pub fn alphabet(&self) -> Vec<Label> {
        self.processes.iter().flat_map(|it| &it.alphabet).sorted().dedup().cloned().collect()
    }
}

impl Composition {
    pub fn new(network: &Network, conventions: Conventions) -> Self {
        let alphabet = network.alphabet();
        let labels: Labels = alphabet.iter().chain(conventions.inner.then_some(&*END)).collect();
        let mut layout = Layout::default();
        let mut participants = vec![Vec::new(); labels.count()];
        let mut members = Vec::new();
        for (index, process) in network.processes.iter().enumerate() {
            for label in &process.alphabet {
                participants[labels.intern(label).index()].push(index);
            }
            members.push(Member::new(process, &labels, &mut layout));
        }
        let can_end = |member: &usize| members[*member].end.is_some();
        let all_can_stop = participants.iter().all(|it| it.is_empty() || it.iter().any(can_end));
        let ending = all_can_stop.then(|| Ending::new(&members, &mut layout)).flatten();
        let instances = network.processes.iter().filter_map(|process| process.instance.clone());
        let mut composition = Self {
            labels,
            conventions,
            width: layout.word as usize + 1,
            bits: layout.used,
            renames: network.renaming.is_some(),
            members,
            actions: Vec::new(),
            partners: Vec::new(),
            tables: Vec::new(),
            ranks: Default::default(),
            ending,
            finishers: Vec::new(),
            instances: instances.sorted().dedup().collect(),
            assumptions: Vec::new(),
            is_abstract: false,
            underlying: None,
        };
        composition.add_actions(network, &participants);
        composition.add_leaders();
        composition
    }

    fn add_actions(&mut self, network: &Network, participants: &[Vec<usize>]) {
        let edge_counts = self.members.iter().map(|member| {
            let edges = member.graph.states().flat_map(|state| member.graph.edges(state));
            edges.counts_by(|edge| edge.label)
        });
        let edge_counts = edge_counts.collect_vec();
        for (id, participants) in (0..).map(LabelId).zip(participants) {
            let rarity = |&member: &usize| {
                let edges = edge_counts[member].get(&id).copied().unwrap_or(0);
                (edges << 20) / self.members[member].graph.len()
            };
            let leader = participants.iter().copied().min_by_key(rarity);
            let first = self.partners.len() as u32;
            for &member in participants.iter().filter(|&&member| Some(member) != leader) {
                self.add_partner(member, id);
            }
            let label = self.labels.get(id);
            let is_mark = self.conventions.is_mark(&label);
            if is_mark && label.ends_with(LabelId::FINISHED) && leader.is_some() {
                self.finishers.push(id);
            }
            let rank = match &network.priority {
                _ if is_mark && !label.is_initialisation() => 2,
                Some(Priority::High(high)) => usize::from(!is_mark && !high.covers(&label)),
                Some(Priority::Low(low)) => usize::from(!is_mark && low.covers(&label)),
                None => 0,
            };
            let is_hidden = !is_mark && network.hiding.as_ref().is_some_and(|it| it.hides(&label));
            let renamed = network.renaming.as_ref().and_then(|it| it.apply(&label).pop());
            let shown = renamed.map_or(id, |label| self.labels.intern(&label));
            let shown = if is_hidden { LabelId::TAU } else { shown };
            let partners = (first, self.partners.len() as u32);
            self.actions.push(Action { shown, rank, leader, partners });
        }
    }

    fn add_partner(&mut self, member: usize, label: LabelId) {
        let Member { field, graph, .. } = &self.members[member];
        let fits = self.tables.len() + graph.len() <= TABLE_BUDGET;
        let table = fits.then_some(self.tables.len() as u32);
        if fits {
            self.tables.extend(graph.states().map(|state| match graph.edges_by(state, label) {
                [] => REFUSED,
                [edge] if edge.target != ERROR => state ^ edge.target,
                _ => INTRICATE,
            }));
        }
        self.partners.push(Partner { field: *field, member: member as u32, table });
    }

    fn add_leaders(&mut self) {
        for (rank, leaders) in self.ranks.iter_mut().enumerate() {
            for (member, Member { field, graph, .. }) in self.members.iter().enumerate() {
                let actions = &self.actions;
                let offers = graph.states().flat_map(|state| {
                    let alike = graph.edges(state).chunk_by(|a, b| a.label == b.label);
                    alike.filter_map(move |edges| {
                        let Edge { label, target } = edges[0];
                        let action = actions[label.index()];
                        let is_plain = edges.len() == 1 && target != ERROR;
                        let flips = if is_plain { state ^ target } else { INTRICATE };
                        let offer = Offer {
                            label: label.0,
                            shown: action.shown.0,
                            flips,
                            partners: action.partners,
                        };
                        let leads = action.leader.is_none_or(|leader| leader == member);
                        (leads && action.rank == rank).then_some((state, offer))
                    })
                });
                if offers.clone().next().is_some() {
                    leaders.push(Leader {
                        field: *field,
                        member,
                        offers: Groups::new(graph.len(), offers),
                    });
                }
            }
        }
    }
}

impl Member {
    fn new(process: &Process, labels: &Labels, layout: &mut Layout) -> Self {
        let ids = process.graph.labels().iter().map(|label| labels.find(label)).collect_vec();
        let end = process.graph.states().find(|&state| process.is_end(state));
        let mut graph = Graph::default();
        for state in process.graph.states() {
            for edge in process.steps(state, end) {
                ids[edge.label.index()]
                    .iter()
                    .for_each(|&label| graph.push_edge(Edge { label, ..edge }));
            }
            graph.end_state();
        }
        let name = Some(process.name.as_str().into());
        let fault = Fault { kind: FaultKind::Error, name, span: process.span };
        Self { field: layout.field(graph.len()), graph, end, fault }
    }
}

impl Ending {
    fn new(members: &[Member], layout: &mut Layout) -> Option<Self> {
        members.iter().find(|member| member.end.is_some())?;
        let flag = members.iter().any(|member| member.end.is_none()).then(|| layout.field(2));
        let empty = vec![0; layout.word as usize + 1];
        let (mut mask, mut value) = (empty.clone(), empty);
        for (field, end) in members.iter().filter_map(|member| Some((member.field, member.end?))) {
            field.flip(&mut mask, field.mask);
            field.flip(&mut value, end);
        }
        let merged = flag.map(|flag| {
            let mut merged = value.clone();
            flag.flip(&mut merged, 1);
            merged
        });
        Some(Self { mask, value, merged })
    }

    fn is_reached(&self, state: &[u64]) -> bool {
        state.iter().zip(&self.mask).map(|(word, mask)| word & mask).eq(self.value.iter().copied())
    }
}

impl TransitionSystem for Composition {
    fn width(&self) -> usize {
        self.width
    }

    fn bits(&self) -> u32 {
        self.bits
    }

    fn labels(&self) -> &Labels {
        &self.labels
    }

    fn start(&self, steps: &mut Steps) {
        let origin = vec![0; self.width];
        if self.conventions.reserved && !self.conventions.inner {
            let mut first = Steps::default();
            self.expander().expand(&origin, &mut first);
            let initialises = |label| self.labels.get(label).is_initialisation();
            for (step, target) in first.iter(self.width).filter(|(step, _)| initialises(step.label))
            {
                steps.push(0, step.label, target);
            }
            steps.incidents.extend(first.incidents.into_iter().filter(|it| initialises(it.label)));
        }
        if steps.moves.is_empty() && steps.incidents.iter().all(|it| it.outcome == Outcome::Cut) {
            steps.push(0, LabelId::INITIALISE, &origin);
        }
    }

    fn expander(&self) -> Box<dyn Expander + '_> {
        Box::new(self)
    }

    fn is_finite(&self) -> bool {
        true
    }

    fn is_final(&self, state: &[u64]) -> bool {
        !self.conventions.inner && (self.is_end(state) || self.is_finished(state))
    }

    fn assumptions(&self) -> Vec<String> {
        self.assumptions.clone()
    }

    fn is_abstract(&self) -> bool {
        self.is_abstract
    }

    fn underlying(&self) -> Option<&dyn TransitionSystem> {
        self.underlying.as_deref().map(|system| system as &dyn TransitionSystem)
    }

    fn instance(&self, label: &Label) -> Option<Label> {
        if self.instances.is_empty() {
            return label.0.get(1).map(|&argument| Label([argument].into_iter().collect()));
        }
        label.prefixes().find(|prefix| self.instances.binary_search(prefix).is_ok())
    }
}
