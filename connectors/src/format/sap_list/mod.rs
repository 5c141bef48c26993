//! A list as SAP GUI saves it: "unconverted", with bars between the cells, or as text with tabs.
//!
//! Nothing in it is quoted. Titles, rules, repeated headers and totals stand among the rows.

#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::ops::Range;

use thalweg_dsl::{Column, Format, same_name};
use unicode_width::UnicodeWidthChar;

use crate::format::Input;
use crate::format::text::{Cell, Line, SAMPLE_ROWS, Slicer, Start, after_break, lines};
use crate::{Error, Result};

/// How many lines may precede the header.
const SEARCHED_LINES: usize = 100;
/// Wider than the margin of a list.
const NO_MARGIN: &str = "\t\t\t\t\t";

#[derive(Debug)]
pub struct SapList {
    barred: bool,
    header: String,
    /// For each cell of the header, its name or nothing.
    names: Vec<String>,
    /// For each cell, whether it is a column. The others are margins and spacers.
    kept: Vec<bool>,
    /// The lines above the header as [`outline`] gives them. They recur on each page.
    titles: Vec<String>,
}

/// A title without its date, its page number and its layout.
fn outline(line: &str) -> String {
    line.chars().filter(|c| !c.is_ascii_digit() && !c.is_whitespace()).collect()
}

/// A row of single dashes is no rule.
fn is_rule(line: &str) -> bool {
    line.bytes().all(|byte| b"-|+ \t".contains(&byte)) && (line.contains("--") || !line.contains('-'))
}

/// How far each bar stands from the start of the line, by a measure of characters.
fn bars(line: &str, measure: fn(char) -> usize) -> impl Iterator<Item = (usize, usize)> {
    let places =
        line.char_indices().scan(0, move |width, (at, c)| Some((at, c, std::mem::replace(width, *width + measure(c)))));
    places.filter(|(_, c, _)| *c == '|').map(|(at, _, width)| (at, width))
}

impl SapList {
    /// The lines above the header, if a file starts as only a list does: with a rule above a header between bars, or
    /// with a header and rows that begin with a tab and have an empty line between them.
    pub fn titles_at_start_of(text: &str) -> Option<Vec<&str>> {
        let first: Vec<&str> =
            lines(text).map(|(_, line)| line).take_while(|line| !line.contains('"')).take(12).collect();
        let is_barred = |line: &str| line.starts_with('|') && line.trim_end().ends_with('|') && !is_rule(line);
        let is_dashes = |line: &str| line.contains("-----") && is_rule(line);
        let is_indented = |line: &str| line.starts_with('\t') && !line.trim().is_empty();
        let table = &first[first.iter().position(|line| is_barred(line) || is_indented(line)).unwrap_or(first.len())..];
        let above = &first[..first.len() - table.len()];
        // The header of a file with tabs whose first rows lack their first value.
        let heads = |line: &str, row: &str| {
            let cells = Self::cells(line, false);
            cells.len() == Self::cells(row, false).len()
                && cells.iter().all(|cell| !cell.is_empty() && !cell.ends_with(':'))
        };
        let is_list = match (above.last(), table) {
            (Some(above), [header, ..]) if is_barred(header) => is_dashes(above),
            (None | Some(&""), [header, "", row, ..]) => {
                let has_margin = is_indented(header) && is_indented(row) && !header.starts_with(NO_MARGIN);
                has_margin && !above.iter().any(|line| heads(line, header))
            }
            _ => false,
        };
        is_list.then(|| above.to_vec())
    }

    fn cells(line: &str, barred: bool) -> Vec<&str> {
        let inner = line.trim().strip_prefix('|').map(|line| line.strip_suffix('|').unwrap_or(line));
        match inner {
            Some(inner) if barred => inner.split('|').map(str::trim).collect(),
            _ => line.split('\t').map(str::trim).collect(),
        }
    }

