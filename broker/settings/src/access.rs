//! Who may do what, and how the HTTP API is guarded.

use std::path::PathBuf;
use std::time::Duration;

use tierlog_access::{Authorizer, Principal};

use crate::error::SettingsError;
use crate::given::Values;
use crate::listeners::{Listener, scope};
use crate::shape::items;
use crate::sources::Entry;
use crate::table::*;
use crate::tls::{Certificates, Tls};

/// HTTP's name among the listeners.
pub const HTTP: &str = "http";

#[derive(Clone, Debug)]
pub struct Access {
    /// Without one, every client may do anything.
    pub authorizer: Option<Authorizer>,
    /// A name, and the file with its password.
    pub first_user: Option<(String, PathBuf)>,
    pub failed_login_delay: Duration,
    pub max_login_bytes: usize,
    pub http_tls: Option<Tls>,
    /// In lower case.
    pub http_hosts: Vec<String>,
}

impl Access {
    pub(crate) fn read(values: Values<'_>, entries: &[Entry]) -> Result<Self, SettingsError> {
        let is_exposed = |it: &&Entry| it.key.ends_with(JWKS_URL.name) && it.is_url_with_login();
        if let Some(entry) = entries.iter().find(is_exposed) {
            return Err(entry.refuse("a key set is public, and its URL cannot hold a password"));
        }
        let http = values.given.within(&scope(HTTP), entries)?;
        let http_tls = || Tls::read(http.for_broker(), Certificates::IfScoped);
        Ok(Self {
            authorizer: authorizer(values)?,
            first_user: first_user(values)?,
            failed_login_delay: values.duration(FAILED_LOGIN_DELAY),
            max_login_bytes: values.number(MAX_LOGIN_BYTES) as usize,
            http_tls: values.switch(HTTP_TLS).then(http_tls).transpose()?,
            http_hosts: items(&values.text(HTTP_HOSTS)).map(str::to_ascii_lowercase).collect(),
        })
    }

    /// Settings that look like protection, and give none as things stand.
    pub(crate) fn warnings(&self, values: Values<'_>, listeners: &[Listener]) -> Vec<String> {
        let all_tls = || listeners.iter().flat_map(|it| &it.tls).chain(&self.http_tls);
        let (has_tls, asks) = (all_tls().count() > 0, all_tls().any(|it| it.clients.is_some()));
        let offers =
            |name| listeners.iter().flat_map(|it| &it.sasl).any(|it| it.mechanism.name() == name);
        let has_sasl = listeners.iter().any(|it| !it.sasl.is_empty());
        let idle: [(&Setting, _, _); _] = [
            (SUPER_USERS, self.authorizer.is_some(), "authorizer.class.name is not set"),
            (KEYSTORE_FILE, has_tls, "no listener uses SSL or SASL_SSL"),
            (CLIENT_AUTH, asks, "SASL_SSL and HTTP need it as listener.name.NAME.ssl.client.auth"),
            (JAAS, offers("PLAIN"), "no listener offers PLAIN"),
            (JWKS_URL, offers("OAUTHBEARER"), "no listener offers OAUTHBEARER"),
            (MECHANISMS, has_sasl, "no listener uses SASL_PLAINTEXT or SASL_SSL"),
        ];
        let is_set = |setting: &Setting| {
            values.given.winner(setting).is_some_and(|it| !["", "none"].contains(&&*it.canonical))
        };
        let idle = idle.into_iter().filter(|&(setting, is_used, _)| !is_used && is_set(setting));
        idle.map(|(setting, _, cause)| format!("{} has no effect: {cause}", setting.name)).collect()
    }
}

fn authorizer(values: Values<'_>) -> Result<Option<Authorizer>, SettingsError> {
    let Some(class) = values.optional_text(AUTHORIZER) else { return Ok(None) };
    if ![STANDARD_AUTHORIZER, "StandardAuthorizer"].iter().any(|it| it.eq_ignore_ascii_case(&class))
    {
        return Err(values.refuse(AUTHORIZER, format!("expected {STANDARD_AUTHORIZER}")));
    }
    let list = values.text(SUPER_USERS);
    let named = list.split(';').map(str::trim).filter(|it| !it.is_empty());
    // A comma may be part of a certificate's subject, but not before another principal.
    let parse = |text: &str| Principal::parse(text).filter(|it| !it.name().contains("User:"));
    let super_users = named.map(parse).collect::<Option<_>>().ok_or_else(|| {
        values.refuse(SUPER_USERS, "expected principals between semicolons: User:ada;User:bo")
    })?;
    Ok(Some(Authorizer { super_users, is_open_by_default: values.switch(ALLOW_IF_NO_ACL) }))
}

fn first_user(values: Values<'_>) -> Result<Option<(String, PathBuf)>, SettingsError> {
    let needs =
        |given, other: &Setting| Err(values.refuse(given, format!("it needs {}", other.name)));
    match (values.optional_text(FIRST_USER), values.optional_text(FIRST_PASSWORD_FILE)) {
        (Some(name), Some(file)) => {
            Ok(Some((name.trim_start_matches("User:").into(), file.into())))
        }
        (Some(_), None) => needs(FIRST_USER, FIRST_PASSWORD_FILE),
        (None, Some(_)) => needs(FIRST_PASSWORD_FILE, FIRST_USER),
        (None, None) => Ok(None),
    }
}
