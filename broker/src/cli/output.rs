//! Prints results as a table, as JSON or as CSV.

use std::io::{Write, stdout};

use anyhow::Result;
use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Csv,
}

/// A heading, and how to get a row's cell beneath it.
pub type Column<T> = (&'static str, fn(&T) -> String);

/// Prints a result that is one row, and one object in JSON.
pub fn one<T: Serialize>(format: Format, columns: &[Column<T>], row: T) -> Result<()> {
    match format {
        Format::Table => table(columns, &[row]),
        Format::Json => json(&row),
        Format::Csv => csv(columns, &[row]),
    }
}

pub fn json(value: &impl Serialize) -> Result<()> {
    Ok(writeln!(stdout(), "{}", serde_json::to_string_pretty(value)?)?)
}

/// Columns of numbers align to the right.
pub fn table<T>(columns: &[Column<T>], rows: &[T]) -> Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(columns.iter().map(|(heading, _)| heading));
    table.add_rows(
        rows.iter().map(|row| columns.iter().map(|(_, cell)| cell(row)).collect::<Vec<_>>()),
    );
    let is_numeric = |text: String| text.chars().next().is_none_or(|first| first.is_ascii_digit());
    for (place, (column, (_, cell))) in table.column_iter_mut().zip(columns).enumerate() {
        column.set_padding((0, 2));
        if place > 0 && rows.iter().map(cell).all(is_numeric) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    Ok(writeln!(stdout(), "{}", table.trim_fmt())?)
}

pub fn csv<T>(columns: &[Column<T>], rows: &[T]) -> Result<()> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(columns.iter().map(|(heading, _)| heading))?;
    for row in rows {
        writer.write_record(columns.iter().map(|(_, cell)| inert(cell(row))))?;
    }
    Ok(stdout().write_all(&writer.into_inner()?)?)
}

/// A spreadsheet would run a cell such as `-A1` as a formula. An apostrophe keeps it text.
fn inert(cell: String) -> String {
    if cell.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{cell}") } else { cell }
}
