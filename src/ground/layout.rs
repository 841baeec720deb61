//! Where each variable lies among the slots. Each value has exactly one encoding.

use itertools::Itertools;

use super::SlotId;
use super::facts::Facts;
use super::shape::{Form, Shape};
use super::symbolic::{Class, Symbolic};
use super::term::{Kind, Op, Term, Terms};
use crate::model::{Arena, Model, RecordId, Value, VarId};

/// One scalar of the state. The slots that share an `array` differ only in their `keys`, and have
/// the same kind and range.
#[derive(Clone, Debug)]
pub struct Slot {
    pub variable: VarId,
    /// The variable's name and the fields below it, with dots: `tasks.status`.
    pub array: String,
    /// The elements, keys and positions on the way down, outermost first.
    pub keys: Vec<Value>,
    pub part: Part,
    pub kind: Kind,
    pub low: i32,
    pub high: i32,
    pub term: Term,
}

/// What a slot says about the value at its place. A slot below an absent key, a position past the
/// length, or an alternative that is not taken, holds its `low`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part {
    Value,
    /// Whether the last key is an element of the set.
    Member,
    /// Whether the last key is in the domain of the map.
    Defined,
    Length,
    /// Which alternative of a union it is.
    Tag,
}

#[derive(Clone, Debug, PartialEq)]
enum Place {
    Fixed(Value),
    Scalar(SlotId),
    Tuple(Option<RecordId>, Vec<Place>),
    /// Elements, and for a function its values. An entry without a slot is always present.
    Set {
        entries: Vec<(Value, Option<SlotId>, Option<Place>)>,
        is_map: bool,
        is_function: bool,
    },
    Seq {
        length: Box<Place>,
        items: Vec<Place>,
    },
    Union(SlotId, Vec<(Class, Place)>),
}

#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub slots: Arena<Slot>,
    /// The constants that differ between valuations, and then the variables of the machine.
    places: Vec<(VarId, Place)>,
}

struct Builder<'b> {
    model: &'b Model,
    terms: &'b mut Terms,
    slots: Arena<Slot>,
    variable: VarId,
    keys: Vec<Value>,
}

/// The result of storing a symbolic value.
pub(super) struct Stored<'s> {
    pub terms: &'s mut Terms,
    pub facts: &'s mut Facts,
    pub updates: Vec<(SlotId, Term)>,
    /// The conditions under which the value fits.
    pub fits: Vec<Term>,
}

impl Layout {
    pub(super) fn new(model: &Model, terms: &mut Terms, shapes: &[(VarId, Shape)]) -> Layout {
        let mut layout = Layout::default();
        for (variable, shape) in shapes {
            let mut builder = Builder {
                model,
                terms,
                slots: layout.slots,
                variable: *variable,
                keys: Vec::new(),
            };
            layout.places.push((*variable, builder.place(shape, &model.variables[*variable].name)));
            layout.slots = builder.slots;
        }
        layout
    }

    /// What is laid out: the constants that differ between valuations, and then the variables.
    pub fn variables(&self) -> impl Iterator<Item = VarId> {
        self.places.iter().map(|(variable, _)| *variable)
    }

    /// Whether two layouts hold the same states.
    pub fn is_same(&self, terms: &Terms, other: &Layout, other_terms: &Terms) -> bool {
        let extent = |terms: &Terms, slot: &Slot| {
            let codes = match slot.kind {
                Kind::Atom => terms.values(slot.term, usize::MAX).unwrap_or_default(),
                _ => vec![slot.low, slot.high],
            };
            codes.into_iter().map(|code| terms.value(slot.kind, code)).sorted().collect_vec()
        };
        let own = self.slots.values().map(|slot| extent(terms, slot));
        self.places == other.places
            && own.eq(other.slots.values().map(|slot| extent(other_terms, slot)))
    }

    /// The value of each of [`Layout::variables`] in a state.
    pub fn decode(&self, terms: &Terms, state: &[i32]) -> Vec<Value> {
        self.places.iter().map(|(_, place)| self.read(terms, place, state)).collect()
    }

    /// The state that has a value for each of [`Layout::variables`], if they fit.
    pub fn encode(&self, terms: &Terms, values: &[Value]) -> Option<Vec<i32>> {
        let mut state = self.slots.values().map(|slot| slot.low).collect_vec();
        for ((_, place), value) in self.places.iter().zip(values) {
            self.write(terms, place, value, &mut state)?;
        }
        Some(state)
    }

