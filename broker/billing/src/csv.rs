//! CSV in which users' text stays text.

/// A heading, and how to get a row's cell beneath it.
pub type Column<T> = (&'static str, fn(&T) -> String);

pub fn heading<T>(columns: &[Column<T>]) -> Vec<u8> {
    write([columns.iter().map(|(heading, _)| heading.to_string())].into_iter())
}

pub fn rows<'a, T: 'a>(columns: &[Column<T>], rows: impl IntoIterator<Item = &'a T>) -> Vec<u8> {
    write(rows.into_iter().map(|row| columns.iter().map(|(_, cell)| inert(cell(row)))))
}

/// For columns that are not known in advance. The first row holds the headings.
pub fn grid(rows: impl IntoIterator<Item = Vec<String>>) -> Vec<u8> {
    write(rows.into_iter().map(|row| row.into_iter().map(inert)))
}

/// An empty cell for `None`.
pub fn optional(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn write(records: impl Iterator<Item = impl Iterator<Item = String>>) -> Vec<u8> {
    let mut writer = ::csv::Writer::from_writer(Vec::new());
    // Neither can fail in memory, while every record has the same columns.
    records.for_each(|record| drop(writer.write_record(record)));
    writer.into_inner().unwrap_or_default()
}

/// A spreadsheet would run a cell such as `=1+1` or `-A1` as a formula. An apostrophe keeps it text.
fn inert(cell: String) -> String {
    let is_digits = |rest: &str| rest.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    let is_negative_number = cell.strip_prefix('-').is_some_and(is_digits);
    let is_formula = cell.starts_with(['=', '+', '-', '@', '\t', '\r']) && !is_negative_number;
    if is_formula { format!("'{cell}") } else { cell }
}
