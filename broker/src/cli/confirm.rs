//! Asks before something is destroyed.

use std::io::{IsTerminal, Write, stderr, stdin};

use anyhow::{Result, ensure};

use super::Misuse;

#[derive(Clone, Copy, clap::Args)]
pub struct Consent {
    /// Do not ask first; a script must give this
    #[arg(long, short)]
    pub yes: bool,
}

impl Consent {
    /// `consequence` is a sentence that says what goes.
    pub fn obtain(self, consequence: &str) -> Result<()> {
        if self.yes {
            return Ok(());
        } else if !stdin().is_terminal() {
            return Err(Misuse(format!("{consequence} Give --yes to go ahead.")).into());
        }
        write!(stderr(), "{consequence} Go ahead? [y/N] ")?;
        let mut answer = String::new();
        stdin().read_line(&mut answer)?;
        let agrees = ["y", "yes"].iter().any(|it| it.eq_ignore_ascii_case(answer.trim()));
        ensure!(agrees, "nothing was changed");
        Ok(())
    }
}
