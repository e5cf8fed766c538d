//! These tests look only at configurations. They send nothing.

use std::fs;

use object_store::aws::AmazonS3ConfigKey as Aws;
use object_store::azure::AzureConfigKey;
use object_store::gcp::GoogleConfigKey;
use tempfile::TempDir;

use super::*;

const KEYS: &str = "AWS_ACCESS_KEY_ID=env-id AWS_SECRET_ACCESS_KEY=hush";
const WEB: &str = "AWS_WEB_IDENTITY_TOKEN_FILE=~token AWS_ROLE_ARN=env-role";
const ECS: &str = "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=/task";
const EKS: &str = "AWS_CONTAINER_CREDENTIALS_FULL_URI=http://127.0.0.1:1/pod";
const ACCOUNT: &str = "AZURE_STORAGE_ACCOUNT_NAME=acme";

/// A home folder with a file `token`.
struct Home(TempDir);

impl Home {
    fn new() -> Self {
        Self(TempDir::new().unwrap()).with("token", "hush")
    }

    fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    /// From words such as `NAME=value`, where `~token` stands for that file.
    fn env(&self, words: &[&str]) -> Environment {
        let home = self.0.path().display();
        let text = format!("HOME={home} {}", words.join(" "));
        let text = text.replace("~token", &format!("{home}/token"));
        let pairs = text.split(' ').filter_map(|word| word.split_once('='));
        let variables = pairs.map(|(name, value)| (name.into(), value.into())).collect();
        Environment { variables, instance_role: false }
    }

    /// The values that an S3 builder has for `keys`.
    fn aws(&self, words: &[&str], keys: &[Aws]) -> String {
        let builder = aws::builder("logs", &self.env(words)).unwrap();
        keys.iter().filter_map(|key| builder.get_config_value(key)).collect::<Vec<_>>().join(" ")
    }

    fn refusal(&self, url: &str, words: &[&str]) -> String {
        url.parse::<BucketUrl>().unwrap().connect(&self.env(words)).unwrap_err().to_string()
    }
}

#[test]
fn without_credentials_the_machines_identity_is_used_only_when_asked_for() {
    let mut env = Home::new().env(&[ACCOUNT, "AZURE_CLIENT_ID=app", "AWS_ROLE_ARN=role"]);
    let refusals = |env: &Environment| {
        [
            aws::builder("a", env).err(),
            google::builder("a", env).err(),
            azure::builder("a", env).err(),
        ]
    };
    assert!(refusals(&env).iter().all(|it| matches!(it, Some(SetupError::NoCredentials(_)))));
    env.instance_role = true;
    assert_eq!(refusals(&env), [None, None, None]);
}

#[test]
fn the_first_aws_source_that_has_credentials_is_the_only_one_used() {
    let profiles = "[keys]\naws_access_key_id=file-id\naws_secret_access_key=hush\n\
        [web]\nrole_arn=file-role\nweb_identity_token_file=/dev/null";
    let home = Home::new().with(".aws/credentials", profiles);
    let pod = [EKS, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=~token"];
    let cases: [(&[&str], _); 6] = [
        (&[KEYS, "AWS_SESSION_TOKEN=session", WEB, "AWS_PROFILE=keys", ECS], "env-id session"),
        (&["AWS_ACCESS_KEY_ID=", WEB, "AWS_PROFILE=keys", ECS], "env-role"),
        (&["AWS_PROFILE=keys", "AWS_SESSION_TOKEN=stale", ECS], "file-id"),
        (&["AWS_PROFILE=web", ECS], "file-role"),
        (&[ECS, pod[0], pod[1]], "/task"),
        (&pod, "http://127.0.0.1:1/pod"),
    ];
    let telling = [
        Aws::AccessKeyId,
        Aws::Token,
        Aws::RoleArn,
        Aws::ContainerCredentialsRelativeUri,
        Aws::ContainerCredentialsFullUri,
    ];
    for (words, expected) in cases {
        assert_eq!(home.aws(words, &telling), expected);
    }
}

#[test]
fn a_profile_joins_both_files_and_the_environment_beats_it() {
    let config = "[default]\nregion=us-west-2\n[sso-session prod]\nsso_start_url=x\n\
        [profile prod]\nregion=eu-west-1\naws_access_key_id=old\ns3=\n  max_bandwidth=1\n\
        [profile Prod]\nregion=eu-north-1";
    let keys = "[prod]\naws_access_key_id=new\naws_secret_access_key=hush";
    let home = Home::new().with(".aws/config", config).with("elsewhere", keys);
    let chosen = "AWS_PROFILE=prod AWS_SHARED_CREDENTIALS_FILE=~/elsewhere";
    let read = |words: &[&str]| home.aws(words, &[Aws::AccessKeyId, Aws::Region, Aws::Endpoint]);

    assert_eq!(read(&[chosen]), "new eu-west-1 https://s3.eu-west-1.amazonaws.com");
    assert_eq!(read(&[KEYS]), "env-id us-west-2 https://s3.us-west-2.amazonaws.com");
    let own = "AWS_REGION=home AWS_ENDPOINT_URL=http://127.0.0.1:1/ AWS_ALLOW_HTTP=True";
    assert_eq!(read(&[chosen, own]), "new home http://127.0.0.1:1");
}

#[test]
fn a_profile_reads_the_same_however_it_was_saved() {
    let clean = "[prod]\naws_access_key_id = id\naws_secret_access_key = a#b;c=\nregion = eu\n";
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        clean.into(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace(" = ", "\t=\t").replace('\n', " \n\n   "),
        clean.replace("[prod]", "; keys\n[ Profile  PROD ] # live").replace("aws_", "AWS_"),
        clean.replace("= id", "= \"id\"").replace("= eu", ": eu  # Ireland"),
    ];
    let latin1 = [b"# \xe9t\xe9\n", clean.as_bytes()].concat();
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16, latin1]) {
        let home = Home::new().with(".aws/credentials", &bytes);
        let keys = [Aws::AccessKeyId, Aws::SecretAccessKey, Aws::Region];
        assert_eq!(home.aws(&["AWS_PROFILE=prod"], &keys), "id a#b;c= eu", "{bytes:?}");
    }
}

