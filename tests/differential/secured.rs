//! Compares the two brokers with logins and ACLs switched on.

use std::{env, thread};

use tierlog_tests::prelude::*;
use tierlog_tests::security::Login;
use tierlog_tests::security::permissions::{self, Trial, Who};

use crate::compare::compare;
use crate::intended::Intended;
use crate::normalise::Normaliser;
use crate::play::{self, Comparison};
use crate::scripts::ACL_SCRIPTS;
use crate::tree::Tree;

#[test]
fn tierlog_authorises_as_kafka_does() {
    let addresses = env::var("TIERLOG_TEST_BROKER").expect(
        "Kafka's two addresses in TIERLOG_TEST_BROKER: use `tests/interop/run -k differential`",
    );
    let (plaintext, sasl) = addresses.split_once(',').unwrap();
    let (broker, tierlog) = permissions::secured(crate::SETTINGS);
    let kafka = Client::connect_as(sasl, &Login::admin());

    // A guard depends on the version only where the request's layout changes.
    let is_wanted = |api: ApiKey, version| {
        let (first, last) = tierlog.advertised()[&(api as i16)].clone().into_inner();
        [if api == ApiKey::Produce { 3 } else { first }, last].contains(&version)
    };
    let [theirs, ours] = thread::scope(|scope| {
        let try_all = |admin: &Client, plaintext| {
            permissions::try_all(&mut admin.another(), plaintext, &tierlog, is_wanted)
        };
        let theirs = scope.spawn(move || try_all(&kafka, plaintext));
        let ours = try_all(&tierlog, broker.address());
        [theirs.join().unwrap(), ours]
    });
    let kafka = Client::connect_as(sasl, &Login::admin());
    let mut comparisons =
        Vec::from_iter(theirs.iter().zip(&ours).map(|(theirs, ours)| Comparison {
            api: format!("{:?}", ours.api),
            version: ours.version,
            case: format!("{:?}", ours.who),
            differences: compare(&view(theirs), &view(ours)),
        }));
    for script in ACL_SCRIPTS {
        let versions = Vec::from_iter(tierlog.advertised()[&script.key].clone());
        comparisons.extend(play::compare_at(&versions, script, &kafka, &tierlog).unwrap());
    }
    println!("{} answers from each broker", comparisons.len());
    let mut intended = Intended::parse(crate::MANUAL);
    let mut failures = crate::unlisted(&comparisons, &mut intended);
    failures.extend(intended.unseen(|_, case| is_its(case)));
    assert!(failures.is_empty(), "see docs/compatibility.md\n{}", failures.join("\n"));
}

/// Whether a case in the manual is a caller of this test.
pub fn is_its(case: &str) -> bool {
    case.starts_with("Lacking(")
}

/// A refusal in full. The other scripts compare the rest of an answer that is allowed.
fn view(trial: &Trial) -> Tree {
    let is_open = permissions::needs(trial.api, trial.version).is_empty();
    match &trial.answer {
        Ok(answer) if trial.who != Who::Allowed && !is_open => {
            Normaliser::new(&trial.address, &trial.request).apply("", Tree::of(answer))
        }
        Ok(_) => Tree::Value(format!("{:?}", trial.codes())),
        Err(closed) => Tree::of(closed),
    }
}
