//! `tierlog group`.

use anyhow::Result;
use reqwest::Method;
use tierlog_billing::csv::optional;
use tierlog_billing::text::time;
use tierlog_cost::spell;

use super::client::{Client, Flags};
use super::confirm::Consent;
use super::output::{self, Column, Format, word};
use super::settings::{self, Edits};
use crate::http::{GroupChange, GroupParameters, GroupView, GroupsParameters, Move, Seek};
use crate::lag::{GroupMember, GroupSummary, Loss, PartitionLag};

const PATH: &str = "/v1/groups";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  tierlog group list
  tierlog group describe shipping
  tierlog group seek shipping --to 2h")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show how far each group is behind, and whether it will catch up
    #[command(visible_alias = "ls", after_help = "Example: tierlog group list --topic orders")]
    List {
        /// Only the groups that read this topic
        #[arg(long)]
        topic: Option<String>,
    },
    /// Show a group's partitions, members and losses, and what to do about its lag
    #[command(after_help = "Example: tierlog group describe shipping")]
    Describe { group: String },
    /// Move the offsets of a group that has no members
    #[command(after_help = "Examples:
  tierlog group seek shipping --to start
  tierlog group seek shipping --to 2026-11-01T08:00:00Z --dry-run
  tierlog group seek shipping --topic orders --partitions 3 --by 1")]
    Seek {
        group: String,
        /// start, end, an offset, -N for N before the end, a time, or an age such as 10m
        #[arg(
            long,
            allow_hyphen_values = true,
            value_name = "PLACE",
            required_unless_present = "by"
        )]
        to: Option<String>,
        /// So many offsets forward, or back if negative
        #[arg(long, allow_negative_numbers = true, value_name = "COUNT", conflicts_with = "to")]
        by: Option<i64>,
        /// May be repeated [default: wherever the group has offsets]
        #[arg(long)]
        topic: Vec<String>,
        /// Such as 0,3,8-11 [default: all]
        #[arg(long, short, visible_alias = "partition", value_name = "LIST")]
        partitions: Option<String>,
        /// Only show where it would go
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        consent: Consent,
    },
    /// Change a group's settings, such as the limits on its backlog
    #[command(after_help = "Example: tierlog group alter shipping --set lag.max.ms=2m")]
    Alter {
        group: String,
        #[command(flatten)]
        edits: Edits,
    },
    /// Delete a group that has no members, with its offsets
    #[command(after_help = "Example: tierlog group delete shipping")]
    Delete {
        group: String,
        #[command(flatten)]
        consent: Consent,
    },
}

const GROUPS: &[Column<GroupSummary>] = &[
    ("group", |it| it.group.to_string()),
    ("state", |it| it.state.clone()),
    ("members", |it| match it.idle_members {
        0 => it.member_count.to_string(),
        idle => format!("{} ({idle} idle)", it.member_count),
    }),
    ("lag", |it| spell::number(it.lag)),
    ("behind", |it| seconds(it.behind_ms)),
    ("in/s", |it| rate(it.arrival_per_second)),
    ("out/s", |it| rate(it.consumption_per_second)),
    ("growth/s", |it| rate(it.growth_per_second)),
    ("trend", |it| word(&it.trend).replace('_', " ")),
    ("drains in", |it| match it.drain_ms {
        None if it.trend.never_drains() => "never".into(),
        drain => optional(drain.filter(|ms| *ms > 0).map(seconds)),
    }),
    ("loses data in", |it| optional(it.loss_in_ms.map(seconds))),
    ("missed", |it| optional((it.missed > 0).then(|| spell::number(it.missed)))),
];

const GROUPS_CSV: &[Column<GroupSummary>] = &[
    GROUPS[0],
    GROUPS[1],
    ("member_count", |it| it.member_count.to_string()),
    ("idle_members", |it| it.idle_members.to_string()),
    ("lag", |it| it.lag.to_string()),
    ("behind_ms", |it| it.behind_ms.to_string()),
    ("arrival_per_second", |it| optional(it.arrival_per_second)),
    ("consumption_per_second", |it| optional(it.consumption_per_second)),
    ("trend", |it| word(&it.trend)),
    ("drain_ms", |it| optional(it.drain_ms)),
    ("loss_in_ms", |it| optional(it.loss_in_ms)),
    ("missed", |it| it.missed.to_string()),
];

const PARTITIONS: &[Column<PartitionLag>] = &[
    ("topic", |it| it.topic.to_string()),
    ("partition", |it| it.partition.to_string()),
    ("start", |it| it.start_offset.to_string()),
    ("committed", |it| optional(it.committed)),
    ("end", |it| it.end_offset.to_string()),
    ("lag", |it| optional(it.lag)),
    ("behind", |it| optional(it.behind_ms.map(seconds))),
    ("kept for", |it| optional(it.headroom_ms.map(seconds))),
    ("member", |it| optional(it.member.as_ref())),
];

