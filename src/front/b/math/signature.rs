//! The type of each operator.

use super::syntax::Op;
use super::types::{Ty, Unifier};
use crate::model::{BinaryOp as B, UnaryOp as U};

/// The types of an operator's operands and of its result.
pub fn signature(op: Op, count: usize, unifier: &mut Unifier) -> (Vec<Ty>, Ty) {
    use Ty::{Int, Predicate};
    let [a, b, c, d] = &[(); 4].map(|()| unifier.fresh());
    let same = |ty: Ty| (vec![ty.clone(); count], ty);
    let test = |ty: Ty| (vec![ty; count], Predicate);
    match op {
        Op::And | Op::Or | Op::Equivalent | Op::Truth(_) => same(Predicate),
        Op::Unary(U::Not) | Op::Binary(B::Implies) => same(Predicate),
        Op::Binary(B::Equal | B::NotEqual) => test(a.clone()),
        Op::Binary(B::Less | B::LessEqual | B::Greater | B::GreaterEqual) => test(Int),
        Op::Binary(B::In | B::NotIn) => (vec![a.clone(), a.set()], Predicate),
        Op::Binary(B::Subset | B::ProperSubset) | Op::NotSubset | Op::NotProperSubset => {
            test(a.set())
        }
        Op::Partition | Op::Unary(U::IsFinite) => test(a.set()),
        Op::Boolean(_) | Op::Bool => (vec![Predicate; count], Ty::Bool),
        Op::Booleans => (vec![], Ty::Bool.set()),
        Op::Strings => (vec![], Ty::String.set()),
        Op::Typed => (vec![a.clone(), a.set()], a.clone()),
        // Inference narrows these three once it knows more of their operands.
        Op::Minus => same(a.clone()),
        Op::Times => (vec![a.clone(), b.clone()], c.clone()),
        Op::If => (vec![Predicate, a.clone(), a.clone()], a.clone()),

        Op::Integers(_) | Op::Implementable(_) | Op::Binary(B::Interval) => {
            (vec![Int; count], Int.set())
        }
        Op::Step(_) => (vec![], Int.relation(&Int)),
        Op::Unary(U::Card) => (vec![a.set()], Int),
        Op::Unary(U::Min | U::Max) => (vec![Int.set()], Int),

        Op::Pair => (vec![a.clone(), b.clone()], a.pair(b)),
        Op::Set => (vec![a.clone(); count], a.set()),
        Op::Binary(B::Union | B::Intersection | B::Difference) => same(a.set()),
        Op::Unary(U::UnionAll | U::IntersectAll) => (vec![a.set().set()], a.set()),
        Op::Unary(U::PowerSet | U::PowerSet1) | Op::FiniteSubsets { .. } => {
            (vec![a.set()], a.set().set())
        }
        Op::Binary(B::CartesianProduct) => (vec![a.set(), b.set()], a.relation(b)),
        Op::Binary(B::Relations(_)) => (vec![a.set(), b.set()], a.relation(b).set()),

        Op::Apply => (vec![a.relation(b), a.clone()], b.clone()),
        Op::Binary(B::Image) => (vec![a.relation(b), a.set()], b.set()),
        Op::Unary(U::Domain) => (vec![a.relation(b)], a.set()),
        Op::Unary(U::Range) => (vec![a.relation(b)], b.set()),
        Op::Unary(U::Inverse) => (vec![a.relation(b)], b.relation(a)),
        Op::Unary(U::Identity) | Op::Identity => (vec![a.set(); count], a.relation(a)),
        Op::Unary(U::TransitiveClosure) | Op::ReflexiveClosure => same(a.relation(a)),
        Op::Binary(B::Iterate) => (vec![a.relation(a), Int], a.relation(a)),
        Op::Project(side) => (vec![a.set(), b.set()], a.pair(b).relation([a, b][side])),
        Op::Binary(B::DomainRestrict | B::DomainSubtract) => {
            (vec![a.set(), a.relation(b)], a.relation(b))
        }
        Op::Binary(B::RangeRestrict | B::RangeSubtract) => {
            (vec![a.relation(b), b.set()], a.relation(b))
        }
        Op::Binary(B::Override) => same(a.relation(b)),
        Op::Binary(B::Compose) => (vec![a.relation(b), b.relation(c)], a.relation(c)),
        Op::BackwardCompose => (vec![b.relation(c), a.relation(b)], a.relation(c)),
        Op::Binary(B::DirectProduct) => {
            (vec![a.relation(b), a.relation(c)], a.relation(&b.pair(c)))
        }
        Op::Binary(B::ParallelProduct) => {
            (vec![a.relation(b), c.relation(d)], a.pair(c).relation(&b.pair(d)))
        }
        Op::ToFunction => (vec![a.relation(b)], a.relation(&b.set())),
        Op::ToRelation => (vec![a.relation(&b.set())], a.relation(b)),

        Op::Seq => (vec![a.clone(); count], a.sequence()),
        Op::Sequences { .. } | Op::Permutations => (vec![a.set()], a.sequence().set()),
        Op::Unary(U::Length) => (vec![a.sequence()], Int),
        Op::Unary(U::Head) | Op::Last => (vec![a.sequence()], a.clone()),
        Op::Unary(U::Tail | U::Reverse) | Op::Front | Op::Binary(B::Concat) => same(a.sequence()),
        Op::Unary(U::ConcatAll) => (vec![a.sequence().sequence()], a.sequence()),
        Op::Prepend => (vec![a.clone(), a.sequence()], a.sequence()),
        Op::Append => (vec![a.sequence(), a.clone()], a.sequence()),
        Op::Take | Op::Drop => (vec![a.sequence(), Int], a.sequence()),

        // What remains of the model's operators in B is arithmetic.
        Op::Unary(_) | Op::Binary(_) => same(Int),
    }
}
