//! Gives each slot a place in a Promela variable.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use super::code::{Constant, Head, Node, integer_type};
use super::names::brief;
use super::program::{Program, Variable};
use crate::eval::Instance;
use crate::ground::{Grounded, Kind, Part, Slot, SlotId};
use crate::model::Value;

/// `unsigned` has fewer than 32 bits, and shifts are signed.
const WIDEST_MASK: i64 = 30;
/// An array may waste this many elements at its start, so that its keys are its indices.
const SLACK: i64 = 2;
pub const MOST_MTYPE_NAMES: usize = 255;

pub struct Storage {
    atoms: IndexSet<Value>,
    /// By slot.
    pub cells: Vec<Cell>,
    /// By variable.
    pub arrays: Vec<Array>,
}

#[derive(Clone)]
pub struct Cell {
    pub array: usize,
    pub keys: Vec<Constant>,
    pub index: usize,
    pub place: Node,
}

pub struct Array {
    pub slots: Vec<SlotId>,
    length: usize,
}

/// A scalar of the grounded model, as Promela holds it.
pub fn constant(kind: Kind, scalar: i32) -> Constant {
    (kind, scalar + i32::from(kind == Kind::Atom))
}

impl Storage {
    /// The variables are declared once their first values are known.
    pub fn new(instance: &Instance, grounded: &Grounded, program: &mut Program) -> Self {
        let (model, slots) = (instance.model(), &grounded.layout.slots);
        let mut groups = IndexMap::<_, Vec<SlotId>>::new();
        for (id, slot) in slots.iter() {
            let key = (slot.variable, &slot.array, slot.part, slot.keys.len(), slot.kind);
            groups.entry((key, slot.low, slot.high)).or_default().push(id);
        }
        let atoms = grounded.terms.atoms().cloned().collect();
        let mut this = Self { atoms, cells: Vec::new(), arrays: Vec::new() };
        let mut cells = Vec::new();
        for (array, members) in groups.into_values().enumerate() {
            let first = &slots[members[0]];
            let keys = members.iter().map(|id| &slots[*id].keys[..]).collect_vec();
            let (rows, is_numbered) = this.keys(&keys);
            let axes = axes(&rows);
            let length = axes.iter().map(|(_, size)| *size as usize).product::<usize>();
            for (id, keys) in members.iter().zip(rows) {
                let index = keys.iter().zip(&axes);
                let index =
                    index.fold(0, |at, (key, (base, size))| at * size + i64::from(key.1) - base);
                let nodes = keys.iter().map(|key| program.code.constant(*key)).collect_vec();
                let place = program.code.make(Head::Place(array), &nodes);
                cells.push((*id, Cell { array, keys, index: index as usize, place }));
            }
            let mut comment = describe(first, &keys, &|value| model.show(value), grounded);
            if is_numbered {
                let shown =
                    keys.iter().map(|keys| keys.iter().map(|key| model.show(key)).join(" "));
                comment += &format!("; from 0, the keys are {}", shown.format(", "));
            }
            let is_direct = matches!(axes[..], [] | [(0, _)]);
            program.variables.push(Variable {
                name: program.names.fresh("v", &first.array),
                declaration: String::new(),
                comment: brief(&comment),
                is_mask: first.kind == Kind::Bool
                    && !axes.is_empty()
                    && length as i64 <= WIDEST_MASK,
                indexer: (!is_direct)
                    .then(|| (program.names.fresh("AT", &first.array), indexer(&axes))),
                bytes: 4 * length,
            });
            this.arrays.push(Array { slots: members, length });
        }
        this.cells = cells.into_iter().sorted_by_key(|(id, _)| *id).map(|(_, cell)| cell).collect();
        for atom in &this.atoms {
            let name = if let Value::Symbol(name) = atom {
                name.to_string()
            } else {
                instance.labeller.value(atom).to_string()
            };
            program.atoms.push(program.names.fresh("e", &name));
        }
        this
    }

    /// The number of a value that is a scalar, and has one.
    pub fn find(&self, value: &Value) -> Option<Constant> {
        match value {
            Value::Bool(truth) => Some((Kind::Bool, (*truth).into())),
            Value::Int(integer) => {
                Some((Kind::Int, i32::try_from(*integer).ok().filter(|it| *it != i32::MIN)?))
            }
            _ => self.atoms.get_index_of(value).map(|code| constant(Kind::Atom, code as i32)),
        }
    }

    /// The keys as scalars. Where those would leave the array mostly empty, the slots are numbered.
    fn keys(&mut self, keys: &[&[Value]]) -> (Vec<Vec<Constant>>, bool) {
        let rows: Option<Vec<_>> = keys.iter().map(|keys| self.flatten(keys)).collect();
        let is_dense = |rows: &Vec<Vec<Constant>>| {
            rows.iter().map(|row| row.iter().map(|key| key.0).collect_vec()).all_equal()
                && rows.iter().all_unique()
                && axes(rows).iter().map(|(_, size)| *size as f64).product::<f64>()
                    <= (2 * rows.len() + 8) as f64
        };
        match rows.filter(is_dense) {
            Some(rows) => (rows, false),
            None => ((0..keys.len() as i32).map(|index| vec![(Kind::Int, index)]).collect(), true),
        }
    }

