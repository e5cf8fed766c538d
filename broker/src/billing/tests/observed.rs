//! What the cost simulator is told of a topic.

use tierlog_billing::Observed;

use super::*;

impl Rig {
    async fn observe(&self, history: Duration) -> Observed {
        observe(self.broker(), "orders", history, Default::default()).await.unwrap()
    }

    async fn append_now(&self, bytes: u64) {
        self.append_batch("orders", batch_of(bytes, self.clock.wall())).await;
    }

    fn serve(&self, bytes: u64, cold: bool, age: Duration) {
        self.log("orders").meter().served(self.clock.wall(), bytes, cold, age);
    }
}

fn bands(observed: &Observed) -> Vec<u64> {
    observed.reads.iter().map(|band| band.bytes).collect()
}

#[tokio::test]
async fn history_is_clipped_to_the_topics_life_and_split_by_hour_of_day() {
    let rig = Rig::with_orders("11-01T22:30:00").await;
    rig.append_now(1000).await;
    rig.pass(DAY).await;
    rig.append_now(200).await;
    rig.pass(HOUR * 7 / 4).await;
    rig.append_now(300).await;

    let all = rig.observe(7 * DAY).await;
    assert_eq!((all.from, all.to), (at("11-01T22:30:00"), at("11-03T00:15:00")));
    assert_eq!((all.covered_ms, &*all.partition_bytes_in), (1545 * 60_000, &[1500][..]));
    assert_eq!([22, 23, 0, 1].map(|hour| all.hourly_bytes_in[hour]), [1200, 0, 300, 0]);
    assert_eq!([22, 23, 0, 1].map(|hour| all.hourly_ms[hour] / 60_000), [90, 120, 75, 60]);
    assert_eq!((all.now.oldest_ms, all.now.record_bytes), (all.covered_ms, Some(500)));

    let recent = rig.observe(2 * HOUR).await;
    assert_eq!((recent.from, recent.partition_bytes_in), (at("11-02T22:00:00"), vec![500]));
    assert_eq!(recent.hourly_ms.iter().sum::<u64>(), recent.covered_ms);
}

#[tokio::test]
async fn ages_outlast_a_crash_and_the_oldest_is_a_maximum() {
    let mut rig = Rig::with_orders("11-01T00:10:00").await;
    rig.serve(100, true, 8 * DAY);
    rig.serve(1, false, Duration::ZERO);
    rig.pass(2 * HOUR).await;
    rig.serve(20, false, 2 * HOUR);
    rig.serve(300, false, 7 * DAY);
    rig.keep().await;
    rig.crash_for(Duration::from_secs(1)).await;

    let all = rig.observe(DAY).await;
    assert_eq!(bands(&all), [1, 0, 20, 0, 0, 0, 400, 0, 0, 0]);
    assert_eq!((all.bytes_out, all.cold_bytes_out), (421, 100));
    assert_eq!(u128::from(all.oldest_read_ms), 8 * 24 * HOUR_MS);
    assert_eq!(u128::from(rig.observe(HOUR).await.oldest_read_ms), 7 * 24 * HOUR_MS);
}

#[tokio::test]
async fn only_a_row_with_old_reads_has_their_fields() {
    let rig = Rig::with_orders("11-01T00:10:00").await;
    for age in [Duration::from_millis(40), Duration::from_secs(5), HOUR] {
        rig.serve(9, false, age);
        rig.pass(HOUR).await;
    }
    let fields = |(_, _, json): (_, _, Vec<u8>)| {
        let row: serde_json::Value = serde_json::from_slice(&json).unwrap();
        ["oldest_read_ms", "aged_bytes_out"].map(|name| row.get(name).map(ToString::to_string))
    };
    let read = rig.records().await.into_iter().filter(|(_, row, _)| row.bytes_out > 0);
    let some = |text: &str| Some(text.to_owned());
    assert_eq!(
        read.map(fields).collect::<Vec<_>>(),
        [[None, None], [some("5000"), None], [some("3600000"), some("[0,9,0,0,0,0,0,0,0]")]]
    );
}

#[tokio::test]
async fn an_earlier_topic_of_the_same_name_does_not_count() {
    let rig = Rig::with_orders("11-01T00:10:00").await;
    rig.append_now(1000).await;
    rig.delete("orders").await;
    rig.create("orders", &[]).await;
    let observed = rig.observe(DAY).await;
    assert_eq!((observed.partition_bytes_in, observed.now.record_bytes), (vec![0], None));
}

#[tokio::test]
async fn the_accounts_plan_comes_along_and_survives_json() {
    let rig = Rig::with_orders("11-01T00:10:00").await;
    assert_eq!(rig.observe(DAY).await.plan, None);
    let (plan, _) = Plan::parse(tierlog_billing::plan::EXAMPLE.as_bytes()).unwrap();
    let plan = Plan { name: Plan::DEFAULT.into(), ..plan };
    let (who, applied) = (Actor::broker(), (plan.clone(), None));
    Office::apply_plan(rig.broker(), Intent::Apply, &who, applied).await.unwrap();
    rig.pass(HOUR).await;

    let observed = rig.observe(DAY).await;
    assert_eq!(observed.plan, Some(plan));
    let json = serde_json::to_string(&observed).unwrap();
    assert_eq!(serde_json::from_str::<Observed>(&json).unwrap(), observed);
}
