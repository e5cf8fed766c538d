//! Random histories, held against a model that follows each batch as a consumer would see it.

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;
use tierlog_billing::invoice::Status;
use tierlog_billing::row::Kind;

use super::*;

const SEEDS: u64 = 12;
const STEPS: usize = 80;
const WINDOW_HOURS: u32 = 2;
const CHECKPOINT: Duration = Duration::from_secs(5);
const TOPICS: [(&str, &str); 2] = [("events", "delete"), ("state", "compact,delete")];
const ACCOUNTS: [&str; 3] = ["a", "b", "c"];

/// R, N and M.
type Facts = [u128; 3];

#[derive(Default)]
struct Model {
    appends: Vec<(Moment, u64)>,
    /// Each form of each batch, by its offset and size, and while it could be read.
    lives: BTreeMap<(Offset, u64), Range<Moment>>,
    owners: BTreeMap<Moment, &'static str>,
}

impl Model {
    /// Returns how many bytes came or went.
    async fn observe(&mut self, log: &Arc<Log>, now: Moment) -> u64 {
        let (watermarks, mut readable) = (log.status().unwrap().watermarks, Vec::new());
        let note = |batch: tierlog_protocol::batch::Batch<'_>| {
            readable.push((batch.header.base_offset(), batch.header.size() as u64));
            Ok(None::<()>)
        };
        log.find_map(watermarks.start..watermarks.high, note).await.unwrap();
        let mut changed = 0;
        for (batch, life) in self
            .lives
            .iter_mut()
            .filter(|(it, life)| life.end == Moment::MAX && !readable.contains(it))
        {
            (life.end, changed) = (now, changed + batch.1);
        }
        for batch in readable {
            self.lives.entry(batch).or_insert_with(|| {
                changed += batch.1;
                now..Moment::MAX
            });
        }
        changed
    }

    fn facts(&self, start: Moment) -> Facts {
        let (end, mut facts) = (start + HOUR, [0; 3]);
        for (&(_, size), life) in &self.lives {
            facts[0] +=
                u128::from(size) * life.end.min(end).since(life.start.max(start)).as_millis();
        }
        for &(at, size) in self.appends.iter().filter(|(at, _)| (start..end).contains(at)) {
            facts[1] += u128::from(size);
            facts[2] += u128::from(size) * end.since(at).as_millis();
        }
        facts
    }

    /// Each append is free for the window from its own moment.
    fn billable(&self, start: Moment, window: Duration) -> u128 {
        let free = |&(at, size): &(Moment, u64)| {
            u128::from(size) * (at + window).min(start + HOUR).since(at.max(start)).as_millis()
        };
        self.facts(start)[0].saturating_sub(self.appends.iter().map(free).sum())
    }
}

struct Run {
    rig: Rig,
    random: Rng,
    models: [Model; 2],
    checkpointed: Moment,
    /// The bytes that have changed since then.
    unsaved: u64,
    /// The byte-time that crashes may have cost.
    allowance: u128,
}

impl Run {
    async fn play(seed: u64, crashes: bool) -> Self {
        let rig = Rig::new("11-30T06:00:00").await;
        let retention = format!("{{ window = '{WINDOW_HOURS}h', price = 1 }}");
        rig.apply(&format!("name = 'default'\nstream.retained_gb_hours = {retention}"))
            .await
            .unwrap();
        for (topic, policy) in TOPICS {
            let settings = [
                ("cleanup.policy", policy),
                ("retention.ms", "21600000"),
                ("billing.account", "a"),
            ];
            rig.create(topic, &settings).await;
        }
        let models =
            [(); 2].map(|()| Model { owners: [(Moment::MIN, "a")].into(), ..Model::default() });
        let mut run = Self {
            rig,
            random: Rng::with_seed(seed),
            models,
            checkpointed: Moment::MIN,
            unsaved: 0,
            allowance: 0,
        };
        run.wait(Duration::ZERO).await;
        for _ in 0..STEPS {
            run.step(crashes).await;
        }
        run.wait(HOUR).await;
        run
    }

    async fn step(&mut self, crashes: bool) {
        let place = self.random.usize(..TOPICS.len());
        let (topic, now) = (TOPICS[place].0, self.rig.clock.wall());
        let [moment, hours] =
            [3000, 3 * 3_600_000].map(|most| Duration::from_millis(self.random.u64(..most)));
        match self.random.u32(..20) {
            0..7 => self.append(place).await,
            7 => {
                let log = self.rig.log(topic);
                let before = self.random.i64(0..=log.status().unwrap().end.get());
                log.delete_before(Offset::new(before).unwrap()).await.unwrap();
            }
            // This also compacts, expires and evicts.
            8..11 => self.rig.upload(topic).await,
            11 => {
                let account = self.random.choice(ACCOUNTS).unwrap();
                self.rig.set(topic, "billing.account", account).await;
                self.models[place].owners.insert(now.floor(HOUR) + HOUR, account);
            }
            12 | 13 => self.restart(crashes).await,
            14..17 => self.wait(moment).await,
            // Just before an hour's end, so that the next steps straddle it.
            17 => self.wait((now.floor(HOUR) + HOUR - Duration::from_secs(2)).since(now)).await,
            _ => self.wait(hours).await,
        }
        self.unsaved += self.models[place].observe(&self.rig.log(topic), now).await;
    }

