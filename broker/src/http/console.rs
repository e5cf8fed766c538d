//! Serves the console's files, which are part of the binary. All its data comes from the API.

use axum::Router;
use axum::http::header;
use axum::routing::get;
use include_dir::{Dir, DirEntry, File, include_dir};

use super::Source;

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/console");

/// Should a record ever be taken for markup, it still cannot run or fetch anything.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub(super) fn router() -> Router<Source> {
    add(Router::new(), &FILES)
}

fn add(router: Router<Source>, dir: &'static Dir<'static>) -> Router<Source> {
    dir.entries().iter().fold(router, |router, entry| match entry {
        DirEntry::Dir(dir) => add(router, dir),
        DirEntry::File(file) => serve(router, file),
    })
}

fn serve(router: Router<Source>, file: &'static File<'static>) -> Router<Source> {
    let name = file.path().to_string_lossy();
    let (path, media_type) = match name.rsplit('.').next() {
        Some("html") => ("/".into(), "text/html; charset=utf-8"),
        Some("js") => (format!("/console/{name}"), "text/javascript; charset=utf-8"),
        Some("css") => (format!("/console/{name}"), "text/css; charset=utf-8"),
        Some("svg") => (format!("/console/{name}"), "image/svg+xml"),
        _ => return router,
    };
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    router.route(&path, get(async move || (headers, file.contents())))
}
