//! `tierlog dump`.

use tierlog_tests::files;

use super::*;

#[test]
fn a_segment_reads_alike_on_disk_and_in_the_bucket_up_to_any_damage() {
    let broker = Broker::start(&[]);
    let (mut client, topic) = topic(&broker, 2, &[]);
    let partition = topic.partition(1);
    let size =
        client.append(&partition, Batch::of(&["a", "b"]).compressed(Codec::Gzip)).encode().len();
    let mut transactor = Transactor::new(&client, Dialect::Bumping);
    transactor.write(&partition, "c");
    transactor.end(Abort).unwrap();
    eventually(|| client.end_offset(&partition), 4);
    ask(&broker, "tier flush");

    let last_in = |kind| files::below(&broker.prefix(&topic).join("1").join(kind)).pop().unwrap();
    let (file, object) = (broker.segments(&partition).remove(0), last_in("segments"));
    for source in [
        file.display().to_string(),
        object.display().to_string(),
        format!("file://{}", object.display()),
    ] {
        let batches = fields(
            &ask(&broker, &format!("dump {source}")),
            &["first_offset", "compression", "kind"],
        );
        assert_eq!(
            batches,
            json!([[0, "gzip", "data"], [2, "none", "transactional"], [3, "none", "abort"]])
        );
        assert_eq!(
            shown(&broker, &format!("dump {source} --records")),
            shown(&broker, "topic consume t")
        );
    }
    let manifest = ask(&broker, &format!("dump {}", last_in("manifests").display()));
    assert_eq!(fields(&manifest, &["start_offset", "end_offset"]), json!([[0, 4]]));

    let copy = broker.path("copy.log");
    fs::copy(file, &copy).unwrap();
    files::edit(&copy, |bytes| bytes[size + 62] ^= 1);
    let exit = run(&broker, &format!("dump {} --format csv", copy.display()));
    assert_eq!((exit.code, exit.stdout.lines().count()), (Some(1), 2));
    assert!(exit.stderr.contains(&format!("damaged at byte {size}")), "{exit:?}");
    let foreign = format!("dump {}", broker.data_dir().join("identity").display());
    refuses(
        &broker,
        &[
            (&foreign, 1, "no segment"),
            ("dump absent.log", 2, "cannot read"),
            ("dump /", 2, "not a file"),
        ],
    );
}
