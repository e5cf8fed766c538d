//! The audit topic counts removed records by reason.

use super::*;
use crate::audit::{self, Audit, Search};

impl Rig {
    async fn audit(&self, kind: &str) -> Vec<serde_json::Value> {
        self.keep().await;
        Audit::move_notices(self.broker()).await.unwrap();
        let search = Search {
            group: None,
            range: Moment::MIN..Moment::MAX,
            kind: Some(kind.into()),
            topic: None,
            account: None,
            limit: 99,
        };
        audit::search(&self.books().audit, &search)
            .await
            .unwrap()
            .into_iter()
            .map(|event| event.data)
            .collect()
    }

    async fn removals(&self) -> Vec<String> {
        let brief = |it: serde_json::Value| {
            format!(
                "{} {}..{}: {} in {}",
                it["reason"], it["start_offset"], it["end_offset"], it["records"], it["bytes"]
            )
        };
        self.audit("records.removed").await.into_iter().map(brief).collect()
    }

    async fn append_sealed(&self, bytes: u64) {
        self.append_batch("orders", batch_of(bytes, self.clock.wall())).await;
        self.upload("orders").await;
        self.pass(HOUR).await;
    }
}

#[tokio::test]
async fn each_removal_is_audited_with_its_reason() {
    let mut rig = Rig::with_orders("11-01T00:00:00").await;
    for bytes in [100, 200, 300, 400, 500, 600] {
        rig.append_sealed(bytes).await;
    }
    rig.remove_oldest("orders").await;
    rig.set("orders", "retention.bytes", "1800").await;
    rig.log("orders").tend().await.unwrap();
    rig.set("orders", "retention.ms", "12600000").await;
    rig.log("orders").tend().await.unwrap();
    rig.keep().await;
    rig.remove_oldest("orders").await;
    rig.crash_for(HOUR).await;
    rig.delete("orders").await;
    assert_eq!(
        rig.removals().await,
        [
            r#""delete_records" 0..1: 1 in 100"#,
            r#""retention_size" 1..2: 1 in 200"#,
            r#""retention_time" 2..3: 1 in 300"#,
            r#""unrecorded" 3..4: 1 in 400"#,
            r#""topic_deleted" 4..6: 2 in 1100"#,
        ]
    );
}

#[tokio::test]
async fn compaction_counts_the_records_that_it_drops() {
    let rig = Rig::new("11-01T00:00:00").await;
    rig.create("orders", &[("cleanup.policy", "compact")]).await;
    for key in [b"a", b"b", b"a", b"a"] {
        let mut batch = BatchBuilder::new(rig.clock.wall());
        batch.push(Some(key), Some(b"value"), &[]);
        rig.append_batch("orders", batch.finish().unwrap()).await;
    }
    rig.upload("orders").await;
    assert_eq!(rig.removals().await, [r#""compaction" 0..4: 2 in 148"#]);
}

#[tokio::test]
async fn a_change_is_audited_even_if_the_broker_dies_at_once() {
    let mut rig = Rig::with_orders("11-01T00:00:00").await;
    rig.set("orders", "retention.ms", "1000").await;
    rig.crash_for(HOUR).await;
    let [change] = rig.audit("topic.retention_changed").await.try_into().unwrap();
    assert_eq!([&change["from"]["retention_ms"], &change["to"]["retention_ms"]], [-1, 1000]);
    assert_eq!(rig.books().image.notices(), [""; 0]);
}