#[test]
fn google_and_azure_take_the_credentials_that_their_tools_leave() {
    let home = Home::new().with(".config/gcloud/application_default_credentials.json", "{}");
    let file = |words: &[&str]| {
        let builder = google::builder("logs", &home.env(words)).unwrap();
        builder.get_config_value(&GoogleConfigKey::ApplicationCredentials).unwrap()
    };
    assert!(file(&[]).ends_with("application_default_credentials.json"));
    assert!(file(&["GOOGLE_APPLICATION_CREDENTIALS=~token"]).ends_with("/token"));

    for (word, expected) in [
        ("AZURE_STORAGE_KEY=aHVzaA==", "access_key"),
        ("AZURE_STORAGE_SAS_TOKEN=?sig=hush", "sas_token"),
        ("AZURE_FEDERATED_TOKEN_FILE=~token", "workload_identity"),
        ("AZURE_CLIENT_SECRET=hush", "client_secret"),
    ] {
        let env = home.env(&[ACCOUNT, "AZURE_CLIENT_ID=app AZURE_TENANT_ID=acme", word]);
        let builder = azure::builder("logs", &env).unwrap();
        assert_eq!(builder.get_config_value(&AzureConfigKey::CredentialType).unwrap(), expected);
    }
}

#[test]
fn a_refusal_names_its_cause_and_repeats_no_secret() {
    let config = "[profile sso]\nsso_session=hush\n[profile half]\naws_access_key_id=hush";
    let home = Home::new().with(".aws/config", config).with("torn", "[a]\n[hush");
    let home = home.with("key.json", "\"hush\"").with("huge", vec![b'\n'; 2 << 20]);
    let cases: [(_, &[&str], _); 20] = [
        ("s3://a", &["AWS_ACCESS_KEY_ID=hush", ECS], "needs AWS_SECRET_ACCESS_KEY too"),
        ("s3://a", &["AWS_PROFILE=half"], "profile `half` needs AWS_SECRET_ACCESS_KEY"),
        ("s3://a", &["AWS_PROFILE=sso", ECS], "sso_session in the AWS profile `sso` is not"),
        ("s3://a", &["AWS_PROFILE=typo", ECS], "AWS_PROFILE is `typo`"),
        ("s3://a", &["AWS_CONFIG_FILE=~/torn"], "torn: line 2"),
        ("s3://a", &["AWS_CONFIG_FILE=~/huge"], "larger than"),
        ("s3://a", &["AWS_CONFIG_FILE=~/absent"], "absent: No such file"),
        ("s3://a", &["AWS_WEB_IDENTITY_TOKEN_FILE=~token"], "needs AWS_ROLE_ARN"),
        ("s3://a", &[WEB, "AWS_ENDPOINT_URL_STS=http://127.0.0.1:1"], "not an https:// URL"),
        ("s3://a", &[EKS], "needs AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
        ("s3://a", &[KEYS, "AWS_SESSION_TOKEN=hush\nhush"], "AWS_SESSION_TOKEN is not one word"),
        ("s3://a", &[KEYS, "AWS_REGION=eu/west"], "AWS_REGION is not a name"),
        ("s3://a", &[KEYS, "AWS_ENDPOINT_URL=http://127.0.0.1:1"], "set AWS_ALLOW_HTTP=true"),
        ("s3://a", &[KEYS, "AWS_ENDPOINT_URL=https://me:hush@127.0.0.1:1"], "without a login"),
        ("gs://a", &["GOOGLE_APPLICATION_CREDENTIALS=~/key.json"], "service account's JSON key"),
        ("gs://a", &["GOOGLE_APPLICATION_CREDENTIALS={\"key\":\"hush\"}"], "in place of its path"),
        ("az://a", &["AZURE_STORAGE_KEY=hush"], "needs AZURE_STORAGE_ACCOUNT_NAME"),
        ("az://a", &[ACCOUNT, "AZURE_STORAGE_KEY=hush!"], "not Base64"),
        ("az://a", &[ACCOUNT, "AZURE_STORAGE_SAS_TOKEN=hush"], "SAS token"),
        ("az://a", &[ACCOUNT, "AZURE_CLIENT_SECRET=hush"], "needs AZURE_CLIENT_ID"),
    ];
    for (url, words, cause) in cases {
        let refusal = home.refusal(url, words);
        assert!(refusal.contains(cause) && !refusal.contains("hush"), "{words:?}: {refusal}");
    }
}
