//! What is said about VDM-SL texts that are wrong.

use crate::support::{Run, Scratch};

fn typecheck(text: &str) -> Run {
    Scratch::with(&[("a.vdmsl", text)]).run(&["typecheck", "a.vdmsl"])
}

macro_rules! refusals {
    ($($name:ident: $text:literal;)*) => {$(
        #[test]
        fn $name() {
            insta::assert_snapshot!(format!("{}\n\n{}", $text, typecheck($text)));
        }
    )*};
}

refusals! {
    characters: "values
  a = 1 ≤ 2;
  b = 'ab';
  c = \"\\q\";
  d = \"open
/* endless";
    syntax: "types
  A = set nat;
  B = bool;
functions
  f : nat -> nat
  f(n) == if n = 0 then 1;
  g : nat -> nat
  h(n) == n;
operations
  Op() == (skip skip; skip);
  Fine() == skip";
    classes: "class Pump\nend Pump";
    names: "types
  Level = nat;
  Level = Levle;
  Loop :: next : Loop;
values
  limit = limt + Level;
  a = b;
  b = a;";
    operands: "types
  P :: x : nat;
values
  a = card [1] + true;
  b = 1 = 'c';
  c = mk_P(1).y;
  d = mk_P(1, 2);
  e : nat1 = 0;
  f = [1](0);
  g = let mk_(p, q) = {1} in p + q;
  h = [c | c in set {'a'}];";
    functions: "functions
  same[@T] : @T -> @T
  same(x) == x;
  f : nat * nat -> bool
  f(n) == n
  measure 'c';
  g : () -> nat
  g() == same(1) + same[nat]('c');";
    operations: "state S of n : nat end
functions
  peek() r : nat == n + Get();
operations
  Get() r : nat == if n > 0 then return n;
  Put(k : nat) == (k := 1; Get(); n := n~);
  Look() == n := 0 ext rd n;
  pure Sly() r : nat == (n := 1; return 1);";
    modules: "module A
exports types Key functions gone : nat -> nat values open : bool
definitions
types Key :: cut : nat;
values open = 1; secret = 2;
end A
module B
imports from A types Key, from C all
definitions
values v = mk_A`Key(A`secret + A`open);
end B";
}

#[test]
fn endless_nesting_is_refused() {
    let repeat = |text: &str| text.repeat(5_000);
    let texts = [
        format!("values v = {}1{}", repeat("("), repeat(")")),
        format!("values v = 1{}", repeat(" + 1")),
        format!("values v = {}true", repeat("not ")),
        format!("values v = if true then 1 {} else 1", repeat("elseif true then 1 ")),
        format!("values v = let a{} = [] in 1", repeat(" ^ a")),
        format!("types T = {}nat", repeat("set of ")),
        format!("operations Op() == {}skip", repeat("while true do ")),
    ];
    for text in texts {
        let run = typecheck(&text);
        assert!(run.status == 2 && run.stderr.contains("E0007"), "{}", &text[..40]);
    }
}

#[test]
fn undecodable_bytes_matter_only_outside_comments() {
    assert_eq!(typecheck("values v = 1 -- \u{FFFD}").status, 0);
    assert!(typecheck("values v = \"\u{FFFD}\"").stderr.contains("E0003"));
}
