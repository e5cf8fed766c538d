//! What an operator sees of transactions, and how one is aborted by force.

use tierlog_tests::prelude::*;

#[test]
fn api_versions_says_that_epochs_rise_with_each_transaction() {
    let response = Target::connect().call(&request::api_versions());
    let feature = response.finalized_features.iter().find(|it| it.name == *"transaction.version");
    assert_eq!(feature.map(|it| it.max_version_level), Some(2));
    assert!(0 <= response.finalized_features_epoch);
}

#[test]
fn a_transaction_is_described_with_its_producer_start_and_partitions() {
    let mut client = Target::connect();
    let topic = client.new_topic(3, &[]);
    let mut producer = Transactor::new(&client, Dialect::Classic);
    assert_eq!(producer.describe().unwrap().transaction_start_time_ms, -1);
    let began = now_ms();
    producer.write(&topic.partition(2), "a");

    let state = producer.describe().unwrap();
    assert_eq!(state.transaction_state, *"Ongoing");
    assert_eq!(
        Producer { id: state.producer_id.0, epoch: state.producer_epoch },
        producer.producer
    );
    assert_eq!(state.transaction_timeout_ms, producer.timeout_ms);
    assert!((began - 1000..now_ms() + 1000).contains(&state.transaction_start_time_ms));
    let listed = only(state.topics);
    assert_eq!((listed.topic, listed.partitions), (topic.name, vec![2]));

    producer.id = unique("absent").into();
    assert_eq!(producer.describe(), Err(TransactionalIdNotFound));
}

#[test]
fn transactions_are_listed_by_producer_state_age_and_pattern() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    let [mut open, idle] = [(); 2].map(|()| Transactor::new(&client, Dialect::Bumping));
    open.write(&partition, "a");
    let ours = ListTransactionsRequest::default()
        .with_producer_id_filters(vec![open.producer.id.into(), idle.producer.id.into()]);
    let in_states = |names: &[&str]| {
        ours.clone().with_state_filters(names.iter().map(|name| text(name)).collect())
    };
    let matching = |it: &str| ours.clone().with_transactional_id_pattern(Some(text(it)));
    let list = |client: &mut Client, request: ListTransactionsRequest| {
        let response = client.call(&request);
        let states = response.transaction_states.iter();
        let mut states = Vec::from_iter(states.map(|it| it.transaction_state.to_string()));
        states.sort();
        outcome(response.error_code).map(|()| states.join(" "))
    };

    client.at_each_version::<ListTransactionsRequest>(|client, _| {
        eventually(|| list(client, ours.clone()), Ok("Empty Ongoing".into()));
    });
    for (request, expected) in [
        (in_states(&["Ongoing", "Sleeping"]), Ok("Ongoing")),
        (in_states(&["Ongoing"]).with_duration_filter(3_600_000), Ok("")),
        (matching(&idle.id), Ok("Empty")),
        (matching(r"transactor-\w+"), Ok("Empty Ongoing")),
        (matching("transactor"), Ok("")),
        (matching("("), Err(InvalidRegularExpression)),
    ] {
        assert_eq!(list(&mut client, request.clone()), expected.map(String::from), "{request:?}");
    }
    let unknown = client.call(&in_states(&["Dead", "Sleeping"])).unknown_state_filters;
    assert_eq!(only(unknown), *"Sleeping");
}

#[test]
fn an_operator_finds_an_open_transaction_and_aborts_it() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    let mut producer = Transactor::new(&client, Dialect::Classic);
    producer.init().unwrap();
    client.append(&partition, Batch::of(&["a"]));
    producer.write(&partition, "stuck");

    let found = only(client.producers(&partition).unwrap());
    assert_eq!((found.producer_id.0, found.producer_epoch), (producer.producer.id, 1));
    assert_eq!((found.last_sequence, found.current_txn_start_offset), (0, 1));
    let stale = producer.producer.with_epoch(0);
    assert_eq!(client.force_abort(&partition, stale, 5), Err(InvalidProducerEpoch));
    assert_eq!(client.force_abort(&partition, producer.producer, 5), Ok(()));

    let found = only(client.producers(&partition).unwrap());
    assert_eq!((found.current_txn_start_offset, found.coordinator_epoch), (-1, 5));
    eventually(|| client.stable_offset(&partition), 3);
    assert_eq!(client.committed_values(&partition), ["a"]);
    let deposed = client.force_abort(&partition, producer.producer, 4);
    assert_eq!(deposed, Err(TransactionCoordinatorFenced));
}

#[test]
fn an_unknown_partition_has_no_producers_and_takes_no_marker() {
    let (mut client, partition) = (Target::connect(), Topic::absent().partition(0));
    assert_eq!(client.producers(&partition), Err(UnknownTopicOrPartition));
    let producer = client.new_producer();
    assert_eq!(client.force_abort(&partition, producer, 0), Err(UnknownTopicOrPartition));
}
