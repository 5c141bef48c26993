//! Slices lines at the columns' widths.

use thalweg_dsl::{Column, Format, same_name};

use crate::Result;
use crate::format::Input;
use crate::format::text::{Cell, Line, SAMPLE_ROWS, Slicer, Start, after_break, lines};

#[derive(Debug)]
pub struct Fixed {
    /// In characters: 0, and where each column ends.
    bounds: Vec<usize>,
    /// Whether the first rows show that blanks at the end of a line are kept.
    padded: bool,
    /// For each column, whether a line that ends within it has lost a part of its value.
    always_full: Vec<bool>,
}

impl Fixed {
    fn width(&self) -> usize {
        self.bounds[self.bounds.len() - 1]
    }

    /// Adds the cells, and gives the line's length in characters and what follows the last column.
    fn cut<'a>(&self, line: &'a str, offset: usize, cells: &mut Vec<Cell>) -> (usize, &'a str) {
        if line.is_ascii() {
            let at = |bound: usize| offset + bound.min(line.len());
            cells.extend(self.bounds.windows(2).map(|bounds| Cell::new(at(bounds[0])..at(bounds[1]))));
            return (line.len(), &line[self.width().min(line.len())..]);
        }
        let mut characters = line.char_indices();
        for bounds in self.bounds.windows(2) {
            let start = characters.offset();
            characters.nth(bounds[1] - bounds[0] - 1);
            cells.push(Cell::new(offset + start..offset + characters.offset()));
        }
        (line.chars().count(), characters.as_str())
    }

    fn is_cut_short(&self, length: usize) -> bool {
        self.padded || self.bounds.binary_search(&length).is_err_and(|next| self.always_full[next - 1])
    }
}

impl Slicer for Fixed {
    const KEEPS_INDENT: bool = true;

    fn find(text: &str, format: &Format, declared: &[Column], input: &Input) -> Result<Option<Start<Self>>> {
        let widths = super::widths(format, declared, input.name())?;
        if widths.len() < declared.len() {
            return Err(super::miscounted(input.name(), widths.len(), declared.len()));
        }
        let ends = widths.iter().scan(0, |end, width| {
            *end += width;
            Some(*end)
        });
        let mut slicer = Self { bounds: [0].into_iter().chain(ends).collect(), padded: false, always_full: Vec::new() };
        let filled = lines(text).filter(|(_, line)| !line.trim_ascii().is_empty()).take(SAMPLE_ROWS);
        let no_line = (format.header != Some(true) && !declared.is_empty()).then_some((0, ""));
        let Some((start, first)) = filled.clone().next().or(no_line) else { return Ok(None) };

        let mut cells = Vec::new();
        slicer.cut(first, 0, &mut cells);
        let mut names: Vec<String> =
            cells.iter().map(|cell| first[cell.range().unwrap_or_default()].trim().into()).collect();
        let is_named = |column: &Column| names.iter().any(|name| same_name(name, &column.name));
        let has_header = format.header.unwrap_or(!declared.is_empty() && declared.iter().all(is_named));
        if !has_header {
            names = declared.iter().map(|column| column.name.clone()).collect();
            names.resize(widths.len(), String::new());
        }

        let rows = filled.skip(usize::from(has_header)).map(|(_, line)| line);
        let full = rows.clone().filter(|line| line.chars().count() == slicer.width());
        let mostly_full = full.clone().count() * 2 >= rows.count();
        let padded = mostly_full && full.clone().any(|line| line.ends_with(' '));
        let is_no_text =
            |name: &String| declared.iter().any(|column| same_name(&column.name, name) && !column.ty.is_text());
        slicer.always_full = names.iter().map(|name| mostly_full && is_no_text(name)).collect();
        slicer.padded = padded;
        let end = if has_header { after_break(text.as_bytes(), start + first.len()) } else { 0 };
        Ok(Some(Start { slicer, names, end }))
    }

    fn slice(&self, line: &str, offset: usize, cells: &mut Vec<Cell>) -> Line {
        let (length, surplus) = self.cut(line, offset, cells);
        // Blanks of a row's whole length are NULLs.
        if length != self.width() && line.bytes().all(|byte| byte == b' ') {
            Line::Skipped
        } else if !surplus.trim_ascii().is_empty() || length < self.width() && self.is_cut_short(length) {
            let width = self.width();
            Line::Refused(format!("the row has {length} characters, not {width}; check `widths` and `encoding`"))
        } else {
            Line::Row
        }
    }
}
