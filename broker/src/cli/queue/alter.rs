//! `tierlog queue alter`.

use anyhow::Result;
use reqwest::Method;
use tierlog_settings::{DEAD_LETTER_TOPIC_KEY, TAKES_DEAD_LETTERS_KEY, parse_duration};

use crate::cli::client::Client;
use crate::cli::settings::{self, Edits};
use crate::cli::{Misuse, output};
use crate::http::{
    GroupChange, SettingValue, SettingView, TopicDetail, TopicRequest, TopicSummary,
};

const COPIES_KEY: &str = "errors.deadletterqueue.copy.record.enable";
/// A letter should outlast the record that it stands for, and an operator's holiday.
const RETENTION: &str = "14d";

#[derive(clap::Args)]
pub struct Arguments {
    group: String,
    /// Copy what is rejected or runs out of attempts to this topic, which is made if need be; '' for none
    #[arg(long, value_name = "TOPIC")]
    dead_letters: Option<String>,
    /// How often a record is delivered before it is given up
    #[arg(long, value_name = "COUNT")]
    attempts: Option<u16>,
    /// How long a worker has a record to itself, such as 45s
    #[arg(long, value_name = "DURATION", visible_alias = "visibility-timeout")]
    lock: Option<String>,
    /// Where the group begins in a partition that is new to it: earliest, latest or an age such as 2h
    #[arg(long, value_name = "PLACE")]
    start: Option<String>,
    #[command(flatten)]
    edits: Edits,
}

pub fn run(client: &Client, arguments: Arguments) -> Result<()> {
    let Arguments { group, dead_letters, attempts, lock, start, edits } = arguments;
    let dead_letters = dead_letters.map(|it| it.trim().to_owned());
    let start = start.map(|it| match parse_duration(it.trim()) {
        Some(age) => format!("by_duration:PT{}S", age.as_secs()),
        None => it,
    });
    let flags = [
        (DEAD_LETTER_TOPIC_KEY, dead_letters.clone()),
        ("share.delivery.count.limit", attempts.map(|it| it.to_string())),
        ("share.record.lock.duration.ms", lock),
        ("share.auto.offset.reset", start),
    ];
    let flags = flags.into_iter().filter_map(|(key, value)| Some((key.into(), value?)));
    let mut settings = edits.and(flags).changes()?;
    if settings.is_empty() {
        return Err(
            Misuse("there is nothing to change: see `tierlog queue alter --help`".into()).into()
        );
    } else if dead_letters.as_deref() == Some("") {
        settings.insert(DEAD_LETTER_TOPIC_KEY.into(), None);
    } else if dead_letters.is_some() {
        settings.entry(COPIES_KEY.into()).or_insert(Some(SettingValue::Switch(true)));
    }

    let mut settings: Vec<SettingView> =
        client.submit("/v1/groups/settings", &GroupChange { group, settings })?;
    if let Some(topic) = dead_letters.filter(|it| !it.is_empty()) {
        provide(client, topic)?;
    }
    settings.retain(SettingView::is_for_queues);
    output::list(client.format, settings::COLUMNS, &settings)
}

/// A topic that exists is left as it is: taking dead letters is its owner's choice.
fn provide(client: &Client, topic: String) -> Result<()> {
    match client.call::<TopicDetail>(Method::GET, &format!("/v1/topics/{topic}"), &()) {
        Ok(TopicDetail { settings, .. }) => {
            let is_off =
                |it: &SettingView| it.key == TAKES_DEAD_LETTERS_KEY && it.spelled != "true";
            if settings.iter().flatten().any(is_off) {
                output::note(format_args!(
                    "Letters will wait until you run: tierlog topic alter {topic} --set {TAKES_DEAD_LETTERS_KEY}=true"
                ));
            }
        }
        Err(error) if error.to_string().starts_with("there is no topic") => {
            let settings = [
                (TAKES_DEAD_LETTERS_KEY, "true"),
                ("cleanup.policy", "delete"),
                ("retention.ms", RETENTION),
            ];
            let settings =
                settings.map(|(key, value)| (key.into(), SettingValue::Text(value.into())));
            let request =
                TopicRequest { topic, partitions: None, replicas: None, settings: settings.into() };
            let TopicSummary { topic, account, .. } = client.submit("/v1/topics", &request)?;
            let payer = account.map(|it| format!(" Its account is {it}.")).unwrap_or_default();
            output::note(format_args!(
                "Made the topic {topic}, which keeps letters for {RETENTION}.{payer}"
            ));
        }
        Err(error) => return Err(error),
    }
    Ok(())
}