    async fn append(&mut self, place: usize) {
        let mut batch = BatchBuilder::new(self.rig.clock.wall());
        for _ in 0..self.random.u32(1..4) {
            batch.push(
                Some(&[self.random.u8(..4)]),
                Some(&vec![0; self.random.usize(..3000)]),
                &[],
            );
        }
        self.models[place].appends.push((self.rig.clock.wall(), batch.size() as u64));
        self.rig.append_batch(TOPICS[place].0, batch.finish().unwrap()).await;
    }

    /// The meters are checkpointed as often as a running broker would.
    async fn wait(&mut self, span: Duration) {
        if self.rig.clock.wall() + span < self.checkpointed + CHECKPOINT {
            return self.rig.clock.advance(span);
        }
        self.rig.pass(span).await;
        (self.checkpointed, self.unsaved) = (self.rig.clock.wall(), 0);
    }

    async fn restart(&mut self, crashes: bool) {
        if crashes {
            self.allowance += u128::from(self.unsaved) * CHECKPOINT.as_millis();
        } else {
            self.rig.keep().await;
        }
        self.rig.crash_for(Duration::from_millis(self.random.u64(..2 * 3_600_000))).await;
        self.checkpointed = Moment::MIN;
        self.wait(Duration::ZERO).await;
    }

    /// Each closed hour of each topic: its row, its billable part, and the model's.
    async fn hours(&self) -> Vec<((Row, u128), (Facts, u128))> {
        let (report, mut hours) =
            (self.rig.report("topic,hour", Query::default()).await, Vec::new());
        for (_, row, _) in
            self.rig.records().await.into_iter().filter(|(_, it, _)| it.kind == Kind::Partition)
        {
            let Some(place) =
                TOPICS.iter().position(|(name, _)| row.topic.as_deref() == Some(name))
            else {
                continue;
            };
            let (model, start) = (&self.models[place], row.period_start);
            let owner = model.owners.range(..=start).next_back().unwrap().1;
            assert_eq!(row.account.as_ref().unwrap().as_str(), *owner, "{row:?}");
            let reported =
                report.iter().find(|it| it.topic == row.topic && it.from == start).unwrap();
            let window = if place == 0 { WINDOW_HOURS * HOUR } else { Duration::ZERO };
            hours.push((
                (row, reported.totals.billable_byte_ms),
                (model.facts(start), model.billable(start, window)),
            ));
        }
        let closed = self.rig.clock.wall().since(at("11-30T06:00:00")).as_secs() / 3600;
        assert_eq!(hours.len() as u64, 2 * closed);
        hours
    }

    async fn assert_sums(&self) {
        let month = || Query { to: Some(november().end()), ..Query::default() };
        let sum = async |by, account: &str| {
            let rows = self.rig.report(by, month()).await;
            let own = rows.iter().filter(|it| it.account.as_ref().unwrap().as_str() == account);
            own.map(|it| &it.totals).sum::<Totals>()
        };
        for invoice in self.rig.books().bill(november(), Status::Preview).await.unwrap().invoices {
            let whole = sum("account", invoice.account.as_str()).await;
            for by in ["account,hour", "account,day", "account,topic"] {
                assert_eq!(sum(by, invoice.account.as_str()).await, whole, "by {by}");
            }
            let billed = invoice.lines.iter().flat_map(|line| &line.usage).map(|usage| usage.exact);
            assert_eq!(billed.sum::<u128>(), whole.billable_byte_ms);
        }
        self.rig.assert_whole().await;
    }
}

fn facts(row: &Row) -> Facts {
    [row.retained_byte_ms, row.bytes_in.into(), row.fresh_byte_ms]
}

#[tokio::test]
async fn the_ledger_equals_a_naive_model_exactly() {
    let (mut compactions, mut gets) = (0, 0);
    for seed in 0..SEEDS {
        let run = Run::play(seed, false).await;
        for ((row, billable), model) in run.hours().await {
            assert_eq!((facts(&row), billable), model, "seed {seed}: {row:?}");
        }
        run.assert_sums().await;
        let forms = run.models[1].lives.keys().collect::<Vec<_>>();
        compactions += forms.windows(2).filter(|pair| pair[0].0 == pair[1].0).count();
        gets += run
            .rig
            .report("account", Query::default())
            .await
            .iter()
            .map(|it| it.totals.requests.get)
            .sum::<u64>();
    }
    assert!(compactions > 10 && gets > 10, "the histories are too tame: {compactions} {gets}");
}

#[tokio::test]
async fn crashes_stay_within_the_bound_and_never_overcharge() {
    let mut lost_in_all = 0;
    for seed in 0..SEEDS {
        let run = Run::play(seed, true).await;
        let (mut lost, mut bytes_in, mut billable) = (0, [0; 2], [0; 2]);
        for ((row, charged), (model, due)) in run.hours().await {
            assert!(row.retained_byte_ms <= model[0], "seed {seed}: {row:?} against {model:?}");
            lost += model[0] - row.retained_byte_ms;
            bytes_in = [bytes_in[0] + facts(&row)[1], bytes_in[1] + model[1]];
            billable = [billable[0] + charged, billable[1] + due];
        }
        assert!(lost <= run.allowance, "seed {seed}: lost {lost} of {}", run.allowance);
        assert!(
            bytes_in[0] == bytes_in[1] && billable[0] <= billable[1],
            "seed {seed}: {bytes_in:?} {billable:?}"
        );
        run.assert_sums().await;
        lost_in_all += lost;
    }
    assert!(lost_in_all > 0, "no crash came between checkpoints");
}
