//! Decisions on topics and settings: each looks at an image, and returns the writes that carry it out.

use tierlog_protocol::{ErrorCode, Generation, Moment, NodeId, TopicId};
use tierlog_settings::Overrides;

use super::{Cluster, Image, Member, Nodes, Partition, Planner, Scope, Tombstone, Topic, Write};
use crate::refusal::Refusal;

pub const MAX_NAME_BYTES: usize = 249;
const MAX_TOPIC_PARTITIONS: usize = 100_000;
const MAX_PARTITIONS: usize = 200_000;

/// Each is in every image of the metadata.
const MAX_GROUPS_WITH_SETTINGS: usize = 10_000;

/// The writes to commit, and what the caller learns once they are.
pub type Decision<T> = Result<(Vec<Write>, T), Refusal>;

#[derive(Clone, Debug)]
pub struct NewTopic {
    pub name: String,
    pub partitions: u32,
    pub replicas: Replicas,
    pub overrides: Overrides,
}

/// Where new partitions go.
#[derive(Clone, Debug)]
pub enum Replicas {
    /// On so many brokers each.
    Factor(usize),
    /// One list for each.
    Given(Vec<Nodes>),
}

impl Replicas {
    pub fn factor(&self) -> usize {
        match self {
            Self::Factor(factor) => *factor,
            Self::Given(lists) => lists.first().map_or(0, Nodes::len),
        }
    }
}

pub fn check_name(name: &str) -> Result<(), Refusal> {
    let legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    let flaw = match name {
        "" => "is empty".into(),
        "." | ".." => "is only dots".into(),
        _ if name.len() > MAX_NAME_BYTES => format!("is longer than {MAX_NAME_BYTES} characters"),
        _ if !name.bytes().all(legal) => {
            format!("{name:?} has characters other than a-z, A-Z, 0-9, '.', '_' and '-'")
        }
        _ => return Ok(()),
    };
    Err(Refusal::new(ErrorCode::InvalidTopicException, format!("The topic name {flaw}.")))
}

/// Whether a topic of this name could be created.
pub fn check_name_is_free(image: &Image, name: &str) -> Result<(), Refusal> {
    check_name(name)?;
    if image.topic(name).is_some() {
        return Err(Refusal::new(
            ErrorCode::TopicAlreadyExists,
            format!("Topic '{name}' already exists."),
        ));
    }
    // Kafka's metrics spell '.' as '_', so it refuses names that differ in nothing else.
    let folded = |byte| if byte == b'.' { b'_' } else { byte };
    let collides = |other: &str| {
        other.len() == name.len() && other.bytes().map(folded).eq(name.bytes().map(folded))
    };
    match image.topics().find(|other| collides(&other.name)) {
        Some(other) => {
            let message =
                format!("Topic '{name}' collides with the existing topic '{}'.", other.name);
            Err(Refusal::new(ErrorCode::InvalidTopicException, message))
        }
        None => Ok(()),
    }
}

pub fn create_topic(image: &Image, new: &NewTopic, now: Moment) -> Decision<TopicId> {
    check_name_is_free(image, &new.name)?;
    let mut topic = Topic::new(&new.name, new.overrides.clone());
    grow(image, &mut topic, new.partitions as usize, &new.replicas, now)?;
    Ok((vec![image.write_topic(&new.name, Some(&topic))], topic.id))
}

pub fn delete_topic(image: &Image, topic: &Topic) -> Vec<Write> {
    let (partitions, holders) =
        (topic.partitions.len() as u32, image.members().map(|it| it.node).collect());
    let tombstone = Tombstone { id: topic.id, partitions, holders, is_buried: false };
    vec![image.write_topic(&topic.name, None), image.write_tombstone(topic.id, Some(&tombstone))]
}

/// Checks the replicas that a client chose for one partition.
pub fn check_replicas(image: &Image, replicas: &[NodeId]) -> Result<(), Refusal> {
    let flaw = |(place, &node): (usize, &NodeId)| match image.member(node) {
        None => Some(format!("There is no broker {}.", node.0)),
        Some(member) if member.is_draining => Some(format!("Broker {} is being drained.", node.0)),
        Some(_) => {
            replicas[..place].contains(&node).then(|| format!("Broker {} is named twice.", node.0))
        }
    };
    let empty = replicas.is_empty().then(|| "A partition needs at least one replica.".into());
    let flaw = empty.or_else(|| replicas.iter().enumerate().find_map(flaw));
    flaw.map_or(Ok(()), |flaw| Err(Refusal::new(ErrorCode::InvalidReplicaAssignment, flaw)))
}

pub fn existing<'a>(image: &'a Image, name: &str) -> Result<&'a Topic, Refusal> {
    let missing = || {
        Refusal::new(
            ErrorCode::UnknownTopicOrPartition,
            format!("The topic '{name}' does not exist."),
        )
    };
    image.topic(name).map(|topic| &**topic).ok_or_else(missing)
}

