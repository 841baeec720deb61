//! Terms as circuits. A number is a few wires and a constant offset, so adding a constant is free.

use std::rc::Rc;

use itertools::Itertools;

use super::circuit::{Circuit, Wire};
use super::packing::Packing;
use crate::ground::{Op, Term, Terms};

/// `offset` plus the unsigned number that the bits spell, least first.
#[derive(Clone)]
struct Number {
    bits: Rc<[Wire]>,
    offset: i64,
}

pub struct Blaster<'b> {
    pub circuit: Circuit,
    terms: &'b Terms,
    packing: &'b Packing,
    numbers: Vec<Option<Number>>,
}

/// The bits needed for the numbers from 0 to this.
pub fn width_of(greatest: i64) -> usize {
    (i64::BITS - greatest.max(0).leading_zeros()) as usize
}

fn bit(bits: &[Wire], position: usize) -> Wire {
    bits.get(position).copied().unwrap_or(Wire::FALSE)
}

fn constant(value: i64, width: usize) -> Vec<Wire> {
    (0..width).map(|position| Wire::of(value >> position.min(63) & 1 == 1)).collect()
}

impl<'b> Blaster<'b> {
    /// The inputs of the circuit are the bits of a packed state.
    pub fn new(terms: &'b Terms, packing: &'b Packing) -> Self {
        Self {
            circuit: Circuit::new(64 * packing.width()),
            terms,
            packing,
            numbers: vec![None; terms.count()],
        }
    }

    pub fn truth(&mut self, term: Term) -> Wire {
        self.bits(term, 0, 1)[0]
    }

    /// The low bits of the term's distance from an offset, in two's complement.
    pub fn bits(&mut self, term: Term, offset: i64, width: usize) -> Vec<Wire> {
        let number = self.number(term);
        self.add(&number.bits, &constant(number.offset - offset, width), width)
    }

    fn number(&mut self, term: Term) -> Number {
        if let Some(known) = &self.numbers[term.index()] {
            return known.clone();
        }
        let number = stacker::maybe_grow(1 << 18, 1 << 24, || self.build(term));
        self.numbers[term.index()] = Some(number.clone());
        number
    }

    fn build(&mut self, term: Term) -> Number {
        let terms = self.terms;
        let (low, high) = terms.range(term);
        let width = width_of(high - low);
        let bits = match *terms.op(term) {
            Op::Const(..) | Op::Input(_) => Vec::new(),
            Op::Slot(slot) => self.packing.field(slot).bits().map(Wire::input).collect(),
            Op::Not(operand) => vec![!self.truth(operand)],
            Op::And(ref operands) | Op::Or(ref operands) => {
                let is_any = matches!(terms.op(term), Op::Or(_));
                let wires = operands
                    .iter()
                    .map(|operand| self.truth(*operand).negated_if(is_any))
                    .collect_vec();
                vec![self.circuit.all(wires).negated_if(is_any)]
            }
            Op::Equal(a, b) => vec![self.equal(a, b)],
            Op::Less(a, b) => {
                let (a, b) = self.aligned(a, b);
                vec![self.less(&a, &b)]
            }
            Op::Add(..) => return self.sum(term),
            Op::Subtract(a, b) => {
                let (a, b) = (self.number(a), self.number(b));
                let negated = b.bits.iter().map(|wire| !*wire).collect_vec();
                let offset = a.offset - b.offset - ((1 << negated.len()) - 1);
                return Number {
                    bits: self.add(&a.bits, &negated, width_of(high - offset)).into(),
                    offset,
                };
            }
            Op::Multiply(a, b) => {
                let (a, b) = (self.bits(a, 0, width), self.bits(b, 0, width));
                (0..width).fold(constant(-low, width), |total, shift| {
                    let partial =
                        a[..width - shift].iter().map(|wire| self.circuit.and(*wire, b[shift]));
                    let partial =
                        std::iter::repeat_n(Wire::FALSE, shift).chain(partial).collect_vec();
                    self.add(&total, &partial, width)
                })
            }
            Op::Quotient(a, b) | Op::Remainder(a, b) => {
                let result = self.divide(a, b, matches!(terms.op(term), Op::Quotient(..)), width);
                self.add(&result, &constant(-low, width), width)
            }
            Op::If(condition, then, otherwise) => {
                let (condition, then, otherwise) = (
                    self.truth(condition),
                    self.bits(then, low, width),
                    self.bits(otherwise, low, width),
                );
                self.choose(condition, &then, &otherwise)
            }
            Op::Select(index, ref options) => {
                let last = self.bits(options[options.len() - 1].1, low, width);
                options[..options.len() - 1].iter().fold(last.clone(), |chosen, (key, option)| {
                    let (is_key, option) =
                        (self.is_constant(index, (*key).into()), self.bits(*option, low, width));
                    // At most one key matches, so the differences from the last option add up.
                    let each =
                        itertools::izip!(chosen, option, &last).map(|(chosen, option, last)| {
                            let difference = self.circuit.xor(option, *last);
                            self.circuit.and_xor(is_key, difference, chosen)
                        });
                    each.collect()
                })
            }
        };
        Number { bits: bits.into(), offset: low }
    }

