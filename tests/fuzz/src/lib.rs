//! Each target takes any bytes, and panics only if a parser does, or breaks a promise about them.

mod batches;
mod frames;
mod logins;
mod settings;

use tierlog_storage::fuzz as storage;

pub struct Target {
    pub name: &'static str,
    /// Returns whether the parser accepted the input.
    pub run: fn(&[u8]) -> bool,
    /// Inputs that it accepts.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: &[Target] = &[
    Target { name: "frames", run: frames::run, seeds: frames::seeds },
    Target { name: "batches", run: batches::run, seeds: batches::seeds },
    Target {
        name: "recovery",
        run: |input| storage::recover(&batches::with_true_checksums(input)),
        seeds: || vec![batches::segment()],
    },
    Target {
        name: "footers",
        run: storage::read_footer,
        seeds: || vec![storage::footer_of(&batches::segment())],
    },
    Target { name: "manifests", run: storage::read_manifest, seeds: || vec![storage::manifest()] },
    Target { name: "settings", run: settings::run, seeds: settings::seeds },
    Target { name: "logins", run: logins::run, seeds: logins::seeds },
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_target_accepts_its_seeds_and_survives_their_mutants() {
        let mut random = fastrand::Rng::with_seed(1);
        for Target { name, run, seeds } in TARGETS {
            let seeds = seeds();
            assert!(seeds.iter().all(|seed| run(seed)), "{name}");
            let mut mutant = || {
                let mut input = random.choice(&seeds).unwrap().clone();
                let at = random.usize(..input.len());
                input.splice(at..=at, vec![random.u8(..); random.usize(..10)]);
                input
            };
            assert!((0..300).filter(|_| !run(&mutant())).count() > 0, "{name} refuses nothing");
        }
    }
}
