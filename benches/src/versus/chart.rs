//! A chart of how many times better than Kafka each figure is.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::contender::Contender::{self, Caching, Durable, Kafka};
use super::results::{Better, Results, Row};

/// Told apart with any kind of colour vision.
const SERIES: [(Contender, &str, RGBColor); 2] = [
    (Durable, "Tierlog's default: synced before each answer", RGBColor(0, 114, 178)),
    (Caching, "write.caching=true: Kafka's promise", RGBColor(230, 159, 0)),
];
const INK: RGBColor = RGBColor(60, 66, 74);
const GRID: RGBColor = RGBColor(226, 229, 233);
const WIDTH: i32 = 900;
/// Where the bars may lie, between the labels and room for the longest bar's figure.
const LEFT: i32 = 470;
const RIGHT: i32 = WIDTH - 60;
const TOP: i32 = 44;
const ROW: i32 = 36;
const BAR: i32 = 14;

/// Bars on a logarithmic axis, which run left from 1x where Kafka is better. `None` without figures.
pub fn draw(results: &Results) -> Result<Option<String>> {
    let rows = results.rows.iter().filter(|row| is_charted(row));
    let rows = rows.map(|row| (row, SERIES.map(|(contender, ..)| advantage(row, contender))));
    let rows: Vec<_> = rows.filter(|(_, bars)| bars.iter().any(Option::is_some)).collect();
    if rows.is_empty() {
        return Ok(None);
    }
    let powers = || rows.iter().flat_map(|(_, bars)| bars).flatten().map(|it| it.log2());
    let (least, most) = (powers().fold(0.0, f64::min).floor(), powers().fold(1.0, f64::max));
    let x = |power: f64| LEFT + (f64::from(RIGHT - LEFT) * (power - least) / (most - least)) as i32;
    let (bottom, mut svg) = (TOP + ROW * rows.len() as i32, String::new());

    let size = (WIDTH as u32, bottom as u32 + 56);
    let area = SVGBackend::with_string(&mut svg, size).into_drawing_area();
    let write = |text: &str, side, at| {
        let font = ("sans-serif", 15).into_font().color(&INK);
        area.draw_text(text, &font.pos(Pos::new(side, VPos::Center)), at)
    };
    area.fill(&WHITE)?;
    for (left, (_, name, colour)) in [120, 480].into_iter().zip(SERIES) {
        area.draw(&Rectangle::new([(left, 14), (left + 12, 26)], colour.filled()))?;
        write(name, HPos::Left, (left + 18, 20))?;
    }
    let step = ((most - least) / 7.0).ceil() as i32;
    for power in (least as i32..=most as i32).filter(|power| power % step == 0) {
        let (x, colour) = (x(power.into()), if power == 0 { INK } else { GRID });
        area.draw(&PathElement::new([(x, TOP), (x, bottom)], colour))?;
        write(&format!("{}x", 2f64.powi(power)), HPos::Center, (x, bottom + 14))?;
    }
    let caption = "Times better than Apache Kafka, which syncs nothing";
    write(caption, HPos::Center, ((LEFT + RIGHT) / 2, bottom + 38))?;
    for (middle, (row, bars)) in (TOP + ROW / 2..).step_by(ROW as usize).zip(&rows) {
        write(&format!("{}: {}", row.workload, row.measure), HPos::Right, (LEFT - 14, middle))?;
        for ((top, bar), (.., colour)) in [middle - BAR, middle].into_iter().zip(bars).zip(SERIES) {
            let Some(times) = *bar else { continue };
            let (left, right) = (x(times.log2().min(0.0)), x(times.log2().max(0.0)));
            area.draw(&Rectangle::new([(left, top), (right, top + BAR - 1)], colour.filled()))?;
            let places = if times < 1.0 { 2 } else { usize::from(times < 10.0) };
            write(&format!("{times:.places$}x"), HPos::Left, (right + 6, top + BAR / 2))?;
        }
    }
    area.present()?;
    drop(area);
    Ok(Some(svg))
}

/// The tables also have CPU time and median latencies.
fn is_charted(row: &Row) -> bool {
    !row.measure.contains("CPU") && !row.measure.starts_with("p50")
}

fn advantage(row: &Row, contender: Contender) -> Option<f64> {
    let ratio = row.ratio(contender, Kafka).filter(|&ratio| ratio > 0.0)?;
    Some(if row.better == Better::Lower { ratio.recip() } else { ratio })
}

#[cfg(test)]
mod tests {
    use super::super::catalogue::Suite;
    use super::*;

    #[test]
    fn a_bar_shows_the_advantage_whichever_way_is_better() {
        let mut results = Results::new(Suite::Headline, String::new());
        assert!(draw(&results).unwrap().is_none());
        for (contender, value) in [(Kafka, 6.0), (Durable, 2.0)] {
            results.add("A", contender, Better::Higher.figure("records/s", value));
            results.add("B", contender, Better::Lower.figure("ms", value));
        }
        let svg = draw(&results).unwrap().unwrap();
        assert!(svg.find("0.33x").unwrap() < svg.find("3.0x").unwrap());
    }
}
