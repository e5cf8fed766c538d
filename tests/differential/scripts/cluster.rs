//! ApiVersions, UpdateFeatures, Metadata, DescribeCluster and FindCoordinator.

use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use tierlog_tests::prelude::*;

use crate::stage::Stage;

const TRANSACTIONS: &str = "transaction.version";

/// The list of APIs is left out, and so are the features that no client acts on.
pub fn api_versions(stage: &mut Stage) {
    for (case, name, version) in [
        ("a well-formed client", "a-b.c", "1.0"),
        ("no client name", "", "1.0"),
        ("no client version", "a", ""),
        ("a space in the name", "a b", "1.0"),
        ("a dot at the end", "a", "1."),
    ] {
        let request = ApiVersionsRequest::default()
            .with_client_software_name(text(name))
            .with_client_software_version(text(version));
        stage.ask_for(case, &request, |it| (it.error_code, it.api_keys.is_empty()));
    }
    stage.ask_for("the features", &request::api_versions(), |response| {
        let mut features = response.finalized_features;
        features.retain(|it| ["group.version", TRANSACTIONS].contains(&&*it.name));
        (features, response.finalized_features_epoch.signum())
    });
}

pub fn update_features(stage: &mut Stage) {
    for (case, name, level) in [
        ("the level in force", TRANSACTIONS, 2),
        ("too high a level", TRANSACTIONS, 99),
        ("a negative level", TRANSACTIONS, -1),
        ("a lower level, as an upgrade", TRANSACTIONS, 1),
        ("an unknown feature", "no.such.feature", 1),
        ("an unknown feature at level 0", "no.such.feature", 0),
        ("no name", "", 1),
    ] {
        stage.ask(case, &request::update_feature(name, level));
    }
    let same = request::update_feature(TRANSACTIONS, 2);
    let unknown = request::update_feature("no.such.feature", 1).feature_updates;
    stage.vary("no features", &same, |it| it.feature_updates.clear());
    stage.vary("a feature twice", &same, |it| it.feature_updates.extend_from_within(..));
    stage.vary("a good update beside a bad one", &same, |it| it.feature_updates.extend(unknown));
    if stage.version >= 1 {
        stage.vary("an unknown kind of update", &same, |it| it.feature_updates[0].upgrade_type = 9);
        let lower = request::update_feature(TRANSACTIONS, 1).with_validate_only(true);
        stage.vary("a downgrade", &lower, |it| it.feature_updates[0].upgrade_type = 2);
    }
}

pub fn metadata(stage: &mut Stage) {
    let topic = Client::connect(stage.address()).new_topic(3, &[]);
    // Only a request that allows creation can be sent at every version.
    let about = |name: &TopicName| request::metadata([name], true);
    let known = about(&topic.name);
    stage.ask("a topic", &known);
    stage.ask("a topic twice", &request::metadata([&topic.name, &topic.name], true));
    stage.ask("an illegal name", &about(&text("a b")));
    stage.ask("an empty name", &about(&text("")));
    stage.ask("two dots for a name", &about(&text("..")));
    stage.ask("too long a name", &about(&text(&"x".repeat(250))));
    stage.ask("a topic that is created by asking", &about(&Topic::absent().name));

    let all = known.clone().with_topics((stage.version == 0).then(Vec::new));
    stage.ask_for("all topics", &all, |mut response| {
        response.topics.retain(|it| it.name.as_ref() == Some(&topic.name));
        response
    });
    if stage.version >= 1 {
        stage.vary("no topics", &known, |it| it.topics = Some(vec![]));
    }
    if stage.version >= 4 {
        let absent = Topic::absent().name;
        stage.ask("an absent topic", &request::metadata([&absent], false));
        stage
            .ask("a topic beside an absent one", &request::metadata([&absent, &topic.name], false));
        stage.ask("an illegal name, not to be created", &request::metadata([&text("a b")], false));
        if stage.version >= 8 {
            let operations = |name| {
                request::metadata([name], false).with_include_topic_authorized_operations(true)
            };
            stage.ask("a topic's operations", &operations(&topic.name));
            stage.ask("an absent topic's operations", &operations(&absent));
        }
    }
    if (8..=10).contains(&stage.version) {
        stage.vary("the cluster's operations", &known, |it| {
            it.include_cluster_authorized_operations = true;
        });
    }
    if stage.version >= 12 {
        for (case, name, id) in [
            ("an id", None, topic.id),
            ("an absent id", None, Topic::absent().id),
            ("an id beside another name", Some(text("other")), topic.id),
        ] {
            let wanted = MetadataRequestTopic::default().with_name(name).with_topic_id(id);
            stage.vary(case, &known, |it| it.topics = Some(vec![wanted]));
        }
    }
}

pub fn describe_cluster(stage: &mut Stage) {
    let plain = DescribeClusterRequest::default();
    stage.ask("the brokers", &plain);
    stage.vary("operations", &plain, |it| it.include_cluster_authorized_operations = true);
    if stage.version >= 1 {
        stage.vary("the controllers", &plain, |it| it.endpoint_type = 2);
        stage.vary("an unknown kind of endpoint", &plain, |it| it.endpoint_type = 9);
    }
    if stage.version >= 2 {
        stage.vary("fenced brokers", &plain, |it| it.include_fenced_brokers = true);
    }
}

pub fn find_coordinator(stage: &mut Stage) {
    let (group, version) = (Group::new(stage).id, stage.version);
    let find = request::find_coordinator(&group, version);
    stage.ask("a group", &find);
    stage.ask("an empty key", &request::find_coordinator(&text(""), version));
    if version >= 1 {
        stage.vary("an unknown kind of key", &find, |it| it.key_type = 9);
    }
    if version >= 4 {
        stage.vary("no keys", &find, |it| it.coordinator_keys.clear());
        stage.vary("two keys", &find, |it| it.coordinator_keys.push(text("other")));
        stage.vary("a key twice", &find, |it| it.coordinator_keys.extend_from_within(..));
    }
}