    fn read(&self, terms: &Terms, place: &Place, state: &[i32]) -> Value {
        let read = |place| self.read(terms, place, state);
        match place {
            Place::Fixed(value) => value.clone(),
            Place::Scalar(slot) => terms.value(self.slots[*slot].kind, state[slot.index()]),
            Place::Tuple(None, parts) => Value::Tuple(parts.iter().map(read).collect()),
            Place::Tuple(Some(record), fields) => {
                Value::Record(*record, fields.iter().map(read).collect())
            }
            Place::Set { entries, is_map, .. } => {
                let present = entries
                    .iter()
                    .filter(|(_, slot, _)| slot.is_none_or(|slot| state[slot.index()] != 0));
                let items = present.map(|(key, _, value)| {
                    value
                        .as_ref()
                        .map_or(key.clone(), |value| Value::pair(key.clone(), read(value)))
                });
                if *is_map { Value::Map(items.collect()) } else { Value::Set(items.collect()) }
            }
            Place::Seq { length, items } => {
                let length =
                    if let Value::Int(length) = read(length) { length as usize } else { 0 };
                Value::Seq(items.iter().take(length).map(read).collect())
            }
            Place::Union(tag, alternatives) => read(&alternatives[state[tag.index()] as usize].1),
        }
    }

    fn write(&self, terms: &Terms, place: &Place, value: &Value, state: &mut [i32]) -> Option<()> {
        let mut write_all = |places: &[Place]| {
            places
                .iter()
                .zip(value.parts())
                .try_for_each(|(place, part)| self.write(terms, place, part, state))
        };
        match (place, Class::of(value)) {
            (Place::Fixed(only), _) => (only == value).then_some(()),
            (Place::Scalar(id), _) => {
                let (slot, (kind, scalar)) = (&self.slots[*id], terms.find_scalar(value)?);
                state[id.index()] = scalar;
                (kind == slot.kind && terms.can_be(slot.term, scalar)).then_some(())
            }
            (Place::Tuple(record, parts), class) if class == Class::Tuple(*record, parts.len()) => {
                write_all(parts)
            }
            (Place::Seq { length, items }, Class::Seq) => {
                write_all(items)?;
                self.write(terms, length, &Value::Int(value.parts().len() as i64), state)
            }
            (Place::Set { entries, is_map, is_function }, class)
                if class == if *is_map { Class::Map } else { Class::Set } =>
            {
                let mut rest = value.parts().iter().peekable();
                for (key, slot, inner) in entries {
                    let key_of = |item: &&Value| {
                        if *is_function { item.parts().first() == Some(key) } else { *item == key }
                    };
                    match (rest.next_if(key_of), slot) {
                        (None, None) => return None,
                        (None, Some(_)) => {}
                        (Some(item), _) => {
                            slot.iter().for_each(|slot| state[slot.index()] = 1);
                            inner.iter().try_for_each(|inner| {
                                self.write(terms, inner, item.parts().last()?, state)
                            })?;
                        }
                    }
                }
                rest.next().is_none().then_some(())
            }
            (Place::Union(tag, alternatives), class) => {
                let (index, (_, place)) =
                    alternatives.iter().find_position(|(other, _)| *other == class)?;
                state[tag.index()] = index as i32;
                self.write(terms, place, value, state)
            }
            _ => None,
        }
    }

    /// Each variable as a value over the slots.
    pub(super) fn symbols(&self, terms: &mut Terms) -> Vec<(VarId, Symbolic)> {
        self.places.iter().map(|(variable, place)| (*variable, self.symbol(terms, place))).collect()
    }

