//! The sample records.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use tokio::time::{MissedTickBehavior, interval};

use crate::api::Local;
use crate::records::{self, Data, Header, NewRecord};

const TICKS_PER_SECOND: u32 = 10;
const PRODUCTS: [&str; 8] =
    ["anvil", "bellows", "chisel", "drill", "easel", "funnel", "gimlet", "hammer"];

pub struct Stream {
    pub topic: &'static str,
    pub partitions: u32,
    pub settings: &'static [(&'static str, &'static str)],
    pub per_second: u32,
    /// The key and the value of the record with this number.
    pub record: fn(u64) -> (String, Value),
}

impl Stream {
    pub async fn run(self, client: Local) -> Result<()> {
        let (mut ticks, mut numbers) = (interval(Duration::from_secs(1) / TICKS_PER_SECOND), 1..);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            let due = numbers.by_ref().take((self.per_second / TICKS_PER_SECOND) as usize);
            let due = Vec::from_iter(due.map(self.record).map(|(key, value)| NewRecord {
                key: Some(Data::Text(key)),
                value: Some(Data::Text(value.to_string())),
                headers: vec![Header {
                    key: "sample".into(),
                    value: Some(Data::Text("true".into())),
                }],
                partition: None,
            }));
            let catalog = client.broker.partitions.catalog();
            let topic = catalog.by_name(self.topic).map_err(|_| records::no_topic(self.topic))?;
            records::write(&client, topic, &due).await?;
        }
    }
}

pub fn order(number: u64) -> (String, Value) {
    let (quantity, cents) = (fastrand::u32(1..=5), fastrand::u32(500..20_000));
    let order =
        json!({ "order": number, "product": product(), "quantity": quantity, "cents": cents });
    (format!("order-{number}"), order)
}

pub fn click(_: u64) -> (String, Value) {
    let click =
        json!({ "page": format!("/products/{}", product()), "millis": fastrand::u32(20..900) });
    (format!("visit-{}", fastrand::u32(..1000)), click)
}

pub fn stock(_: u64) -> (String, Value) {
    (product().into(), json!({ "in_stock": fastrand::u32(..500) }))
}

fn product() -> &'static str {
    PRODUCTS[fastrand::usize(..PRODUCTS.len())]
}