    /// Adds a cell for each of the header's.
    fn split(&self, line: &str, offset: usize, cells: &mut Vec<Cell>) -> Result<(), &'static str> {
        let (first, width) = (cells.len(), self.names.len());
        let cell = |range: Range<usize>| Cell::new(offset + range.start..offset + range.end);
        let mut start = if self.barred { line.find('|').map_or(0, |bar| bar + 1) } else { 0 };
        let from = start;
        for end in memchr::memchr_iter(if self.barred { b'|' } else { b'\t' }, &line.as_bytes()[from..]) {
            cells.push(cell(start..from + end));
            start = from + end + 1;
        }
        if !self.barred {
            cells.push(cell(start..line.len()));
            let surplus = cells.get(first + width).map_or("", |cell| &line[cell.start as usize - offset..]);
            cells.resize(first + width, cell(0..0));
            return if surplus.trim().is_empty() { Ok(()) } else { Err(SHIFTED) };
        }
        if !line[start..].trim().is_empty() {
            return Err(MISALIGNED);
        }
        if cells.len() == first + width {
            return Ok(());
        }
        // A value has a bar, so only those below the header's count. East Asian characters may take two places.
        for measure in [|_| 1, |c: char| c.width().unwrap_or(1)] {
            let mut wanted = bars(&self.header, measure).map(|(_, width)| width).peekable();
            let found: Vec<_> = bars(line, measure).filter(|(_, width)| wanted.next_if_eq(width).is_some()).collect();
            if found.len() == width + 1 && found[width].0 + 1 == start {
                cells.truncate(first);
                cells.extend(found.windows(2).map(|pair| cell(pair[0].0 + 1..pair[1].0)));
                return Ok(());
            }
        }
        Err(MISALIGNED)
    }

    /// Stars mark a total. Where they stand in a column, they may also be a key, such as the `*` for "any".
    fn is_total<'a>(&self, mut cells: impl Iterator<Item = &'a str> + Clone) -> bool {
        let Some(position) = cells.clone().position(|cell| !cell.trim_ascii().is_empty()) else { return false };
        let Some(marked) = cells.nth(position).filter(|cell| cell.trim_ascii_start().starts_with('*')) else {
            return false;
        };
        if self.names[..position].iter().any(|name| !name.is_empty()) {
            return false;
        }
        let has_margin =
            self.barred && position == 0 && self.header.trim_start().starts_with("|  ") && marked.starts_with('*');
        let only_stars = marked.trim().bytes().all(|byte| byte == b'*');
        if self.names[position].is_empty()
            || has_margin && (only_stars || marked.trim_start_matches('*').starts_with(' '))
        {
            return true;
        }
        let is_amount = |cell: &str| !cell.is_empty() && cell.bytes().all(|byte| b"0123456789.,- ".contains(&byte));
        let mut others = cells.map(str::trim);
        let has_gap = others.clone().count() == 1 || others.clone().any(str::is_empty);
        // A unit or a currency may stand beside an amount.
        only_stars && has_gap && others.clone().any(is_amount) && others.all(|cell| is_amount(cell) || cell.len() <= 3)
    }

    /// Adds a cell for each of the header's, if the line is a row.
    fn row(&self, line: &str, offset: usize, cells: &mut Vec<Cell>) -> Line {
        if is_rule(line) || self.barred && !line.trim_start().starts_with('|') {
            return Line::Skipped;
        }
        let first = cells.len();
        let split = self.split(line, offset, cells);
        let texts = cells[first..].iter().map(|cell| &line[cell.start as usize - offset..cell.end as usize - offset]);
        let in_margin = !self.barred && self.names[0].is_empty() && !line.starts_with('\t');
        if (split.is_err() || in_margin) && self.titles.contains(&outline(line)) {
            return Line::Skipped;
        }
        match split {
            Err(reason) => Line::Refused(reason.into()),
            Ok(()) if texts.clone().map(str::trim_ascii).eq(&self.names) || self.is_total(texts) => Line::Skipped,
            Ok(()) => Line::Row,
        }
    }
}

const SHIFTED: &str = "a value stands where the header has no column; a tab within a value may have shifted it";
const MISALIGNED: &str = "the bars of the row are not below those of the header; it may be cut off or wrapped";