    fn symbol(&self, terms: &mut Terms, place: &Place) -> Symbolic {
        match place {
            Place::Fixed(value) => Symbolic::Const(value.clone()),
            Place::Scalar(slot) => Symbolic::Scalar(self.slots[*slot].term),
            Place::Tuple(record, parts) => Symbolic::tuple(
                *record,
                parts.iter().map(|part| self.symbol(terms, part)).collect(),
            ),
            Place::Set { entries, is_map, .. } => {
                let entries = entries.iter().map(|(key, slot, value)| {
                    let key = Symbolic::Const(key.clone());
                    let element = value.as_ref().map_or(key.clone(), |value| {
                        Symbolic::pair(key, self.symbol(terms, value))
                    });
                    (slot.map_or(Term::TRUE, |slot| self.slots[slot].term), element)
                });
                let entries = entries.collect();
                terms.set(entries, *is_map)
            }
            Place::Seq { length, items } => {
                let (length, items) = (
                    self.symbol(terms, length),
                    items.iter().map(|item| self.symbol(terms, item)).collect(),
                );
                let length = terms.term(&length);
                terms.seq(length, items)
            }
            Place::Union(tag, alternatives) => {
                let each = alternatives.iter().zip(0..).map(|((_, place), index)| {
                    (terms.among(self.slots[*tag].term, &[index]), self.symbol(terms, place))
                });
                Symbolic::Union(each.collect())
            }
        }
    }

    pub(super) fn store(&self, variable: VarId, value: &Symbolic, stored: &mut Stored) {
        for (_, place) in self.places.iter().filter(|(other, _)| *other == variable) {
            self.store_at(place, value, Term::TRUE, stored);
        }
    }

    /// `is_live` says where the place holds a value at all.
    fn store_at(&self, place: &Place, value: &Symbolic, is_live: Term, out: &mut Stored) {
        let class = match place {
            Place::Fixed(only) => {
                let is_same = out.terms.same(value, &Symbolic::Const(only.clone()));
                return out
                    .demand(is_live, if *value == Symbolic::Never { Term::TRUE } else { is_same });
            }
            Place::Union(tag, alternatives) => {
                return self.store_union(*tag, alternatives, value, is_live, out);
            }
            Place::Scalar(slot) => Class::Scalar(self.slots[*slot].kind),
            Place::Tuple(record, parts) => Class::Tuple(*record, parts.len()),
            Place::Set { is_map, .. } => {
                if *is_map {
                    Class::Map
                } else {
                    Class::Set
                }
            }
            Place::Seq { .. } => Class::Seq,
        };
        let (has_class, inner) = out.of_class(value, class);
        out.demand(is_live, if *value == Symbolic::Never { Term::TRUE } else { has_class });
        match place {
            Place::Scalar(slot) => self.store_scalar(*slot, &inner, is_live, out),
            Place::Tuple(_, parts) => parts
                .iter()
                .enumerate()
                .for_each(|(index, part)| self.store_at(part, &inner.part(index), is_live, out)),
            Place::Seq { length, items } => {
                let (count, values) =
                    out.terms.open_seq(&inner).unwrap_or_else(|| (out.terms.integer(0), [].into()));
                self.store_at(length, &out.terms.lift(count), is_live, out);
                for (position, item) in items.iter().enumerate() {
                    let is_there = out.terms.reaches(count, position);
                    let is_there = out.both(is_live, is_there);
                    self.store_at(
                        item,
                        values.get(position).unwrap_or(&Symbolic::Never),
                        is_there,
                        out,
                    );
                }
            }
            Place::Set { entries, is_function, .. } => {
                self.store_set(entries, *is_function, &inner, is_live, out)
            }
            Place::Fixed(_) | Place::Union(..) => {}
        }
    }

    fn store_scalar(&self, id: SlotId, value: &Symbolic, is_live: Term, out: &mut Stored) {
        let slot = &self.slots[id];
        let rest = out.terms.constant(slot.kind, slot.low);
        let term = if *value == Symbolic::Never { rest } else { out.terms.term(value) };
        let fits = match slot.kind {
            Kind::Atom => {
                let allowed = out.terms.values(slot.term, usize::MAX).unwrap_or_default();
                let strays = out
                    .terms
                    .values(term, usize::MAX)
                    .unwrap_or_default()
                    .into_iter()
                    .filter(|code| !allowed.contains(code));
                let is_stray = out.terms.among(term, &strays.collect_vec());
                out.terms.not(is_stray)
            }
            _ => {
                let (low, high) = (out.terms.integer(slot.low), out.terms.integer(slot.high));
                let ends = [out.terms.at_most(low, term), out.terms.at_most(term, high)];
                let ends = ends.map(|end| out.facts.simplify(out.terms, end));
                out.terms.and(ends)
            }
        };
        out.demand(is_live, fits);
        out.updates.push((id, out.terms.branch(is_live, term, rest)));
    }