const PARTITIONS_CSV: &[Column<PartitionLag>] = &[
    PARTITIONS[0],
    PARTITIONS[1],
    ("start_offset", PARTITIONS[2].1),
    PARTITIONS[3],
    ("end_offset", PARTITIONS[4].1),
    PARTITIONS[5],
    ("behind_ms", |it| optional(it.behind_ms)),
    ("headroom_ms", |it| optional(it.headroom_ms)),
    PARTITIONS[8],
];

const MEMBERS: &[Column<GroupMember>] = &[
    ("member", |it| it.member.clone()),
    ("client id", |it| it.client_id.clone()),
    ("host", |it| it.host.clone()),
    ("partitions", |it| optional(it.partition_count)),
];

const LOSSES: &[Column<Loss>] = &[
    ("missed at", |it| time::format(it.time)),
    ("cause", |it| word(&it.cause)),
    ("topic", |it| it.topic.to_string()),
    ("partition", |it| it.partition.to_string()),
    ("first", |it| it.start_offset.to_string()),
    ("last", |it| (it.end_offset - 1).to_string()),
];

const MOVES: &[Column<Move>] = &[
    ("topic", |it| it.topic.to_string()),
    ("partition", |it| it.partition.to_string()),
    ("from", |it| optional(it.from)),
    ("to", |it| it.to.to_string()),
    ("lag", |it| it.lag.to_string()),
];

const DELETED: &[Column<GroupParameters>] = &[("deleted", |it| it.group.clone())];

pub fn run(Arguments { action, flags }: Arguments) -> Result<()> {
    let client = flags.connect()?;
    match action {
        Action::List { topic } => {
            let groups: Vec<_> = client.call(Method::GET, PATH, &GroupsParameters { topic })?;
            match client.format {
                Format::Table if groups.is_empty() => output::line("There are no such groups."),
                Format::Csv => output::csv(GROUPS_CSV, &groups),
                format => output::list(format, GROUPS, &groups),
            }
        }
        Action::Describe { group } => describe(client.format, look_up(&client, &group)?),
        Action::Seek { group, to, by, topic: topics, partitions, dry_run, consent } => {
            seek(&client, Seek { group, to, by, topics, partitions, dry_run }, consent)
        }
        Action::Alter { group, edits } => {
            if look_up(&client, &group).is_err_and(|it| it.to_string().contains("no group")) {
                output::note(format_args!(
                    "There is no group {group:?} yet; these will apply once there is."
                ));
            }
            let change = GroupChange { group, settings: edits.changes()? };
            let settings: Vec<_> = client.submit("/v1/groups/settings", &change)?;
            output::list(client.format, settings::COLUMNS, &settings)
        }
        Action::Delete { group, consent } => {
            let count = look_up(&client, &group)?.detail.partitions.len();
            consent.obtain(&format!(
                "This deletes {group:?} and its place in {count} partition(s)."
            ))?;
            let gone = client.call(Method::DELETE, PATH, &GroupParameters { group })?;
            output::one(client.format, DELETED, gone)
        }
    }
}

fn look_up(client: &Client, group: &str) -> Result<GroupView> {
    client.call(Method::GET, "/v1/groups/describe", &GroupParameters { group: group.into() })
}

fn describe(format: Format, view: GroupView) -> Result<()> {
    match format {
        Format::Json => return output::json(&view),
        Format::Csv => return output::csv(PARTITIONS_CSV, &view.detail.partitions),
        Format::Table => {}
    }
    let GroupView { detail, settings } = view;
    output::table(GROUPS, &[detail.summary])?;
    if !detail.advice.is_empty() {
        output::line(format_args!("\n{}", detail.advice.join("\n")))?;
    }
    output::section(PARTITIONS, &detail.partitions)?;
    output::section(MEMBERS, &detail.members)?;
    output::section(LOSSES, &detail.losses)?;
    settings::print(settings, false)
}

fn seek(client: &Client, mut seek: Seek, consent: Consent) -> Result<()> {
    let path = "/v1/groups/seek";
    if !seek.dry_run && !consent.yes {
        seek.dry_run = true;
        let moves: Vec<Move> = client.submit(path, &seek)?;
        let steps = || moves.iter().filter_map(|it| Some(it.to - it.from?));
        let [skips, repeats] = [1, -1].map(|way| {
            spell::number(steps().map(|it| (it * way).max(0)).fold(0, i64::saturating_add))
        });
        // Giving a group its first offsets takes nothing from it.
        if steps().any(|step| step != 0) {
            consent
                .obtain(&format!("The group will skip {skips} offsets, and repeat {repeats}."))?;
        }
        seek.dry_run = false;
    }
    output::list(client.format, MOVES, &client.submit::<Vec<_>>(path, &seek)?)
}

pub(super) fn seconds(millis: u64) -> String {
    spell::millis(millis.saturating_add(500) / 1000 * 1000)
}

fn rate(rate: Option<f64>) -> String {
    optional(rate.map(|it| {
        if it.abs() < 10.0 {
            format!("{:.1}", (it * 10.0).round() / 10.0 + 0.0)
        } else {
            spell::number(it.round() as i64)
        }
    }))
}
