//! Boolean circuits of one kind of gate, so that running them needs no dispatch.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

/// The output of a gate or an input, or its negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Wire(u32);

/// `(a ∧ b) ⊕ c`, where `c` is never negated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Gate {
    pub a: Wire,
    pub b: Wire,
    pub c: Wire,
}

/// Node 0 is false, then come the inputs, and then the gates, each after its operands.
pub struct Circuit {
    inputs: usize,
    gates: IndexSet<Gate, FxBuildHasher>,
}

impl Wire {
    pub const FALSE: Wire = Wire(0);
    pub const TRUE: Wire = Wire(1);

    pub fn of(truth: bool) -> Wire {
        Wire(truth.into())
    }

    pub fn input(index: usize) -> Wire {
        Wire((index as u32 + 1) << 1)
    }

    #[inline]
    pub fn node(self) -> usize {
        (self.0 >> 1) as usize
    }

    #[inline]
    pub fn is_negated(self) -> bool {
        self.0 & 1 == 1
    }

    pub fn negated_if(self, negated: bool) -> Wire {
        Wire(self.0 ^ u32::from(negated))
    }

    /// The same polarity, of another node.
    pub fn moved_to(self, node: usize) -> Wire {
        Wire((node as u32) << 1).negated_if(self.is_negated())
    }

    fn plain(self) -> Wire {
        Wire(self.0 & !1)
    }
}

impl std::ops::Not for Wire {
    type Output = Wire;

    fn not(self) -> Wire {
        self.negated_if(true)
    }
}

impl Circuit {
    pub fn new(inputs: usize) -> Self {
        Self { inputs, gates: IndexSet::default() }
    }

    pub fn first_gate(&self) -> usize {
        self.inputs + 1
    }

    pub fn nodes(&self) -> usize {
        self.first_gate() + self.gates.len()
    }

    pub fn gate(&self, node: usize) -> Option<Gate> {
        self.gates.get_index(node.checked_sub(self.first_gate())?).copied()
    }

    fn add(&mut self, a: Wire, b: Wire, c: Wire) -> Wire {
        let (index, _) = self.gates.insert_full(Gate { a: a.min(b), b: a.max(b), c: c.plain() });
        c.moved_to(self.first_gate() + index)
    }

    pub fn and_xor(&mut self, a: Wire, b: Wire, c: Wire) -> Wire {
        match (a, b) {
            (Wire::FALSE, _) | (_, Wire::FALSE) => c,
            _ if a == !b => c,
            (Wire::TRUE, other) | (other, Wire::TRUE) => self.xor(other, c),
            _ if a == b => self.xor(a, c),
            _ => self.add(a, b, c),
        }
    }

    pub fn xor(&mut self, a: Wire, b: Wire) -> Wire {
        let negated = a.is_negated() != b.is_negated();
        match (a.plain().min(b.plain()), a.plain().max(b.plain())) {
            (first, second) if first == second => Wire::of(negated),
            (Wire::FALSE, other) => other.negated_if(negated),
            (first, second) => self.add(Wire::TRUE, first, second).negated_if(negated),
        }
    }

    pub fn and(&mut self, a: Wire, b: Wire) -> Wire {
        self.and_xor(a, b, Wire::FALSE)
    }

    pub fn or(&mut self, a: Wire, b: Wire) -> Wire {
        !self.and(!a, !b)
    }

    pub fn all(&mut self, wires: impl IntoIterator<Item = Wire>) -> Wire {
        wires.into_iter().fold(Wire::TRUE, |all, wire| self.and(all, wire))
    }

    pub fn choose(&mut self, condition: Wire, then: Wire, otherwise: Wire) -> Wire {
        match (then, otherwise) {
            (Wire::TRUE, _) => self.or(condition, otherwise),
            (Wire::FALSE, _) => self.and(!condition, otherwise),
            _ => {
                let difference = self.xor(then, otherwise);
                self.and_xor(condition, difference, otherwise)
            }
        }
    }

    /// The sum and the carry.
    pub fn full_add(&mut self, a: Wire, b: Wire, carry: Wire) -> (Wire, Wire) {
        let mut wires = [a, b, carry];
        wires.sort_unstable();
        let [a, b, c] = wires;
        let differ = self.xor(b, c);
        let onward = match a {
            Wire::FALSE => self.and(b, c),
            Wire::TRUE => self.or(b, c),
            _ => self.choose(differ, a, b),
        };
        (self.xor(differ, a), onward)
    }
}
