//! The intended differences, read from the manual's table so that they are listed just once.

use std::ops::RangeInclusive;

use crate::compare::Difference;

const HEADER: &str = "| Request | Cases | Field | Kafka | Tierlog | Why |";
/// Stands for every case of a request.
const ANY: &str = "any";

pub struct Intended(Vec<Entry>);

/// One case of one row.
struct Entry {
    api: &'static str,
    versions: RangeInclusive<i16>,
    case: &'static str,
    field: &'static str,
    kafka: &'static str,
    tierlog: &'static str,
    seen: bool,
}

impl Intended {
    pub fn parse(manual: &'static str) -> Self {
        let table = manual.lines().skip_while(|line| *line != HEADER).skip(2);
        Self(table.take_while(|line| line.starts_with('|')).flat_map(parse_row).collect())
    }

    pub fn excuses(&mut self, api: &str, version: i16, case: &str, found: &Difference) -> bool {
        let entry = self.0.iter_mut().find(|it| {
            (it.api == api && it.versions.contains(&version) && [case, ANY].contains(&it.case))
                && found.path.rsplit('.').next() == Some(it.field)
                && (it.kafka, it.tierlog) == (&found.kafka, &found.tierlog)
        });
        entry.map(|entry| entry.seen = true).is_some()
    }

    /// The entries that have excused nothing, though their API and case were played.
    pub fn unseen(&self, played: impl Fn(&str, &str) -> bool) -> impl Iterator<Item = String> {
        let unseen =
            self.0.iter().filter(move |entry| !entry.seen && played(entry.api, entry.case));
        unseen.map(|Entry { api, case, field, .. }| format!("{api}, {case}: {field} is not seen"))
    }
}

fn parse_row(row: &'static str) -> impl Iterator<Item = Entry> {
    let cells = Vec::from_iter(row.split('|').map(|cell| cell.trim().trim_matches('`')));
    let ["", request, cases, field, kafka, tierlog, why, ""] = cells[..] else {
        panic!("this row does not fit the table: {row}");
    };
    assert!(!why.is_empty(), "this row gives no reason: {row}");
    let (api, versions) = request.split_once(" v").unwrap_or((request, "0-32767"));
    let (first, last) = versions.split_once('-').unwrap_or((versions, versions));
    cases.split("; ").map(move |case| {
        let versions = first.parse().unwrap()..=last.parse().unwrap();
        Entry { api, versions, case, field, kafka, tierlog, seen: false }
    })
}

#[test]
fn a_row_excuses_exactly_what_it_says() {
    let manual = format!("{HEADER}\n|---|\n| Fetch v4-5 | a; b | `size` | 1 | 2 | Because. |\n");
    let mut intended = Intended::parse(manual.leak());
    let found = |path: &str, tierlog: &str| Difference {
        path: path.into(),
        kafka: "1".into(),
        tierlog: tierlog.into(),
    };
    assert!(!intended.excuses("Produce", 4, "a", &found(".size", "2")));
    assert!(!intended.excuses("Fetch", 6, "a", &found(".size", "2")));
    assert!(!intended.excuses("Fetch", 4, "c", &found(".size", "2")));
    assert!(!intended.excuses("Fetch", 4, "a", &found(".max_size", "2")));
    assert!(!intended.excuses("Fetch", 4, "a", &found(".size", "3")));
    assert!(intended.excuses("Fetch", 4, "a", &found(".topics.size", "2")));
    assert_eq!(Vec::from_iter(intended.unseen(|_, _| true)), ["Fetch, b: size is not seen"]);
}

#[test]
fn the_manual_has_a_readable_table() {
    assert!(!Intended::parse(crate::MANUAL).0.is_empty());
}
