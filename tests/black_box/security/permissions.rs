//! Every API as an anonymous, a denied and an allowed user, and what a tenant can learn of others.

use tierlog_tests::security::permissions::{self, Trial, Who, needs};

use super::*;

#[test]
fn every_api_needs_what_its_row_says_and_no_more() {
    let (broker, admin) = secured(&[]);
    let trials = permissions::try_all(&mut admin.another(), broker.address(), &admin, |_, _| true);
    assert_eq!(trials.chunk_by(|a, b| a.api == b.api).count(), admin.advertised().len());
    for trial @ Trial { api, version, who, answer, .. } in &trials {
        let (case, needs) =
            (format!("{api:?} v{version} by {who:?}: {answer:?}"), needs(*api, *version));
        let lacking = match who {
            Who::Stranger => {
                // Connecting has used the one ApiVersions that may come before a login.
                assert_eq!(answer.is_ok(), *api == ApiKey::SaslHandshake, "{case}");
                continue;
            }
            Who::Anonymous => needs.first().map(|&(_, on)| on),
            Who::Lacking((_, on)) => Some(*on),
            Who::Allowed => None,
        };
        let mut denials = trial.codes();
        denials.retain(|&code| format!("{:?}", outcome(code)).contains("AuthorizationFailed"));
        assert!(answer.is_ok(), "{case}");
        if matches!(api, ApiKey::ListGroups | ApiKey::ListTransactions) {
            let is_listed = format!("{answer:?}").contains(permissions::prefix(needs[0].1));
            assert!(denials.is_empty() && is_listed == lacking.is_none(), "{case}");
        } else if *api == ApiKey::DescribeLogDirs && *version < 3 {
            // These versions have no field for the error.
            assert_eq!(format!("{answer:?}").contains("results: []"), lacking.is_some(), "{case}");
        } else {
            assert_eq!(
                Vec::from_iter(denials),
                Vec::from_iter(lacking.map(|on| denial(*api, on))),
                "{case}"
            );
        }
    }
}

fn denial(api: ApiKey, lacking: On) -> i16 {
    let error = match lacking {
        _ if api == ApiKey::InitProducerId => ClusterAuthorizationFailed,
        On::Topic => TopicAuthorizationFailed,
        On::Group => GroupAuthorizationFailed,
        On::Transaction => TransactionalIdAuthorizationFailed,
        On::Cluster => ClusterAuthorizationFailed,
    };
    error.code()
}

#[test]
fn a_request_is_served_as_far_as_it_is_allowed() {
    let (_broker, mut admin) = secured(&[]);
    let mut alice = tenant(&mut admin, "alice", "own");
    let (own, other) = (create(&mut alice, "own"), create(&mut admin, "other"));
    let batch = Batch::of(&["a"]).encode();
    let response =
        alice.call(&request::produce_to_many(&[(&other, batch.clone()), (&own, batch.clone())]));
    let codes = response
        .responses
        .iter()
        .map(|it| (it.topic_id, outcome(it.partition_responses[0].error_code)));
    assert_eq!(
        Vec::from_iter(codes),
        [(own.topic.id, Ok(())), (other.topic.id, Err(TopicAuthorizationFailed))]
    );
    assert_eq!([&own, &other].map(|it| admin.end_offset(it)), [1, 0]);

    _ = alice.send(&request::produce(&other, batch).with_acks(0));
    assert_eq!(alice.connection().read_frame(), Err(Closed));
}

#[test]
fn lists_and_cursors_name_nothing_of_other_tenants() {
    let (_broker, mut admin) = secured(&[]);
    let mut alice = tenant(&mut admin, "alice", "own");
    let secret = create(&mut admin, "secret");
    create(&mut alice, "own1");
    create(&mut alice, "own2");
    Group::named(text("own-group"), &admin).commit(&secret, &Committed::at(1)).unwrap();

    let page = request::describe_topic_partitions(&[]).with_response_partition_limit(2);
    let by_id = metadata_request::MetadataRequestTopic::default()
        .with_name(None)
        .with_topic_id(secret.topic.id);
    let seen = format!(
        "{:?}",
        (
            alice.call(&MetadataRequest::default().with_topics(None)),
            alice.call(&MetadataRequest::default().with_topics(Some(vec![by_id]))),
            alice.call(&page),
            alice.call(&request::offset_fetch(&text("own-group"), None, 9)),
            alice.call_at(7, &request::offset_fetch(&text("own-group"), None, 7)),
        )
    );
    assert!(seen.contains("own2") && !seen.contains("secret") && !seen.contains("__"), "{seen}");
    assert_eq!(
        only(alice.call_at(0, &request::metadata([&secret.topic.name], true)).topics).partitions,
        []
    );
}

