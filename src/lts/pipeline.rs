//! Expands blocks of states on several threads, and hands them back in the order they were sent.

use std::collections::VecDeque;
use std::num::NonZero;
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

use super::recent::{Candidates, Recent};
use super::{Expander, LabelId, Steps, TransitionSystem};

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
    /// The labels of its steps that its thread has not met before.
    pub fired: Vec<LabelId>,
}

/// What one thread expands blocks with. It meets them in the order in which they were sent.
struct Worker<'s> {
    system: &'s dyn TransitionSystem,
    expander: Box<dyn Expander + 's>,
    recent: Recent,
    /// For each label, whether this thread has met it.
    fired: Vec<bool>,
}

impl<'s> Worker<'s> {
    fn new(system: &'s dyn TransitionSystem) -> Self {
        Self { system, expander: system.expander(), recent: Recent::default(), fired: Vec::new() }
    }

    fn work(&mut self, (mut block, reply): Job) {
        block.expand(self);
        reply.send(block).ok();
    }
}

impl Block {
    fn expand(&mut self, Worker { system, expander, recent, fired }: &mut Worker) {
        self.steps.clear();
        expander.expand(&self.states, &mut self.steps);
        if let Some(candidates) = &mut self.candidates {
            recent.sift(&self.steps.targets, system.width(), candidates);
        }
        self.active.clear();
        self.active.resize(self.states.len() / system.width(), false);
        self.fired.clear();
        fired.resize(system.labels().count(), false);
        let (active, fired) = (&mut self.active[..], &mut fired[..]);
        let mut note = |source: u32, label: LabelId| {
            active[source as usize] = true;
            if !fired[label.index()] {
                fired[label.index()] = true;
                self.fired.push(label);
            }
        };
        self.steps.moves.iter().for_each(|step| note(step.source, step.label));
        self.steps.incidents.iter().for_each(|step| note(step.source, step.label));
    }
}

type Job = (Block, Sender<Block>);

enum Pending {
    /// It gets its buffers only when its turn comes, so that they are those still in the cache.
    Here(usize, Vec<u64>),
    Away(Receiver<Block>),
}

pub(super) struct Pipeline<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    worker: Worker<'env>,
    pending: VecDeque<Pending>,
    spare: Vec<Block>,
    /// Whether blocks have candidates.
    sifts: bool,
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
        sifts: bool,
    ) -> Self {
        let (worker, pending, started) = (Worker::new(system), VecDeque::new(), Instant::now());
        Self {
            scope,
            worker,
            pending,
            spare: Vec::new(),
            sifts,
            jobs: unbounded(),
            threads,
            helpers: 0,
            started,
        }
    }

    pub fn pending(&self) -> usize {
        self.pending.len()
    }

    /// `first` is the number of the first of the states.
    pub fn send(&mut self, first: usize, states: &[u64]) {
        if self.pending.len() > self.helpers && self.started.elapsed() > ALONE_FOR {
            self.add_helper();
        }
        if self.helpers == 0 || self.pending.is_empty() {
            return self.pending.push_back(Pending::Here(first, states.to_vec()));
        }
        let ((reply, result), block) = (bounded(1), self.block(first, states.to_vec()));
        self.jobs.0.send((block, reply)).ok();
        self.pending.push_back(Pending::Away(result));
    }

    pub fn recycle(&mut self, block: Block) {
        self.spare.push(block);
    }

    fn block(&mut self, first: usize, states: Vec<u64>) -> Block {
        let new = || Block { candidates: self.sifts.then(Candidates::default), ..Block::default() };
        Block { first, states, ..self.spare.pop().unwrap_or_else(new) }
    }

    /// The oldest block, expanded. While waiting for it, this thread expands later ones.
    pub fn receive(&mut self) -> Option<Block> {
        match self.pending.pop_front()? {
            Pending::Here(first, states) => {
                let mut block = self.block(first, states);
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
