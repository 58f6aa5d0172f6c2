//! One page that needs no other file.

use super::plots::Section;
use crate::results::{FIGURES, Results, field};
use serde_json::Value;
use std::collections::BTreeSet;

const STYLE: &str = "body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff; max-width: 1000px; \
                     margin: 2em auto; padding: 0 1em } \
                     h2 { margin: 1.8em 0 .2em } svg { max-width: 100%; height: auto } .wide { overflow-x: auto } \
                     table { border-collapse: collapse; font-size: 13px; margin-top: 1em } small { color: #666 } \
                     th, td { padding: .25em .7em; border-bottom: 1px solid #ddd; text-align: right; vertical-align: top } \
                     td { white-space: nowrap } th:first-child { text-align: left } .facts td { text-align: left; white-space: normal }";
/// As many as fit the page's width.
const FIGURES_PER_TABLE: usize = 7;
const FACTS: [&str; 8] = [
    "commit",
    "program.version",
    "program.release",
    "hardware.cpu",
    "hardware.cores",
    "hardware.memory_mb",
    "hardware.os",
    "seed",
];

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn facts(results: &Results) -> String {
    let row = |name: &str| {
        let values = results.cases.iter().flat_map(|series| &series.runs).map(|run| field(run, name));
        let plain = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
        let values = Vec::from_iter(values.filter(|value| !value.is_null()).map(plain).collect::<BTreeSet<_>>());
        (!values.is_empty()).then(|| format!("<tr><th>{name}<td>{}", escaped(&values.join(", "))))
    };
    FACTS.into_iter().filter_map(row).collect()
}

fn table(results: &Results, figures: &[&str]) -> String {
    let head: String = figures.iter().map(|figure| format!("<th>{}", figure.replace('.', "<br>"))).collect();
    let mut table = format!("<div class=wide><table><tr><th>case{head}\n");
    for series in &results.cases {
        table += &format!("<tr><th>{}", escaped(&series.case));
        for figure in figures {
            let text = series.spread(figure).map(|spread| spread.to_string()).unwrap_or_default();
            table += &format!("<td>{}", text.replace(" (", "<br><small>").replace(')', "</small>"));
        }
    }
    table + "</table></div>\n"
}

pub(super) fn as_html(results: &Results, sections: &[Section]) -> String {
    let (name, runs) = (escaped(&results.name), results.cases.iter().map(|series| series.runs.len()).sum::<usize>());
    let mut page = format!(
        "<!doctype html>\n<html lang=en><meta charset=utf-8><meta name=viewport content=\"width=device-width\">\n\
         <title>{name}</title><style>{STYLE}</style>\n<h1>{name}</h1>\n\
         <table class=facts><tr><th>cases, runs<td>{}, {runs}{}</table>\n",
        results.cases.len(),
        facts(results)
    );
    for Section { title, caption, plots } in sections.iter().filter(|section| !section.plots.is_empty()) {
        page += &format!("<h2>{title}</h2>\n<p>{caption}</p>\n");
        page.extend(plots.iter().map(|plot| plot.svg.as_str()));
    }
    page += "<h2>Figures</h2>\n<p>The median of each case's runs, with their range below it.</p>\n";
    let is_known = |figure: &&str| results.cases.iter().any(|series| series.spread(figure).is_some());
    let figures: Vec<_> = FIGURES.into_iter().filter(is_known).collect();
    page.extend(figures.chunks(FIGURES_PER_TABLE).map(|figures| table(results, figures)));
    page
}
