//! The one table of routes. Each says what its caller needs, so none can be added unguarded.

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::handler::Handler;
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::from_fn_with_state;
use axum::routing::{MethodFilter, MethodRouter, on};
use tierlog_access::acl::Operation::{Alter, AlterConfigs, Describe, DescribeConfigs};

use super::guard::{self, Need};
use super::{
    Failure, Ready, Source, access, audit, clock, extract, invoices, observed, terms, tier, usage,
};

const GET: (&str, MethodFilter) = ("GET", MethodFilter::GET);
const POST: (&str, MethodFilter) = ("POST", MethodFilter::POST);
const DELETE: (&str, MethodFilter) = ("DELETE", MethodFilter::DELETE);

pub(super) struct Route {
    #[cfg_attr(not(test), expect(dead_code, reason = "the manual is printed from it"))]
    pub method: &'static str,
    pub path: &'static str,
    pub need: Need,
    handler: MethodRouter<Source>,
}

fn route<T: 'static>(
    (method, filter): (&'static str, MethodFilter),
    path: &'static str,
    need: Need,
    handler: impl Handler<T, Source>,
) -> Route {
    Route { method, path, need, handler: on(filter, handler) }
}

pub(super) fn all() -> Vec<Route> {
    use Need::*;
    vec![
        route(GET, "/healthz", Nothing, async || "ok\n"),
        route(GET, "/readyz", Nothing, async |_: Ready| "ready\n"),
        route(GET, "/metrics", Cluster(Describe), super::scrape),
        route(GET, "/v1/usage", Account, usage::report),
        route(GET, "/v1/usage/status", Account, usage::status),
        route(GET, "/v1/usage/explain", Account, usage::explain),
        route(GET, "/v1/usage/export", Account, usage::export),
        route(POST, "/v1/usage/verify", Cluster(Describe), usage::verify),
        route(GET, "/v1/plans", Account, terms::plans),
        route(POST, "/v1/plans", Cluster(Alter), terms::apply_plan),
        route(GET, "/v1/accounts", Account, terms::accounts),
        route(POST, "/v1/accounts", Cluster(Alter), terms::change_account),
        route(GET, "/v1/invoices", Account, invoices::list),
        route(GET, "/v1/invoices/{month}", Account, invoices::show),
        route(POST, "/v1/invoices/{month}/try", Cluster(Describe), invoices::try_plan),
        route(GET, "/v1/invoices/{month}/margin", Cluster(Describe), invoices::margin),
        route(POST, "/v1/invoices/{month}/margin", Cluster(Describe), invoices::margin),
        route(POST, "/v1/invoices/{month}/close", Cluster(Alter), invoices::close),
        route(POST, "/v1/adjustments", Cluster(Alter), invoices::adjust),
        route(GET, "/v1/cost/observed", Cluster(Describe), observed::show),
        route(GET, "/v1/audit", Account, audit::search),
        route(GET, "/v1/tier/status", Topics, tier::status),
        route(POST, "/v1/tier/flush", Cluster(Alter), tier::flush),
        route(POST, "/v1/tier/verify", Cluster(Alter), tier::verify),
        route(POST, "/v1/tier/sweep", Cluster(Alter), tier::sweep),
        route(GET, "/v1/clock", Cluster(Describe), clock::show),
        route(POST, "/v1/clock/confirm", Cluster(Alter), clock::confirm),
        route(GET, "/v1/users", Cluster(Describe), access::users),
        route(POST, "/v1/users", Cluster(Alter), access::set_user),
        route(DELETE, "/v1/users", Cluster(Alter), access::delete_user),
        route(GET, "/v1/acls", Cluster(Describe), access::acls),
        route(POST, "/v1/acls", Cluster(Alter), access::add_acls),
        route(DELETE, "/v1/acls", Cluster(Alter), access::remove_acls),
        route(GET, "/v1/quotas", Cluster(DescribeConfigs), access::quotas),
        route(POST, "/v1/quotas", Cluster(AlterConfigs), access::change_quotas),
    ]
}

pub(super) fn router(source: Source) -> Router {
    let add = |router: Router<Source>, Route { path, need, handler, .. }| {
        router.route(
            path,
            handler.route_layer(from_fn_with_state((source.clone(), need), guard::check)),
        )
    };
    (all().into_iter().fold(Router::new(), add))
        .fallback(not_found)
        .method_not_allowed_fallback(wrong_method)
        .layer(DefaultBodyLimit::max(extract::MAX_BODY_BYTES))
        .with_state(source)
}

async fn wrong_method(method: Method, uri: Uri) -> Failure {
    Failure(StatusCode::METHOD_NOT_ALLOWED, format!("{} does not take {method}", uri.path()))
}

async fn not_found(uri: Uri) -> Failure {
    Failure(
        StatusCode::NOT_FOUND,
        format!("nothing is at {}; try /v1/usage, /metrics, /healthz or /readyz", uri.path()),
    )
}

#[cfg(test)]
mod tests {
    use std::{env, fs};

    use super::*;

    const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/security.md");
    const MARKER: &str = "<!-- The rest of this page is generated. -->\n";

    #[test]
    fn the_manual_is_current() {
        let row = |Route { method, path, need, .. }| {
            let need = match need {
                Need::Nothing => "Nothing".into(),
                Need::Cluster(operation) => format!("{operation} on the cluster"),
                Need::Account => {
                    "Describe on the cluster, or else an account to see its own".into()
                }
                Need::Topics => "Describe on the cluster, or else on a topic to see that".into(),
            };
            format!("| `{method} {path}` | {need} |\n")
        };
        let page = fs::read_to_string(PATH).unwrap().replace("\r\n", "\n");
        let (prose, _) = page.split_once(MARKER).unwrap();
        let rows: String = all().into_iter().map(row).collect();
        let current = format!("{prose}{MARKER}\n| Route | The caller needs |\n|---|---|\n{rows}");

        if env::var_os("UPDATE_DOCS").is_some() {
            fs::write(PATH, current).unwrap();
        } else {
            assert!(page == current, "run `UPDATE_DOCS=1 cargo test --workspace manual`");
        }
    }
}
