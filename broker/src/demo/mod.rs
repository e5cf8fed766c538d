//! A made-up shop, whose traffic shows all that the broker does within a minute.
//!
//! Every name begins with `sample`, and every record has a header that says so.

mod consumer;
mod traffic;

use std::sync::Arc;

use anyhow::Result;
use futures::future::join_all;
use futures::{FutureExt, future::BoxFuture};
use tierlog_access::Principal;
use tierlog_billing::Plan;
use tierlog_billing::terms::AccountChange;
use tierlog_settings::check_topic_setting;

use crate::api::Local;
use crate::audit::Actor;
use crate::billing::Office;
use crate::broker::{Broker, Intent};
use crate::metadata::{NewTopic, Replicas};
use consumer::Consumer;
use traffic::Stream;

/// Seconds stand in for hours.
pub const SETTINGS: &[(&str, &str)] = &[
    ("journal.bytes", "16MiB"),
    ("disk.budget.bytes", "512MiB"),
    ("offsets.topic.num.partitions", "1"),
    ("transaction.state.log.num.partitions", "1"),
    ("group.initial.rebalance.delay.ms", "0"),
    ("meter.period.ms", "5s"),
    ("log.tier.max.lag.ms", "5s"),
    ("log.local.retention.ms", "15s"),
    ("log.retention.check.interval.ms", "1s"),
    ("log.billing.account", SHOP),
    ("group.lag.window.ms", "20s"),
    ("group.lag.max.ms", "10s"),
];

const ORDERS: &str = "sample.orders";
const CLICKS: &str = "sample.clicks";
const STOCK: &str = "sample.stock";
const SHOP: &str = "sample-shop";

const STREAMS: [Stream; 3] = [
    Stream {
        topic: ORDERS,
        partitions: 3,
        settings: &[("retention.ms", "1h"), ("billing.account", SHOP)],
        per_second: 200,
        record: traffic::order,
    },
    Stream {
        topic: CLICKS,
        partitions: 2,
        settings: &[("retention.ms", "40s"), ("billing.account", "sample-marketing")],
        per_second: 400,
        record: traffic::click,
    },
    Stream {
        topic: STOCK,
        partitions: 1,
        settings: &[("cleanup.policy", "compact"), ("billing.account", SHOP)],
        per_second: 20,
        record: traffic::stock,
    },
];

/// Returns the traffic, which runs until it is dropped.
pub async fn set_up(broker: Arc<Broker>) -> Result<BoxFuture<'static, ()>> {
    broker.run.mark_as_demo();
    let (who, plan) = (Actor::broker(), Plan::parse(include_bytes!("plan.toml"))?);
    let change =
        AccountChange { plan: Some(Some(plan.0.name.clone())), ..AccountChange::default() };
    Office::apply_plan(&broker, Intent::Apply, &who, plan).await?;
    for account in [SHOP, "sample-marketing"] {
        Office::change_account(&broker, &who, &account.parse()?, &change).await?;
    }
    for Stream { topic, partitions, settings, .. } in STREAMS {
        let checked = |&(key, value): &(&str, &str)| {
            check_topic_setting(key, value).map(|it| (key.into(), it))
        };
        let overrides = settings.iter().map(checked).collect::<Result<_, _>>()?;
        let new =
            NewTopic { name: topic.into(), partitions, replicas: Replicas::Factor(1), overrides };
        broker.create_topic(Intent::Apply, &who, &new).await?;
    }

    let (principal, address) = (Principal::anonymous().clone(), ([127, 0, 0, 1], 0).into());
    let client = Local { broker, principal, address, client_id: "sample".into() };
    let member = |group, topic, per_second| Consumer::new(client.clone(), group, topic, per_second);
    // One keeps up. One is too slow, and has more members than partitions. One has stopped.
    let mut members = vec![member("sample.billing", ORDERS, 1000)];
    members.extend((0..4).map(|_| member("sample.shipping", ORDERS, 40)));
    let stopped = member("sample.reports", CLICKS, 0);

    let mut tasks = Vec::from_iter(STREAMS.map(|it| it.run(client.clone()).boxed()));
    tasks.extend(members.into_iter().map(|it| it.run().boxed()));
    tasks.push(stopped.commit_start().boxed());
    Ok(join_all(tasks.into_iter().map(outlasting)).map(drop).boxed())
}

/// Whoever tries the demo may delete its topics, which ends only what used them.
async fn outlasting(task: BoxFuture<'static, Result<()>>) {
    if let Err(error) = task.await {
        tracing::warn!("some sample traffic has ended: {error}");
    }
}
