//! S3, with credentials from the first of AWS's usual sources that has any.

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};

use super::environment::{Environment, Value};
use super::profile::Profile;
use super::{Route, SetupError, retries};
use crate::tier::location::plain_url;

/// What one source tells the builder, if it has credentials. Half of them is an error.
type Found = Result<Option<Vec<(Key, String)>>, SetupError>;

/// Keys of profiles whose credentials only AWS's own tools can fetch.
const UNSUPPORTED: [&str; 5] =
    ["source_profile", "credential_source", "credential_process", "sso_session", "sso_start_url"];

pub fn builder(name: &str, env: &Environment) -> Result<AmazonS3Builder, SetupError> {
    let profile = Profile::load(env)?;
    let region = env.first(&["AWS_REGION", "AWS_DEFAULT_REGION"]).or_else(|| profile.get("region"));
    let region = region.map_or(Ok("us-east-1".into()), Value::label)?;
    let endpoint = env.first(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]);
    let endpoint = endpoint.or_else(|| profile.get("endpoint_url"));
    let usual = format!("https://s3.{region}.amazonaws.com");
    let route = Route::new(env, endpoint, "AWS_ALLOW_HTTP", &usual)?;

    let builder = AmazonS3Builder::new()
        .with_bucket_name(name)
        .with_region(region)
        .with_endpoint(&route.endpoint)
        .with_client_options(route.client())
        .with_retry(retries())
        .with_http_connector(route.counter())
        // Signing would hash every segment. The footer's checksums protect it instead.
        .with_unsigned_payload(true)
        .with_disable_bulk_delete(true);
    let credentials = credentials(env, &profile)?.into_iter();
    Ok(credentials.fold(builder, |builder, (key, value)| builder.with_config(key, value)))
}

/// Empty for the instance role.
fn credentials(env: &Environment, profile: &Profile) -> Result<Vec<(Key, String)>, SetupError> {
    let in_profile = |variable: &str| {
        let key = variable.to_lowercase();
        profile.get(&key).or_else(|| profile.get(key.strip_prefix("aws_")?))
    };
    let sources: [&dyn Fn() -> Found; 6] = [
        &|| keys(|variable| env.get(variable)),
        &|| web_identity(|variable| env.get(variable), env),
        &|| web_identity(in_profile, env),
        // To pass such a profile over would be to act as someone else.
        &|| match UNSUPPORTED.iter().find_map(|key| profile.get(key)) {
            Some(value) => Err(SetupError::Unsupported(value.name)),
            None => Ok(None),
        },
        &|| keys(in_profile),
        &|| container(env),
    ];
    sources.iter().find_map(|source| source().transpose()).unwrap_or_else(|| {
        env.require_instance_role("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE")?;
        Ok(Vec::new())
    })
}

fn keys(get: impl Fn(&str) -> Option<Value>) -> Found {
    let (id, secret) = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY");
    let Some(either) = get(id).or_else(|| get(secret)) else { return Ok(None) };
    let mut found = vec![
        (Key::AccessKeyId, either.needs(get(id), id)?.word()?),
        (Key::SecretAccessKey, either.needs(get(secret), secret)?.text),
    ];
    if let Some(token) = get("AWS_SESSION_TOKEN") {
        found.push((Key::Token, token.word()?));
    }
    Ok(Some(found))
}

fn web_identity(get: impl Fn(&str) -> Option<Value>, env: &Environment) -> Found {
    let Some(file) = get("AWS_WEB_IDENTITY_TOKEN_FILE") else { return Ok(None) };
    let mut found = vec![
        (Key::RoleArn, file.needs(get("AWS_ROLE_ARN"), "AWS_ROLE_ARN")?.text),
        (Key::WebIdentityTokenFile, file.readable()?),
        (Key::RoleSessionName, get("AWS_ROLE_SESSION_NAME").map_or("tierlog".into(), |it| it.text)),
    ];
    if let Some(sts) = env.get("AWS_ENDPOINT_URL_STS") {
        let is_https = |text: &str| plain_url(text).is_some_and(|url| url.scheme() == "https");
        found.push((Key::StsEndpoint, sts.checked(is_https, "an https:// URL")?));
    }
    Ok(Some(found))
}

/// An ECS task's role, or an EKS pod's identity.
fn container(env: &Environment) -> Found {
    if let Some(path) = env.get("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") {
        let path = path.checked(|text| text.starts_with('/'), "a path that begins with /")?;
        return Ok(Some(vec![(Key::ContainerCredentialsRelativeUri, path)]));
    }
    let Some(url) = env.get("AWS_CONTAINER_CREDENTIALS_FULL_URI") else { return Ok(None) };
    let token = "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE";
    let is_url = |text: &str| url::Url::parse(text).is_ok_and(|url| url.has_host());
    Ok(Some(vec![
        (Key::ContainerAuthorizationTokenFile, url.needs(env.get(token), token)?.readable()?),
        (Key::ContainerCredentialsFullUri, url.checked(is_url, "a URL")?),
    ]))
}
