//! `weir top --url`, on real sidecars and on servers that are none.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};
use weir_tests::process::{Process, Signal};
use weir_tests::wait::{eventually, until};

use crate::rig::{Rig, orders, port_in_log, status};

pub(crate) fn top(urls: &[&String]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_weir"));
    command.arg("top").env_remove("CLICOLOR_FORCE");
    command.args(urls.iter().map(|url| format!("--url={url}")));
    command
}

pub(crate) fn url(weir: &Process) -> String {
    format!("127.0.0.1:{}", port_in_log(weir))
}

fn json(command: &mut Command) -> Value {
    let output = command.args(["-o", "json"]).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap()
}

fn stage(urls: &[&String]) -> Value {
    json(top(urls).arg("--window=1s"))["stages"][0].take()
}

fn errors(output: &Output) -> String {
    assert!(!output.status.success());
    String::from_utf8_lossy(&output.stderr).into_owned()
}

/// A server that gives every request this answer, or with none keeps it waiting.
fn serve(answer: Option<String>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            while stream.read(&mut [0; 1024]).is_ok_and(|count| count > 0) {
                if let Some(answer) = &answer {
                    // The client hangs up on an answer that is too long.
                    let _ = stream.write_all(answer.as_bytes());
                }
            }
        }
    });
    address
}

fn answer(code: &str, body: &str) -> Option<String> {
    let head = format!("content-length: {}\r\nconnection: close", body.len());
    Some(format!("HTTP/1.1 {code}\r\n{head}\r\n\r\n{body}"))
}

#[test]
fn a_paced_backlog_shows_its_limit_and_the_rate_that_the_worker_sees() {
    let rig = Rig::new();
    rig.write(&rig.pipeline("orders", "rate: {max: 100}"));
    rig.produce("orders", orders(0..20_000));
    let ledger = "orders-indexer-weir-ledger";
    let (first, second) = (rig.run(&[]), rig.run(&[]));
    let urls = [&url(&first), &url(&second)];
    rig.expect_stored("orders", 0..50);

    let stage = eventually("a rate that agrees with the worker's", || {
        let (start, before) = (std::time::Instant::now(), rig.stored("orders").len());
        let stage = json(&mut top(&urls))["stages"][0].take();
        let stored = (rig.stored("orders").len() - before) as f64;
        let ratio = stage["rate"].as_f64()? / (stored / start.elapsed().as_secs_f64());
        (stage["limit"] == "Rate" && (0.8..1.25).contains(&ratio)).then_some(stage)
    });
    assert_eq!(
        (&stage["pipeline"], &stage["stage"]),
        (&json!("orders"), &json!("index"))
    );
    assert_eq!(
        (&stage["answering"], &stage["ledger"]["topic"]),
        (&json!(2), &json!(ledger))
    );
    assert_eq!(
        (&stage["rateLimit"], &stage["maxInFlight"]),
        (&json!(100.0), &json!(100))
    );
    assert!(stage["drainSeconds"].as_f64() > Some(60.0), "{stage}");

    let own = "rate: {max: 100}\n    flowControl: {scope: Pod}";
    rig.write(&rig.pipeline("orders", own));
    until("the limits to add up", || {
        let stage = self::stage(&urls);
        stage["rateLimit"] == 200.0 && stage["maxInFlight"] == 200 && stage["scope"] == "Pod"
    });
}

#[test]
fn in_a_pipe_plain_reports_follow_a_bad_edit_and_a_sidecar_that_goes() {
    let rig = Rig::new();
    rig.write(&rig.pipeline("orders", "suspend: true"));
    rig.produce("orders", orders(0..1234));
    let mut weir = rig.run(&[]);
    let top = Process::spawn(&mut top(&[&url(&weir)]));
    let expect = |text: &str| until(text, || top.log().contains(text));
    expect("● Suspended");
    expect("1,234, steady");
    rig.write(&rig.pipeline("orders", "suspnd: true"));
    expect("✗ Policy error: p.yaml:12");
    weir.signal(Signal::INT);
    weir.wait();
    expect("orders/index  1 replica\n✗ Unreachable: cannot connect");
    assert!(!top.log().contains(['\x1b', '\r']));
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let mut command = top(&[&serve(answer("404 Not Found", ""))]);
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut top = command.spawn().unwrap();
    top.stdout.take().unwrap().read_exact(&mut [0; 8]).unwrap();
    let output = top.wait_with_output().unwrap();
    assert_eq!(
        (output.status.code(), &output.stderr[..]),
        (Some(0), &[][..])
    );
}

#[test]
fn servers_that_are_no_sidecars_are_named_and_do_not_hide_one_that_is() {
    let rig = Rig::new();
    let weir = rig.run(&[]);
    until("a policy", || status(&weir).revision.is_some());
    let bad = [
        (serve(None), "no answer within 3 s"),
        (serve(answer("404 Not Found", "")), "/status answers 404"),
        (serve(answer("200 OK", "<html>")), "not a Weir sidecar"),
        (serve(answer("200 OK", &" ".repeat(5 << 20))), "over 4 MiB"),
        (serve(Some("SSH-2.0\r\n".into())), "no HTTP answer"),
    ];
    let mut command = top(&bad.each_ref().map(|(url, _)| url));
    let stages = &json(command.args(["--url", &url(&weir)]))["stages"];
    assert_eq!(
        (&stages[0]["stage"], &stages[0]["answering"]),
        (&json!("index"), &json!(1))
    );
    for (url, reason) in &bad {
        let mut replicas = stages[1]["replicas"].as_array().unwrap().iter();
        let replica = replicas.find(|replica| replica["name"] == **url).unwrap();
        assert!(
            replica["reason"].as_str().unwrap().contains(reason),
            "{replica}"
        );
    }

    let output = top(&[&bad[1].0]).arg("--once").output().unwrap();
    assert!(errors(&output).contains("no sidecar answered"));
    let output = top(&[&url(&weir)]).arg("refunds").output().unwrap();
    assert!(errors(&output).contains("they run orders/index"));
}

#[test]
fn a_sidecars_text_stays_text_in_reports_json_and_errors() {
    let hostile = "\x1b[2J\u{9b}31m";
    let status = json!({"version": 1, "pipeline": hostile, "stage": "s", "kafkaError": hostile});
    let url = serve(answer("200 OK", &status.to_string()));
    for argument in ["--once", "--output=json", "another-pipeline"] {
        let output = top(&[&url])
            .args([argument, "--window=1s"])
            .output()
            .unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            text.contains("31m") && !text.contains(['\x1b', '\u{9b}']),
            "{text:?}"
        );
    }
    assert_eq!(stage(&[&url])["problems"][0]["message"], hostile);
}

#[test]
fn flags_that_cannot_be_honoured_are_refused() {
    let url = serve(None);
    for (argument, error) in [
        ("--namespace=shop", "cannot be used with"),
        ("--window=2h", "from 1s to 1m"),
        ("--stage=a,b", "lower-case letters"),
        ("--url=https://127.0.0.1:1", "plain HTTP"),
    ] {
        let output = top(&[&url]).arg(argument).output().unwrap();
        assert!(errors(&output).contains(error), "{argument}");
    }
}
