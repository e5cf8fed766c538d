//! `tierlog cost init` and `tierlog cost sheet`: the files that come with Tierlog.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use tierlog_billing::invalid;
use tierlog_cost::compare;
use tierlog_cost::scenario::EXAMPLES;

use crate::cli::output;

#[derive(clap::Args)]
pub struct Init {
    /// A file that does not exist yet
    file: PathBuf,
    #[arg(long, default_value = EXAMPLES[0].0, ignore_case = true, value_parser = PossibleValuesParser::new(EXAMPLES.map(|it| it.0)))]
    example: String,
}

#[derive(clap::Args)]
pub struct Sheet {
    name: Option<String>,
}

pub fn init(Init { file, example }: Init) -> Result<()> {
    let found = EXAMPLES.iter().find(|(name, _)| name.eq_ignore_ascii_case(&example));
    super::create(&file, found.unwrap_or(&EXAMPLES[0]).1)?;
    output::line(format_args!("Wrote {0}. Next: tierlog cost simulate {0}", file.display()))
}

pub fn sheet(Sheet { name }: Sheet) -> Result<()> {
    let all = || tierlog_billing::Sheet::all_built_in().chain(compare::BUILT_IN);
    let names: Vec<_> = all().map(|(name, _)| name).collect();
    let Some(name) = name else { return output::line(names.join("\n")) };
    match all().find(|(known, _)| known.eq_ignore_ascii_case(name.trim())) {
        Some((_, text)) => output::bytes(text.as_bytes()),
        None => invalid!("there is no sheet {name:?}: there are {}", names.join(", ")),
    }
}
