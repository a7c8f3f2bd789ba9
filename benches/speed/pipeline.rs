//! Calls through the library's pipeline, with the audit log on.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use hookcage::{Event, EventKind, Failure, Host, Job, Options, Outcome, Person, Verdict};
use serde_json::{Value, json};

use crate::{
    bare,
    bench::{Bench, Row, Target, median, source},
};

/// A budget that no run spends, so that every call is an objection.
const ENDLESS: &str = "[stop]\nmax_rejections = 1_000_000_000\n";

struct Nobody;

impl Person for Nobody {
    fn tell(&self, _notice: &str) {}
}

async fn job(bench: &Bench, config: &str) -> anyhow::Result<Job> {
    let mut options = Options::default();
    options.config = Some(bench.write("bench.toml", config)?);
    options.home = Some(bench.path("home"));
    let job = Host::new(options)?.session("bench", &bench.path(""), Arc::new(Nobody)).job("Go.");
    job.prepare().await;
    Ok(job)
}

fn probe(name: &str, config: &str) -> String {
    format!("[[hook]]\nname = '{name}'\nuse = {:?}\nconfig = {config}\n", source("tests/guests/probe.wasm"))
}

fn python(rest: &str) -> String {
    format!("[[hook]]\nmcp = ['python3', {:?}]\n{rest}\n", source("benches/stop_server.py"))
}

async fn timed(job: &Job, event: Event) -> (Duration, Outcome) {
    let start = Instant::now();
    let outcome = job.dispatch(event).await;
    (start.elapsed(), outcome)
}

fn stop() -> Event {
    Event::new(EventKind::Stop, json!({ "output": "Done." }))
}

async fn objections(job: &Job, calls: usize) -> anyhow::Result<Vec<Duration>> {
    let mut times = Vec::with_capacity(calls);
    for _ in 0..calls {
        let (time, outcome) = timed(job, stop()).await;
        ensure!(
            outcome.verdict == Verdict::Object,
            "no objection; is the `mcp` package installed? {outcome:?}"
        );
        times.push(time);
    }
    Ok(times)
}

fn resident_kib() -> anyhow::Result<f64> {
    let listed = std::process::Command::new("ps")
        .args(["-o", "rss=", "-p", &std::process::id().to_string()])
        .output()?;
    String::from_utf8(listed.stdout)?.trim().parse().context("ps gave no size")
}

pub async fn rows(bench: Bench) -> anyhow::Result<Vec<Row>> {
    let wasm = job(&bench, &format!("{ENDLESS}{}", probe("wasm", "{ text = 'Not yet.' }"))).await?;
    let memory = memory(&wasm).await?;
    let python = job(&bench, &format!("{ENDLESS}{}", python("events = ['stop']"))).await?;
    // In turns, so that both meet the same machine.
    let [mut slow, mut fast, mut plain, mut pooled] = [const { Vec::new() }; 4];
    let hook = source("tests/guests/probe.wasm");
    let timers = [bare::timer(&hook, false)?, bare::timer(&hook, true)?];
    for _ in 0..10 {
        slow.extend(objections(&python, 200).await?);
        fast.extend(objections(&wasm, 2000).await?);
        for (timer, times) in timers.iter().zip([&mut plain, &mut pooled]) {
            (0..2000).try_for_each(|_| timer().map(|time| times.push(time)))?;
        }
    }
    let [slow, fast, plain, pooled] = [slow, fast, plain, pooled].map(median);
    let what = "a warm `_Stop` on the Python MCP SDK, over the same hook in Wasm";
    Ok(vec![
        Row::of_times(
            "a warm call through the pipeline, over bare wasmtime",
            fast,
            plain,
            Target::AtMost(2.0),
        ),
        Row::of_times("the same, with wasmtime on its pooling allocator", fast, pooled, Target::None),
        Row::of_times(what, slow, fast, Target::AtLeast(20.0)),
        memory,
        hostile_round(&bench).await?,
        secret_scan(&bench).await?,
    ])
}

