//! Lists a domain: all of it where that is possible, and otherwise its default values.

use itertools::Itertools;

use super::domain::{Domain, Extent};
use crate::eval::evaluator::Evaluator;
use crate::eval::operator::{self, MAX_ELEMENTS};
use crate::eval::stop::Evaluated;
use crate::model::{BinaryOp, Division, RecordId, Relations, Type, Value};

/// How many values of a compound type stand for all of them in a choice.
const SAMPLE: usize = 32;

/// The most compound values that are listed completely.
const MOST_COMPOUND: usize = 1 << 18;

/// In a sample, a part with more values than this is sampled too.
const MOST_IN_SAMPLED_PART: usize = 64;

/// How much longer than they must be the sequences in a sample get.
const SAMPLE_LENGTHS: usize = 2;

/// How far a listing goes where it cannot be complete.
#[derive(Clone, Debug)]
pub struct Window {
    /// The integers to take where a domain has no end of its own.
    integers: (i64, i64),
    /// How many integers to take where the domain lies beyond those.
    run: i64,
    /// A domain of up to this size is listed completely.
    complete_up_to: usize,
    sample: usize,
    /// How many more times a recursive type may be unfolded.
    unfoldings: u32,
    /// Set when something was left out.
    pub is_partial: bool,
}

impl Window {
    /// The defaults for a choice.
    pub fn choice(integers: (i64, i64)) -> Window {
        let width = usize::try_from(integers.1.saturating_sub(integers.0)).unwrap_or(usize::MAX);
        let complete_up_to = width.saturating_add(1).clamp(100_000, MAX_ELEMENTS);
        Window {
            integers,
            run: 4,
            complete_up_to,
            sample: SAMPLE,
            unfoldings: 2,
            is_partial: false,
        }
    }

    /// Takes nothing from a domain that lies beyond the default integers.
    pub fn confine(&mut self) {
        self.run = 0;
    }

    /// Wide enough to find most witnesses, and small enough for this many unknowns together.
    pub fn witness(unknowns: usize) -> Window {
        let run = [2_000, 2_000, 48, 12].get(unknowns).copied().unwrap_or(4);
        let sample = SAMPLE.max(run as usize);
        Window { run, sample, complete_up_to: MAX_ELEMENTS, ..Window::choice((-run, run)) }
    }

    pub fn covers(&self, domain: &Domain) -> bool {
        let is_scalar = matches!(domain.untyped(), Domain::Values(_) | Domain::Numbers { .. });
        domain.size()
            <= if is_scalar { self.complete_up_to } else { self.complete_up_to.min(MOST_COMPOUND) }
                as f64
    }

    fn cut(&mut self, values: impl Iterator<Item = Value>, room: usize) -> Vec<Value> {
        let mut values = values.take(room.saturating_add(1)).collect_vec();
        self.is_partial |= values.len() > room;
        values.truncate(room);
        values
    }

    fn numbers(&mut self, low: Option<i64>, high: Option<i64>, whole: bool) -> Vec<Value> {
        self.is_partial = true;
        let (default_low, default_high) = self.integers;
        // An end that is too far away to list counts as none.
        let far = self.complete_up_to as i64;
        let near_low = low.filter(|low| *low > default_low.saturating_sub(far));
        let near_high = high.filter(|high| {
            near_low.map_or(*high < default_high.saturating_add(far), |low| {
                high.saturating_sub(low) < far
            })
        });
        let (first, last) = match (near_low, near_high) {
            (Some(low), Some(high)) => (low, high),
            (Some(low), None) if low > default_high => (low, low.saturating_add(self.run - 1)),
            (Some(low), None) => (low, default_high),
            (None, Some(high)) if high < default_low => (high.saturating_sub(self.run - 1), high),
            (None, Some(high)) => (default_low, high),
            (None, None) => self.integers,
        };
        let inside = first.max(low.unwrap_or(i64::MIN))..=last.min(high.unwrap_or(i64::MAX));
        let mut numbers = inside
            .take(MAX_ELEMENTS)
            .sorted_by_key(|n| n.unsigned_abs())
            .map(Value::Int)
            .collect_vec();
        // Both ends of a range of reals may be excluded.
        if !whole && last.saturating_sub(first) == 1 {
            let twice = Value::Int(first.saturating_add(last));
            numbers.extend(operator::binary(
                BinaryOp::Divide(Division::Exact),
                &twice,
                &Value::Int(2),
            ));
        }
        numbers
    }
}

