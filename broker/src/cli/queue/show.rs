//! The tables of `tierlog queue`.

use anyhow::Result;
use tierlog_billing::csv::optional;
use tierlog_cost::spell;

use crate::cli::group::seconds;
use crate::cli::output::{self, Column, Format};
use crate::cli::settings;
use crate::http::QueueView;
use crate::queues::{QueueFigures, QueuePartition, QueueSummary, QueueWorker};

/// The columns for a `figures` field, after `first`: those for people, and those for programs.
macro_rules! with_figures {
    ($table:ident, $csv:ident: $row:ty = $($first:expr),+) => {
        const $table: &[Column<$row>] = &[
            $($first,)+
            ("depth", |it| spell::number(it.figures.depth)),
            ("in flight", |it| spell::number(it.figures.in_flight)),
            ("oldest", |it| seconds(it.figures.oldest_age_ms)),
            ("dead letters", |it| spell::number(it.figures.dead_letters)),
            ("dropped", |it| spell::number(it.figures.dropped)),
            ("missed", |it| spell::number(it.figures.missed)),
        ];
        const $csv: &[Column<$row>] = &[
            $($first,)+
            ("depth", |it| it.figures.depth.to_string()),
            ("in_flight", |it| it.figures.in_flight.to_string()),
            ("oldest_age_ms", |it| it.figures.oldest_age_ms.to_string()),
            ("dead_letters", |it| it.figures.dead_letters.to_string()),
            ("dead_letters_due", |it| it.figures.dead_letters_due.to_string()),
            ("dropped", |it| it.figures.dropped.to_string()),
            ("missed", |it| it.figures.missed.to_string()),
            ("trouble", |it| optional(it.figures.trouble.as_ref())),
        ];
    };
}

with_figures! { QUEUES, QUEUES_CSV: QueueSummary =
    ("group", |it| it.group.to_string()),
    ("topics", |it| it.topics.join(" ")),
    ("workers", |it| it.worker_count.to_string())
}

with_figures! { PARTITIONS, PARTITIONS_CSV: QueuePartition =
    ("topic", |it| it.topic.to_string()),
    ("partition", |it| it.partition.to_string()),
    ("start", |it| optional(it.start_offset)),
    ("end", |it| optional(it.end_offset))
}

const WORKERS: &[Column<QueueWorker>] = &[
    ("worker", |it| it.member.clone()),
    ("client id", |it| it.client_id.clone()),
    ("host", |it| it.host.clone()),
    ("partitions", |it| it.partition_count.to_string()),
];

pub fn list(format: Format, queues: &[QueueSummary]) -> Result<()> {
    match format {
        Format::Table if queues.is_empty() => output::line("There are no such share groups.")?,
        Format::Csv => output::csv(QUEUES_CSV, queues)?,
        format => output::list(format, QUEUES, queues)?,
    }
    for queue in queues.iter().filter(|_| format == Format::Table) {
        if let Some(trouble) = trouble(&queue.figures) {
            output::line(output::printable(&format!("{}: {trouble}", queue.group)))?;
        }
    }
    Ok(())
}

pub fn one(format: Format, view: QueueView) -> Result<()> {
    match format {
        Format::Json => return output::json(&view),
        Format::Csv => return output::csv(PARTITIONS_CSV, &view.detail.partitions),
        Format::Table => {}
    }
    let QueueView { detail, settings } = view;
    list(format, std::slice::from_ref(&detail.summary))?;
    let QueueSummary { attempts, dead_letter_topic, .. } = &detail.summary;
    let fate = match dead_letter_topic {
        Some(topic) => format!("goes to {topic}."),
        None => "is dropped. To keep it, see `tierlog queue alter --help`.".into(),
    };
    output::line(format_args!(
        "\nA record that is rejected, or fails {attempts} attempts, {fate}"
    ))?;
    output::section(PARTITIONS, &detail.partitions)?;
    output::section(WORKERS, &detail.workers)?;
    settings::print(settings, false)
}

fn trouble(figures: &QueueFigures) -> Option<String> {
    figures.trouble.as_ref().map(|trouble| match figures.dead_letters_due {
        0 => format!("{trouble}."),
        due => format!("{due} dead letter(s) have to wait, because {trouble}."),
    })
}
