//! The manual's config for rsyslog, with a real rsyslogd and a collector on loopback.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    process::Child,
    sync::{Arc, Mutex},
};

use rustix::{
    net::{self, AddressFamily, SocketType},
    process::{Pid, Signal, kill_process},
};
use serde_json::json;

use crate::{history::log::line, sandbox::guest::*, support::*};

/// Writes the manual's config with this machine's folders and the collector's port.
fn write_config(fixture: &Fixture, port: u16) {
    let manual = include_str!("../../../docs/log.md");
    let mut config = manual.split("```rsyslog\n").nth(1).unwrap().split("```").next().unwrap().to_owned();
    let root = fixture.root.display();
    for (usual, ours) in [
        ("/var/spool/rsyslog", format!("{root}/spool")),
        ("\"/home/", format!("\"{root}/home/")),
        (r#"target="127.0.0.1" port="5140""#, format!(r#"target="127.0.0.1" port="{port}""#)),
    ] {
        assert_has(&config, usual);
        config = config.replace(usual, &ours);
    }
    fs::create_dir(fixture.root.join("spool")).unwrap();
    fixture.write("rsyslog.conf", config);
}

struct Rsyslog(Child);

impl Rsyslog {
    fn start(fixture: &Fixture) -> Self {
        let mut command = fixture.program("rsyslogd");
        command.env("PATH", format!("{}:/usr/sbin", search_path()));
        // rsyslog would otherwise send its own messages to the system's log.
        command.env("RSYSLOG_DFLT_LOG_INTERNAL", "1");
        Self(
            command
                .args(["-n", "-i", "NONE", "-f"])
                .arg(fixture.project.join("rsyslog.conf"))
                .spawn()
                .unwrap(),
        )
    }
}

impl Drop for Rsyslog {
    fn drop(&mut self) {
        kill_process(Pid::from_child(&self.0), Signal::TERM).unwrap();
        self.0.wait().unwrap();
    }
}

/// Appends lines, each with a number of its own, until the next call rotates the log.
fn fill(fixture: &Fixture, round: u64) {
    let mut log = File::options().append(true).open(fixture.home.join("audit.jsonl")).unwrap();
    let padding = "é".repeat(16 << 10);
    for number in 0..1024 {
        log.write_all(line("s", &padding, "stop", "allow", round * 1024 + number).as_bytes()).unwrap();
    }
}

#[test]
#[ignore = "needs rsyslog"]
fn rsyslog_ships_each_line_once_across_rotations_and_outages() {
    let mut fixture = Fixture::new();
    let home = fixture.root.join("home/user/.local/share/hookcage");
    fs::create_dir_all(home.parent().unwrap()).unwrap();
    fs::rename(&fixture.home, &home).unwrap();
    fixture.home = home;
    install(&fixture, HONEST.bytes(), "");
    let call = || drop(fixture.call("stop", json!({})));
    let rotate = |round| {
        fill(&fixture, round);
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(call))));
    };

    // The collector has its port, but is down until it listens.
    let socket = net::socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    rustix::io::fcntl_setfd(&socket, rustix::io::FdFlags::CLOEXEC).unwrap();
    net::bind(&socket, &"127.0.0.1:0".parse::<std::net::SocketAddr>().unwrap()).unwrap();
    let collector = TcpListener::from(socket);
    write_config(&fixture, collector.local_addr().unwrap().port());
    (0..3).for_each(|_| call());
    let rsyslog = Rsyslog::start(&fixture);
    eventually("rsyslog has queued the lines", || {
        let queue = fs::read_to_string(fixture.root.join("spool/hookcage.00000001")).ok()?;
        (queue.matches("Not yet.").count() == 3).then_some(())
    });
    drop(rsyslog);

    net::listen(&collector, 8).unwrap();
    let received = Arc::new(Mutex::new(Vec::new()));
    let sink = received.clone();
    let collecting = std::thread::spawn(move || {
        // rsyslog connects once after each of the two starts below.
        for stream in collector.incoming().take(2) {
            BufReader::new(stream.unwrap()).lines().for_each(|line| sink.lock().unwrap().push(line.unwrap()));
        }
    });
    let wait_for = |count: usize| {
        eventually("the lines have arrived", || (received.lock().unwrap().len() >= count).then_some(()));
    };
    let rsyslog = Rsyslog::start(&fixture);
    wait_for(3);
    for round in 1..=2 {
        rotate(round);
        wait_for(3 + 1028 * round as usize);
    }
    drop(rsyslog);

    rotate(3);
    eventually("the rotated file is compressed", || {
        (!fixture.home.join("audit-000003.jsonl").exists()).then_some(())
    });
    let rsyslog = Rsyslog::start(&fixture);
    wait_for(3 + 1028 * 3);
    call();
    wait_for(4 + 1028 * 3);
    drop(rsyslog);
    collecting.join().unwrap();

    let log = fixture.run(&["log", "--json"]).expect(0).stdout;
    let (mut logged, mut received) = (Vec::from_iter(log.lines()), received.lock().unwrap().clone());
    logged.sort();
    received.sort();
    assert!(received == logged, "{} lines arrived, and {} were logged", received.len(), logged.len());
}
