//! The console is compiled in, so a new file of it must cause a build.

fn main() {
    println!("cargo::rerun-if-changed=console");
}