async fn memory(job: &Job) -> anyhow::Result<Row> {
    objections(job, 1000).await?;
    let early = resident_kib()?;
    for _ in 1..100 {
        objections(job, 1000).await?;
    }
    let late = resident_kib()?;
    Ok(Row {
        what: "resident memory after 100,000 calls, over that after 1,000",
        measured: format!("{:.1} MiB, {:.1} MiB", late / 1024.0, early / 1024.0),
        ratio: late / early,
        target: Target::AtMost(1.1),
    })
}

async fn hostile_round(bench: &Bench) -> anyhow::Result<Row> {
    const TIMEOUT: Duration = Duration::from_millis(2500);
    let hooks = [
        // With this much fuel, only the deadline ends it.
        "[[hook]]\nuse = 'builtin:runaway'\nfuel = 1_000_000_000_000\n".to_owned(),
        probe("sleeps", "{ steps = [['sleep', '60000']] }"),
        probe("bomb", "{ steps = [['fill', 'session', 'a', '1000000000']] }"),
        probe("traps", "{ answer = 'panic' }"),
        probe("honest", "{ text = 'Not yet.' }"),
    ];
    let job = job(bench, &format!("{ENDLESS}{}", hooks.concat())).await?;
    let mut worst = Duration::ZERO;
    for _ in 0..3 {
        let (time, outcome) = timed(&job, stop()).await;
        let failures: Vec<_> = outcome.calls.iter().filter_map(|call| call.failure).collect();
        let expected = [Failure::Deadline, Failure::Deadline, Failure::Memory, Failure::Trap];
        ensure!(failures == expected && outcome.messages.len() == 1, "the round went otherwise: {outcome:?}");
        worst = worst.max(time);
    }
    let what =
        "the worst round of a loop, a sleep, a memory bomb, a trap and an honest hook, over the timeout";
    let most = (TIMEOUT + Duration::from_millis(100)).div_duration_f64(TIMEOUT);
    let measured = format!("{} ms, {} ms", worst.as_millis(), TIMEOUT.as_millis());
    Ok(Row { what, measured, ratio: worst.div_duration_f64(TIMEOUT), target: Target::AtMost(most) })
}

async fn secret_scan(bench: &Bench) -> anyhow::Result<Row> {
    let secret = |number: u64| format!("s{:016x}/x+y", number.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bench.write(
        "secrets.env",
        &(1..=20).map(|number| format!("S{number}={}\n", secret(number))).collect::<String>(),
    )?;
    let hook = python("events = ['post_tool_call']\nscan = ['secrets']");
    let job = job(bench, &format!("[secrets]\nfiles = ['secrets.env']\n{hook}")).await?;
    let (mut large, mut small) = (Vec::new(), Vec::new());
    for _ in 0..9 {
        for (times, mib) in [(&mut large, 16.0), (&mut small, 1.6)] {
            // 80 bytes as JSON. The last key is a secret, so all is scanned and no hook's time is counted.
            let line = "2026-01-01 12:00:00 INFO  server: answered GET /items?id=4f9a in 12 ms, 200 OK\n";
            let text = line.repeat((mib * 1024.0 * 1024.0 - 2048.0) as usize / (line.len() + 1));
            let result = Value::from_iter([("stdout".to_owned(), text), (secret(1), String::new())]);
            let (time, outcome) =
                timed(&job, Event::post_tool_call("dev.shell", json!({}), result, false)).await;
            ensure!(
                outcome.messages.concat().contains("stands in a key"),
                "the scan did not end: {outcome:?}"
            );
            times.push(time);
        }
    }
    Ok(Row::of_times(
        "the scan for 20 secrets in 16 MiB, over that in 1.6 MiB",
        median(large),
        median(small),
        Target::AtMost(12.0),
    ))
}
