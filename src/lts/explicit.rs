//! A graph as a system that can be searched.

use super::{
    ERROR, Edge, Expander, Fault, FaultKind, Graph, LabelId, Labels, Outcome, StateId, Steps,
    TransitionSystem,
};

pub struct Explicit {
    graph: Graph,
    labels: Labels,
    /// What the graph is known to rest on.
    pub assumptions: Vec<String>,
}

impl Explicit {
    pub fn new(graph: Graph) -> Self {
        Self { labels: graph.labels().iter().collect(), graph, assumptions: Vec::new() }
    }

    fn add_steps(&self, source: u32, state: StateId, steps: &mut Steps) {
        for Edge { label, target } in self.graph.steps(state) {
            if target == ERROR {
                let fault = Fault { kind: FaultKind::Error, name: None, span: None };
                steps.push_incident(source, label, Outcome::Fault(fault));
            } else {
                steps.push(source, label, &[target.into()]);
            }
        }
        if self.graph.is_cut(state) {
            steps.push_incident(source, LabelId::BEYOND_BOUND, Outcome::Cut);
        }
    }
}

impl TransitionSystem for Explicit {
    fn width(&self) -> usize {
        1
    }

    fn labels(&self) -> &Labels {
        &self.labels
    }

    fn start(&self, steps: &mut Steps) {
        if self.graph.rooted {
            self.add_steps(0, 0, steps);
        } else {
            steps.push(0, LabelId::INITIALISE, &[0]);
        }
    }

    fn expander(&self) -> Box<dyn Expander + '_> {
        Box::new(self)
    }

    fn assumptions(&self) -> Vec<String> {
        self.assumptions.clone()
    }

    fn is_finite(&self) -> bool {
        true
    }

    fn is_final(&self, state: &[u64]) -> bool {
        self.graph.is_final(state[0] as StateId)
    }
}

impl Expander for &Explicit {
    fn expand(&mut self, states: &[u64], steps: &mut Steps) {
        for (source, &state) in (0..).zip(states) {
            self.add_steps(source, state as StateId, steps);
        }
    }
}