/// The line with the most declared names, or else the first that has as many cells as lines usually do.
fn header_line<'a>(lines: &[(usize, &'a str)], barred: bool, declared: &[Column]) -> Option<(usize, &'a str)> {
    let naming = |line| {
        let cells = SapList::cells(line, barred);
        declared.iter().filter(|column| cells.iter().any(|cell| same_name(cell, &column.name))).count()
    };
    let named = lines.iter().map(|line| (naming(line.1), line)).min_by_key(|(count, _)| Reverse(*count));
    if let Some((1.., line)) = named {
        return Some(*line);
    }
    let has_margin = !barred && lines.iter().filter(|(_, line)| line.starts_with('\t')).count() * 2 >= lines.len();
    let lines = lines.iter().filter(|(_, line)| !has_margin || line.starts_with('\t'));
    let size = |line| SapList::cells(line, barred).iter().filter(|cell| barred || !cell.is_empty()).count();
    let mut sizes: Vec<usize> = lines.clone().map(|(_, line)| size(line)).collect();
    sizes.sort_unstable();
    let usual = *sizes.get(sizes.len() / 2)?;
    lines.copied().find(|(_, line)| size(line) >= usual)
}

impl Slicer for SapList {
    const KEEPS_INDENT: bool = false;

    fn find(text: &str, _: &Format, declared: &[Column], input: &Input) -> Result<Option<Start<Self>>> {
        let filled: Vec<_> = lines(text).filter(|(_, line)| !is_rule(line)).take(SEARCHED_LINES).collect();
        let barred = filled.iter().any(|(_, line)| line.trim_start_matches(' ').starts_with('|'));
        let fits = |line: &str| if barred { line.trim_start().starts_with('|') } else { line.contains('\t') };
        let candidates: Vec<_> = filled.iter().copied().filter(|(_, line)| fits(line)).collect();
        let Some((start, header)) = header_line(&candidates, barred, declared) else {
            let cause = "no line has cells between bars or tabs".into();
            let fix =
                "save the list as \"unconverted\" or as \"text with tabs\", or choose another `format.type`".into();
            return if filled.is_empty() {
                Ok(None)
            } else {
                Err(Error::Mismatch { file: input.name().clone(), cause, fix })
            };
        };
        let names: Vec<String> = Self::cells(header, barred).into_iter().map(String::from).collect();
        let titles = filled.iter().take_while(|(at, _)| *at < start).map(|(_, line)| outline(line)).collect();
        let mut list = Self { barred, header: header.into(), kept: Vec::new(), names, titles };
        let end = after_break(text.as_bytes(), start + header.len());

        // Between bars, a cell without a name is a column if it has values. Between tabs, it is a spacer.
        let mut kept: Vec<bool> = list.names.iter().map(|name| !name.is_empty()).collect();
        for (_, line) in lines(&text[end..]).take(if barred { SAMPLE_ROWS } else { 0 }) {
            let mut cells = Vec::new();
            if let Line::Row = list.row(line, 0, &mut cells) {
                for (kept, cell) in kept.iter_mut().zip(cells) {
                    *kept |= !line[cell.range().unwrap_or_default()].trim_ascii().is_empty();
                }
            }
        }
        let names: Vec<String> =
            list.names.iter().zip(&kept).filter(|(_, kept)| **kept).map(|(name, _)| name.clone()).collect();
        list.kept = kept;
        Ok((!names.is_empty()).then_some(Start { slicer: list, names, end }))
    }

    fn slice(&self, line: &str, offset: usize, cells: &mut Vec<Cell>) -> Line {
        let first = cells.len();
        let kind = self.row(line, offset, cells);
        let Line::Row = kind else { return kind };
        let mut next = first;
        for (position, kept) in self.kept.iter().enumerate() {
            let cell = cells[first + position];
            if *kept {
                cells[next] = cell;
                next += 1;
            } else if !line[cell.start as usize - offset..cell.end as usize - offset].trim_ascii().is_empty() {
                return Line::Refused(SHIFTED.into());
            }
        }
        cells.truncate(next);
        Line::Row
    }
}