    fn store_union(
        &self,
        tag: SlotId,
        alternatives: &[(Class, Place)],
        value: &Symbolic,
        is_live: Term,
        out: &mut Stored,
    ) {
        let (mut indices, mut guards) = (Vec::new(), Vec::new());
        for ((class, place), index) in alternatives.iter().zip(0..) {
            let (has_class, inner) = out.of_class(value, *class);
            let is_taken = out.both(is_live, has_class);
            self.store_at(place, &inner, is_taken, out);
            indices.push((has_class, Symbolic::Const(Value::Int(index))));
            guards.push(has_class);
        }
        let is_covered = out.terms.storable(value).len() == value.alternatives().len()
            && value.alternatives().iter().all(|(_, it)| {
                alternatives.iter().any(|(class, _)| out.terms.class(it) == Some(*class))
            });
        let is_any = if is_covered { Term::TRUE } else { out.terms.or(guards) };
        out.demand(is_live, is_any);
        let index = out.terms.first_of(indices);
        self.store_scalar(tag, &index, is_live, out);
    }

    fn store_set(
        &self,
        entries: &[(Value, Option<SlotId>, Option<Place>)],
        is_function: bool,
        value: &Symbolic,
        is_live: Term,
        out: &mut Stored,
    ) {
        let empty = Symbolic::Const(Value::set(Vec::new()));
        let Some(set) = out.terms.open_set(value).or_else(|| out.terms.open_set(&empty)) else {
            return;
        };
        let key_of =
            |element: &Symbolic| if is_function { element.part(0) } else { element.clone() };
        let keys =
            Symbolic::Const(Value::Set(entries.iter().map(|(key, ..)| key.clone()).collect()));
        let Some(keys) = out.terms.open_set(&keys) else { return };
        for (guard, element) in &set.entries {
            let (is_there, is_key) =
                (out.both(is_live, *guard), out.terms.contains(&keys, &key_of(element)));
            out.demand(is_there, is_key);
        }
        for (key, slot, place) in entries {
            let key = Symbolic::Const(key.clone());
            let near = set.near(if is_function { key.as_const() } else { key.key() }).iter().map(
                |(guard, element)| {
                    let meets = out.terms.same(&key_of(element), &key);
                    (out.terms.and([*guard, meets]), element.part(1))
                },
            );
            let near = near.filter(|(guard, _)| *guard != Term::FALSE).collect_vec();
            let is_present = out.terms.or(near.iter().map(|(guard, _)| *guard));
            let is_present = out.both(is_live, is_present);
            match slot {
                Some(slot) => out.updates.push((*slot, is_present)),
                None => out.demand(is_live, is_present),
            }
            let Some(place) = place else { continue };
            let first = out.terms.first_of(near.clone());
            for (guard, other) in near.iter().skip(1).filter(|_| !set.is_map) {
                let (is_there, agrees) = (out.both(is_live, *guard), out.terms.same(other, &first));
                out.demand(is_there, agrees);
            }
            // An entry that stays as it was is laid out already, whether or not it is present.
            let is_kept = slot.is_some_and(|slot| self.slots[slot].term == is_present)
                && first == self.symbol(out.terms, place);
            if !is_kept {
                self.store_at(
                    place,
                    &first,
                    if slot.is_some() { is_present } else { is_live },
                    out,
                );
            }
        }
    }
}

impl Stored<'_> {
    fn both(&mut self, a: Term, b: Term) -> Term {
        let both = self.terms.and([a, b]);
        self.facts.simplify(self.terms, both)
    }

    fn demand(&mut self, is_live: Term, condition: Term) {
        let mark = self.facts.mark();
        self.facts.assume(self.terms, is_live, true);
        let condition = self.facts.simplify(self.terms, condition);
        self.facts.retract(mark);
        self.fits.push(self.terms.implies(is_live, condition));
    }

    /// Where a value is stored as a class, and what it is then.
    fn of_class(&mut self, value: &Symbolic, class: Class) -> (Term, Symbolic) {
        let mut alternatives = self.terms.storable(value);
        alternatives.retain(|(_, alternative)| self.terms.class(alternative) == Some(class));
        (
            self.terms.or(alternatives.iter().map(|(guard, _)| *guard)),
            self.terms.first_of(alternatives),
        )
    }
}

