//! Charts as SVG, each whole by itself. The backend escapes all text.

use std::error::Error;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

/// Told apart with any kind of colour vision.
const COLOURS: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(120, 120, 120),
];
const INK: RGBColor = RGBColor(60, 66, 74);
const GRID: RGBColor = RGBColor(226, 229, 233);
const WIDTH: u32 = 860;
const LEGEND_HEIGHT: u32 = 30;
/// About the width of a letter, since no font is at hand to measure.
const LETTER: u32 = 7;
const MAX_LABEL_CHARS: usize = 44;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), Box<dyn Error>>;

pub struct Series<'a> {
    pub name: &'a str,
    pub values: Vec<f64>,
}

/// Curves over the same `times`.
pub fn lines(times: &[f64], series: &[Series<'_>], [time_unit, unit]: [&str; 2]) -> String {
    draw(270, series, |area| {
        let end = times.last().copied().unwrap_or(1.0);
        let top = top(series.iter().flat_map(|it| &it.values).copied());
        let mut chart = ChartBuilder::on(area);
        chart.margin(8).margin_right(24).x_label_area_size(42).y_label_area_size(72);
        let mut chart = chart.build_cartesian_2d(0.0..end, 0.0..top)?;
        let mut mesh = chart.configure_mesh();
        mesh.disable_x_mesh().y_max_light_lines(0).bold_line_style(GRID).axis_style(GRID);
        mesh.y_labels(6).x_label_formatter(&tick).y_label_formatter(&tick).label_style(font());
        mesh.x_desc(time_unit).y_desc(unit).draw()?;
        // Each curve is thinner than the one beneath it, which it may cover.
        for (place, (curve, colour)) in series.iter().zip(COLOURS).enumerate() {
            let width = match (series.len(), place) {
                (1, _) => 2,
                (_, 0) => 3,
                _ => 1,
            };
            let points = times.iter().copied().zip(curve.values.iter().copied());
            chart.draw_series(LineSeries::new(points, colour.stroke_width(width)))?;
        }
        Ok(())
    })
}

/// A bar for each of `rows`, which are a label and the text at the bar's end. The series stack.
pub fn bars(rows: &[(String, String)], series: &[Series<'_>], unit: &str) -> String {
    draw(LEGEND_HEIGHT + 58 + 26 * rows.len() as u32, series, |area| {
        let upto =
            |count: usize, row: usize| series[..count].iter().map(|it| it.values[row]).sum::<f64>();
        let widest = |of: fn(&(String, String)) -> &String| {
            rows.iter().map(|row| of(row).chars().count().min(MAX_LABEL_CHARS)).max().unwrap_or(0)
                as u32
        };
        let end = top((0..rows.len()).map(|row| upto(series.len(), row)));
        let mut chart = ChartBuilder::on(area);
        chart.margin(8).x_label_area_size(42);
        chart
            .margin_left(24 + LETTER * widest(|it| &it.0))
            .margin_right(8 + LETTER * widest(|it| &it.1));
        let mut chart = chart.build_cartesian_2d(0.0..end, -(rows.len() as f64)..0.0)?;
        let mut mesh = chart.configure_mesh();
        mesh.disable_y_mesh().x_max_light_lines(0).bold_line_style(GRID).axis_style(GRID);
        mesh.x_labels(7).x_label_formatter(&tick).label_style(font()).x_desc(unit).draw()?;

        let (left, top) = area.get_base_pixel();
        for (row, (label, value)) in rows.iter().enumerate() {
            let middle = -(row as f64) - 0.5;
            let parts =
                (0..series.len()).zip(COLOURS).filter(|(it, _)| series[*it].values[row] > 0.0);
            chart.draw_series(parts.map(|(place, colour)| {
                let corners =
                    [(upto(place, row), middle - 0.35), (upto(place + 1, row), middle + 0.35)];
                Rectangle::new(corners, colour.filled())
            }))?;
            let ends =
                [(label, 0.0, HPos::Right, -8), (value, upto(series.len(), row), HPos::Left, 6)];
            for (text, at, side, gap) in ends {
                let ((x, y), style) =
                    (chart.backend_coord(&(at, middle)), font().pos(Pos::new(side, VPos::Center)));
                area.draw_text(
                    &format!("{text:.MAX_LABEL_CHARS$}"),
                    &style,
                    (x - left + gap, y - top),
                )?;
            }
        }
        Ok(())
    })
}

fn draw(height: u32, series: &[Series<'_>], chart: impl FnOnce(&Area<'_>) -> Drawn) -> String {
    let mut svg = String::new();
    let drawn = (|| {
        let root = SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area();
        root.fill(&WHITE)?;
        let (legend, rest) = root.split_vertically(LEGEND_HEIGHT);
        let shown =
            series.iter().zip(COLOURS).filter(|(it, _)| it.values.iter().any(|&it| it > 0.0));
        let mut x = 8;
        for (series, colour) in shown {
            legend.draw(&Rectangle::new([(x, 9), (x + 12, 21)], colour.filled()))?;
            legend.draw_text(
                series.name,
                &font().pos(Pos::new(HPos::Left, VPos::Center)),
                (x + 18, 15),
            )?;
            x += 40 + (LETTER as usize * series.name.len()) as i32;
        }
        chart(&rest)?;
        Ok(root.present()?)
    })();
    // Drawing into a string cannot fail.
    drawn.map_or_else(|_: Box<dyn Error>| String::new(), |()| svg)
}

fn font() -> TextStyle<'static> {
    ("sans-serif", 16).into_font().color(&INK)
}

/// The end of an axis that has room for all of `values`.
fn top(values: impl Iterator<Item = f64>) -> f64 {
    let highest = values.fold(0.0, f64::max);
    if highest > 0.0 { highest * 1.04 } else { 1.0 }
}

fn tick(value: &f64) -> String {
    let decimal = tierlog_billing::Decimal::try_from(*value).unwrap_or_default();
    crate::spell::number(decimal.round_dp(6).normalize())
}
