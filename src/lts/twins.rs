//! Each fast algorithm against a naive one, on seeded random systems.

use std::collections::BTreeSet;

use itertools::{Itertools, iproduct};

use super::*;

/// A linear congruential generator, so that a failure repeats.
pub(crate) struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    pub fn graph(&mut self, most_states: usize, names: &[&str]) -> Graph {
        let (states, labels) = (1 + self.below(most_states), Labels::default());
        let edges = (0..self.below(3 * states)).map(|_| {
            let label = labels.intern(&Label::parse(names[self.below(names.len())]));
            (self.below(states) as StateId, Edge { label, target: self.below(states) as StateId })
        });
        Graph::from_edges(states, edges.collect(), &labels).reachable_from(0)
    }
}

type States = BTreeSet<StateId>;

fn after(graph: &Graph, states: &States, label: &Label) -> States {
    let edges = states.iter().flat_map(|&state| graph.edges(state));
    edges.filter(|edge| graph.label(edge.label) == label).map(|edge| edge.target).collect()
}

fn silently(graph: &Graph, states: States) -> States {
    graph.states().fold(states, |states, _| &states | &after(graph, &states, &Label::parse("tau")))
}

/// The greatest bisimulation, straight from its definition.
fn bisimilar(graphs: [&Graph; 2], equivalence: Equivalence) -> BTreeSet<[StateId; 2]> {
    let mut related: BTreeSet<_> =
        iproduct!(graphs[0].states(), graphs[1].states()).map(Into::into).collect();
    loop {
        let answers = |pair: [StateId; 2], side: usize| {
            let (this, other, here) =
                (graphs[side], graphs[1 - side], States::from([pair[1 - side]]));
            let holds = |a, b| related.contains(&if side == 0 { [a, b] } else { [b, a] });
            this.edges(pair[side]).iter().all(|edge| {
                let mut before = silently(other, here.clone());
                match equivalence {
                    Equivalence::Strong => before = here.clone(),
                    Equivalence::Branching => before.retain(|&state| holds(pair[side], state)),
                    _ => {}
                }
                let mut targets = after(other, &before, this.label(edge.label));
                if edge.label == LabelId::TAU && equivalence != Equivalence::Strong {
                    targets.extend(&here);
                }
                if equivalence == Equivalence::Weak {
                    targets = silently(other, targets);
                }
                targets.iter().any(|&target| holds(edge.target, target))
            })
        };
        let kept: BTreeSet<_> =
            related.iter().copied().filter(|&it| answers(it, 0) && answers(it, 1)).collect();
        if kept == related {
            return related;
        }
        related = kept;
    }
}

fn follows(graph: &Graph, trace: &[Label], weakly: bool) -> bool {
    let close = |states| if weakly { silently(graph, states) } else { states };
    !trace
        .iter()
        .fold(close([0].into()), |states, label| close(after(graph, &states, label)))
        .is_empty()
}

fn words(names: &[&str], longest: usize) -> Vec<Vec<Label>> {
    let letters = || names.iter().map(|name| Label::parse(name)).collect_vec();
    (1..=longest)
        .flat_map(|length| vec![letters(); length].into_iter().multi_cartesian_product())
        .collect()
}

const BISIMULATIONS: [Equivalence; 3] =
    [Equivalence::Strong, Equivalence::Branching, Equivalence::Weak];

#[test]
fn minimisation_keeps_behaviour_and_leaves_no_two_states_alike() {
    let (mut dice, limits) = (Dice(1), Limits::default());
    for (_, equivalence) in iproduct!(0..400, BISIMULATIONS) {
        let graph = dice.graph(10, &["tau", "tau", "a", "b"]);
        let small = graph.minimise(equivalence, &mut Watch::new(&limits)).unwrap();
        assert!(
            bisimilar([&graph, &small], equivalence).contains(&[0, 0]),
            "{equivalence:?} {graph:?}"
        );
        assert_eq!(
            bisimilar([&small, &small], equivalence).len(),
            small.len(),
            "{equivalence:?} {graph:?}"
        );
    }
}

#[test]
fn determinisation_keeps_the_traces() {
    let (mut dice, limits, words) = (Dice(2), Limits::default(), words(&["a", "b"], 4));
    for _ in 0..100 {
        let graph = dice.graph(6, &["tau", "a", "b"]);
        let process = Process::new(
            String::new(),
            None,
            graph.determinise(&mut Watch::new(&limits)).unwrap(),
            vec![],
        );
        assert!(process.is_deterministic());
        assert!(
            words.iter().all(|it| follows(&graph, it, true) == follows(&process.graph, it, false))
        );
    }
}

