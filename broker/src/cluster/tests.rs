//! The controller's decisions, as transcripts of one partition.

use tierlog_protocol::NodeId;
use tierlog_settings::{Settings, Sources};

use super::Steering;
use super::admin::even_plan;
use crate::metadata::tests::nodes;
use crate::metadata::{Data, Image, Member, Partition, Replicas};

fn one_partition(brokers: usize, settings: &[(&str, &str)]) -> Image {
    Image::with_brokers(&vec![""; brokers]).with_topic(
        "t",
        1,
        Replicas::Given(vec![nodes(&[1, 2, 3])]),
        settings,
    )
}

impl Image {
    fn steered_by(&self, prepare: impl Fn(&mut Steering<'_>)) -> Self {
        let (settings, _) = Settings::load(&Sources::default()).unwrap();
        let mut steering = Steering::new(self, &settings);
        prepare(&mut steering);
        self.after(&steering.writes()).unwrap()
    }

    fn steered(&self) -> Self {
        self.steered_by(|_| ())
    }

    fn edited(&self, edit: impl Fn(&mut Partition)) -> Self {
        self.after(&self.edit_all_partitions(|_, _, partition| edit(partition))).unwrap()
    }

    fn without(&self, ids: &[i32]) -> Self {
        ids.iter().fold(self.clone(), |image, &id| image.with_presence(id, None)).steered()
    }

    /// As a broker does when it starts.
    fn returned(&self, id: i32, data: Data) -> Self {
        self.edited(|partition| partition.drop_out(NodeId(id), data))
            .with_presence(id, Some(false))
            .steered()
    }

    /// As a leader does once enough replicas are in sync.
    fn moved_on(&self) -> Self {
        self.edited(|partition| partition.eligible.clear())
    }

    /// The leader and its epoch, then who is in sync, and who is eligible.
    fn brief(&self) -> String {
        let it = self.partitions().next().unwrap();
        let [in_sync, eligible] = [&it.in_sync, &it.eligible]
            .map(|nodes| String::from_iter(nodes.iter().map(|it| it.0.to_string())));
        let leader = it.leader.map_or("none".into(), |node| node.0.to_string());
        format!(
            "{leader}@{} [{in_sync}] [{eligible}]{}",
            it.epoch.get(),
            if it.is_recovering { " recovering" } else { "" }
        )
    }
}

#[test]
fn an_in_sync_replica_takes_over_and_the_preferred_one_gets_it_back() {
    let image = one_partition(3, &[]).without(&[1]);
    assert_eq!(image.brief(), "2@1 [23] [1]");
    let image = image.moved_on().returned(1, Data::Kept);
    assert_eq!(image.steered_by(|it| it.balances = true).brief(), "2@1 [23] []");

    let image = image.edited(|partition| partition.admit(NodeId(1)));
    assert_eq!(image.steered().brief(), "2@1 [231] []");
    assert_eq!(image.steered_by(|it| it.balances = true).brief(), "1@2 [231] []");
}

#[test]
fn the_last_replica_standing_may_lead_again_only_with_its_disk() {
    let image =
        one_partition(3, &[]).without(&[2, 3]).moved_on().without(&[1]).returned(2, Data::Kept);
    assert_eq!(image.brief(), "none@0 [] [1]");

    assert_eq!(image.returned(1, Data::Kept).brief(), "1@1 [1] []");
    assert_eq!(image.returned(1, Data::Lost).brief(), "none@0 [] []");
}

#[test]
fn a_replica_stays_eligible_until_a_leader_has_gone_on_without_it() {
    let image = one_partition(3, &[]).without(&[3]).moved_on().without(&[2]).without(&[1]);

    assert_eq!(image.returned(3, Data::Kept).returned(1, Data::Lost).brief(), "none@0 [] [2]");
    assert_eq!(image.returned(1, Data::Lost).returned(2, Data::Kept).brief(), "2@1 [2] []");
}

#[test]
fn an_unclean_election_needs_the_setting_and_then_looks_at_the_bucket() {
    let stale = |settings| {
        one_partition(3, settings).without(&[2, 3]).moved_on().without(&[1]).returned(2, Data::Kept)
    };

    assert_eq!(
        stale(&[("unclean.leader.election.enable", "true")]).brief(),
        "2@1 [2] [] recovering"
    );
}

#[test]
fn cached_writes_make_the_election_after_a_blackout_a_contest() {
    let image =
        one_partition(3, &[("write.caching", "true")]).without(&[1, 2, 3]).returned(1, Data::Kept);
    let contests = |image: &Image| {
        let (settings, _) = Settings::load(&Sources::default()).unwrap();
        let mut steering = Steering::new(image, &settings);
        assert!(steering.writes().is_empty());
        Vec::from_iter(steering.contests.into_iter().map(|it| (it.candidates, it.lacks_one)))
    };
    assert_eq!(contests(&image), [(nodes(&[1]), true)]);
    let image = image.returned(2, Data::Kept).returned(3, Data::Kept);
    assert_eq!(contests(&image), [(nodes(&[1, 2, 3]), false)]);

    let id = image.topic("t").unwrap().with_ids().next().unwrap().0;
    assert_eq!(
        image.steered_by(|it| it.winners = [(id, NodeId(3))].into()).brief(),
        "3@1 [3] [12] recovering"
    );
}

#[test]
fn a_stopping_broker_is_relieved_unless_all_are_stopping() {
    let image = one_partition(3, &[]).with_presence(1, Some(true));
    assert_eq!(image.steered().brief(), "2@1 [23] [1]");
    assert_eq!(
        image.with_presence(2, Some(true)).with_presence(3, Some(true)).steered().brief(),
        "1@0 [123] []"
    );
}

#[test]
fn a_move_ends_when_the_new_replica_is_in_sync_and_can_be_turned_round() {
    let image = one_partition(4, &[])
        .edited(|partition| partition.move_to(nodes(&[4, 2, 3]), false))
        .steered();
    assert_eq!((image.brief(), image.loads(0..3)), ("1@0 [123] []".into(), vec![0, 1, 1, 1]));

    assert_eq!(
        image.edited(|partition| partition.admit(NodeId(4))).steered().brief(),
        "4@1 [423] []"
    );
    let cancelled = image.edited(|partition| partition.move_to(nodes(&[1, 2, 3]), false));
    assert_eq!(cancelled.partitions().next(), one_partition(4, &[]).partitions().next());
}

#[test]
fn a_drained_broker_is_replaced_even_while_it_is_down() {
    let image = one_partition(4, &[]).without(&[1]).moved_on();
    let draining = Member { is_draining: true, ..image.member(NodeId(1)).unwrap().clone() };
    let image = image.after(&[image.write_member(NodeId(1), Some(&draining))]).unwrap().steered();
    let image = image.edited(|partition| partition.admit(NodeId(4))).steered();

    assert_eq!(image.partitions().next().unwrap().replicas, nodes(&[2, 3, 4]));
}

#[test]
fn a_rebalance_gives_a_new_broker_its_share_and_then_has_nothing_to_do() {
    let image =
        Image::with_brokers(&[""; 3]).with_topic("t", 12, Replicas::Factor(3), &[]).joined(4, "");
    let plan = even_plan(&image);
    let image = image
        .after(&image.edit_all_partitions(|_, id, it| it.move_to(plan[&id].clone(), true)))
        .unwrap();

    assert_eq!((image.loads(0..3), image.loads(0..1)), (vec![9; 4], vec![3; 4]));
    assert_eq!(even_plan(&image), plan);
}