    fn flatten(&mut self, values: &[Value]) -> Option<Vec<Constant>> {
        let each = values.iter().map(|value| match value {
            Value::Tuple(_) | Value::Record(..) => self.flatten(value.parts()),
            Value::Symbol(_) | Value::Token(_) | Value::Nil | Value::Char(_) => {
                self.atoms.insert(value.clone());
                Some(vec![self.find(value)?])
            }
            _ => Some(vec![self.find(value)?]),
        });
        Some(each.collect::<Option<Vec<_>>>()?.concat())
    }

    /// The number that a mask holds when each of its slots has the given value.
    pub fn mask(&self, array: usize, value: impl Fn(SlotId) -> i32) -> i32 {
        let slots = self.arrays[array].slots.iter();
        slots.map(|id| value(*id) << self.cells[id.index()].index).sum()
    }

    pub fn declare(&self, grounded: &Grounded, state: &[i32], program: &mut Program) {
        for (position, Array { slots, length }) in self.arrays.iter().enumerate() {
            let slot = &grounded.layout.slots[slots[0]];
            let ty = match slot.kind {
                Kind::Bool => "bool",
                Kind::Atom if self.atoms.len() <= MOST_MTYPE_NAMES => "mtype",
                kind => integer_type((slot.low.into(), constant(kind, slot.high).1.into())),
            };
            let value = |id: &SlotId| constant(slot.kind, state[id.index()]);
            let Variable { name, is_mask, .. } = &program.variables[position];
            let first = match slots.iter().map(value).all_equal_value() {
                Ok(only) => program.literal(only),
                Err(_) => {
                    let mut all = vec![0; *length];
                    slots.iter().for_each(|id| all[self.cells[id.index()].index] = value(id).1);
                    format!("{{ {} }}", all.iter().join(", "))
                }
            };
            program.variables[position].declaration = if *is_mask {
                format!(
                    "unsigned {name} : {length} = {}",
                    self.mask(position, |id| state[id.index()])
                )
            } else if self.cells[slots[0].index()].keys.is_empty() {
                format!("{ty} {name} = {first}")
            } else {
                format!("{ty} {name}[{length}] = {first}")
            };
        }
    }
}

/// The first key and the number of keys in each dimension.
fn axes(rows: &[Vec<Constant>]) -> Vec<(i64, i64)> {
    let axis = |position: usize| {
        let keys = rows.iter().map(|row| i64::from(row[position].1));
        let (low, high) = keys.minmax().into_option().unwrap_or_default();
        let base = if rows[0].len() == 1 && (0..=SLACK).contains(&low) { 0 } else { low };
        (base, high - base + 1)
    };
    (0..rows[0].len()).map(axis).collect()
}

/// The parameters and the body of a macro.
fn indexer(axes: &[(i64, i64)]) -> String {
    let mut terms = axes.iter().enumerate().map(|(position, (base, _))| {
        let stride = axes[position + 1..].iter().map(|(_, size)| size).product::<i64>();
        let key = match base {
            0 => format!("(i{position})"),
            1.. => format!("((i{position}) - {base})"),
            _ => format!("((i{position}) + {})", -base),
        };
        if stride == 1 { key } else { format!("{key} * {stride}") }
    });
    format!("({}) ({})", (0..axes.len()).map(|it| format!("i{it}")).join(", "), terms.join(" + "))
}

fn describe(
    slot: &Slot,
    keys: &[&[Value]],
    show: &dyn Fn(&Value) -> String,
    grounded: &Grounded,
) -> String {
    let range = match slot.kind {
        Kind::Bool => "true or false".to_owned(),
        Kind::Int => format!("{}..{}", slot.low, slot.high),
        Kind::Atom => {
            let codes = grounded.terms.values(slot.term, usize::MAX).unwrap_or_default();
            codes.iter().map(|code| show(&grounded.terms.value(Kind::Atom, *code))).join(" | ")
        }
    };
    let what = match slot.part {
        Part::Value => range,
        Part::Member => "whether it is an element".to_owned(),
        Part::Defined => "whether it is in the domain".to_owned(),
        Part::Length => format!("the length, {range}"),
        Part::Tag => format!("which alternative, {range}"),
    };
    let ends = [keys[0], keys[keys.len() - 1]].map(|keys| keys.iter().map(show).join(" "));
    match slot.keys.is_empty() {
        true => what,
        false => format!("for {}: {what}", ends.iter().dedup().join(" to ")),
    }
}
