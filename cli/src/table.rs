//! Rows in aligned columns, under a heading.

use comfy_table::{CellAlignment, presets};
use thalweg_engine::printable;

use crate::terminal::{BOLD, DIM};

const GAP: u16 = 2;

pub struct Column {
    /// The name, and any lines below it.
    heading: Vec<String>,
    cells: Vec<String>,
    alignment: CellAlignment,
}

impl Column {
    pub fn new<T: AsRef<str>>(name: &str, cells: impl IntoIterator<Item = T>) -> Self {
        let cells = cells.into_iter().map(|cell| printable(cell.as_ref()).into_owned()).collect();
        Self { heading: vec![printable(name).into_owned()], cells, alignment: CellAlignment::Left }
    }

    pub fn subtitle(mut self, subtitle: &str) -> Self {
        self.heading.push(printable(subtitle).into_owned());
        self
    }

    pub fn right(self) -> Self {
        Self { alignment: CellAlignment::Right, ..self }
    }

    fn lines(&self) -> impl Iterator<Item = &String> {
        self.heading.iter().chain(&self.cells)
    }
}

/// Styled lines. A column without any text is left out.
pub fn table(columns: impl IntoIterator<Item = Column>) -> String {
    let columns: Vec<_> =
        columns.into_iter().filter(|column| column.cells.iter().any(|cell| !cell.is_empty())).collect();
    draw(&columns)
}

/// Styled lines. Columns that do not fit in `width` go into further tables below.
pub fn folded_table(columns: &[Column], width: usize) -> String {
    let mut tables = Vec::new();
    let (mut start, mut used) = (0, 0);
    for (index, own) in layout(columns).column_max_content_widths().into_iter().enumerate() {
        let own = usize::from(own) + usize::from(GAP);
        if index > start && used + own > width {
            tables.push(draw(&columns[start..index]));
            (start, used) = (index, 0);
        }
        used += own;
    }
    tables.push(draw(&columns[start..]));
    tables.join("\n\n")
}

fn draw(columns: &[Column]) -> String {
    let heading = columns.first().map_or(0, |column| column.heading.len());
    let styled = |(index, line): (usize, String)| match (index, line.trim_end()) {
        (0, names) => format!("{BOLD}{names}{BOLD:#}"),
        (_, subtitles) if index < heading => format!("{DIM}{subtitles}{DIM:#}"),
        (_, cells) => cells.to_owned(),
    };
    layout(columns).lines().enumerate().map(styled).collect::<Vec<_>>().join("\n")
}

fn layout(columns: &[Column]) -> comfy_table::Table {
    let mut table = comfy_table::Table::new();
    table.load_preset(presets::NOTHING);
    let mut lines: Vec<_> = columns.iter().map(Column::lines).collect();
    for _ in columns.first().into_iter().flat_map(Column::lines) {
        table.add_row(lines.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>());
    }
    for (drawn, column) in table.column_iter_mut().zip(columns) {
        drawn.set_padding((0, GAP)).set_cell_alignment(column.alignment);
    }
    table
}
