//! End-to-end tests: the real binary, real components and real subprocesses. Only the model and
//! outside web services are scripted, on loopback.
//!
//! Tests marked `#[ignore]` need what `.ci/tools.sh` installs.

#![allow(clippy::disallowed_methods, reason = "tests write their own paths into configs and commands")]

mod abuse;
mod adapt;
mod adopt;
mod agent;
mod author;
mod bundled;
mod clients;
mod command_line;
mod community;
mod config;
mod decisions;
mod embedding;
mod events;
mod faults;
mod formats;
mod fuel;
mod grants;
mod guards;
mod history;
mod holds;
mod init;
mod install;
mod jail;
mod log_page;
mod managed;
mod past_sessions;
mod permit;
mod plugin_agents;
mod plugins;
mod projects;
mod proxies;
mod refusals;
mod rules;
mod sandbox;
mod scripts;
mod secrets;
mod serve;
mod setup;
mod support;
mod toolchains;
