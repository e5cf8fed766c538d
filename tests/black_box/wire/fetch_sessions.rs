//! Fetch sessions, in which requests and responses name only what changed (KIP-227).

use kafka_protocol::messages::fetch_request::ForgottenTopic;
use tierlog_tests::prelude::*;

/// The client's side of a session.
struct Session {
    id: i32,
    epoch: i32,
}

impl Session {
    fn open(client: &mut Client, positions: &[(&Partition, i64)]) -> Self {
        let response = client.call(&request::fetch(positions).with_session_epoch(0));
        assert_ne!(response.session_id, 0);
        let session = Self { id: response.session_id, epoch: 0 };
        assert_eq!(news(response).len(), positions.len());
        session
    }

    /// The next request, which moves these partitions.
    fn next(&mut self, moved: &[(&Partition, i64)]) -> FetchRequest {
        self.epoch += 1;
        request::fetch(moved).with_session_id(self.id).with_session_epoch(self.epoch)
    }
}

/// Each partition in the response, with its number of batches.
fn news(response: FetchResponse) -> Vec<(i32, Answer<usize>)> {
    outcome(response.error_code).unwrap();
    let partitions = response.responses.iter().flat_map(|topic| &topic.partitions);
    partitions.map(|it| (it.partition_index, batches_of(it).map(|all| all.len()))).collect()
}

fn forgetting(partition: &Partition, request: FetchRequest) -> FetchRequest {
    let topic = ForgottenTopic::default()
        .with_topic(partition.topic.name.clone())
        .with_topic_id(partition.topic.id)
        .with_partitions(vec![partition.index]);
    request.with_forgotten_topics_data(vec![topic])
}

fn three_partitions(client: &mut Client) -> [Partition; 3] {
    let topic = client.new_topic(3, &[]);
    [0, 1, 2].map(|index| topic.partition(index))
}

#[test]
fn a_session_hears_only_of_changes_at_every_version() {
    let mut client = Target::connect();
    for version in 7..=*client.versions::<FetchRequest>().end() {
        client.pin::<FetchRequest>(version);
        let [a, b, c] = &three_partitions(&mut client);
        let mut session = Session::open(&mut client, &[(a, 0), (b, 0)]);
        assert_eq!(client.call(&session.next(&[])).responses, []);

        client.append(b, Batch::of(&["x"]));
        assert_eq!(news(client.call(&session.next(&[]))), [(1, Ok(1))]);
        assert_eq!(news(client.call(&session.next(&[]))), [(1, Ok(1))], "it has not moved");
        assert_eq!(news(client.call(&session.next(&[(b, 1)]))), []);
        assert_eq!(news(client.call(&session.next(&[(c, 0)]))), [(2, Ok(0))], "a newcomer");

        client.trim(b, 1).unwrap();
        assert_eq!(news(client.call(&session.next(&[]))), [(1, Ok(0))], "a new start");

        client.append(a, Batch::of(&["x"]));
        let response = client.call(&forgetting(a, session.next(&[])));
        assert_eq!((response.session_id, news(response)), (session.id, vec![]));
    }
}

#[test]
fn an_error_is_repeated_and_so_is_its_end_once() {
    let mut client = Target::connect();
    let partition = &client.new_partition(&[]);
    let mut session = Session::open(&mut client, &[(partition, 0)]);
    assert_eq!(news(client.call(&session.next(&[(partition, 9)]))), [(0, Err(OffsetOutOfRange))]);
    assert_eq!(news(client.call(&session.next(&[]))), [(0, Err(OffsetOutOfRange))]);
    assert_eq!(news(client.call(&session.next(&[(partition, 0)]))), [(0, Ok(0))]);
    assert_eq!(news(client.call(&session.next(&[]))), []);
}

#[test]
fn partitions_take_turns_when_a_response_holds_only_one() {
    let mut client = Target::connect();
    let partitions = three_partitions(&mut client);
    for partition in &partitions {
        client.append(partition, Batch::of(&["x"]));
    }
    let mut session = Session::open(&mut client, &partitions.each_ref().map(|it| (it, 0)));
    for index in [0, 1, 2, 0, 1] {
        assert_eq!(news(client.call(&session.next(&[]).with_max_bytes(1))), [(index, Ok(1))]);
    }
}

#[test]
fn an_append_wakes_a_fetch_that_names_no_partition() {
    let mut client = Target::connect();
    let [a, b, _] = &three_partitions(&mut client);
    let mut session = Session::open(&mut client, &[(a, 0), (b, 0)]);
    let waiting = client.send(&session.next(&[]).with_min_bytes(1).with_max_wait_ms(600_000));
    client.another().append(b, Batch::of(&["x"]));
    assert_eq!(news(client.receive(waiting)), [(1, Ok(1))]);
}

#[test]
fn a_request_out_of_step_is_refused_and_the_session_goes_on() {
    let mut client = Target::connect();
    let partition = &client.new_partition(&[]);
    let next = Session::open(&mut client, &[(partition, 0)]).next(&[]);
    for (version, epoch, expected) in [
        (13, 2, Err(InvalidFetchSessionEpoch)),
        (12, 1, Err(FetchSessionTopicIdError)),
        (13, 1, Ok(())),
        (13, 1, Err(InvalidFetchSessionEpoch)),
    ] {
        let response = client.call_at(version, &next.clone().with_session_epoch(epoch));
        assert_eq!(outcome(response.error_code), expected, "v{version}, epoch {epoch}");
    }
}

#[test]
fn a_session_ends_with_a_whole_request_or_with_its_last_partition() {
    let mut client = Target::connect();
    let partition = &client.new_partition(&[]);
    for epoch in [-1, 0, 1] {
        let mut session = Session::open(&mut client, &[(partition, 0)]);
        let last = forgetting(partition, session.next(&[])).with_session_epoch(epoch);
        assert_ne!(client.call(&last).session_id, session.id);
        let after = client.call(&session.next(&[]));
        assert_eq!(outcome(after.error_code), Err(FetchSessionIdNotFound), "epoch {epoch}");
    }
}

#[test]
fn a_topic_that_is_made_again_is_not_the_one_in_the_session() {
    let mut client = Target::connect();
    let old = &client.new_partition(&[]);
    let mut session = Session::open(&mut client, &[(old, 0)]);
    client.delete_topic(&old.topic.name).unwrap();
    client.create_topic(request::creatable(&old.topic.name, 1, &[])).unwrap();
    let new = &client.await_topic(&old.topic.name, 1).partition(0);
    client.append(new, Batch::of(&["x"]));

    assert!(only(news(client.call(&session.next(&[])))).1.is_err());
    assert_eq!(news(client.call(&forgetting(old, session.next(&[(new, 0)])))), [(0, Ok(1))]);
}
