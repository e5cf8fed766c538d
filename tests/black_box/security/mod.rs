//! TLS, logins, ACLs and quotas, for Kafka clients and over HTTP.

mod commands;
mod http;
mod limits;
mod logins;
mod permissions;
mod quotas;
mod tls;
mod tokens;

use std::fs;

use serde_json::{Value, json};
use tierlog_tests::client::connection::Closed;
use tierlog_tests::prelude::*;
use tierlog_tests::process::{self, Exit};
use tierlog_tests::request::{May, On};
use tierlog_tests::security::permissions::{SETTINGS, secured};
use tierlog_tests::security::{Login, PASSWORD, Scram};

/// A new user that may do anything to the topics, groups and transactions whose names begin so.
fn tenant(admin: &mut Client, name: &str, prefix: &str) -> Client {
    admin.add_user(name);
    for on in [On::Topic, On::Group, On::Transaction] {
        admin.grant(name, May::All, on, prefix);
    }
    Client::connect_as(admin.address(), &Login::user(name))
}

fn create(client: &mut Client, name: &str) -> Partition {
    client.create_topic(request::creatable(&text(name), 1, &[])).unwrap();
    client.find_topic(name).partition(0)
}

/// Runs a command as `user`. Words are split at spaces.
fn run(broker: &Broker, user: &str, line: &str) -> Exit {
    let mut command = process::tierlog();
    let login = [("TIERLOG_LOGIN", user), ("TIERLOG_PASSWORD", PASSWORD)];
    command.current_dir(broker.path("")).env("TIERLOG_URL", broker.http_address()).envs(login);
    process::run(command.args(line.split(' ')))
}

#[track_caller]
fn ask(broker: &Broker, user: &str, line: &str) -> Value {
    let exit = run(broker, user, &format!("{line} --format json"));
    assert_eq!(exit.code, Some(0), "{line}: {exit:?}");
    serde_json::from_str(&exit.stdout).unwrap()
}

fn column(rows: &Value, pointer: &str) -> Value {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row.pointer(pointer).cloned().unwrap_or_default())
        .collect()
}

fn is_served(client: &mut Client) -> bool {
    let pending = client.send(&DescribeClusterRequest::default());
    client.try_receive(pending).is_ok()
}
