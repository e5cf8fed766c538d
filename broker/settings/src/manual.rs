//! Keeps the tables in `docs/settings.md` in step with the one in the code.

use std::{env, fs};

use crate::number::Unit;
use crate::table::{ACCESS, BROKER, CLUSTER, GROUP, LISTENER, QUEUES, SHARE_GROUP, Setting, TOPIC};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/settings.md");
const MARKER: &str = "<!-- The rest of this page is generated. -->\n";

#[test]
fn the_manual_is_current() {
    let page = fs::read_to_string(PATH).unwrap().replace("\r\n", "\n");
    let (prose, _) = page.split_once(MARKER).unwrap();
    let broker = section("Broker settings", BROKER);
    let access = section("Cluster settings", CLUSTER) + "\n" + &section("Access settings", ACCESS);
    let listener = section("Listener settings", LISTENER);
    let topic = section("Topic settings", TOPIC);
    let group = section("Group settings", GROUP)
        + &section("Share group settings", SHARE_GROUP)
        + &section("Broker settings for share groups", QUEUES);
    let current = format!("{prose}{MARKER}{broker}{access}{listener}{topic}{group}");

    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PATH, current).unwrap();
    } else {
        assert!(page == current, "run `UPDATE_DOCS=1 cargo test -p tierlog-settings`");
    }
}

fn section(title: &str, settings: &[&Setting]) -> String {
    let header =
        "| Setting | Key on the broker | Default | Accepts | Meaning |\n|---|---|---|---|---|";
    let rows: String = settings.iter().copied().map(row).collect();
    format!("\n## {title}\n\n{header}\n{rows}")
}

fn row(setting: &Setting) -> String {
    let Setting { name, shape, .. } = setting;
    let keys = match setting.keys {
        [only] if only == name => "the same".to_owned(),
        keys => format!("`{}`", keys.join("`, `")),
    };
    let default = shape.default().map_or("none".to_owned(), |text| match text.parse() {
        Ok(i64::MAX) => "no limit".to_owned(),
        Ok(number) => format!("`{}`", Unit::of(name).spell(number)),
        Err(_) => format!("`{text}`"),
    });
    format!("| `{name}` | {keys} | {default} | {} | {} |\n", shape.expected(name), setting.doc())
}
