//! libFuzzer on the target in `$FUZZ_TARGET`, after its seeds are put into the folder `$FUZZ_CORPUS`.

#![no_main]

use std::sync::LazyLock;
use std::{env, fs};

use tierlog_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").expect("FUZZ_TARGET names a target");
    TARGETS.iter().find(|target| target.name == name).expect("there is such a target")
});

fn sow() {
    let corpus = env::var("FUZZ_CORPUS").expect("FUZZ_CORPUS names a folder");
    for (number, seed) in (TARGET.seeds)().into_iter().enumerate() {
        fs::write(format!("{corpus}/seed-{number}"), seed).expect("the folder is writable");
    }
}

libfuzzer_sys::fuzz_target!(init: sow(), |input: &[u8]| {
    (TARGET.run)(input);
});
