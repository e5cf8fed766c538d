//! Azure Blob Storage, with a key, a SAS token or an Entra identity.

use object_store::azure::MicrosoftAzureBuilder as Builder;

use super::environment::{Environment, Value};
use super::{Route, SetupError, retries};

pub const BAD_KEY: &str = "its account key is not Base64, or its SAS token is not a URL's query";

const ACCOUNT: &str = "AZURE_STORAGE_ACCOUNT_NAME";
const CLIENT: &str = "AZURE_CLIENT_ID";
const TENANT: &str = "AZURE_TENANT_ID";
const CONSENT: &str = "AZURE_ALLOW_HTTP";

pub fn builder(container: &str, env: &Environment) -> Result<Builder, SetupError> {
    let unnamed = SetupError::Incomplete { given: "an az:// bucket".into(), missing: ACCOUNT };
    let account = env.first(&[ACCOUNT, "AZURE_STORAGE_ACCOUNT"]).ok_or(unnamed)?.label()?;
    let usual = format!("https://{account}.blob.core.windows.net");
    let route = Route::new(env, env.get("AZURE_STORAGE_ENDPOINT"), CONSENT, &usual)?;
    let builder = Builder::new()
        .with_account(account)
        .with_container_name(container)
        .with_endpoint(route.endpoint.clone())
        .with_client_options(route.client())
        .with_retry(retries())
        .with_http_connector(route.counter());
    with_credentials(builder, env)
}

/// Each source names its type, so that the builder never falls back on the managed identity.
fn with_credentials(builder: Builder, env: &Environment) -> Result<Builder, SetupError> {
    if let Some(key) = env.first(&["AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_KEY"]) {
        Ok(builder.with_credential_type("access_key").with_access_key(key.text))
    } else if let Some(token) = env.get("AZURE_STORAGE_SAS_TOKEN") {
        let key = object_store::azure::AzureConfigKey::SasKey;
        Ok(builder.with_credential_type("sas_token").with_config(key, token.text))
    } else if let Some(file) = env.get("AZURE_FEDERATED_TOKEN_FILE") {
        let builder =
            as_application(builder, env, &file)?.with_credential_type("workload_identity");
        Ok(builder.with_federated_token_file(file.readable()?))
    } else if let Some(secret) = env.get("AZURE_CLIENT_SECRET") {
        let builder = as_application(builder, env, &secret)?.with_credential_type("client_secret");
        Ok(builder.with_client_secret(secret.text))
    } else {
        env.require_instance_role("AZURE_STORAGE_ACCOUNT_KEY or AZURE_STORAGE_SAS_TOKEN")?;
        let builder = builder.with_credential_type("managed_identity");
        Ok(env.get(CLIENT).into_iter().fold(builder, |builder, id| builder.with_client_id(id.text)))
    }
}

/// Adds the Entra application whose `proof` was given.
fn as_application(
    builder: Builder,
    env: &Environment,
    proof: &Value,
) -> Result<Builder, SetupError> {
    let usual = "https://login.microsoftonline.com";
    Ok(builder
        .with_client_id(proof.needs(env.get(CLIENT), CLIENT)?.text)
        .with_tenant_id(proof.needs(env.get(TENANT), TENANT)?.label()?)
        .with_authority_host(
            Route::new(env, env.get("AZURE_AUTHORITY_HOST"), CONSENT, usual)?.endpoint,
        ))
}
