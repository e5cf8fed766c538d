//! Prints results as a table, as JSON or as CSV.

use std::io::{Write, stderr, stdout};

use anyhow::Result;
use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;
use tierlog_billing::csv;
pub use tierlog_billing::csv::Column;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Csv,
}

/// Prints a list that has the same columns as a table and as CSV.
pub fn list<T: Serialize>(format: Format, columns: &[Column<T>], rows: &[T]) -> Result<()> {
    match format {
        Format::Table => table(columns, rows),
        Format::Json => json(&rows),
        Format::Csv => csv(columns, rows),
    }
}

pub fn line(text: impl std::fmt::Display) -> Result<()> {
    Ok(writeln!(stdout(), "{text}")?)
}

/// For the person, and not for a program that reads the output.
pub fn note(text: impl std::fmt::Display) {
    writeln!(stderr(), "{text}").ok();
}

/// A table after another, unless it would be empty.
pub fn section<T>(columns: &[Column<T>], rows: &[T]) -> Result<()> {
    if rows.is_empty() { Ok(()) } else { line("").and_then(|()| table(columns, rows)) }
}

/// A variant as JSON spells it.
pub fn word(variant: &impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().into()
}

pub fn bytes(bytes: &[u8]) -> Result<()> {
    Ok(stdout().write_all(bytes)?)
}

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
    let cells = |row| columns.iter().map(|(_, cell)| cell(row)).collect();
    let headings: Vec<_> = columns.iter().map(|(heading, _)| *heading).collect();
    grid(&headings, &rows.iter().map(cells).collect::<Vec<_>>())
}

/// As [`table`], for cells that are text already.
pub fn grid(headings: &[impl ToString], rows: &[Vec<String>]) -> Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(headings.iter().map(ToString::to_string));
    table.add_rows(rows.iter().map(|row| row.iter().map(|it| printable(it)).collect::<Vec<_>>()));
    let is_numeric = |text: &str| {
        let first = text.trim_start_matches(['-', '<', '≥', ' ']).chars().next();
        first.is_none_or(|first| first.is_ascii_digit())
    };
    for (place, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if place > 0 && rows.iter().all(|row| is_numeric(&row[place])) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    Ok(writeln!(stdout(), "{}", table.trim_fmt())?)
}

pub fn csv<T>(columns: &[Column<T>], rows: &[T]) -> Result<()> {
    bytes(&[csv::heading(columns), csv::rows(columns, rows)].concat())
}

/// A client's text must not be able to move a terminal's cursor, or to forge a line.
pub fn printable(cell: &str) -> String {
    cell.replace(char::is_control, "\u{fffd}")
}

/// Brokers' ids, as Kafka's tools list them.
pub fn nodes(ids: &[i32]) -> String {
    Vec::from_iter(ids.iter().map(i32::to_string)).join(",")
}
