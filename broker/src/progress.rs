//! Progress bars for long work. They draw on stderr, and only if that is a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub fn bytes(task: &'static str, total: u64) -> ProgressBar {
    bar(task, total, "{msg} {wide_bar} {binary_bytes}/{binary_total_bytes} {eta}")
}

pub fn partitions(task: &'static str, total: usize) -> ProgressBar {
    bar(task, total as u64, "{msg} {wide_bar} {pos}/{len} partitions {eta}")
}

pub fn share(task: &'static str, total: u64) -> ProgressBar {
    bar(task, total, "{msg} {wide_bar} {percent}% {eta}")
}

pub fn seconds(task: &'static str, total: u64) -> ProgressBar {
    bar(task, total, "{msg} {wide_bar} {pos}/{len} s")
}

fn bar(task: &'static str, total: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template);
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(total).with_style(style).with_message(task);
    bar.with_finish(ProgressFinish::AndClear)
}