#[test]
fn a_topic_is_made_on_demand_only_for_a_client_that_may_create_it() {
    let (_broker, mut admin) = secured(&[]);
    let mut alice = tenant(&mut admin, "alice", "own");
    admin.grant("alice", May::Write, On::Topic, "shared");
    let mut demand =
        |name| outcome(only(alice.call(&request::metadata([&text(name)], true)).topics).error_code);
    assert_eq!([demand("own"), demand("shared")], [Ok(()), Err(TopicAuthorizationFailed)]);
    assert_eq!(admin.describe_topic(&text("shared")).err(), Some(UnknownTopicOrPartition));
}

#[test]
fn a_fetch_session_ends_its_reading_when_the_acl_goes() {
    let (_broker, mut admin) = secured(&[]);
    let mut alice = tenant(&mut admin, "alice", "own");
    let partition = create(&mut alice, "own");
    let session = alice.call(&request::fetch(&[(&partition, 0)]).with_session_epoch(0)).session_id;
    admin.call(&request::delete_acls(&request::describe_acls("alice")));
    admin.append(&partition, Batch::of(&["after"]));
    let next = alice.fetch_one(&request::fetch(&[]).with_session_id(session).with_session_epoch(1));
    assert_eq!(
        (outcome(next.error_code), next.records),
        (Err(TopicAuthorizationFailed), Some(Bytes::new()))
    );
}

#[test]
fn a_pattern_matches_only_what_its_member_may_describe_even_after_a_restart() {
    let (mut broker, mut admin) = secured(&[]);
    let mut alice = tenant(&mut admin, "alice", "own");
    let (own, _, group) =
        (create(&mut alice, "own"), create(&mut admin, "secret"), text("own-group"));
    let join = request::consumer_join(&group, &text("member"), &own.topic.name)
        .with_subscribed_topic_names(None);
    let joined = alice.call(&join.clone().with_subscribed_topic_regex(Some(text(".*"))));
    assert_eq!(only(joined.assignment.unwrap().topic_partitions).topic_id, own.topic.id);

    broker.restart();
    let mut alice = Client::connect_as(broker.listener(1), &Login::user("alice"));
    let beat = join.with_member_epoch(joined.member_epoch).with_topic_partitions(None);
    eventually(|| alice.call(&beat).member_epoch, joined.member_epoch);
    let member = only(only(alice.call(&request::describe_consumers(&group)).groups).members);
    assert_eq!(only(member.target_assignment.topic_partitions).topic_id, own.topic.id);
}

#[test]
fn a_tenant_cannot_choose_who_pays_for_its_topic() {
    let (_broker, mut admin) = secured(&[]);
    let mut alice = tenant(&mut admin, "alice", "own");
    let (topic, refused) = (create(&mut alice, "own").topic, Err(ClusterAuthorizationFailed));
    assert_eq!(
        alice.create_topic(request::creatable(&text("own2"), 1, &[("billing.account", "rival")])),
        refused
    );
    admin.alter_setting(&topic, request::SET, "billing.account", "acme").unwrap();
    assert_eq!(alice.alter_setting(&topic, request::SET, "billing.account", "rival"), refused);
    assert_eq!(alice.alter_setting(&topic, request::DELETE, "billing.account", "acme"), refused);
    let mut replace = |settings| {
        outcome(
            only(alice.call(&request::alter_configs(&topic.name, settings)).responses).error_code,
        )
    };
    assert_eq!(replace(&[("retention.ms", "1")]), refused);
    assert_eq!(replace(&[("retention.ms", "1"), ("billing.account", "acme")]), Ok(()));
}

#[test]
fn a_client_is_told_the_operations_that_it_has() {
    let (broker, mut admin) = secured(&[]);
    let topic = admin.new_topic(1, &[]);
    admin.grant("ANONYMOUS", May::Read, On::Topic, "topic-");
    let request =
        request::metadata([&topic.name], false).with_include_topic_authorized_operations(true);
    let operations = only(broker.connect().call(&request).topics).topic_authorized_operations;
    assert_eq!(operations, 1 << May::Read as i32 | 1 << May::Describe as i32);
}

#[test]
fn a_fetch_that_waits_gets_nothing_once_its_acl_is_gone() {
    let (_broker, mut admin) = secured(&[]);
    let mut alice = tenant(&mut admin, "alice", "own");
    let partition = create(&mut alice, "own");
    let waiting = alice.send(&request::long_poll(&partition, 0));
    admin.call(&request::delete_acls(&request::describe_acls("alice")));
    admin.append(&partition, Batch::of(&["secret"]));
    let answer = alice.receive(waiting).responses.remove(0).partitions.remove(0);
    assert_eq!(outcome(answer.error_code), Err(TopicAuthorizationFailed));
    assert!(answer.records.unwrap_or_default().is_empty());
}
