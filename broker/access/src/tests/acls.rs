use super::commit;
use crate::acl::{Acl, Filter, Operation, Pattern, Resource, ResourceType};
use crate::{Authorizer, Directory, Principal};

/// Reads `allow alice read orders`, where a name that ends in `~` is a prefix, and a host may follow.
fn acl(line: &str) -> Acl {
    let words: Vec<_> = line.split(' ').collect();
    Acl {
        resource_type: ResourceType::Topic,
        pattern: if words[3].ends_with('~') { Pattern::Prefixed } else { Pattern::Literal },
        name: words[3].trim_end_matches('~').into(),
        principal: format!("User:{}", words[1]),
        host: words.get(4).unwrap_or(&"*").to_string(),
        operation: words[2].parse().unwrap(),
        permission: words[0].parse().unwrap(),
    }
}

fn directory(lines: &[&str]) -> Directory {
    let (mut directory, acls) =
        (Directory::default(), Vec::from_iter(lines.iter().map(|it| acl(it))));
    commit(&mut directory, |it| it.add_acls(&acls).unwrap());
    directory
}

fn ask(lines: &[&str], is_open_by_default: bool, operation: &str, topic: Option<&str>) -> bool {
    let (directory, alice) = (directory(lines), Principal::user("alice"));
    let authorizer = Authorizer { is_open_by_default, ..Authorizer::default() };
    let host = "::ffff:10.1.2.3".parse().unwrap();
    let permissions = authorizer.permissions(&directory.acls, &alice, host).unwrap();
    match topic {
        Some(topic) => permissions.allow(operation.parse().unwrap(), Resource::topic(topic)),
        None => permissions.allow_on_some(operation.parse().unwrap(), ResourceType::Topic),
    }
}

#[test]
fn a_ban_beats_leave_and_only_leave_implies() {
    let cases: &[(&[&str], &str, bool)] = &[
        (&[], "read", false),
        (&["allow alice read orders"], "read", true),
        (&["allow alice read orders"], "write", false),
        (&["allow alice read order"], "read", false),
        (&["allow bob read orders"], "read", false),
        (&["allow * read *"], "read", true),
        (&["allow alice all ord~"], "delete", true),
        (&["allow alice read *~"], "read", false),
        (&["allow alice read orders", "deny * all o~"], "read", false),
        (&["allow alice write orders"], "describe", true),
        (&["allow alice create orders"], "describe", false),
        (&["allow alice alter-configs orders"], "DESCRIBE_CONFIGS", true),
        (&["allow alice all orders", "deny alice read orders"], "describe", true),
        (&["allow alice read orders 10.1.2.3"], "read", true),
        (&["allow alice read orders 10.1.2.4"], "read", false),
        (&["allow alice read orders", "deny alice read orders 10.0.0.0/8"], "read", false),
    ];
    for &(acls, operation, allowed) in cases {
        assert_eq!(ask(acls, false, operation, Some("orders")), allowed, "{operation}: {acls:?}");
    }
}

#[test]
fn a_resource_is_open_by_default_only_while_no_acl_covers_it() {
    assert!(ask(&["allow bob read other"], true, "read", Some("orders")));
    assert!(!ask(&["allow bob write ord~"], true, "read", Some("orders")));
}

#[test]
fn leave_for_some_topic_counts_unless_a_ban_covers_all_of_it() {
    let cases: &[(&[&str], bool)] = &[
        (&[], false),
        (&["allow alice write *"], true),
        (&["allow alice write a", "deny alice write a"], false),
        (&["allow alice write ab~", "deny alice write ab"], true),
        (&["allow alice write ab~", "deny alice write a~"], false),
        (&["allow alice write a", "deny alice write *"], false),
    ];
    for &(acls, allowed) in cases {
        assert_eq!(ask(acls, false, "write", None), allowed, "{acls:?}");
    }
}

#[test]
fn the_index_finds_what_a_scan_does() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut word = || {
        String::from_iter((0..random.usize(1..5)).map(|_| random.choice(['a', 'é', 'è']).unwrap()))
    };
    for _ in 0..200 {
        let lines = Vec::from_iter((0..12).map(|_| format!("allow alice read {}~", word())));
        let (directory, name) = (directory(&Vec::from_iter(lines.iter().map(|it| &**it))), word());
        let filter = Filter { name: Some(name.clone()), covering: true, ..Filter::default() };
        let mut found = Vec::from_iter(directory.acls.covering(Resource::topic(&name)));
        found.sort();
        assert_eq!(found, Vec::from_iter(directory.acls.iter().filter(|it| filter.admits(it))));
    }
}

#[test]
fn a_removed_acl_leaves_nothing_behind() {
    let mut directory =
        directory(&["allow alice read a", "allow alice write a", "deny bob read a~"]);
    let reads = Filter { operation: Some(Operation::Read), ..Filter::default() };
    commit(&mut directory, |it| it.remove_acls(&reads).0);
    assert_eq!(Vec::from_iter(directory.acls.iter()), [&acl("allow alice write a")]);
    assert_eq!(directory.acls.count(), 1);
}
