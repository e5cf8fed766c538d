//! Writes a suite's tables and chart into the manual.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::catalogue::Suite;
use super::chart;
use super::programs::WORKSPACE;
use super::results::Results;

pub fn write(results: &Results) -> Result<()> {
    let (docs, name) = (Path::new(WORKSPACE).join("docs"), results.suite.name());
    let mut section = results.to_string();
    if matches!(results.suite, Suite::Headline | Suite::More)
        && let Some(svg) = chart::draw(results)?
    {
        fs::write(docs.join(format!("charts/{name}.svg")), svg)?;
        let image = format!("![Times better than Apache Kafka](charts/{name}.svg)");
        section = section.replacen("\n\n", &format!("\n\n{image}\n\n"), 1);
    }
    let path = docs.join("performance.md");
    let page = replace(&fs::read_to_string(&path)?, &name, &section)
        .with_context(|| format!("docs/performance.md has no section marked versus:{name}"))?;
    Ok(fs::write(path, page)?)
}

fn replace(page: &str, name: &str, section: &str) -> Option<String> {
    let (begin, end) = (format!("<!-- versus:{name} -->"), format!("<!-- /versus:{name} -->"));
    let (before, rest) = page.split_once(&begin)?;
    let (_, after) = rest.split_once(&end)?;
    Some(format!("{before}{begin}\n{section}{end}{after}"))
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;

    #[test]
    fn every_suite_has_a_section_of_its_own() {
        let mut page = include_str!("../../../docs/performance.md").to_owned();
        for suite in Suite::value_variants().iter().cycle().take(10) {
            page = replace(&page, &suite.name(), "NEW\n").unwrap();
        }
        assert_eq!(page.matches("NEW").count(), Suite::value_variants().len());
        assert!(page.contains("## Cold reads"));
    }
}
