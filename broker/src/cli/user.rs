//! `tierlog user`.

use std::path::PathBuf;

use anyhow::Result;
use reqwest::Method;
use tierlog_billing::csv::optional;

use super::client::Flags;
use super::confirm::Consent;
use super::credentials::new_password;
use super::output::{self, Column};
use crate::http::{UserParameters, UserRequest, UserView};

const PATH: &str = "/v1/users";

#[derive(clap::Args)]
#[command(after_help = "Example: tierlog user set alice --password-file alice.txt --login admin")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show each user, with its SCRAM mechanisms and its account
    List,
    /// Make a user, or give one a new password for PLAIN, both SCRAM mechanisms and HTTP
    Set {
        user: String,
        /// A file of one line [default: typed in, or the standard input]
        #[arg(long, value_name = "FILE")]
        password_file: Option<PathBuf>,
    },
    /// Remove a user's password; its ACLs, quotas and open connections stay
    Delete {
        user: String,
        #[command(flatten)]
        consent: Consent,
    },
}

const COLUMNS: &[Column<UserView>] = &[
    ("user", |it| it.user.clone()),
    ("mechanisms", |it| Vec::from_iter(it.mechanisms.iter().map(|it| it.mechanism())).join(" ")),
    ("account", |it| optional(it.account.as_ref())),
];

pub fn run(Arguments { action, flags }: Arguments) -> Result<()> {
    let client = flags.connect()?;
    let changed = match action {
        Action::List => {
            return output::list(
                client.format,
                COLUMNS,
                &client.call::<Vec<_>>(Method::GET, PATH, &())?,
            );
        }
        Action::Set { user, password_file } => {
            let request = UserRequest {
                user: name(&user),
                password: new_password(password_file.as_deref())?,
            };
            client.post(PATH, &(), serde_json::to_vec(&request)?)?
        }
        Action::Delete { user, consent } => {
            consent.obtain(&format!("This removes the password of {:?}.", name(&user)))?;
            client.call(Method::DELETE, PATH, &UserParameters { user: name(&user) })?
        }
    };
    output::one(client.format, COLUMNS, changed)
}

/// People write a user both with and without the type that ACLs give it.
pub fn name(text: &str) -> String {
    text.trim().strip_prefix("User:").unwrap_or(text.trim()).into()
}
