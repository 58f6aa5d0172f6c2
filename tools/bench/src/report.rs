//! Writes results as JSON, as CSV, and as a page with plots.

mod charts;
mod page;
mod plots;
mod table;

use crate::results::{Results, write_whole};
use anyhow::{Context, Result};
use std::path::Path;

pub fn write_reports(results: &Results, folder: &Path) -> Result<()> {
    write_whole(&folder.join("report.json"), &serde_json::to_vec(results)?)?;
    write_whole(&folder.join("report.csv"), &table::as_csv(results)?)?;
    let (sections, apart) = (plots::draw_all(results).context("cannot draw the plots")?, folder.join("plots"));
    for plot in sections.iter().flat_map(|section| &section.plots) {
        std::fs::create_dir_all(&apart).with_context(|| format!("cannot make {}", apart.display()))?;
        write_whole(&apart.join(format!("{}.svg", plot.name)), plot.svg.as_bytes())?;
    }
    write_whole(&folder.join("report.html"), page::as_html(results, &sections).as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Series;
    use serde_json::json;

    #[test]
    fn users_text_stays_text_and_odd_results_are_drawn() {
        let (folder, text) = (tempfile::tempdir().unwrap(), "=<script>\"a\",\nb");
        let samples = json!({"cells": [{"tick": [7], "ms": [0, "x"]}], "responses": {"ms": [1e308, -1e308]}});
        let run =
            json!({"isr": 0, "policy": text, "commit": text, "lost": -1, "bytes_per_client_s": 1, "samples": samples});
        let cases =
            vec![Series { case: text.into(), runs: vec![run, json!(3)] }, Series { case: "".into(), runs: vec![] }];
        write_reports(&Results { name: text.into(), cases }, folder.path()).unwrap();
        let page = std::fs::read_to_string(folder.path().join("report.html")).unwrap();
        assert!(page.contains("<svg") && page.contains("&lt;script&gt;") && !page.contains("<script"), "{page}");
        let mut table = csv::Reader::from_path(folder.path().join("report.csv")).unwrap();
        let row = table.records().next().unwrap().unwrap();
        assert_eq!((&row[0], &row[3], &row[5]), (&*format!("'{text}"), &row[0], "-1"));
    }
}
