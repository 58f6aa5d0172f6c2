//! Draws each kind of plot as SVG.

use crate::statistics::short;
use anyhow::Result;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

const WIDTH: u32 = 990;
const ROW_HEIGHT: u32 = 26;
const LABEL_CHARS_MAX: usize = 56;
/// An axis ends here at the latest, whatever a file says.
const VALUE_MAX: f64 = 1e12;
/// Okabe and Ito's, which the colour-blind can tell apart.
const COLOURS: [RGBColor; 5] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
];
const LIMIT: RGBColor = RGBColor(213, 94, 0);
const GRID: RGBColor = RGBColor(230, 230, 230);

/// A line across a plot, and what it stands for.
pub(super) type Mark = (f64, &'static str);

pub(super) struct Row {
    pub label: String,
    pub values: Vec<f64>,
    /// Shown at its end.
    pub note: String,
}

type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

fn font(side: HPos) -> TextStyle<'static> {
    TextStyle::from(("sans-serif", 16)).pos(Pos::new(side, VPos::Center))
}

/// A long label loses its middle, since cases differ most at the ends.
fn shown(label: &str) -> String {
    let mut plain: Vec<_> = label.chars().map(|c| if c.is_control() { ' ' } else { c }).collect();
    if plain.len() > LABEL_CHARS_MAX {
        plain.splice(LABEL_CHARS_MAX / 3..plain.len() - LABEL_CHARS_MAX * 2 / 3, ['…']);
    }
    String::from_iter(plain)
}

/// Of an axis that starts at zero.
fn end_for(values: impl Iterator<Item = f64>) -> f64 {
    Some(values.fold(0.0, f64::max)).filter(|&most| most > 1e-9).map_or(1.0, |most| most.min(VALUE_MAX))
}

fn bounded(value: f64) -> f64 {
    value.clamp(0.0, VALUE_MAX)
}

fn dashed(chart: &mut Chart<'_, '_>, ends: [(f64, f64); 2]) -> Result<()> {
    chart.draw_series(DashedLineSeries::new(ends, 6, 4, LIMIT.into()))?;
    Ok(())
}

pub(super) fn lines(title: &str, unit: &str, lines: &[Vec<(f64, f64)>], limit: Option<f64>) -> Result<String> {
    let (mut svg, points) = (String::new(), || lines.iter().flatten());
    let (end, top) =
        (end_for(points().map(|point| point.0)), end_for(points().map(|point| point.1).chain(limit)) * 1.1);
    {
        let area = SVGBackend::with_string(&mut svg, (WIDTH / 2, 220)).into_drawing_area();
        area.fill(&WHITE)?;
        let mut chart = ChartBuilder::on(&area)
            .caption(shown(title), ("sans-serif", 17))
            .margin(10)
            .x_label_area_size(36)
            .y_label_area_size(52)
            .build_cartesian_2d(0.0..end, 0.0..top)?;
        let mut mesh = chart.configure_mesh();
        mesh.x_labels(8).y_labels(6).max_light_lines(0).bold_line_style(GRID).label_style(("sans-serif", 14));
        mesh.x_label_formatter(&|&x| short(x))
            .y_label_formatter(&|&y| short(y))
            .x_desc("seconds")
            .y_desc(unit)
            .draw()?;
        for (line, colour) in lines.iter().zip(COLOURS.iter().cycle()) {
            chart.draw_series(LineSeries::new(line.iter().map(|&(x, y)| (bounded(x), bounded(y))), colour.mix(0.7)))?;
        }
        limit.map(bounded).into_iter().try_for_each(|limit| dashed(&mut chart, [(0.0, limit), (end, limit)]))?;
        area.present()?;
    }
    Ok(svg)
}

