//! The progress bar. It is drawn on stderr, and only on a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub fn bar(stage: &'static str, length: u64, unit: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("{{prefix:10}} {{bar:40}} {{pos}}/{{len}} {unit} {{msg}}"));
    let bar = ProgressBar::new(length).with_prefix(stage).with_finish(ProgressFinish::AndClear);
    bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}
