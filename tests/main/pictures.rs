//! SVG and DOT.

use insta::assert_snapshot;

use crate::support::Scratch;

/// The texts of an SVG, which must be well formed.
fn texts(svg: &str) -> String {
    let document = roxmltree::Document::parse(svg).unwrap();
    let texts = document.descendants().filter(|node| node.has_tag_name("text"));
    texts.filter_map(|node| node.text()).collect::<Vec<_>>().join("\n")
}

#[test]
fn a_projection_shows_its_variables_and_their_actions() {
    let run =
        Scratch::example().run(&["lts", "specs/lift.vdmsl", "--variables", "open", "--to", "dot"]);
    assert_snapshot!(run.stdout);
}

#[test]
fn labels_stay_text() {
    let scratch = Scratch::with(&[("m.aut", "des (0, 1, 1)\n(0, \"<script>&\"\\N\", 0)\n")]);
    assert!(
        texts(&scratch.run(&["lts", "m.aut", "--to", "svg"]).stdout).contains("<script>&\"\\N")
    );
    assert!(
        scratch
            .run(&["lts", "m.aut", "--to", "dot"])
            .stdout
            .contains("&lt;script&gt;&amp;&quot;\\\\N")
    );
}

#[test]
fn a_large_graph_is_reduced_and_says_how() {
    let caption = |process: &str| {
        let scratch = Scratch::with(&[("m.lts", &format!("M = C[0], C[i:0..99] = ({process})."))]);
        texts(&scratch.run(&["lts", "m.lts", "--to", "svg"]).stdout)
    };
    assert!(
        caption("go -> C[(i+1)%100]")
            .contains("Reduced: equivalent states are merged, from 100 to 1")
    );
    assert!(caption("go[i] -> C[(i+1)%100]").contains("Reduced: arguments are left out"));
    assert!(caption("when (i < 99) go -> C[i+1]").contains("Reduced: only the 40 states nearest"));
}

#[test]
fn counterexamples_and_differences_are_drawn() {
    let scratch = Scratch::example();
    scratch.shell("cp specs/lift.vdmsl old.vdmsl");
    scratch.edit("specs/lift.vdmsl", "level < 2", "level < 3");
    scratch.edit("specs/lift.vdmsl", "level > 0", "level > 1");
    scratch.run(&["check", "specs", "--picture", "runs/"]);
    scratch.run(&["diff", "old.vdmsl", "specs/lift.vdmsl", "--picture", "change.svg"]);
    assert_snapshot!(
        ["runs/lift.svg", "change.svg"].map(|name| texts(&scratch.read(name))).join("\n\n")
    );
}

#[test]
fn a_component_is_drawn_alone() {
    let draw = |name| {
        Scratch::example().run(&[
            "lts",
            "fixtures/vdm/crossing.vdmsl",
            "--component",
            name,
            "--to",
            "svg",
        ])
    };
    assert_snapshot!(texts(&draw("aspect").stdout));
    assert!(draw("absent").stderr.contains("choose one of: ASPECT"));
}