/// Changes a topic through `edit`.
pub fn alter_topic(
    image: &Image,
    name: &str,
    edit: impl FnOnce(&mut Topic) -> Result<(), Refusal>,
) -> Decision<()> {
    let mut topic = existing(image, name)?.clone();
    edit(&mut topic)?;
    Ok((vec![image.write_topic(name, Some(&topic))], ()))
}

/// Changes the dynamic settings of one broker, or of all, through `edit`.
pub fn alter_settings(
    image: &Image,
    scope: Scope,
    edit: impl FnOnce(&mut Overrides) -> Result<(), Refusal>,
) -> Decision<()> {
    let mut settings = image.settings(scope);
    edit(&mut settings)?;
    Ok((vec![image.write_settings(scope, &settings)], ()))
}

/// As [`alter_settings`], for a group that need not exist.
pub fn alter_group(
    image: &Image,
    id: &str,
    edit: impl FnOnce(&mut Overrides) -> Result<(), Refusal>,
) -> Decision<()> {
    let is_new = image.settings(Scope::Group(id)).is_empty();
    if is_new && image.groups_with_settings().count() >= MAX_GROUPS_WITH_SETTINGS {
        let message = format!("At most {MAX_GROUPS_WITH_SETTINGS} groups can have settings.");
        return Err(Refusal::new(ErrorCode::PolicyViolation, message));
    }
    alter_settings(image, Scope::Group(id), edit)
}

/// Gives `topic` `count` partitions, which is more than it has.
pub fn grow(
    image: &Image,
    topic: &mut Topic,
    count: usize,
    replicas: &Replicas,
    now: Moment,
) -> Result<(), Refusal> {
    let others = image.topics().filter(|other| other.id != topic.id);
    let elsewhere: usize = others.map(|other| other.partitions.len()).sum();
    if count > MAX_TOPIC_PARTITIONS || elsewhere + count > MAX_PARTITIONS {
        let limits = format!(
            "A topic may have {MAX_TOPIC_PARTITIONS} partitions, and a cluster {MAX_PARTITIONS}."
        );
        return Err(Refusal::new(ErrorCode::PolicyViolation, limits));
    }
    let (had, factor) = (topic.partitions.len(), replicas.factor());
    let lists = match replicas {
        Replicas::Given(lists) => {
            lists.iter().try_for_each(|list| check_replicas(image, list))?;
            let usual = topic.partitions.first().map_or(factor, |first| first.target().len());
            if lists.iter().any(|list| list.len() != usual) {
                let message =
                    format!("Each of the topic's partitions must have {usual} replica(s).");
                return Err(Refusal::new(ErrorCode::InvalidReplicaAssignment, message));
            }
            lists.clone()
        }
        Replicas::Factor(_) => {
            let mut planner = Planner::new(image, elsewhere + had);
            check_factor(image, factor)?;
            (had..count).map(|_| planner.place(factor)).collect()
        }
    };
    let epoch = image.cluster.map_or(Generation::FIRST, |it| it.generation).first_epoch();
    topic.add_partitions(now, epoch, lists);
    Ok(())
}

pub fn check_factor(image: &Image, factor: usize) -> Result<(), Refusal> {
    let brokers = image.members().filter(|member| !member.is_draining).count();
    let message = match factor {
        0 => "The replication factor must be at least 1, or -1 for the default.".into(),
        _ if factor <= brokers => return Ok(()),
        _ => {
            let are = if brokers == 1 { "is" } else { "are" };
            format!(
                "A replication factor of {factor} needs {factor} brokers, and there {are} {brokers}."
            )
        }
    };
    Err(Refusal::new(ErrorCode::InvalidReplicationFactor, message))
}

/// Gives every partition to the broker that restores. In a cluster, each then moves back to the
/// brokers that had it, as those join. Epochs and producer ids lie above all that the old cluster
/// can ever reach.
pub fn begin_generation(image: &Image, cluster: Cluster, own: &Member) -> Vec<Write> {
    let (epoch, is_lone) = (cluster.generation.first_epoch(), own.peer.is_none());
    let mut writes = image.edit_all_partitions(|_, _, partition| {
        let had = partition.target().clone();
        *partition = Partition::new(partition.created, epoch, Nodes::from_slice(&[own.node]));
        if !is_lone && had.len() > 1 {
            partition.move_to(had, true);
        }
    });
    let others = image.members().filter(|member| is_lone && member.node != own.node);
    writes.extend(others.map(|member| image.write_member(member.node, None)));
    writes.push(image.write_member(own.node, Some(own)));
    writes.push(image.write_next_producer_id(cluster.generation.first_producer().0));
    writes.push(image.write_cluster(cluster));
    writes
}
