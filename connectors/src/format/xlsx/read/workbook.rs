//! What a sheet's cells refer to: the shared strings, the styles that mark dates, and the date system.

use std::io;

use foldhash::HashMap;

use super::package::{Package, Relation};
use super::xml::{self, Events, Pieces, attribute, invalid};

const SHARED_BYTES: usize = 2 << 30;

/// What a number stands for, by its cell's format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Number,
    Moment,
    Duration,
}

pub struct Sheet {
    pub name: String,
    pub is_visible: bool,
    pub part: String,
}

#[derive(Default)]
pub struct Workbook {
    /// Of the package that it was read from.
    pub checksum: u32,
    pub sheets: Vec<Sheet>,
    pub is_1904: bool,
    pub styles: Vec<Style>,
    /// The shared strings end to end, and where each ends.
    shared: String,
    ends: Vec<u32>,
}

impl Workbook {
    /// Without its styles and shared strings, which the relations lead to.
    pub fn outline(package: &mut Package) -> io::Result<(Self, Vec<Relation>)> {
        let main = find(&package.relations("")?, "officeDocument").ok_or_else(|| invalid("it holds no workbook"))?;
        let (relations, mut workbook) =
            (package.relations(&main)?, Self { checksum: package.checksum(), ..Self::default() });
        package.elements(&main, |name, tag| match name {
            "workbookPr" => workbook.is_1904 |= matches!(attribute(tag, "date1904").as_deref(), Some("1" | "true")),
            "sheet" => {
                let id = attribute(tag, "id").unwrap_or_default();
                let relation = relations.iter().find(|relation| relation.id == id && relation.kind == "worksheet");
                workbook.sheets.extend(relation.map(|relation| Sheet {
                    name: attribute(tag, "name").unwrap_or_default(),
                    is_visible: attribute(tag, "state").is_none_or(|state| state == "visible"),
                    part: relation.part.clone(),
                }));
            }
            _ => {}
        })?;
        Ok((workbook, relations))
    }

    pub fn read(package: &mut Package) -> io::Result<Self> {
        let (mut workbook, relations) = Self::outline(package)?;
        if workbook.sheets.is_empty() {
            return Err(invalid("it has no sheet of cells"));
        }
        if let Some(part) = find(&relations, "styles") {
            workbook.styles = styles(package, &part)?;
        }
        if let Some(part) = find(&relations, "sharedStrings") {
            workbook.read_shared(Pieces::new(package.part(&part)?, "si"))?;
        }
        Ok(workbook)
    }

    pub fn shared(&self, index: usize) -> Option<&str> {
        let (end, start) = (*self.ends.get(index)?, index.checked_sub(1).map_or(0, |before| self.ends[before]));
        Some(&self.shared[start as usize..end as usize])
    }

    fn read_shared(&mut self, mut pieces: Pieces) -> io::Result<()> {
        while let Some(piece) = pieces.next()? {
            let mut events = Events::new(&piece);
            while let Some((tag, has_content)) = events.element()? {
                if tag.local_name().into_inner() == "si" {
                    let start = self.shared.len();
                    if has_content {
                        events.content(&mut self.shared)?;
                        xml::unescape(&mut self.shared, start);
                    }
                    self.ends.push(self.shared.len() as u32);
                }
            }
            if self.shared.len() + size_of_val(self.ends.as_slice()) > SHARED_BYTES {
                return Err(invalid(format!("its shared text is larger than the limit of {} GiB", SHARED_BYTES >> 30)));
            }
        }
        Ok(())
    }
}

fn find(relations: &[Relation], kind: &str) -> Option<String> {
    relations.iter().find(|relation| relation.kind == kind).map(|relation| relation.part.clone())
}

fn styles(package: &mut Package, part: &str) -> io::Result<Vec<Style>> {
    let (mut custom, mut formats, mut list) = (HashMap::default(), Vec::new(), String::new());
    package.elements(part, |name, tag| {
        let id = || attribute(tag, "numFmtId").and_then(|id| id.parse::<u32>().ok()).unwrap_or(0);
        match (name, list.as_str()) {
            ("numFmts" | "cellStyleXfs" | "cellXfs" | "dxfs", _) => list = name.into(),
            ("numFmt", "numFmts") => {
                custom.insert(id(), style(&attribute(tag, "formatCode").unwrap_or_default()));
            }
            ("xf", "cellXfs") => formats.push(id()),
            _ => {}
        }
    })?;
    let built_in = |id| match id {
        14..=22 | 27..=36 | 45 | 47 | 50..=58 | 71..=78 | 80 | 81 => Style::Moment,
        46 | 79 => Style::Duration,
        _ => Style::Number,
    };
    Ok(formats.into_iter().map(|id| custom.get(&id).copied().unwrap_or_else(|| built_in(id))).collect())
}

/// Looks for a part of a date or time in a number format, outside its literal text.
fn style(format: &str) -> Style {
    let mut characters = format.chars().map(|character| character.to_ascii_lowercase());
    while let Some(character) = characters.next() {
        let mut until = |end: char| characters.by_ref().take_while(|next| *next != end).collect::<String>();
        match character {
            '"' => drop(until('"')),
            '[' if matches!(until(']').as_str(), "h" | "hh" | "m" | "mm" | "s" | "ss") => return Style::Duration,
            '\\' | '_' | '*' => drop(characters.next()),
            'd' | 'm' | 'y' | 'h' | 's' => return Style::Moment,
            // A currency code without quotes, as in `0.00 USD`, follows the digits.
            ';' | '0' | '#' => break,
            _ => {}
        }
    }
    Style::Number
}

#[cfg(test)]
mod tests {
    use super::{Style, style};

    #[test]
    fn only_parts_of_dates_make_a_date_format() {
        let numbers =
            ["General", "0.00 USD", "[Red]#,##0", r#""days "0"#, r"\d0", "_(* 0", "[$CHF-807] 0", "0.0E+00", "@"];
        assert_eq!(numbers.map(style), [Style::Number; 9]);
        assert_eq!(["DD.MM.YYYY", "[$-F800]dddd", "mm:ss.0", r#""Q" yy"#].map(style), [Style::Moment; 4]);
        assert_eq!(style("[h]:mm"), Style::Duration);
    }
}
