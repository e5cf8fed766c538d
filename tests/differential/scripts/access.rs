//! The requests about logins, users, ACLs and quotas.

use tierlog_tests::prelude::*;
use tierlog_tests::request::{May, On, allow};
use tierlog_tests::security::Scram;

use crate::stage::{Stage, edited};

pub fn handshake(stage: &mut Stage) {
    stage.ask("on a listener without logins", &request::handshake("PLAIN"));
}

pub fn authenticate(stage: &mut Stage) {
    stage.ask("on a listener without logins", &request::authenticate("\0a\0b"));
}

pub fn create_acls(stage: &mut Stage) {
    let user = unique("user");
    let acl = allow(&user, May::Read, On::Topic, "a");
    stage.ask("one twice", &request::create_acls([acl.clone(), acl.clone()]));
    stage.ask("none", &request::create_acls([]));
    let cases = [
        ("a range of hosts", acl.clone().with_host(text("10.0.0.0/8"))),
        ("a malformed range", acl.clone().with_host(text("10.0.0.0/80"))),
        ("a host's name", acl.clone().with_host(text("somewhere"))),
        ("no host", acl.clone().with_host(text(""))),
        ("no name", acl.clone().with_resource_name(text(""))),
        ("a principal without a type", acl.clone().with_principal(text("alice"))),
        ("a cluster of another name", acl.clone().with_resource_type(On::Cluster as i8)),
    ];
    for (case, acl) in cases {
        stage.ask(case, &request::create_acls([acl]));
    }
}

/// Some ACLs of a new user, and filters for them.
fn acl_filters(stage: &mut Stage) -> [(&'static str, DescribeAclsRequest); 8] {
    let user = unique("user");
    let acl = |may, on, name| allow(&user, may, on, name);
    stage.call(&request::create_acls([
        acl(May::Read, On::Topic, "or"),
        acl(May::Write, On::Topic, "or").with_host(text("10.0.0.1")),
        acl(May::All, On::Topic, "orders").with_resource_pattern_type(3).with_permission_type(2),
        acl(May::Describe, On::Topic, "*").with_resource_pattern_type(3),
        acl(May::Read, On::Group, "other"),
        acl(May::Alter, On::Cluster, ""),
    ]));
    stage.settle();
    let all = request::describe_acls(&user);
    let named = |name| all.clone().with_resource_name_filter(Some(text(name)));
    [
        ("nobody's", request::describe_acls("nobody")),
        ("a name that only a prefix covers", named("ore")),
        ("a host", all.clone().with_host_filter(Some(text("10.0.0.1")))),
        ("the operation All", all.clone().with_operation(May::All as i8)),
        ("a type", all.clone().with_resource_type_filter(On::Group as i8)),
        ("literal ones by name", named("or").with_pattern_type_filter(3)),
        ("those that cover a name", named("orders").with_pattern_type_filter(2)),
        ("all of a user's", all),
    ]
}

pub fn describe_acls(stage: &mut Stage) {
    for (case, filter) in acl_filters(stage) {
        stage.ask(case, &filter);
    }
}

pub fn delete_acls(stage: &mut Stage) {
    for (case, filter) in acl_filters(stage) {
        stage.ask(case, &request::delete_acls(&filter));
    }
}

pub fn alter_users(stage: &mut Stage) {
    let user = unique("user");
    let set = request::set_password(&user, Scram::Sha256, "secret");
    stage.ask("a new user", &set);
    stage.ask("a new password", &set);
    stage.vary("no name", &set, |it| it.upsertions[0].name = text(""));
    stage.vary("an unknown mechanism", &set, |it| it.upsertions[0].mechanism = 9);
    stage.vary("too few iterations", &set, |it| it.upsertions[0].iterations = 4095);
    stage.vary("too many iterations", &set, |it| it.upsertions[0].iterations = 16_385);
    stage.vary("a user twice", &set, |it| {
        it.upsertions.push(it.upsertions[0].clone().with_mechanism(2))
    });
    stage.ask("deleting what is not there", &request::delete_password(&user, Scram::Sha512));
    stage.ask("deleting what is", &request::delete_password(&user, Scram::Sha256));
}

pub fn describe_users(stage: &mut Stage) {
    let user = unique("user");
    for scram in [Scram::Sha256, Scram::Sha512] {
        stage.call(&request::set_password(&user, scram, "secret"));
    }
    stage.settle();
    stage.ask("a user and nobody", &request::describe_users(&[&user, "nobody"]));
    stage.ask("a user twice", &request::describe_users(&[&user, &user]));
    stage.ask_for("everyone", &request::describe_users(&[]), |mut response| {
        response.results.retain(|it| it.user == user);
        response
    });
}

pub fn alter_quotas(stage: &mut Stage) {
    let user = unique("user");
    let set = |key, rate| request::set_quota(&[("user", Some(&user))], key, rate);
    let produce = set("producer_byte_rate", 1e6);
    stage.ask("a user's", &produce);
    stage.ask("a share of a thread", &set("request_percentage", 12.5));
    stage.ask("part of a byte", &set("consumer_byte_rate", 0.5));
    stage.ask("nothing", &set("consumer_byte_rate", 0.0));
    stage.ask("an unknown key", &set("colour", 1.0));
    stage.ask("no entity", &request::set_quota(&[], "producer_byte_rate", 1.0));
    stage.ask(
        "an empty name",
        &request::set_quota(&[("user", Some(""))], "producer_byte_rate", 1.0),
    );
    stage.ask(
        "an unknown type",
        &request::set_quota(&[("team", Some("a"))], "producer_byte_rate", 1.0),
    );
    stage.vary("a removal", &produce, |it| it.entries[0].ops[0].remove = true);
    stage.ask("only to validate", &produce.with_validate_only(true));
}

pub fn describe_quotas(stage: &mut Stage) {
    let user = unique("user");
    let own = ("user", Some(user.as_str()));
    for entity in [&[own][..], &[own, ("client-id", None)], &[own, ("client-id", Some("app"))]] {
        stage.call(&request::set_quota(entity, "consumer_byte_rate", 1e6));
    }
    stage.settle();
    let all = request::describe_quotas(&user);
    let and = |kind, how, name: Option<&str>| {
        let second = all.components[0].clone().with_entity_type(text(kind)).with_match_type(how);
        edited(&all, |it| it.components.push(second.with_match(name.map(text))))
    };
    stage.ask("a user's", &all);
    stage.ask("strictly a user's", &all.clone().with_strict(true));
    stage.ask("with a client id", &and("client-id", 0, Some("app")));
    stage.ask("with the default client id", &and("client-id", 1, None));
    stage.ask("with any client id", &and("client-id", 2, None));
    stage.ask("an exact match without a name", &and("client-id", 0, None));
    stage.ask("a type twice", &and("user", 1, None));
    stage.ask("an unknown type", &and("team", 1, None));
}