#[test]
fn comparison_agrees_with_the_definitions_and_gives_a_shortest_trace() {
    let (mut dice, limits) = (Dice(3), Limits::default());
    for (_, equivalence) in iproduct!(0..200, BISIMULATIONS.into_iter().chain([Equivalence::Trace]))
    {
        let graphs = [(); 2].map(|()| dice.graph(3, &["tau", "a", "a", "b"]));
        let difference =
            compare(&graphs[0], &graphs[1], equivalence, &mut Watch::new(&limits)).unwrap();
        if equivalence != Equivalence::Trace {
            assert_eq!(
                difference.is_none(),
                bisimilar(graphs.each_ref(), equivalence).contains(&[0, 0])
            );
        }
        let weakly = equivalence != Equivalence::Strong;
        let can = |word: &[Label]| graphs.each_ref().map(|graph| follows(graph, word, weakly));
        let words = words(&["tau", "a", "b"][usize::from(weakly)..], 4);
        let shortest = words.iter().find(|word| can(word)[0] != can(word)[1]).map(Vec::len);
        let found = difference.filter(|difference| difference.reason == Reason::LastStep);
        assert_eq!(found.as_ref().map(|it| it.trace.len()).filter(|&length| length <= 4), shortest);
        assert!(
            found.is_none_or(|it| can(&it.trace) == [it.side == Side::Old, it.side == Side::New])
        );
    }
}

#[test]
fn composition_and_hiding_agree_with_a_product_of_tuples() {
    let (mut dice, hidden) = (Dice(4), ["a", "c"].map(Label::parse));
    for _ in 0..300 {
        let processes = [["a", "b", "tau"], ["b", "c", "a"], ["c", "d", "tau"]]
            .map(|names| Process::new(String::new(), None, dice.graph(4, &names), vec![]));
        let (mut tuples, mut edges) = (indexmap::IndexSet::from([vec![0; 3]]), Vec::new());
        let (labels, mut source) = (Labels::default(), 0);
        while let Some(tuple) = tuples.get_index(source).cloned() {
            // A visible action is one step of all who have it; `tau` is a step of one process alone.
            for (name, mover) in iproduct!(["a", "b", "c", "d", "tau"], 0..3) {
                let label = Label::parse(name);
                let moves = |index: usize| {
                    processes[index].alphabet.contains(&label) || name == "tau" && index == mover
                };
                let choices = (0..3).map(|index| match moves(index) {
                    true => after(&processes[index].graph, &[tuple[index]].into(), &label)
                        .into_iter()
                        .collect(),
                    false => vec![tuple[index]],
                });
                let shown =
                    if hidden.contains(&label) { LabelId::TAU } else { labels.intern(&label) };
                for target in choices.multi_cartesian_product().filter(|_| moves(mover)) {
                    let target = tuples.insert_full(target).0 as StateId;
                    edges.push((source as StateId, Edge { label: shown, target }));
                }
            }
            source += 1;
        }
        let naive = Graph::from_edges(tuples.len(), edges, &labels);
        let hiding = Some(Hiding::These(hidden.iter().cloned().collect()));
        let network =
            Network { processes: processes.into(), priority: None, hiding, renaming: None };
        let goal = Goal { graph: true, ..Goal::default() };
        let found =
            explore(&Composition::new(&network, Conventions::default()), goal, &Limits::default());
        assert_eq!(found.counts, naive.counts());
        let difference = compare(
            &naive,
            &found.graph.unwrap(),
            Equivalence::Strong,
            &mut Watch::new(&Limits::default()),
        );
        assert_eq!(difference, Ok(None));
    }
}

#[test]
fn a_search_is_the_same_at_any_thread_count_even_at_a_limit() {
    let (labels, mut dice) = (Labels::default(), Dice(5));
    let edges = (0..90_000)
        .map(|it| (it / 3, Edge { label: LabelId::TAU, target: dice.below(30_000) as StateId }));
    let system = Explicit::new(Graph::from_edges(30_000, edges.collect(), &labels));
    for max_states in [None, Some(20_000)] {
        let [one, four] = [1, 4].map(|threads| {
            let limits =
                Limits { max_states, threads: threads.try_into().ok(), ..Limits::default() };
            explore(&system, Goal { graph: true, ..Goal::default() }, &limits)
        });
        assert_eq!(one.limit, max_states.map(Limit::States));
        assert_eq!(one.counts, one.graph.as_ref().unwrap().counts());
        assert_eq!((one.counts, one.path_to(19_999)), (four.counts, four.path_to(19_999)));
        assert!(one.graph == four.graph);
    }
}
