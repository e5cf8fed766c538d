//! Each cloud's dialect, credentials and storage classes, against a mock on loopback.

mod mock;

use tierlog_tests::process;

use super::*;
use mock::{BUCKET, CREDENTIALS_PATH, Mock};

const CLASS: &str = "tier.storage.class";
/// A batch of [`LARGE_BYTES`] fills a segment that is large enough for a storage class.
const LARGE_BYTES: usize = 300_000;

/// A URL's scheme, the variable for its endpoint, and the rest of its environment.
struct Cloud(&'static str, &'static str, Settings<'static>);

const S3_KEYS: Settings =
    &[("AWS_ALLOW_HTTP", "1"), ("AWS_ACCESS_KEY_ID", "id"), ("AWS_SECRET_ACCESS_KEY", "hush")];
const S3: Cloud = Cloud("s3", "AWS_ENDPOINT_URL", S3_KEYS);
const GCS: Cloud =
    Cloud("gs", "GOOGLE_BASE_URL", &[("GOOGLE_ALLOW_HTTP", "1"), ("GOOGLE_BEARER_TOKEN", "hush")]);
const AZURE: Cloud = Cloud(
    "az",
    "AZURE_STORAGE_ENDPOINT",
    &[
        ("AZURE_ALLOW_HTTP", "1"),
        ("AZURE_STORAGE_ACCOUNT_NAME", "acme"),
        ("AZURE_STORAGE_SAS_TOKEN", "?sv=1&sig=hush"),
    ],
);

impl Cloud {
    fn start(&self, mock: &Mock, settings: Settings, more: Settings) -> Broker {
        let (Self(scheme, endpoint, variables), mut broker) = (self, Broker::unstarted(settings));
        broker.args.push(format!("--bucket={scheme}://{BUCKET}/prod"));
        broker.boot_with(|command| {
            command.env(endpoint, &mock.url).envs(variables.iter().chain(more).copied());
        });
        broker
    }
}

/// A partition whose only segment is large, and was just sealed.
fn large_partition(client: &mut Client, more: Settings) -> (Partition, Vec<Batch>) {
    let partition = client.new_partition(&[&[("segment.ms", "1"), EVICT_AT_ONCE], more].concat());
    let batch = Batch::random(&mut Rng::with_seed(1), LARGE_BYTES);
    let stored = vec![client.append(&partition, batch)];
    (partition, stored)
}

/// Checks that the topic is billed for just the requests that the mock heard about its objects.
fn assert_counted(broker: &Broker, mock: &Mock, topic: &Topic) {
    let kinds = ["put", "get", "list", "delete"];
    let heard = |kind| {
        let is_counted =
            |it: &&mock::Heard| it.kind == kind && it.key.contains(&topic.printed_id());
        mock.state().heard.iter().filter(is_counted).count() as u64
    };
    let billed = || {
        let rows: Vec<Value> =
            serde_json::from_str(&broker.get("/v1/usage?by=topic").body).unwrap();
        let row = rows.iter().find(|row| row["topic"] == topic.name.as_str()).unwrap();
        kinds.map(|kind| row["requests"][kind].as_u64().unwrap())
    };
    // The topic also pays for the GETs that confirm the bucket's owner.
    let confirmations = || mock.state().heard.iter().filter(|it| it.key.contains("owner")).count();
    wait_for("the bill to match", || {
        let ([put, get, list, delete], extra) = (billed(), confirmations() as u64);
        [put, list, delete] == ["put", "list", "delete"].map(heard)
            && (heard("get")..=heard("get") + extra).contains(&get)
    });
    assert!(kinds.map(heard).iter().all(|&count| count > 0));
}

/// Uploads, reads, lists and deletes.
fn use_every_request(broker: &Broker, mock: &Mock) {
    let mut client = broker.connect();
    let (partition, stored) = large_partition(&mut client, &[]);
    eventually(|| local_start(&mut client, &partition), 1);
    client.assert_serves(&partition, &stored);
    client.fill(&partition, 1);
    eventually(|| local_start(&mut client, &partition), 2);
    tier(broker, &format!("verify --topic {}", partition.topic.name.as_str())).unwrap();
    assert_counted(broker, mock, &partition.topic);
    assert!(!broker.log().contains("hush"));
}

#[test]
fn each_cloud_tiers_and_is_metered_and_only_large_segments_take_the_class() {
    for (cloud, class) in [(S3, "STANDARD_IA"), (GCS, "NEARLINE"), (AZURE, "Cool")] {
        let (mock, default) = (Mock::start(), class.to_lowercase());
        let settings = [("log.tier.storage.class", &*default)];
        let broker = cloud.start(&mock, &settings, &[("TIERLOG_LOG", "debug")]);
        use_every_request(&broker, &mock);

        let state = mock.state();
        let classed = only(state.heard.iter().filter(|it| it.class.is_some()).collect::<Vec<_>>());
        assert_eq!(classed.class.as_deref(), Some(class));
        assert!(classed.key.starts_with("prod/topics/") && classed.key.contains("/segments/"));
    }
}

#[test]
fn a_containers_credentials_are_renewed_and_not_billed() {
    let (mock, token) = (Mock::start(), tempfile::NamedTempFile::new().unwrap());
    fs::write(&token, "pod-token").unwrap();
    let agent = format!("{}{CREDENTIALS_PATH}", mock.alias().url);
    let pod = [
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &*agent),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", token.path().to_str().unwrap()),
    ];
    let broker = Cloud(S3.0, S3.1, &S3_KEYS[..1]).start(&mock, &[], &pod);
    use_every_request(&broker, &mock);

    let expected =
        |it: &mock::Heard| if it.kind == "credentials" { "pod-token" } else { "=pod-id/" };
    assert!(mock.state().heard.iter().all(|it| it.authorization.contains(expected(it))));
}

#[test]
fn uploads_that_a_store_refuses_for_their_class_resume_when_it_is_changed() {
    let mock = Mock::start();
    mock.state().lacks = Some("GLACIER_IR");
    let broker = S3.start(&mock, &[], &[]);
    let mut client = broker.connect();
    let (partition, _) = large_partition(&mut client, &[(CLASS, "GLACIER_IR")]);
    let status = format!("status --topic {}", partition.topic.name.as_str());
    let reason = || tier(&broker, &status).unwrap()[0]["reason"].to_string();
    wait_for("the cause", || reason().contains("InvalidStorageClass"));

    let mut set = |class| client.alter_setting(&partition.topic, request::SET, CLASS, class);
    assert_eq!(["GLACIER", "NEARLINE"].map(&mut set), [Err(InvalidConfig); 2]);
    set("default").unwrap();
    eventually(|| local_start(&mut client, &partition), 1);
}

#[test]
fn a_folder_refuses_a_storage_class_wherever_it_is_set() {
    let default = [("log.tier.storage.class", "STANDARD_IA")];
    let exit = process::run(&mut Broker::unstarted(&default).command());
    assert!(exit.stderr.contains("class=STANDARD_IA: the bucket is a folder"), "{exit:?}");

    let broker = Broker::start(&[]);
    let mut client = broker.connect();
    let topic = request::creatable(&text("cold"), 1, &[(CLASS, "STANDARD_IA")]);
    assert_eq!(client.create_topic(topic), Err(InvalidConfig));
    let mut request = request::incremental_alter_configs(&text(""), request::SET, &default);
    request.resources[0].resource_type = request::BROKER_RESOURCE;
    assert_eq!(outcome(only(client.call(&request).responses).error_code), Err(InvalidConfig));
}