impl Builder<'_> {
    fn slot(
        &mut self,
        array: &str,
        part: Part,
        kind: Kind,
        (low, high): (i32, i32),
        values: Option<&[i32]>,
    ) -> SlotId {
        let term =
            self.terms.leaf(Op::Slot(SlotId::new(self.slots.len())), kind, (low, high), values);
        self.slots.push(Slot {
            variable: self.variable,
            array: array.to_owned(),
            keys: self.keys.clone(),
            part,
            kind,
            low,
            high,
            term,
        })
    }

    fn integer(&mut self, array: &str, part: Part, (low, high): (i32, i32)) -> Place {
        if low == high {
            Place::Fixed(Value::Int(low.into()))
        } else {
            Place::Scalar(self.slot(array, part, Kind::Int, (low, high), None))
        }
    }

    fn under<T>(&mut self, key: Value, body: impl FnOnce(&mut Self) -> T) -> T {
        self.keys.push(key);
        let result = body(self);
        self.keys.pop();
        result
    }

    fn place(&mut self, shape: &Shape, name: &str) -> Place {
        if let Some(only) = &shape.only {
            return Place::Fixed(only.clone());
        }
        if shape.forms.len() <= 1 {
            return shape
                .forms
                .values()
                .next()
                .map_or(Place::Fixed(Value::Unit), |form| self.form(form, name));
        }
        let tag = self.slot(
            &format!("{name}.tag"),
            Part::Tag,
            Kind::Int,
            (0, shape.forms.len() as i32 - 1),
            None,
        );
        let is_optional = shape.forms.len() == 2
            && shape
                .forms
                .values()
                .any(|form| matches!(form, Form::Atoms(atoms) if atoms.len() == 1));
        let alternatives = shape.forms.iter().enumerate().map(|(index, (class, form))| {
            let name = match form {
                _ if is_optional => name.to_owned(),
                Form::Tuple(Some(record), _) => {
                    format!("{name}.{}", self.model.records[*record].name)
                }
                _ => format!("{name}.case{index}"),
            };
            (*class, self.form(form, &name))
        });
        Place::Union(tag, alternatives.collect())
    }

    fn form(&mut self, form: &Form, name: &str) -> Place {
        match form {
            Form::Bool => Place::Scalar(self.slot(name, Part::Value, Kind::Bool, (0, 1), None)),
            Form::Int(low, high) => self.integer(name, Part::Value, (*low, *high)),
            Form::Atoms(atoms) if atoms.len() == 1 => Place::Fixed(atoms[0].clone()),
            Form::Atoms(atoms) => {
                let codes =
                    atoms.iter().map(|atom| self.terms.scalar(atom).1).sorted().collect_vec();
                Place::Scalar(self.slot(
                    name,
                    Part::Value,
                    Kind::Atom,
                    (codes[0], codes[codes.len() - 1]),
                    Some(&codes),
                ))
            }
            Form::Tuple(record, parts) => {
                let field = |index: usize| {
                    record.map_or_else(
                        || format!("part{}", index + 1),
                        |id| self.model.records[id].fields[index].name.to_string(),
                    )
                };
                let names =
                    (0..parts.len()).map(|index| format!("{name}.{}", field(index))).collect_vec();
                Place::Tuple(
                    *record,
                    parts.iter().zip(names).map(|(part, name)| self.place(part, &name)).collect(),
                )
            }
            Form::Set(elements) => {
                let entries = elements.iter().map(|(element, is_always)| {
                    let slot = (!is_always).then(|| {
                        self.under(element.clone(), |this| {
                            this.slot(name, Part::Member, Kind::Bool, (0, 1), None)
                        })
                    });
                    (element.clone(), slot, None)
                });
                Place::Set { entries: entries.collect(), is_map: false, is_function: false }
            }
            Form::Function { keys, value, is_map } => {
                let entries = keys.iter().map(|(key, is_always)| {
                    self.under(key.clone(), |this| {
                        let slot = (!is_always).then(|| {
                            this.slot(
                                &format!("{name}.dom"),
                                Part::Defined,
                                Kind::Bool,
                                (0, 1),
                                None,
                            )
                        });
                        (key.clone(), slot, Some(this.place(value, name)))
                    })
                });
                Place::Set { entries: entries.collect(), is_map: *is_map, is_function: true }
            }
            Form::Seq { length, item } => Place::Seq {
                length: Box::new(self.integer(&format!("{name}.len"), Part::Length, *length)),
                items: (1..=length.1)
                    .map(|index| {
                        self.under(Value::Int(index.into()), |this| this.place(item, name))
                    })
                    .collect(),
            },
        }
    }
}