/// Rows run downward from y = -1, one apart, below a free one at 0. `draw` is given each with its y, and `reach` says
/// how far it goes.
fn rows_chart(
    rows: &[Row],
    (axis, marks, legend): (&str, &[Mark], &[&str]),
    reach: fn(&[f64]) -> f64,
    draw: impl Fn(&mut Chart<'_, '_>, &[f64], f64) -> Result<()>,
) -> Result<String> {
    let (mut svg, bottom) = (String::new(), -0.6 - rows.len() as f64);
    let end = end_for(rows.iter().map(|row| reach(&row.values)).chain(marks.iter().map(|mark| mark.0 * 1.1))) * 1.05;
    let widest = |text: fn(&Row) -> String| rows.iter().map(|row| text(row).chars().count()).max().unwrap_or(0) as u32;
    let (left, right) = (widest(|row| shown(&row.label)) * 8 + 16, widest(|row| shown(&row.note)) * 8 + 24);
    {
        let area =
            SVGBackend::with_string(&mut svg, (WIDTH, ROW_HEIGHT * (rows.len() as u32 + 1) + 56)).into_drawing_area();
        area.fill(&WHITE)?;
        let mut chart = ChartBuilder::on(&area)
            .margin_left(left)
            .margin_right(right)
            .margin_top(4)
            .x_label_area_size(46)
            .build_cartesian_2d(0.0..end, bottom..0.5)?;
        let mut mesh = chart.configure_mesh();
        mesh.disable_y_mesh().max_light_lines(0).bold_line_style(GRID).label_style(("sans-serif", 15));
        mesh.x_labels(8).x_label_formatter(&|&x| short(x)).x_desc(axis).draw()?;
        for (nth, row) in (1..).zip(rows) {
            let y = -f64::from(nth);
            draw(&mut chart, &Vec::from_iter(row.values.iter().copied().map(bounded)), y)?;
            let ((first, middle), (last, _)) = (chart.backend_coord(&(0.0, y)), chart.backend_coord(&(end, y)));
            area.draw_text(&shown(&row.label), &font(HPos::Right), (first - 8, middle))?;
            area.draw_text(&shown(&row.note), &font(HPos::Left), (last + 8, middle))?;
        }
        for (&(x, meaning), side) in marks.iter().zip([HPos::Right, HPos::Left].into_iter().cycle()) {
            dashed(&mut chart, [(x, bottom), (x, -0.4)])?;
            area.draw_text(meaning, &font(side).color(&LIMIT), chart.backend_coord(&(x, 0.0)))?;
        }
        let (first, middle) = chart.backend_coord(&(0.0, 0.0));
        for ((name, colour), x) in legend.iter().zip(COLOURS).zip((first..).step_by(104)) {
            area.draw(&Rectangle::new([(x, middle - 6), (x + 12, middle + 6)], colour.filled()))?;
            area.draw_text(name, &font(HPos::Left), (x + 16, middle))?;
        }
        area.present()?;
    }
    Ok(svg)
}

fn most(values: &[f64]) -> f64 {
    values.iter().copied().fold(0.0, f64::max)
}

fn bar(chart: &mut Chart<'_, '_>, [from, to]: [f64; 2], y: f64, colour: RGBColor) -> Result<()> {
    chart.draw_series([Rectangle::new([(from, y + 0.3), (to, y - 0.3)], colour.filled())])?;
    Ok(())
}

/// A row's first value is a bar, and the others are dots.
pub(super) fn bars(rows: &[Row], axis: &str) -> Result<String> {
    rows_chart(rows, (axis, &[], &[]), most, |chart, values, y| {
        let [length, dots @ ..] = values else { return Ok(()) };
        bar(chart, [0.0, *length], y, COLOURS[4])?;
        chart.draw_series(dots.iter().map(|&x| Circle::new((x, y), 3, BLACK.mix(0.7).filled())))?;
        Ok(())
    })
}

/// A row has four values: a line joins the outer two, and a bar the inner.
pub(super) fn ranges(rows: &[Row], axis: &str, marks: &[Mark]) -> Result<String> {
    rows_chart(rows, (axis, marks, &[]), most, |chart, values, y| {
        let &[least, from, to, most] = values else { return Ok(()) };
        chart.draw_series([PathElement::new([(least, y), (most, y)], BLACK)])?;
        chart.draw_series([least, most].map(|x| PathElement::new([(x, y - 0.2), (x, y + 0.2)], BLACK)))?;
        bar(chart, [from, to], y, COLOURS[0])
    })
}

/// A row has a value for each of `parts`.
pub(super) fn stacks(rows: &[Row], axis: &str, parts: &[&str]) -> Result<String> {
    let draw = |chart: &mut Chart<'_, '_>, values: &[f64], y| {
        let stack = |from: f64, (length, colour)| bar(chart, [from, from + length], y, colour).map(|()| from + length);
        values.iter().zip(COLOURS).try_fold(0.0, stack).map(drop)
    };
    rows_chart(rows, (axis, &[], parts), |values| values.iter().sum(), draw)
}
