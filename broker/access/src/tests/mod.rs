mod acls;
mod logins;
mod quotas;

use crate::{Changed, Directory};

fn commit(directory: &mut Directory, decide: impl FnOnce(&Directory) -> Changed) {
    for (key, json) in decide(directory).edits {
        directory.apply(&key, json.as_deref()).unwrap();
    }
}