    /// Adds in a balanced tree, which keeps the adders narrow and lets sums that differ in one
    /// place share the rest.
    fn sum(&mut self, term: Term) -> Number {
        let (mut pending, mut addends) = (vec![term], Vec::new());
        while let Some(next) = pending.pop() {
            match *self.terms.op(next) {
                Op::Add(a, b) if self.numbers[next.index()].is_none() => pending.extend([b, a]),
                _ => addends.push((self.number(next), self.terms.range(next).1)),
            }
        }
        let add = |(a, a_high): (Number, i64), (b, b_high): (Number, i64)| {
            let (offset, high) = (a.offset + b.offset, a_high + b_high);
            (
                Number { bits: self.add(&a.bits, &b.bits, width_of(high - offset)).into(), offset },
                high,
            )
        };
        addends
            .into_iter()
            .tree_reduce(add)
            .map_or(Number { bits: [].into(), offset: 0 }, |(total, _)| total)
    }

    fn add(&mut self, a: &[Wire], b: &[Wire], width: usize) -> Vec<Wire> {
        self.add_with(a, b, Wire::FALSE, width)
    }

    fn add_with(&mut self, a: &[Wire], b: &[Wire], mut carry: Wire, width: usize) -> Vec<Wire> {
        let digit = |position| {
            let (sum, onward) = self.circuit.full_add(bit(a, position), bit(b, position), carry);
            carry = onward;
            sum
        };
        (0..width).map(digit).collect()
    }

    fn choose(&mut self, condition: Wire, then: &[Wire], otherwise: &[Wire]) -> Vec<Wire> {
        then.iter()
            .zip(otherwise)
            .map(|(then, otherwise)| self.circuit.choose(condition, *then, *otherwise))
            .collect()
    }

    /// Both as unsigned numbers of one width, from one offset.
    fn aligned(&mut self, a: Term, b: Term) -> (Vec<Wire>, Vec<Wire>) {
        let offset = self.number(a).offset.min(self.number(b).offset);
        let width = width_of(self.terms.range(a).1.max(self.terms.range(b).1) - offset);
        (self.bits(a, offset, width), self.bits(b, offset, width))
    }

    fn less(&mut self, a: &[Wire], b: &[Wire]) -> Wire {
        a.iter()
            .zip(b)
            .fold(Wire::FALSE, |is_less, (a, b)| self.circuit.full_add(!*a, *b, is_less).1)
    }

    fn is_constant(&mut self, term: Term, value: i64) -> Wire {
        let number = self.number(term);
        let wanted = value - number.offset;
        if wanted >> number.bits.len() != 0 {
            return Wire::FALSE;
        }
        // Neighbouring values share their high bits.
        self.circuit.all(
            number
                .bits
                .iter()
                .enumerate()
                .rev()
                .map(|(position, wire)| wire.negated_if(wanted >> position & 1 == 0)),
        )
    }

    fn equal(&mut self, a: Term, b: Term) -> Wire {
        if let Some(value) = self.terms.as_constant(b) {
            return self.is_constant(a, value.into());
        }
        let (a, b) = self.aligned(a, b);
        let agreements = a.iter().zip(&b).map(|(a, b)| !self.circuit.xor(*a, *b)).collect_vec();
        self.circuit.all(agreements)
    }

    fn negated_if(&mut self, condition: Wire, bits: &[Wire], width: usize) -> Vec<Wire> {
        let flipped = (0..width)
            .map(|position| self.circuit.xor(bit(bits, position), condition))
            .collect_vec();
        self.add_with(&flipped, &[], condition, width)
    }

    /// Whether it is negative, and its absolute value.
    fn magnitude(&mut self, term: Term) -> (Wire, Vec<Wire>) {
        let (low, high) = self.terms.range(term);
        let width = width_of(high.max(-low));
        let bits = self.bits(term, 0, width + 1);
        let sign = if low >= 0 { Wire::FALSE } else { bits[width] };
        (sign, self.negated_if(sign, &bits, width))
    }

    /// Long division, in two's complement.
    fn divide(&mut self, a: Term, b: Term, wants_quotient: bool, width: usize) -> Vec<Wire> {
        let ((a_sign, dividend), (b_sign, mut divisor)) = (self.magnitude(a), self.magnitude(b));
        divisor.push(Wire::FALSE);
        let complement = divisor.iter().map(|wire| !*wire).collect_vec();
        let (mut quotient, mut rest) = (Vec::new(), vec![Wire::FALSE; divisor.len()]);
        for digit in dividend.into_iter().rev() {
            rest.pop();
            rest.insert(0, digit);
            let (is_short, reduced) = (
                self.less(&rest, &divisor),
                self.add_with(&rest, &complement, Wire::TRUE, rest.len()),
            );
            rest = self.choose(is_short, &rest, &reduced);
            quotient.insert(0, !is_short);
        }
        let sign = if wants_quotient { self.circuit.xor(a_sign, b_sign) } else { a_sign };
        self.negated_if(sign, if wants_quotient { &quotient } else { &rest }, width)
    }
}
