//! The controller's decisions: each looks at an image, and returns the writes that carry it out.

use tierlog_protocol::{ErrorCode, Generation, Moment, NodeId, TopicId};
use tierlog_settings::Overrides;

use super::Write;
use super::image::{Cluster, Image, Partition, Scope, Tombstone, Topic};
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
    pub overrides: Overrides,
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

pub fn create_topic(
    image: &Image,
    new: &NewTopic,
    leader: NodeId,
    now: Moment,
) -> Decision<TopicId> {
    check_name_is_free(image, &new.name)?;
    let (name, id, overrides) =
        (new.name.as_str().into(), TopicId::random(), new.overrides.clone());
    let mut topic = Topic { name, id, overrides, partitions: Vec::new() };
    grow(image, &mut topic, new.partitions as usize, leader, now)?;
    Ok((vec![image.write_topic(&new.name, Some(&topic))], id))
}

pub fn delete_topic(image: &Image, topic: &Topic) -> Vec<Write> {
    let tombstone = Tombstone { id: topic.id, partitions: topic.partitions.len() as u32 };
    vec![image.write_topic(&topic.name, None), image.write_tombstone(topic.id, Some(&tombstone))]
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
    leader: NodeId,
    now: Moment,
) -> Result<(), Refusal> {
    let elsewhere =
        image.topics().filter(|other| other.id != topic.id).map(|other| other.partitions.len());
    if count > MAX_TOPIC_PARTITIONS || elsewhere.sum::<usize>() + count > MAX_PARTITIONS {
        let limits = format!(
            "A topic may have {MAX_TOPIC_PARTITIONS} partitions, and a broker {MAX_PARTITIONS}."
        );
        return Err(Refusal::new(ErrorCode::PolicyViolation, limits));
    }
    let epoch = image.cluster.map_or(Generation::FIRST, |it| it.generation).first_epoch();
    topic.partitions.resize(count, Partition { created: now, leader, epoch });
    Ok(())
}

/// A broker that starts leads in new epochs, so that clients can tell if its log has changed.
pub fn raise_epochs(image: &Image, leader: NodeId) -> Vec<Write> {
    edit_partitions(image, |partition| {
        if partition.leader == leader {
            partition.epoch = partition.epoch.next();
        }
    })
}

/// A restored cluster's epochs and producer ids lie above all that the old one can ever reach.
pub fn begin_generation(image: &Image, generation: Generation, leader: NodeId) -> Vec<Write> {
    let mut writes = edit_partitions(image, |partition| {
        (partition.leader, partition.epoch) = (leader, generation.first_epoch());
    });
    writes.extend(image.cluster.map(|old| image.write_cluster(Cluster { generation, ..old })));
    writes.push(image.write_next_producer_id(generation.first_producer().0));
    writes
}

fn edit_partitions(image: &Image, edit: impl Fn(&mut Partition)) -> Vec<Write> {
    let write = |topic: &Topic| {
        let mut topic = topic.clone();
        topic.partitions.iter_mut().for_each(&edit);
        image.write_topic(&topic.name, Some(&topic))
    };
    image.topics().map(|topic| write(topic)).collect()
}
