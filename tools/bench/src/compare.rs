//! Sets two results side by side.

use crate::results::{FIGURES, Results, Series};
use crate::statistics::{Spread, rounded};
use anyhow::{Result, ensure};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Comparison {
    cases: Vec<Pair>,
    only_in_first: Vec<String>,
    only_in_second: Vec<String>,
}

#[derive(Debug, Serialize)]
struct Pair {
    case: String,
    figures: Vec<Row>,
}

#[derive(Debug, Serialize)]
struct Row {
    figure: &'static str,
    first: Option<Spread>,
    second: Option<Spread>,
    /// Of the second median to the first.
    ratio: Option<f64>,
    /// Every run of one lies beyond every run of the other. `None` unless both have two runs or more.
    apart: Option<bool>,
}

impl Pair {
    fn of(first: &Series, second: &Series) -> Self {
        let row = |figure| {
            let (first, second) = (first.spread(figure), second.spread(figure));
            let both = first.zip(second);
            let ratio = both.map(|(a, b)| rounded(b.median / a.median)).filter(|ratio| ratio.is_finite());
            let apart = both.filter(|(a, b)| a.runs.min(b.runs) > 1).map(|(a, b)| a.max < b.min || b.max < a.min);
            first.or(second).map(|_| Row { figure, first, second, ratio, apart })
        };
        let case = if first.case == second.case {
            first.case.clone()
        } else {
            format!("{} against {}", first.case, second.case)
        };
        Self { case, figures: FIGURES.into_iter().filter_map(row).collect() }
    }
}

/// Cases are paired by their labels, unless each side has only one.
pub fn compare(first: &Results, second: &Results) -> Result<Comparison> {
    if let ([first], [second]) = (&first.cases[..], &second.cases[..]) {
        return Ok(Comparison { cases: vec![Pair::of(first, second)], only_in_first: vec![], only_in_second: vec![] });
    }
    let pair = |own: &Series| Some(Pair::of(own, second.cases.iter().find(|other| other.case == own.case)?));
    let cases: Vec<_> = first.cases.iter().filter_map(pair).collect();
    let unpaired = |all: &Results| {
        let labels = all.cases.iter().map(|series| series.case.clone());
        labels.filter(|label| cases.iter().all(|pair| pair.case != *label)).collect::<Vec<_>>()
    };
    let (only_in_first, only_in_second) = (unpaired(first), unpaired(second));
    ensure!(!cases.is_empty(), "they have no case in common: one has {only_in_first:?}, the other {only_in_second:?}");
    Ok(Comparison { cases, only_in_first, only_in_second })
}

impl std::fmt::Display for Comparison {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for Pair { case, figures } in &self.cases {
            writeln!(out, "{}\n  {:26}{:32}{:32}ratio", case.escape_debug(), "median (range)", "first", "second")?;
            for Row { figure, first, second, ratio, apart } in figures {
                let [first, second] = [first, second].map(|spread| spread.map_or("-".into(), |it| it.to_string()));
                let ratio = ratio.map_or("-".into(), |ratio| format!("{ratio:.2}"));
                let verdict = if *apart == Some(true) { "  the ranges are apart" } else { "" };
                writeln!(out, "  {figure:26}{first:31} {second:31} {ratio}{verdict}")?;
            }
        }
        for (side, cases) in [("first", &self.only_in_first), ("second", &self.only_in_second)] {
            cases.iter().try_for_each(|case| writeln!(out, "only in the {side}: {}", case.escape_debug()))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn results(cases: &[(&str, &[f64])]) -> Results {
        let runs = |all: &[f64]| all.iter().map(|ms| json!({"tick_ms": {"max": ms}})).collect();
        let cases = cases.iter().map(|&(case, all)| Series { case: case.into(), runs: runs(all) }).collect();
        Results { name: String::new(), cases }
    }

    #[test]
    fn cases_are_paired_by_label_and_differ_only_if_their_ranges_do() {
        let first = results(&[("a", &[3.0, 1.0, 2.0]), ("b", &[1.0, 5.0]), ("c", &[1.0]), ("d", &[1.0])]);
        let second = results(&[("c", &[9.0]), ("b", &[4.0, 8.0]), ("a", &[4.0, 5.0, 9.0])]);
        let comparison = compare(&first, &second).unwrap();
        let rows = comparison.cases.iter().flat_map(|pair| &pair.figures).map(|row| (row.ratio.unwrap(), row.apart));
        assert_eq!(Vec::from_iter(rows), [(2.5, Some(true)), (2.0, Some(false)), (9.0, None)]);
        let text = comparison.to_string();
        assert!(text.contains("2 (1 to 3)") && text.contains("only in the first: d"), "{text}");
        assert!(compare(&first, &results(&[("e", &[1.0])])).unwrap_err().to_string().contains("no case in common"));
    }
}
