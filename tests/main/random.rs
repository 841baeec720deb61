//! Seeded random specifications, with faults, looseness, negative numbers and hostile names.

use fastrand::Rng;
use itertools::Itertools;

/// Each is reserved, or clashes with another, in FSP, Promela or C.
const HOSTILE_VARIABLES: &[&str] =
    &["now", "errno", "depth", "active", "short", "unix", "X", "größe", "timeout", "EOF", "range"];
const HOSTILE_ACTIONS: &[&str] =
    &["Tau", "Assert", "Finished", "STOP", "Run", "Const", "Öffnen", "Step", "step", "Main"];
const HOSTILE_ELEMENTS: [&str; 3] = ["Red", "red", "Empty"];

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Notation {
    Vdm,
    EventB,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sort {
    Int,
    Bool,
    Colour,
    Set,
    Map,
    /// A sequence in VDM-SL, and a relation in Event-B.
    Rich,
}

type Name = (String, Sort);

struct Writer {
    rng: Rng,
    is_vdm: bool,
    /// The names in scope, with their sorts.
    scope: Vec<Name>,
    /// Terms over the constants, which have several valuations.
    constants: Vec<Name>,
}

impl Notation {
    pub fn file(self) -> &'static str {
        match self {
            Notation::Vdm => "random.vdmsl",
            Notation::EventB => "random.eventb",
        }
    }
}

/// How many seeds the agreement tests try. `STATELIFT_SEEDS=FIRST..END` asks for others.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    let asked = std::env::var("STATELIFT_SEEDS").ok();
    let ends = asked.as_deref().and_then(|range| range.split_once(".."));
    ends.map_or(0..usual, |(first, end)| first.parse().unwrap()..end.parse().unwrap())
}

/// Its states are finitely many, since leaving a range breaks an invariant.
pub fn specification(notation: Notation, seed: u64) -> String {
    let mut writer = Writer {
        rng: Rng::with_seed(seed),
        is_vdm: notation == Notation::Vdm,
        scope: Vec::new(),
        constants: Vec::new(),
    };
    let count = writer.rng.usize(2..=4);
    for name in writer.rng.choose_multiple(HOSTILE_VARIABLES, count) {
        let sort = writer.pick(&[
            Sort::Int,
            Sort::Int,
            Sort::Bool,
            Sort::Colour,
            Sort::Set,
            Sort::Map,
            Sort::Rich,
        ]);
        writer.scope.push((name.to_string(), sort));
    }
    if writer.is_vdm { writer.vdm() } else { writer.event_b() }
}

