use base64::prelude::*;

use super::commit;
use crate::certificate::Mapping;
use crate::sasl::scram::Challenge;
use crate::sasl::{self, Refused};
use crate::{Credential, Digest, Directory, User};

#[test]
fn scram_signs_as_in_the_example_of_rfc_7677() {
    let salt = BASE64_STANDARD.decode("W22ZaJ0SNY7soEsUEjb6gQ==").unwrap();
    let credential = Credential::from_password(Digest::Sha256, "pencil", &salt);
    let nonce = "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
    let signed = format!(
        "n=user,r=rOprNGfwEbeRWgbNEkqO,r={nonce},s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096,c=biws,r={nonce}"
    );
    let signature = Digest::Sha256.sign(&credential.server_key, signed.as_bytes());
    assert_eq!(BASE64_STANDARD.encode(signature), "6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");
}

#[test]
fn a_first_scram_message_is_read_strictly_but_for_its_extensions() {
    let (mut directory, digest) = (Directory::default(), Digest::Sha256);
    let change = [(digest, Some(Credential::from_password(digest, "pencil", b"salt")))].into();
    commit(&mut directory, |it| it.change_user("a,b=c", &change).unwrap());
    let cases = [
        ("n,,n=a=2Cb=3Dc,r=abc", "r=abcAQ,s=c2FsdA==,i=4096"),
        ("y,a=a=2Cb=3Dc,n=a=2Cb=3Dc,r=abc,tokenauth=false,x=1", "r=abcAQ,s=c2FsdA==,i=4096"),
        ("n,a=root,n=a=2Cb=3Dc,r=abc", "the client asked to act as another user"),
        ("n,,n=nobody,r=abc", "there is no such user"),
        ("p=tls-unique,,n=a,r=abc", "channel binding is not supported"),
        ("n,,m=1,n=a,r=abc", "the message is malformed"),
        ("n,,n=a,r=", "the message is malformed"),
    ];
    for (message, expected) in cases {
        let issued = Challenge::issue(digest, message.as_bytes(), &directory, &[1]);
        assert_eq!(issued.map_or_else(|it| it.to_string(), |(_, reply)| reply), expected);
    }
}

#[test]
fn plain_is_checked_against_the_hashes_and_no_form_of_a_user_shows_the_password() {
    let (name, password) = sasl::plain(b"alice\0alice\0pencil").unwrap();
    let user = User::with_password(&password.0, b"salt");
    assert!(name == "alice" && user.has_password("pencil") && !user.has_password("Pencil"));
    assert!(!format!("{user:?} {password:?} {}", serde_json::json!(user)).contains("pencil"));
    for message in [&b"\0alice\0"[..], b"alice\0pencil", b"\0a\0b\0c", b"\0\xff\0b"] {
        assert_eq!(sasl::plain(message), Err(Refused::MALFORMED));
    }
}

#[test]
fn the_first_rule_that_matches_a_subject_names_it() {
    let rules = r"RULE:^CN=(.*?),OU=Apps.*$/$1_app/, RULE:^CN=([^,]*),O=a\/b$/$1\/x/L";
    let cases = [
        ("CN=shop,OU=Apps,O=Acme", Some("User:shop_app")),
        ("CN=Ada,O=a/b", Some("User:ada/x")),
        ("CN=other", None),
    ];
    for (subject, expected) in cases {
        let principal = Mapping::parse(rules).unwrap().apply(subject).ok();
        assert_eq!(principal.as_ref().map(|it| it.as_str()), expected);
    }
    let with_default = Mapping::parse(&format!("{rules},DEFAULT")).unwrap();
    assert_eq!(with_default.apply("CN=other").unwrap().name(), "CN=other");
    assert!(Mapping::parse("RULE:a/b").is_err() && Mapping::parse("RULE:(/b/").is_err());
}
