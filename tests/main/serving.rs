//! `serve`, as people use it.

use std::net::TcpListener;

use crate::browser::{Listener, Viewer};
use crate::simulation::{JUNCTION, LINE, PLANE, STORED};
use crate::support::Scratch;

#[test]
fn two_viewers_share_a_run_that_outlives_an_edit() {
    let scratch = Scratch::example();
    let server = Listener::serve(&scratch, &[JUNCTION]);
    let (first, second) = (Viewer::of(&server), Viewer::of(&server));
    first.sees(".blocker", "light(a) = <Green>");
    first.click("ToGreen(<North>)");
    second.sees(".changed", "<North> |-> <Green>");
    second.sees_picture_with("#35e07a");
    second.enter("argument-ToGreen-0", "<East>");
    second.sees("#alerts", "`pre_ToGreen` blocks it");
    second.enter("argument-Arrive-0", "<West>");
    first.sees("#status", "Step 2");
    first.enter("expression", "waiting(<West>) + 41");
    first.sees("#value", "42");
    first.click("initialise");
    second.sees("#status", "Step 0");
    second.click("Forward");
    first.sees("#status", "Step 1");

    scratch.edit(JUNCTION, "QUEUE = 3", "QUEUE = ");
    first.sees("#alerts", "error[E0101]");
    scratch.edit(JUNCTION, "QUEUE = ", "QUEUE = 2");
    scratch.edit(JUNCTION, "ToAmber", "Warn");
    second.sees("#actions", "Warn(<North>)");
    second.sees("#status", "Step 1");

    first.click("Auto-run");
    second.expect("document.querySelectorAll('#history li').length > 4");
    second.click("Pause");
    first.sees("#auto", "Auto-run");
}

#[test]
fn the_platoons_are_drawn_and_a_counterexample_is_shown() {
    let scratch = Scratch::example();
    scratch.write("found.json", scratch.run(&["check", LINE, "--format", "json"]).stdout);
    let server = Listener::serve(&scratch, &[LINE, "--replay", "found.json"]);
    let viewer = Viewer::of(&server);
    viewer.sees("#alerts", "Deadlock");
    viewer.sees("#actions", "Blocked by smooth");
    viewer.sees_picture_with("m/s");
    drop(viewer);

    let server = Listener::serve(&scratch, &[PLANE]);
    let viewer = Viewer::of(&server);
    viewer.click("100 steps");
    viewer.sees("#status", "Step 100");
    viewer.sees_picture_with("rotate(");
}

#[test]
fn a_users_text_and_picture_stay_inert() {
    let outside = TcpListener::bind("127.0.0.1:0").unwrap();
    outside.set_nonblocking(true).unwrap();
    let url = format!("http://{}/", outside.local_addr().unwrap());
    let markup = format!("<img src='{url}'>");
    let text = format!(
        "state S of note : seq of char init s == s = mk_S(\"{markup}\") end
         operations Wait : () ==> () Wait() == skip;"
    );
    let scratch = Scratch::with(&[("m.vdmsl", &text)]);
    assert_eq!(scratch.run(&["init", "--picture", "m.vdmsl"]).status, 0);
    let active =
        format!("<script>top.ran = true; fetch('{url}')</script><image href='{url}'/></svg>");
    scratch.edit("m.svg", "</svg>", &active);
    let server = Listener::serve(&scratch, &["m.vdmsl"]);
    let viewer = Viewer::of(&server);
    viewer.sees("#state", &markup);
    viewer.sees_picture_with("note = &lt;img");
    viewer.click("Wait");
    viewer.sees("#status", "Step 1");
    viewer.expect("window.ran === undefined && document.images.length === 1");
    assert!(outside.accept().is_err());
}

#[test]
fn the_server_answers_only_its_own_page() {
    let scratch = Scratch::example();
    let server = Listener::serve(&scratch, &[JUNCTION, "--allow-host", "demo.test"]);
    let json = "Host: localhost\r\nContent-Type: application/json";
    let cases = [
        ("GET /", "Host: localhost", 200),
        ("GET /", "Host: demo.test:80", 200),
        ("GET /view", "Host: other.test", 403),
        ("GET /fixtures/simulation/junction.vdmsl", "Host: localhost", 404),
        ("GET /../page.js", "Host: localhost", 404),
        ("POST /command", &format!("{json}\r\nOrigin: http://localhost"), 200),
        ("POST /command", &format!("{json}\r\nOrigin: http://other.test"), 403),
        ("POST /command", &format!("{json}\r\nOrigin: null"), 403),
        ("POST /command", "Host: localhost\r\nContent-Type: text/plain", 404),
    ];
    for (line, headers, status) in cases {
        let (head, _) = server.request(line, headers, r#"{"command":"restart"}"#);
        assert!(head.starts_with(&format!("HTTP/1.1 {status}")), "{line} {headers}: {head}");
        assert!(head.contains("Content-Security-Policy: default-src 'none'"));
    }
    let stale = server.request("POST /command", json, r#"{"command":"choose","number":1}"#);
    assert!(stale.1.contains("moved on"), "{stale:?}");
}

#[test]
fn the_page_loads_saves_and_exports_a_trace() {
    let scratch = Scratch::example();
    let server = Listener::serve(&scratch, &[JUNCTION]);
    let viewer = Viewer::of(&server);
    viewer.sees("#status", "Step 0");
    viewer.upload("file", &scratch.path(STORED));
    viewer.sees("#history", "Cross(<East>)");
    let saved = viewer.download("Save trace", "Junction.trace.json");
    assert_eq!(saved["steps"][2]["label"], "cross.east");
    let exported = viewer.download("Export ITF", "Junction.itf.json");
    assert_eq!(exported["states"].as_array().map(Vec::len), Some(4));
}