impl Writer {
    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())]
    }

    /// Fills in one of some templates, each given for VDM-SL and then for Event-B. `$i`, `$b`,
    /// `$c`, `$s`, `$m` and `$r` stand for values of each sort, `$p` for a predicate, and `$q` for a
    /// predicate or `$j` for an integer in which `#` is bound.
    fn fill(&mut self, templates: &[(&str, &str)], depth: u32) -> String {
        let (vdm, event_b) = self.pick(templates);
        let bound = format!("v{depth}");
        let template = if self.is_vdm { vdm } else { event_b }.replace('#', &bound);
        let mut pieces = template.split('$');
        let mut text = pieces.next().unwrap().to_owned();
        for piece in pieces {
            let (hole, rest) = piece.split_at(1);
            let binds = matches!(hole, "q" | "j");
            self.scope.extend(binds.then(|| (bound.clone(), Sort::Int)));
            text += &match hole {
                "p" | "q" => self.predicate(depth - 1),
                "i" | "j" => self.value(Sort::Int, depth - 1),
                "b" => self.value(Sort::Bool, depth - 1),
                "c" => self.value(Sort::Colour, depth - 1),
                "s" => self.value(Sort::Set, depth - 1),
                "m" => self.value(Sort::Map, depth - 1),
                _ => self.value(Sort::Rich, depth - 1),
            };
            self.scope.truncate(self.scope.len() - usize::from(binds));
            text += rest;
        }
        format!("({text})")
    }

    fn literal(&mut self, sort: Sort) -> String {
        let (number, small) = (self.rng.i32(-2..=2), self.rng.i32(-1..=1));
        let colour = self.pick(&HOSTILE_ELEMENTS);
        match (sort, self.is_vdm) {
            (Sort::Int, _) => format!("({number})"),
            (Sort::Bool, true) => self.rng.bool().to_string(),
            (Sort::Bool, false) => self.rng.bool().to_string().to_uppercase(),
            (Sort::Colour, true) => format!("colour(<{colour}>)"),
            (Sort::Colour, false) => colour.to_owned(),
            (Sort::Set, _) => format!("{{{small}}}"),
            (Sort::Map, true) => format!("{{colour(<{colour}>) |-> same({small})}}"),
            (Sort::Map, false) => format!("{{{colour} ↦ {small}}}"),
            (Sort::Rich, true) => format!("[same({small})]"),
            (Sort::Rich, false) => format!("{{{small} ↦ {}}}", -small),
        }
    }

    fn value(&mut self, sort: Sort, depth: u32) -> String {
        let names = self
            .scope
            .iter()
            .chain(&self.constants)
            .filter(|(_, other)| *other == sort)
            .map(|(name, _)| name.clone())
            .collect_vec();
        if depth == 0 || self.rng.u32(..3) == 0 {
            let name = self.rng.choice(names).filter(|_| self.rng.u32(..5) > 0);
            return name.unwrap_or_else(|| self.literal(sort));
        }
        let templates: &[(&str, &str)] = match sort {
            Sort::Int => &[
                ("$i + $i", "$i + $i"),
                ("$i + 1", "$i + 1"),
                ("$i - 1", "$i − 1"),
                ("$i - $i", "$i − $i"),
                ("$i * $i", "$i ∗ $i"),
                ("$i div same($i)", "$i ÷ $i"),
                ("$i mod same($i)", "$i mod $i"),
                ("$i rem 2", "max($s)"),
                ("abs $i", "min($s ∪ {$i})"),
                ("card $s", "card($s)"),
                ("$m($c)", "$m($c)"),
                ("len $r", "card($r)"),
                ("hd $r", "$r($i)"),
                ("$r(same($i))", "−$i"),
                ("if $p then $i else $i", "card($m)"),
                ("total($r)", "card(ran($m))"),
            ],
            Sort::Bool => &[("$p", "bool($p)")],
            Sort::Colour => &[("if $p then $c else $c", "{TRUE ↦ $c, FALSE ↦ $c}($b)")],
            Sort::Set => &[
                ("$s union {$i}", "$s ∪ {$i}"),
                ("$s \\ {$i}", "$s ∖ {$i}"),
                ("$s inter $s", "$s ∩ $s"),
                ("rng $m", "ran($m)"),
                ("elems $r", "$r[$s]"),
                ("{$i, ..., 1}", "$i‥1"),
                ("{$j | # in set $s & $q}", "{#·# ∈ $s ∧ $q ∣ $j}"),
            ],
            Sort::Map => &[
                ("$m ++ {$c |-> $i}", "$m <+ {$c ↦ $i}"),
                ("$m munion {$c |-> $i}", "$m ∪ {$c ↦ $i}"),
                ("{$c} <-: $m", "{$c} ⩤ $m"),
                ("$m :> $s", "$m ▷ $s"),
            ],
            Sort::Rich => &[
                ("$r ^ [$i]", "$r ∪ {$i ↦ $i}"),
                ("tl $r", "{$i} ⩤ $r"),
                ("reverse $r", "$r∼"),
                ("$r(1, ..., $i)", "$r ; $r"),
                ("$r ++ {1 |-> $i}", "$r <+ $r"),
                ("[# | # in seq $r & $q]", "$s × $s"),
            ],
        };
        self.fill(templates, depth)
    }

    fn predicate(&mut self, depth: u32) -> String {
        let simple = [
            ("$i < $i", "$i < $i"),
            ("$i >= $i", "$i ≥ $i"),
            ("same($i) <> $i", "$i ≠ $i"),
            ("$c = $c", "$c = $c"),
            ("$b", "$b = TRUE"),
            ("same($i) in set $s", "$i ∈ $s"),
            ("$c not in set dom $m", "$c ∉ dom($m)"),
            ("len $r < 2", "card($r) < 2"),
        ];
        let compound = [
            ("$p or $p", "$p ∨ $p"),
            ("$p and $p", "$p ∧ $p"),
            ("$p => $p", "$p ⇒ $p"),
            ("not $p", "¬$p"),
            ("$s subset $s", "$s ⊆ $s"),
            ("forall # in set $s & $q", "∀#·# ∈ $s ⇒ $q"),
            ("exists # in set $s & $q", "∃#·# ∈ $s ∧ $q"),
        ];
        if depth <= 1 || self.rng.bool() {
            self.fill(&simple, depth.max(1))
        } else {
            self.fill(&compound, depth)
        }
    }

    fn type_of(&self, sort: Sort) -> &'static str {
        let (vdm, event_b) = match sort {
            Sort::Int => ("Small", "−2‥2"),
            Sort::Bool => ("bool", "BOOL"),
            Sort::Colour => ("Colour", "Colour"),
            Sort::Set => ("set of Tiny", "ℙ(−1‥1)"),
            Sort::Map => ("map Colour to Tiny", "Colour ⇸ −1‥1"),
            Sort::Rich => ("Queue", "−1‥1 ↔ −1‥1"),
        };
        if self.is_vdm { vdm } else { event_b }
    }

    /// Writes some actions, each with its parameters in scope.
    fn actions(&mut self, write: fn(&mut Self, &str, &[Name], &[Name]) -> String) -> String {
        let (variables, count) = (self.scope.clone(), self.rng.usize(3..=5));
        let names = self.rng.choose_multiple(HOSTILE_ACTIONS, count);
        let action = |name: &&str| {
            let parameters = (0..self.rng.usize(..=2)).map(|index| {
                (format!("a{index}"), self.pick(&[Sort::Int, Sort::Colour, Sort::Bool]))
            });
            let parameters = parameters.collect_vec();
            self.scope = [&variables[..], &parameters].concat();
            let count = self.rng.usize(1..=2);
            let written = self.rng.choose_multiple(variables.iter().cloned(), count);
            write(self, name, &parameters, &written)
        };

        names.into_iter().map(action).join("\n")
    }

    fn invariant(&mut self) -> Option<String> {
        self.rng.bool().then(|| self.fill(&[("$p or $p or $p", "$p ∨ $p ∨ $p")], 3))
    }

    fn vdm(&mut self) -> String {
        let variables = self.scope.clone();
        let fields = variables
            .iter()
            .map(|(name, sort)| format!("  {name} : {}", self.type_of(*sort)))
            .join("\n");
        let names = variables.iter().map(|(name, _)| name).join(", ");
        let start = variables.iter().map(|(_, sort)| self.literal(*sort)).join(", ");
        let invariant = self
            .invariant()
            .map(|holds| format!("inv mk_Random({names}) == {holds}\n"))
            .unwrap_or_default();
        let operations = self.actions(Self::operation);
        format!(
            "types
Small = int inv n == n >= -2 and n <= 2;
Tiny = int inv n == n >= -1 and n <= 1;
Colour = <Red> | <red> | <Empty>;
Queue = seq of Tiny inv q == len q <= 2;
functions
same : int -> int
same(n) == n;
colour : Colour -> Colour
colour(c) == c;
total : seq of int -> int
total(q) == if q = [] then 0 else hd q + total(tl q);
state Random of
{fields}
{invariant}init s == s = mk_Random({start})
end
operations
{operations}
"
        )
    }

    fn operation(&mut self, name: &str, parameters: &[Name], written: &[Name]) -> String {
        let declared = parameters
            .iter()
            .map(|(name, sort)| match (self.rng.u32(..12), sort) {
                (0, Sort::Int) => format!("{name} : nat"),
                (1, Sort::Int) => format!("{name} : int"),
                _ => format!("{name} : {}", self.type_of(*sort)),
            })
            .join(", ");
        let precondition = self.predicate(2);
        let style = self.rng.u32(..6);
        if style == 0 {
            let (variable, sort) = &written[0];
            self.scope.retain(|(other, _)| other != variable);
            self.scope.push((format!("{variable}~"), *sort));
            let [first, second] = [(); 2].map(|()| self.value(*sort, 2));
            let others = self
                .scope
                .iter()
                .filter(|other| !other.0.ends_with('~') && !parameters.contains(other));
            let read = others.map(|(other, _)| format!(" rd {other}")).join("");
            let postcondition = format!("{variable} = {first} or {variable} = {second}");
            return format!(
                "{name}({declared})\next wr {variable}{read}\npre {precondition}\npost {postcondition};"
            );
        }
        if style == 1 {
            self.scope.push(("chosen".into(), Sort::Int));
        }
        let assignments = written
            .iter()
            .map(|(variable, sort)| format!("{variable} := {}", self.value(*sort, 2)))
            .collect_vec();
        self.scope.retain(|(other, _)| other != "chosen");
        let (sequence, mut result) = (assignments.join("; "), "");
        let body = match style {
            1 => format!("let chosen in set {} in ({sequence})", self.value(Sort::Set, 1)),
            2 if assignments.len() > 1 => format!("atomic ({sequence})"),
            3 => format!("if {} then ({sequence}) else {}", self.predicate(2), assignments[0]),
            4 => {
                result = " r : bool";
                format!(
                    "(if {} then return false; {sequence}; return {})",
                    self.predicate(1),
                    self.predicate(1)
                )
            }
            _ => format!("({sequence})"),
        };
        format!("{name}({declared}){result} == {body}\npre {precondition};")
    }

    /// Their names and their axioms.
    fn choose_constants(&mut self) -> (&'static str, &'static str) {
        let (names, axioms, terms): (_, _, &[_]) = match self.rng.u32(..6) {
            0 => (
                "k shift",
                "@shift shift = (λn·n ∈ ℤ ∣ n − k) @k k ∈ 0‥1",
                &[("shift(1)", Sort::Int)],
            ),
            1 | 2 => (
                "k above",
                "@k k ∈ −1‥1 @above above = {n·n ∈ −1‥1 ∧ n > k ∣ n}",
                &[("k", Sort::Int), ("above", Sort::Set), ("(k‥1)", Sort::Set)],
            ),
            _ => ("", "", &[]),
        };
        self.constants = terms.iter().map(|(term, sort)| (term.to_string(), *sort)).collect();
        (names, axioms)
    }

    fn event_b(&mut self) -> String {
        let (constants, axioms) = self.choose_constants();
        let variables = self.scope.clone();
        let names = variables.iter().map(|(name, _)| name).join(" ");
        let types = variables
            .iter()
            .map(|(name, sort)| format!("  @{name}_type {name} ∈ {}", self.type_of(*sort)))
            .join("\n");
        let invariant =
            self.invariant().map(|holds| format!("  @safe {holds}\n")).unwrap_or_default();
        let start = |(name, sort): &Name| match self.rng.u32(..6) {
            0 => format!(
                "    @{name} {name} :∈ {{{}, {}}}",
                self.literal(*sort),
                self.literal(*sort)
            ),
            _ => format!("    @{name} {name} ≔ {}", self.literal(*sort)),
        };
        let start = variables.iter().map(start).join("\n");
        let events = self.actions(Self::event);
        format!(
            "context colours
sets Colour
constants Red red Empty {constants}
axioms @colours partition(Colour, {{Red}}, {{red}}, {{Empty}}) {axioms}
end
machine Random sees colours
variables {names}
invariants
{types}
{invariant}events
  event INITIALISATION then
{start}
  end
{events}
end
"
        )
    }

    fn event(&mut self, name: &str, parameters: &[Name], written: &[Name]) -> String {
        let any = if parameters.is_empty() {
            String::new()
        } else {
            format!(" any {}", parameters.iter().map(|(name, _)| name).join(" "))
        };
        let typing = |(name, sort): &Name| match (self.rng.u32(..12), sort) {
            (0, Sort::Int) => format!("    @{name} {name} ∈ ℕ\n"),
            (1, Sort::Int) => format!("    @{name} {name} ∈ ℤ\n"),
            (2, Sort::Int) => format!("    @{name} {name} ∈ −1‥4200 ∧ ({name} + 1) mod 4200 < 2\n"),
            _ => format!("    @{name} {name} ∈ {}\n", self.type_of(*sort)),
        };
        let types = parameters.iter().map(typing).join("");
        let guard = self.predicate(2);
        let action = |(variable, sort): &Name| match (self.rng.u32(..6), sort) {
            (0, _) => format!(
                "    @{variable} {variable} :∈ {{{}, {}}}",
                self.value(*sort, 1),
                self.value(*sort, 1)
            ),
            (1, Sort::Int) => format!(
                "    @{variable} {variable} :∣ {variable}' ∈ −2‥2 ∧ {variable}' > {}",
                self.value(*sort, 1)
            ),
            _ => format!("    @{variable} {variable} ≔ {}", self.value(*sort, 2)),
        };
        let actions = written.iter().map(action).join("\n");
        format!("  event {name}{any} where\n{types}    @guard {guard}\n  then\n{actions}\n  end")
    }
}
