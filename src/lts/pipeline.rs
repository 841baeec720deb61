//! Expands blocks of states on several threads, and hands them back in the order they were sent.

use std::collections::VecDeque;
use std::num::NonZero;
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

use super::recent::{Candidates, Recent};
use super::{Expander, Steps, TransitionSystem};

/// A search that is over sooner than this is not worth a thread.
const ALONE_FOR: Duration = Duration::from_millis(2);
/// Expanders evaluate users' recursive functions.
const STACK_BYTES: usize = 256 << 20;

/// Consecutive states and their steps.
#[derive(Default)]
pub(super) struct Block {
    /// The number of the first state.
    pub first: usize,
    pub states: Vec<u64>,
    pub steps: Steps,
    /// Filled unless the search needs the number of every target.
    pub candidates: Option<Candidates>,
    /// For each state, whether it has a step of any kind.
    pub active: Vec<bool>,
    /// For each label, whether it has occurred in any use of this block.
    pub fired: Vec<bool>,
}

/// What one thread expands blocks with. It meets them in the order in which they were sent.
struct Worker<'s> {
    system: &'s dyn TransitionSystem,
    expander: Box<dyn Expander + 's>,
    recent: Recent,
}

impl<'s> Worker<'s> {
    fn new(system: &'s dyn TransitionSystem) -> Self {
        Self { system, expander: system.expander(), recent: Recent::default() }
    }

    fn work(&mut self, (mut block, reply): Job) {
        block.expand(self);
        reply.send(block).ok();
    }
}

impl Block {
    fn expand(&mut self, Worker { system, expander, recent }: &mut Worker) {
        self.steps.clear();
        expander.expand(&self.states, &mut self.steps);
        if let Some(candidates) = &mut self.candidates {
            recent.sift(&self.steps.targets, system.width(), candidates);
        }
        self.active.clear();
        self.active.resize(self.states.len() / system.width(), false);
        self.fired.resize(system.labels().count(), false);
        let (active, fired) = (&mut self.active[..], &mut self.fired[..]);
        let moves = self.steps.moves.iter().map(|step| (step.source, step.label));
        let incidents = self.steps.incidents.iter().map(|step| (step.source, step.label));
        moves.chain(incidents).for_each(|(source, label)| {
            active[source as usize] = true;
            fired[label.index()] = true;
        });
    }
}

type Job = (Block, Sender<Block>);

enum Pending {
    Here(Block),
    Away(Receiver<Block>),
}

pub(super) struct Pipeline<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    worker: Worker<'env>,
    pending: VecDeque<Pending>,
    jobs: (Sender<Job>, Receiver<Job>),
    threads: Option<NonZero<usize>>,
    helpers: usize,
    started: Instant,
}

impl<'scope, 'env> Pipeline<'scope, 'env> {
    pub fn new(
        scope: &'scope Scope<'scope, 'env>,
        system: &'env dyn TransitionSystem,
        threads: Option<NonZero<usize>>,
    ) -> Self {
        let (worker, pending, started) = (Worker::new(system), VecDeque::new(), Instant::now());
        Self { scope, worker, pending, jobs: unbounded(), threads, helpers: 0, started }
    }

    pub fn pending(&self) -> usize {
        self.pending.len()
    }

    pub fn send(&mut self, block: Block) {
        if self.pending.len() > self.helpers && self.started.elapsed() > ALONE_FOR {
            self.add_helper();
        }
        if self.helpers == 0 || self.pending.is_empty() {
            return self.pending.push_back(Pending::Here(block));
        }
        let (reply, result) = bounded(1);
        self.jobs.0.send((block, reply)).ok();
        self.pending.push_back(Pending::Away(result));
    }

    /// The oldest block, expanded. While waiting for it, this thread expands later ones.
    pub fn receive(&mut self) -> Option<Block> {
        match self.pending.pop_front()? {
            Pending::Here(mut block) => {
                block.expand(&mut self.worker);
                Some(block)
            }
            Pending::Away(result) => {
                while result.is_empty()
                    && let Ok(job) = self.jobs.1.try_recv()
                {
                    self.worker.work(job);
                }
                // This fails only if a helper panicked, which the scope passes on.
                result.recv().ok()
            }
        }
    }

    fn add_helper(&mut self) {
        let cores = || thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN);
        if self.helpers + 1 >= self.threads.get_or_insert_with(cores).get() {
            return;
        }
        let (system, jobs) = (self.worker.system, self.jobs.1.clone());
        let helper =
            thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(self.scope, move || {
                let mut worker = Worker::new(system);
                jobs.iter().for_each(|job| worker.work(job));
            });
        self.helpers += usize::from(helper.is_ok());
    }
}

impl Drop for Pipeline<'_, '_> {
    fn drop(&mut self) {
        self.jobs.1.try_iter().for_each(drop);
    }
}
