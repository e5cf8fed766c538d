//! Keeps the table of APIs in `docs/compatibility.md` in step with the routes.

use std::{env, fs};

use kafka_protocol::messages::ApiKey;

use super::{ROUTES, Route};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/compatibility.md");
const MARKER: &str = "<!-- The rest of this page is generated. -->\n";
const HEADER: &str = "| Key | Request | Versions |\n|---|---|---|";

#[test]
fn the_manual_is_current() {
    let page = fs::read_to_string(PATH).unwrap().replace("\r\n", "\n");
    let (prose, _) = page.split_once(MARKER).unwrap();
    let rows: String = ROUTES.iter().map(row).collect();
    let current = format!("{prose}{MARKER}\n{HEADER}\n{rows}");

    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PATH, current).unwrap();
    } else {
        assert!(page == current, "run `UPDATE_DOCS=1 cargo test --workspace manual`");
    }
}

fn row(Route { key, versions, .. }: &Route) -> String {
    let (name, first, last) = (ApiKey::try_from(*key).unwrap(), versions.start(), versions.end());
    let versions = if first == last { first.to_string() } else { format!("{first}-{last}") };
    format!("| {key} | {name:?} | {versions} |\n")
}
