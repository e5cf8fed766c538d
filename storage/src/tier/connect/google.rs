//! Google Cloud Storage, with a token or the application default credentials.

use object_store::gcp::GoogleCloudStorageBuilder;

use super::environment::{Environment, open};
use super::{Route, SetupError, retries};

pub const BAD_KEY: &str = "its application credentials are neither a service account's JSON key \
    nor what `gcloud auth application-default login` writes";

const KEY_FILE: &str = "GOOGLE_APPLICATION_CREDENTIALS";
const GCLOUD_FILE: &str = ".config/gcloud/application_default_credentials.json";

pub fn builder(name: &str, env: &Environment) -> Result<GoogleCloudStorageBuilder, SetupError> {
    let usual = "https://storage.googleapis.com";
    let route = Route::new(env, env.get("GOOGLE_BASE_URL"), "GOOGLE_ALLOW_HTTP", usual)?;
    let builder = GoogleCloudStorageBuilder::new()
        .with_bucket_name(name)
        .with_base_url(&route.endpoint)
        .with_client_options(route.client())
        .with_retry(retries())
        .with_http_connector(route.counter());

    if let Some(token) = env.get("GOOGLE_BEARER_TOKEN") {
        Ok(builder.with_bearer_token(token.word()?))
    } else if let Some(path) = env.file(KEY_FILE, GCLOUD_FILE) {
        open(&path).map(|_| builder.with_application_credentials(path.to_string_lossy()))
    } else {
        env.require_instance_role(KEY_FILE).map(|()| builder)
    }
}
