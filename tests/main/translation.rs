//! State listings, and the configuration that `init` writes.

use insta::assert_snapshot;

use crate::support::Scratch;

#[test]
fn what_init_writes_changes_nothing_once_it_is_confirmed() {
    let text = "types Id = token; state S of ids : set of Id n : nat end
        operations Add(id : Id) == ids := ids union {id}; Count(step : nat1) == n := n + step;";
    let scratch = Scratch::with(&[("s.vdmsl", text)]);
    assert_eq!(scratch.run(&["init", "s.vdmsl"]).status, 0);
    let written = scratch.read("statelift.toml");
    assert_snapshot!(written);
    assert_eq!(scratch.run(&["init", "s.vdmsl"]).status, 2, "a configuration is never overwritten");

    let confirmed = written
        .lines()
        .filter(|line| line.contains(" = ") && !line.starts_with("#  ") || line.starts_with('['));
    scratch.write(
        "statelift.toml",
        confirmed.map(|line| format!("{}\n", line.trim_start_matches("# "))).collect::<String>(),
    );
    let report = scratch.run(&["check", "s.vdmsl", "--format", "json"]).json();
    assert_eq!((&report["verdict"], &report["states"]), (&"ok".into(), &44.into()));
}

#[test]
fn a_cycle_is_one_line() {
    let text = "types Mode = <Idle> | <Busy>;
        functions Start : Mode -> Mode Start(m) == <Busy> pre m = <Idle>;
                  Stop : Mode -> Mode Stop(m) == <Idle> pre m = <Busy>;";
    let run = Scratch::with(&[("s.vdmsl", text)]).run(&["fsp", "s.vdmsl"]);
    assert_eq!(run.stdout.lines().last(), Some("MODE = (start -> stop -> MODE)."));
}