impl Evaluator<'_> {
    /// All the values, if that is possible.
    pub(in crate::eval) fn list_whole(&mut self, domain: &Domain) -> Evaluated<Option<Vec<Value>>> {
        let mut window = Window::witness(1);
        if !window.covers(domain) {
            return Ok(None);
        }
        let values = self.list(domain, &mut window)?;
        Ok((!window.is_partial).then_some(values))
    }

    pub(in crate::eval) fn list(
        &mut self,
        domain: &Domain,
        window: &mut Window,
    ) -> Evaluated<Vec<Value>> {
        let is_compound = !matches!(
            domain,
            Domain::Values(_) | Domain::Numbers { .. } | Domain::Either(_) | Domain::Typed(..)
        );
        let (reach, is_covered) = (window.complete_up_to, window.covers(domain));
        if is_compound && !is_covered {
            window.complete_up_to = reach.min(MOST_IN_SAMPLED_PART);
        }
        let listed =
            self.list_up_to(domain, window, if is_covered { usize::MAX } else { window.sample });
        window.complete_up_to = reach;
        let work = listed.iter().flatten().map(|value| 1 + value.parts().len()).sum();
        self.charge(if is_compound { work } else { 1 }, self.model.span).and(listed)
    }

    fn list_up_to(
        &mut self,
        domain: &Domain,
        window: &mut Window,
        room: usize,
    ) -> Evaluated<Vec<Value>> {
        Ok(match domain {
            Domain::Values(values) => values.to_vec(),
            Domain::Numbers { low: Some(low), high: Some(high), .. } if room == usize::MAX => {
                (*low..=*high).map(Value::Int).collect()
            }
            Domain::Numbers { low, high, whole } => window.numbers(*low, *high, *whole),
            Domain::All => window.numbers(None, None, true),
            Domain::Either(members) => {
                let lists: Vec<_> =
                    members.iter().map(|member| self.list(member, window)).try_collect()?;
                lists.into_iter().flatten().unique().collect()
            }
            Domain::Typed(ty, inner) => self.list_typed(ty, inner, window, room == usize::MAX)?,
            _ if domain.is_empty() => Vec::new(),
            Domain::Tuples(record, parts) => self.list_tuples(*record, parts, window, room)?,
            Domain::Sets { must, may, extent } => {
                self.list_sets(must, may, *extent, window, room)?
            }
            Domain::Relations { keys, values, kind, is_map } => {
                let relations = self.list_relations(keys, values, *kind, window, room)?;
                let as_map = |set| {
                    if let (true, Value::Set(pairs)) = (*is_map, &set) {
                        Value::Map(pairs.clone())
                    } else {
                        set
                    }
                };
                relations.into_iter().map(as_map).collect()
            }
            Domain::Sequences { element, extent: (least, most) } => {
                let longest = if room == usize::MAX {
                    *most
                } else {
                    least.saturating_add(SAMPLE_LENGTHS).min(*most)
                };
                window.is_partial |= longest < *most || *least > MAX_ELEMENTS;
                let elements = if longest == 0 { Vec::new() } else { self.list(element, window)? };
                let lengths = *least..=longest.min(MAX_ELEMENTS);
                let all = lengths.flat_map(|length| words(&elements, length));
                window.cut(all.map(|items| Value::Seq(items.into())), room)
            }
        })
    }

    /// A value with as few parts as the domain allows.
    pub(in crate::eval) fn least(&mut self, domain: &Domain) -> Option<Value> {
        let none = || Vec::new().into();
        let plain = match domain {
            Domain::Sets { must, extent: (0, _), .. } => Some(Value::Set(must.clone())),
            Domain::Sequences { extent: (0, _), .. } => Some(Value::Seq(none())),
            Domain::Relations { kind, is_map, .. } if !kind.total => {
                Some(if *is_map { Value::Map(none()) } else { Value::Set(none()) })
            }
            Domain::Either(members) => members
                .iter()
                .sorted_by_key(|member| member.size().is_infinite())
                .find_map(|member| self.least(member)),
            Domain::Typed(ty, inner) if !matches!(**inner, Domain::All) => {
                self.least(inner).filter(|value| self.has_type(value, ty).unwrap_or(false))
            }
            Domain::Tuples(record, parts) => {
                let parts = parts.iter().map(|part| self.least(part)).collect::<Option<_>>()?;
                self.assemble(*record, parts).ok()?
            }
            _ => None,
        };
        plain.or_else(|| {
            self.list(domain, &mut Window::choice(self.universe.integers)).ok()?.into_iter().next()
        })
    }

    fn list_typed(
        &mut self,
        ty: &Type,
        inner: &Domain,
        window: &mut Window,
        fits: bool,
    ) -> Evaluated<Vec<Value>> {
        if let Type::Carrier(carrier) = ty
            && let Some(it) = self.model.representations.get(carrier)
        {
            window.is_partial = true;
            return Ok(it.samples.iter().filter(|value| inner.contains(value)).cloned().collect());
        }
        if !fits && let Some(defaults) = self.default_values(ty)? {
            let allowed = self.filter(defaults, |this, value| {
                Ok(inner.contains(value) && this.has_type(value, ty)?)
            })?;
            if !allowed.is_empty() || matches!(inner, Domain::All) {
                window.is_partial = true;
                return Ok(allowed);
            }
        }
        let values = match inner {
            // A recursive type, met again inside itself.
            Domain::All => {
                window.is_partial = true;
                let Some(fewer) = window.unfoldings.checked_sub(1) else { return Ok(Vec::new()) };
                let unfolded = self.type_domain(ty, false);
                self.list(&unfolded, &mut Window { unfoldings: fewer, ..window.clone() })?
            }
            _ => self.list(inner, window)?,
        };
        self.filter(values, |this, value| Ok(this.has_type(value, ty).unwrap_or(false)))
    }

    fn list_tuples(
        &mut self,
        record: Option<RecordId>,
        parts: &[Domain],
        window: &mut Window,
        room: usize,
    ) -> Evaluated<Vec<Value>> {
        let mut lists: Vec<Vec<Value>> =
            parts.iter().map(|part| self.list(part, window)).try_collect()?;
        // Shortening the longest list keeps some variety in every part.
        while lists.iter().map(|list| list.len() as f64).product::<f64>() > room as f64
            && let Some(longest) = lists.iter_mut().max_by_key(|list| list.len())
        {
            longest.truncate((longest.len() - 1).min(room));
            window.is_partial = true;
        }
        let mut tuples = Vec::new();
        for parts in lists.into_iter().multi_cartesian_product() {
            tuples.extend(self.assemble(record, parts)?);
        }
        Ok(tuples)
    }

    /// A tuple, or a record if its invariant allows.
    pub(super) fn assemble(
        &mut self,
        record: Option<RecordId>,
        parts: Vec<Value>,
    ) -> Evaluated<Option<Value>> {
        use crate::eval::stop::Stop;
        match record.map(|record| self.make_record(record, parts.clone(), true)) {
            None => Ok(Some(Value::Tuple(parts.into()))),
            Some(Err(Stop::Fault(_))) => Ok(None),
            Some(made) => made.map(Some),
        }
    }

    fn list_sets(
        &mut self,
        must: &[Value],
        may: &Domain,
        extent: Extent,
        window: &mut Window,
        room: usize,
    ) -> Evaluated<Vec<Value>> {
        let (least, most) =
            (extent.0.saturating_sub(must.len()), extent.1.saturating_sub(must.len()));
        let mut others = if most == 0 { Vec::new() } else { self.list(may, window)? };
        others.retain(|element| !operator::contains(must, element));
        let subsets =
            (least..=most.min(others.len())).flat_map(|size| others.iter().combinations(size));
        let sets = subsets.map(|chosen| Value::set(must.iter().chain(chosen).cloned().collect()));
        Ok(window.cut(sets, room))
    }

    fn list_relations(
        &mut self,
        keys: &Domain,
        values: &Domain,
        kind: Relations,
        window: &mut Window,
        room: usize,
    ) -> Evaluated<Vec<Value>> {
        if !kind.functional {
            let pairs = Domain::pairs(keys.clone(), values.clone());
            return self.list_sets(&[], &pairs, super::domain::ANY_EXTENT, window, room);
        }
        let keys = self.list(keys, window)?;
        let values = if keys.is_empty() { Vec::new() } else { self.list(values, window)? };
        let sizes = if kind.total { keys.len() } else { 0 }..=keys.len();
        let domains = sizes.flat_map(|size| keys.iter().combinations(size));
        let functions = domains.flat_map(|domain| {
            let images: Box<dyn Iterator<Item = Vec<Value>>> = match kind.injective {
                true => Box::new(values.iter().cloned().permutations(domain.len())),
                false => Box::new(words(&values, domain.len())),
            };
            images.map(move |image| {
                Value::set(
                    domain
                        .iter()
                        .zip(image)
                        .map(|(&key, value)| Value::pair(key.clone(), value))
                        .collect(),
                )
            })
        });
        Ok(window.cut(functions, room))
    }
}

fn words(letters: &[Value], length: usize) -> impl Iterator<Item = Vec<Value>> {
    std::iter::repeat_n(letters.iter().cloned(), length).multi_cartesian_product()
}
