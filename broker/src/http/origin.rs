//! Keeps web pages from using a visitor's browser to reach the API.
//!
//! A page can send a request to any address, and can point its own name at the broker's (DNS
//! rebinding). The first shows in `Origin` or `Sec-Fetch-Site`, and the second in `Host`.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use tierlog_settings::Settings;

use super::Failure;

pub(super) fn check(settings: &Settings, headers: &HeaderMap) -> Result<(), Failure> {
    let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
    let (host, refuse) = (header("host"), |reason| Err(Failure(StatusCode::FORBIDDEN, reason)));
    if let Some(host) = host.filter(|host| !is_own(settings, host)) {
        return refuse(format!(
            "the host {host:?} is not this broker's; add it to http.allowed.hosts"
        ));
    }
    let is_foreign = |origin: &str| {
        !origin
            .split_once("://")
            .zip(host)
            .is_some_and(|((_, from), to)| from.eq_ignore_ascii_case(to))
    };
    if header("origin").is_some_and(is_foreign)
        || header("sec-fetch-site").is_some_and(|site| !["same-origin", "none"].contains(&site))
    {
        return refuse("requests from another site's pages are refused".into());
    }
    Ok(())
}

/// Nobody can register an address, or a name without a dot, and point it here.
fn is_own(settings: &Settings, host: &str) -> bool {
    let Ok(authority) = host.parse::<Authority>() else { return false };
    let name = authority.host().trim_matches(['[', ']']).trim_end_matches('.');
    let listeners = settings.listeners.iter().flat_map(|it| it.advertised.iter().chain([&it.bind]));
    let mut known =
        listeners.chain([&settings.http]).map(|it| &it.host).chain(&settings.access.http_hosts);
    name.parse::<IpAddr>().is_ok()
        || !name.contains('.')
        || known.any(|it| it == "*" || it.eq_ignore_ascii_case(name))
}
