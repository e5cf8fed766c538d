//! The one table of routes. Each says what its caller needs, so none can be added unguarded, and
//! the OpenAPI description comes from it, so none can be added undescribed.

use axum::handler::Handler;
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::from_fn_with_state;
use axum::routing::{MethodFilter, MethodRouter, on};
use axum::{Extension, Router};
use tierlog_access::acl::Operation::{Alter, AlterConfigs, Describe, DescribeConfigs};

use super::extract::BodyLimit;
use super::guard::{self, Need};
use super::openapi::{Operation, Signature};
use super::{
    Failure, Source, access, audit, clock, cluster, console, groups, invoices, observed, openapi,
    queues, records, terms, tier, topics, usage, what_if,
};

const GET: (&str, MethodFilter) = ("GET", MethodFilter::GET);
const POST: (&str, MethodFilter) = ("POST", MethodFilter::POST);
const PATCH: (&str, MethodFilter) = ("PATCH", MethodFilter::PATCH);
const DELETE: (&str, MethodFilter) = ("DELETE", MethodFilter::DELETE);

pub(super) struct Route {
    pub method: &'static str,
    pub path: &'static str,
    pub need: Need,
    pub summary: &'static str,
    pub describe: fn(&mut Operation<'_>),
    handler: MethodRouter<Source>,
}

fn route<T: 'static, A, H: Handler<T, Source> + Signature<A>>(
    (method, filter): (&'static str, MethodFilter),
    path: &'static str,
    need: Need,
    handler: H,
    summary: &'static str,
) -> Route {
    Route { method, path, need, summary, describe: H::describe, handler: on(filter, handler) }
}

impl Route {
    fn taking(self, max_body_bytes: usize) -> Self {
        Self { handler: self.handler.route_layer(Extension(BodyLimit(max_body_bytes))), ..self }
    }
}

#[rustfmt::skip]
pub(super) fn all() -> Vec<Route> {
    use Need::*;
    vec![
        route(GET, "/healthz", Nothing, async || "ok\n", "Whether the process runs"),
        route(GET, "/readyz", Nothing, cluster::ready, "Whether it serves Kafka clients"),
        route(GET, "/metrics", Cluster(Describe), super::scrape, "Metrics for Prometheus"),
        route(GET, "/v1/openapi.json", Nothing, openapi::show, "This description"),
        route(GET, "/v1/cluster", Cluster(Describe), cluster::show, "Brokers, totals and warnings"),
        route(POST, "/v1/cluster/brokers", Cluster(Alter), cluster::change_broker, "Add, drain or remove a broker"),
        route(POST, "/v1/cluster/rebalance", Cluster(Alter), cluster::rebalance, "Even out replicas and leaders"),
        route(GET, "/v1/topics", Topics, topics::list, "List topics"),
        route(POST, "/v1/topics", AsKafka("Create on the topic or the cluster"), topics::create, "Create a topic"),
        route(GET, "/v1/topics/{topic}", Topics, topics::describe, "A topic's partitions and settings"),
        route(PATCH, "/v1/topics/{topic}", AsKafka("Describe on the topic; AlterConfigs for settings, Alter for partitions"), topics::alter, "Change settings, or add partitions"),
        route(DELETE, "/v1/topics/{topic}", AsKafka("Delete on the topic"), topics::delete, "Delete a topic"),
        route(POST, "/v1/topics/{topic}/records", AsKafka("Write on the topic"), records::produce, "Write records").taking(records::MAX_BODY_BYTES),
        route(GET, "/v1/topics/{topic}/records", AsKafka("Read on the topic"), records::fetch, "Read a page of records"),
        route(GET, "/v1/topics/{topic}/tail", AsKafka("Read on the topic"), records::tail, "Follow a topic, a page an event"),
        route(GET, "/v1/groups", Topics, groups::list, "List groups with their lag"),
        route(GET, "/v1/groups/describe", Topics, groups::describe, "A group's partitions, members and losses"),
        route(POST, "/v1/groups/seek", AsKafka("Read on the group and on its topics"), groups::seek, "Move a group's offsets"),
        route(POST, "/v1/groups/settings", AsKafka("AlterConfigs on the group"), groups::alter, "Change a group's settings"),
        route(DELETE, "/v1/groups", AsKafka("Delete on the group"), groups::delete, "Delete a group"),
        route(GET, "/v1/queues", Topics, queues::list, "List share groups with their depth and dead letters"),
        route(GET, "/v1/queues/describe", Topics, queues::describe, "A share group's partitions and workers"),
        route(POST, "/v1/queues/redrive", AsKafka("Read on the group, its topics and the dead-letter topic; Write on a topic to republish"), queues::redrive, "Give dead letters back to their group").taking(records::MAX_BODY_BYTES),
        route(GET, "/v1/usage", Account, usage::report, "Add up usage"),
        route(GET, "/v1/usage/status", Account, usage::status, "How far the ledger is complete"),
        route(GET, "/v1/usage/explain", Account, usage::explain, "The arithmetic of a period"),
        route(GET, "/v1/usage/export", Account, usage::export, "Export the ledger"),
        route(POST, "/v1/usage/verify", Cluster(Describe), usage::verify, "Check the ledger"),
        route(GET, "/v1/plans", Account, terms::plans, "List every version of the plans"),
        route(POST, "/v1/plans", Cluster(Alter), terms::apply_plan, "Apply a plan"),
        route(GET, "/v1/accounts", Account, terms::accounts, "List accounts"),
        route(POST, "/v1/accounts", Cluster(Alter), terms::change_account, "Change an account"),
        route(GET, "/v1/invoices", Account, invoices::list, "List the closed months"),
        route(GET, "/v1/invoices/{month}", Account, invoices::show, "A month's invoices"),
        route(POST, "/v1/invoices/{month}/try", Cluster(Describe), invoices::try_plan, "Price by another plan"),
        route(GET, "/v1/invoices/{month}/margin", Cluster(Describe), invoices::built_in_margin, "Margins"),
        route(POST, "/v1/invoices/{month}/margin", Cluster(Describe), invoices::margin, "Margins by a sheet"),
        route(POST, "/v1/invoices/{month}/close", Cluster(Alter), invoices::close, "Close a month"),
        route(POST, "/v1/adjustments", Cluster(Alter), invoices::adjust, "Add a credit or a correction"),
        route(GET, "/v1/cost/observed", Cluster(Describe), observed::show, "A topic's traffic"),
        route(GET, "/v1/cost/what-if", Cluster(Describe), what_if::ask, "Price other settings"),
        route(GET, "/v1/audit", Account, audit::search, "The latest events, oldest first"),
        route(GET, "/v1/tier/status", Topics, tier::status, "What is not yet in the bucket"),
        route(POST, "/v1/tier/flush", Cluster(Alter), tier::flush, "Upload everything now"),
        route(POST, "/v1/tier/verify", Cluster(Alter), tier::verify, "Check a partition's objects"),
        route(POST, "/v1/tier/sweep", Cluster(Alter), tier::sweep, "Delete orphaned objects"),
        route(GET, "/v1/clock", Cluster(Describe), clock::show, "The time that metering follows"),
        route(POST, "/v1/clock/confirm", Cluster(Alter), clock::confirm, "Accept a jump"),
        route(GET, "/v1/users", Cluster(Describe), access::users, "List users"),
        route(POST, "/v1/users", Cluster(Alter), access::set_user, "Set a user's password"),
        route(DELETE, "/v1/users", Cluster(Alter), access::delete_user, "Delete a user"),
        route(GET, "/v1/acls", Cluster(Describe), access::acls, "List ACLs"),
        route(POST, "/v1/acls", Cluster(Alter), access::add_acls, "Add ACLs"),
        route(DELETE, "/v1/acls", Cluster(Alter), access::remove_acls, "Remove ACLs"),
        route(GET, "/v1/quotas", Cluster(DescribeConfigs), access::quotas, "List quotas"),
        route(POST, "/v1/quotas", Cluster(AlterConfigs), access::change_quotas, "Change quotas"),
    ]
}

pub(super) fn router(source: Source) -> Router {
    let add = |router: Router<Source>, Route { path, need, handler, .. }| {
        router.route(
            path,
            handler.route_layer(from_fn_with_state((source.clone(), need), guard::check)),
        )
    };
    (all().into_iter().fold(console::router(), add))
        .fallback(not_found)
        .method_not_allowed_fallback(wrong_method)
        .with_state(source)
}

async fn wrong_method(method: Method, uri: Uri) -> Failure {
    Failure(StatusCode::METHOD_NOT_ALLOWED, format!("{} does not take {method}", uri.path()))
}

async fn not_found(uri: Uri) -> Failure {
    Failure(
        StatusCode::NOT_FOUND,
        format!("nothing is at {}; /v1/openapi.json lists the routes", uri.path()),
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
        let row = |Route { method, path, need, .. }| format!("| `{method} {path}` | {need} |\n");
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
