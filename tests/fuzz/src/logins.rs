//! What a client sends before anyone knows who it is: a mechanism's messages, one to a line.

use std::sync::{Arc, LazyLock};

use tierlog_access::sasl::oauth::Offer;
use tierlog_access::sasl::scram::Challenge;
use tierlog_access::{Digest, Directory, User, sasl};

static DIRECTORY: LazyLock<Directory> = LazyLock::new(|| {
    let users = [("a".into(), Arc::new(User::with_password("unguessable", b"salt")))];
    Directory { users: Arc::new(users.into()), ..Directory::default() }
});

pub fn run(input: &[u8]) -> bool {
    let mut messages = input.split(|&byte| byte == b'\n');
    let (first, last) = (messages.next().unwrap_or_default(), messages.next().unwrap_or_default());
    match Challenge::issue(Digest::Sha256, first, &DIRECTORY, &[1]) {
        Ok((challenge, _)) => {
            assert!(challenge.verify(last).is_err(), "a proof without the password")
        }
        Err(_) => return sasl::plain(first).is_ok() || Offer::parse(first).is_ok(),
    }
    true
}

pub fn seeds() -> Vec<Vec<u8>> {
    let scram = format!("n,a=a,n=a,r=x,k=v\nc=biws,r=xAQ,p={}=", "A".repeat(43));
    [&scram, "a\0a\0b", "n,,\x01auth=Bearer a.b.c\x01\x01"].map(Vec::from).into()
}
