//! `tierlog topic consume` and `tierlog topic follow`.

use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use reqwest::Method;

use crate::cli::client::{Client, Passing};
use crate::cli::output;
use crate::cli::records::Printer;
use crate::http::{MAX_RECORDS, ReadParameters, TopicDetail};
use crate::records::{Cursor, Gap, Page};

const WAIT: &str = "20s";
const RETRY_DELAY: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_parser = super::name)]
    topic: String,
    /// start, end, an offset, -N for each partition's last N, a time, or an age such as 10m
    #[arg(long, allow_hyphen_values = true, value_name = "PLACE")]
    from: Option<String>,
    /// Such as 0,3,8-11 [default: all]
    #[arg(long, short, visible_alias = "partition", value_name = "LIST")]
    partitions: Option<String>,
    /// Stop after this many records
    #[arg(long, short = 'n', value_name = "COUNT", value_parser = clap::value_parser!(u64).range(1..))]
    limit: Option<u64>,
    /// At the end, wait for more
    #[arg(long, short)]
    follow: bool,
    /// Leave out open and aborted transactions
    #[arg(long)]
    committed: bool,
    /// Print only the values, as they are, each with a newline
    #[arg(long, conflicts_with = "format")]
    values: bool,
}

impl Arguments {
    pub fn following(self) -> Self {
        Self { from: self.from.or(Some("end".into())), follow: true, ..self }
    }
}

pub fn run(client: &Client, arguments: Arguments) -> Result<()> {
    let Arguments { topic, from, partitions, limit, follow, committed, values } = arguments;
    let path = format!("{}/records", super::path(&topic));
    let mut asked =
        ReadParameters { partitions, from, committed: Some(committed), ..Default::default() };
    let (mut printer, mut left) = (Printer::new(client.format, values), limit.unwrap_or(u64::MAX));
    let (ends, mut is_cut_off) =
        (if follow { None } else { Some(Ends::of(client, &topic)?) }, false);
    loop {
        asked.limit = Some(left.min(MAX_RECORDS as u64) as usize);
        let Page { mut records, gaps, cursor, more } = match client.call(Method::GET, &path, &asked)
        {
            // The cursor outlasts a restart of the broker.
            Err(error) if asked.wait.is_some() && error.is::<Passing>() => {
                if !std::mem::replace(&mut is_cut_off, true) {
                    output::note(format_args!("warning: trying again: {error}"));
                }
                sleep(RETRY_DELAY);
                continue;
            }
            page => page?,
        };
        for Gap { partition, start_offset, end_offset } in gaps {
            output::note(format_args!(
                "warning: the offsets {start_offset} to {} of partition {partition} have been removed",
                end_offset - 1
            ));
        }
        records
            .retain(|it| ends.as_ref().is_none_or(|ends| ends.is_ahead(it.partition, it.offset)));
        printer.print(&records)?;
        (left, is_cut_off) = (left.saturating_sub(records.len() as u64), false);
        if left == 0 || ends.as_ref().is_some_and(|ends| !more || ends.are_reached(&cursor)) {
            return Ok(());
        }
        (asked.after, asked.wait) = (Some(cursor), follow.then(|| WAIT.into()));
    }
}

/// Each partition's end when the command began. The live end may move faster than it reads.
struct Ends(Vec<i64>);

impl Ends {
    fn of(client: &Client, topic: &str) -> Result<Self> {
        let TopicDetail { partitions, .. } = client.call(Method::GET, &super::path(topic), &())?;
        Ok(Self(partitions.iter().map(|it| it.end_offset.unwrap_or(i64::MAX)).collect()))
    }

    fn is_ahead(&self, partition: u32, offset: i64) -> bool {
        self.0.get(partition as usize).is_some_and(|end| offset < *end)
    }

    fn are_reached(&self, cursor: &str) -> bool {
        let mut offsets = Cursor::parse(cursor).into_iter().flat_map(|it| it.offsets);
        !offsets.any(|(partition, offset)| self.is_ahead(partition, offset.get()))
    }
}
