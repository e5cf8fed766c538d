//! Images that tests make by hand, and tests of the image and of placement.

use std::collections::{BTreeMap, BTreeSet};

use tierlog_protocol::{Moment, NodeId};

use super::{Image, Member, NewTopic, Nodes, Presence, Replicas, controller};

pub fn nodes(ids: &[i32]) -> Nodes {
    ids.iter().copied().map(NodeId).collect()
}

impl Image {
    /// Brokers 1, 2 and so on, all up, in these racks. An empty name is no rack.
    pub fn with_brokers(racks: &[&str]) -> Self {
        (1..).zip(racks).fold(Self::default(), |image, (id, rack)| image.joined(id, rack))
    }

    pub fn joined(&self, id: i32, rack: &str) -> Self {
        let (node, rack) = (NodeId(id), Some(rack.to_string()).filter(|rack| !rack.is_empty()));
        let member = Member {
            has_tls: false,
            node,
            directory: Default::default(),
            rack,
            listeners: Vec::new(),
            peer: None,
            is_draining: false,
        };
        self.after(&[self.write_member(node, Some(&member))])
            .unwrap()
            .with_presence(id, Some(false))
    }

    /// `None` is down, and `Some(true)` stopping.
    pub fn with_presence(&self, id: i32, is_stopping: Option<bool>) -> Self {
        let presence = is_stopping.map(|is_stopping| Presence { run: 0, is_stopping });
        self.after(&[self.write_presence(NodeId(id), presence)]).unwrap()
    }

    pub fn with_topic(
        &self,
        name: &str,
        partitions: u32,
        replicas: Replicas,
        settings: &[(&str, &str)],
    ) -> Self {
        let overrides = settings.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        let new = NewTopic { name: name.into(), partitions, replicas, overrides };
        self.after(&controller::create_topic(self, &new, Moment::ZERO).unwrap().0).unwrap()
    }

    /// How many partitions have each broker at each of `places` among their replicas.
    pub fn loads(&self, places: std::ops::Range<usize>) -> Vec<usize> {
        let has = |node| {
            self.partitions().filter(|it| it.target()[places.clone()].contains(&node)).count()
        };
        self.members().map(|member| has(member.node)).collect()
    }
}

#[test]
fn replicas_and_leaders_spread_evenly_and_no_rack_has_two_of_a_partition() {
    let image = Image::with_brokers(&["a", "a", "b", "b", "c", "c"]).with_topic(
        "t",
        60,
        Replicas::Factor(3),
        &[],
    );

    assert_eq!((image.loads(0..1), image.loads(0..3)), (vec![10; 6], vec![30; 6]));
    for partition in image.partitions() {
        let racks = BTreeSet::from_iter(
            partition.replicas.iter().map(|&node| &image.member(node).unwrap().rack),
        );
        assert_eq!(racks.len(), 3, "{partition:?}");
    }
}

#[test]
fn small_topics_take_turns_and_a_leaders_heirs_differ() {
    let create =
        |image: Image, number| image.with_topic(&format!("t{number}"), 1, Replicas::Factor(2), &[]);
    let image = (0..12).fold(Image::with_brokers(&[""; 3]), create);
    let mut pairs = BTreeMap::<_, usize>::new();
    image.partitions().for_each(|it| *pairs.entry(it.replicas.clone()).or_default() += 1);

    assert_eq!(Vec::from_iter(pairs.into_values()), [2; 6]);
}

#[test]
fn a_broker_that_is_down_is_used_last_and_never_leads() {
    let image = Image::with_brokers(&[""; 3]).with_presence(2, None);

    assert_eq!(image.with_topic("t", 6, Replicas::Factor(2), &[]).loads(0..2), [6, 0, 6]);
    assert_eq!(image.with_topic("t", 6, Replicas::Factor(3), &[]).loads(0..1), [3, 0, 3]);
}

#[test]
fn a_change_of_leader_writes_one_page_and_survives_growth_and_a_snapshot() {
    let image = Image::with_brokers(&[""; 2]).with_topic(
        "t",
        3000,
        Replicas::Given(vec![nodes(&[1, 2]); 3000]),
        &[],
    );
    let writes = image.edit_all_partitions(|_, id, partition| {
        if id.index == 2999 {
            partition.elect(NodeId(2))
        }
    });
    assert_eq!(writes.len(), 1);
    let image = image.after(&writes).unwrap();
    let grow =
        |topic: &mut _| controller::grow(&image, topic, 3001, &Replicas::Factor(2), Moment::ZERO);
    let image = image.after(&controller::alter_topic(&image, "t", grow).unwrap().0).unwrap();

    let restored = Image::from_snapshot(&image.snapshot(), "the test").unwrap();
    let partitions = &restored.topic("t").unwrap().partitions;
    assert_eq!(partitions, &image.topic("t").unwrap().partitions);
    assert_eq!(
        (partitions.len(), partitions[2998].leader, partitions[2999].leader),
        (3001, Some(NodeId(1)), Some(NodeId(2)))
    );
    assert_eq!(restored.present().count(), 0, "who is up is no part of a snapshot");
}
