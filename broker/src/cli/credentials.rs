//! How a command says who it is, and whom it trusts. No secret is ever a flag's value.

use std::io::{BufRead, IsTerminal, Read, stdin};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use base64::prelude::*;
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Certificate, ClientBuilder, Identity};
use tierlog_access::Secret;

use super::Misuse;
use crate::access::{read_secret, read_text};
use crate::net::tls::certificates;

const PASSWORD: &str = "TIERLOG_PASSWORD";
const TOKEN: &str = "TIERLOG_TOKEN";
const MAX_LINE_BYTES: u64 = 64 << 10;

#[derive(clap::Args)]
pub struct Credentials {
    /// Log in as this user, with the password in $TIERLOG_PASSWORD or typed in; or set $TIERLOG_TOKEN
    #[arg(
        long,
        global = true,
        help_heading = "Logging in",
        env = "TIERLOG_LOGIN",
        value_name = "USER"
    )]
    login: Option<String>,
    /// Trust only the authorities in this PEM file
    #[arg(
        long,
        global = true,
        help_heading = "Logging in",
        env = "TIERLOG_CA_FILE",
        value_name = "FILE"
    )]
    ca_file: Option<PathBuf>,
    /// Show the certificate in this PEM file, which also holds its key
    #[arg(
        long,
        global = true,
        help_heading = "Logging in",
        env = "TIERLOG_IDENTITY",
        value_name = "FILE"
    )]
    identity: Option<PathBuf>,
}

impl Credentials {
    pub fn equip(&self, client: ClientBuilder) -> Result<ClientBuilder, Misuse> {
        self.try_equip(client).map_err(|error| Misuse(format!("{error:#}")))
    }

    fn try_equip(&self, mut client: ClientBuilder) -> Result<ClientBuilder> {
        let unusable = |path: &Path| format!("cannot use {}", path.display());
        if let Some(path) = &self.ca_file {
            let all = certificates(&read_text(path)?).with_context(|| unusable(path))?;
            client = client.tls_certs_only(
                all.iter().map(|it| Certificate::from_der(it)).collect::<Result<Vec<_>, _>>()?,
            );
        }
        if let Some(path) = &self.identity {
            client = client.identity(
                Identity::from_pem(read_text(path)?.as_bytes()).with_context(|| unusable(path))?,
            );
        }
        let value = match (&self.login, std::env::var(TOKEN)) {
            (Some(user), _) => {
                let typed = |_| rpassword::prompt_password(format!("Password for {user}: "));
                let password = std::env::var(PASSWORD).or_else(typed).ok();
                let password = password
                    .with_context(|| format!("--login needs ${PASSWORD}, or a terminal"))?;
                format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
            }
            (None, Ok(token)) if !token.trim().is_empty() => format!("Bearer {}", token.trim()),
            _ => return Ok(client),
        };
        let mut value =
            HeaderValue::try_from(value).with_context(|| format!("${TOKEN} is no token"))?;
        value.set_sensitive(true);
        Ok(client.default_headers([(AUTHORIZATION, value)].into_iter().collect()))
    }
}

/// From the file, or else typed in twice, or else the first line of the standard input.
pub fn new_password(file: Option<&Path>) -> Result<Secret> {
    if let Some(file) = file {
        return Ok(read_secret(file).map_err(|error| Misuse(format!("{error:#}")))?);
    }
    if !stdin().is_terminal() {
        let mut line = Vec::new();
        stdin().lock().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)?;
        return Ok(Secret(tierlog_settings::read_text(&line).trim().into()));
    }
    let password = rpassword::prompt_password("New password: ")?;
    if password != rpassword::prompt_password("The same again: ")? {
        return Err(Misuse("the two passwords differ".into()).into());
    }
    Ok(Secret(password))
}
