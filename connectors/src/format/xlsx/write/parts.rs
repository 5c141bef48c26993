//! The XML of a workbook, apart from its rows.

use thalweg_dsl::{Column, Type};

use super::cells::{self, Cells};

pub const SHEET: &str = "xl/worksheets/sheet1.xml";
pub const SHEET_END: &[u8] = b"</sheetData></worksheet>";

const PROLOG: &str = r#"<?xml version="1.0" encoding="UTF-8" standalone="yes"?>"#;
const SCHEMAS: &str = "http://schemas.openxmlformats.org";

/// The plain style and the header's come before those of the number formats.
const HEADER_STYLE: usize = 1;
const FIRST_FORMAT_STYLE: usize = 2;

/// Lower numbers belong to the built-in formats.
const FIRST_FORMAT_ID: usize = 164;

/// The number formats that the columns need.
#[derive(Default)]
pub struct Styles(Vec<String>);

impl Styles {
    pub fn cells(&mut self, column: &Column) -> Cells {
        let format = match column.ty.plain() {
            Type::BigInt | Type::Decimal { scale: 0, .. } => "0".into(),
            Type::Decimal { scale: scale @ ..=30, .. } => format!("0.{}", "0".repeat(scale.into())),
            Type::Date => "yyyy\\-mm\\-dd".into(),
            Type::Time => "hh:mm:ss".into(),
            Type::Timestamp | Type::TimestampTz => "yyyy\\-mm\\-dd\\ hh:mm:ss".into(),
            _ => return Cells::new(column, 0),
        };
        let index = self.0.iter().position(|known| *known == format).unwrap_or_else(|| {
            self.0.push(format);
            self.0.len() - 1
        });
        Cells::new(column, FIRST_FORMAT_STYLE + index)
    }

    fn xml(&self) -> String {
        let (count, ids) = (self.0.len(), FIRST_FORMAT_ID..FIRST_FORMAT_ID + self.0.len());
        let style = |format: usize, font: usize| {
            format!(
                r#"<xf numFmtId="{format}" fontId="{font}" fillId="0" borderId="0" xfId="0" applyNumberFormat="1" applyFont="1"/>"#
            )
        };
        let styles: String = [style(0, 0), style(0, 1)].into_iter().chain(ids.clone().map(|id| style(id, 0))).collect();
        let formats: String =
            ids.zip(&self.0).map(|(id, code)| format!(r#"<numFmt numFmtId="{id}" formatCode="{code}"/>"#)).collect();
        let font = r#"<sz val="11"/><name val="Calibri"/>"#;
        [
            &format!(r#"<styleSheet xmlns="{SCHEMAS}/spreadsheetml/2006/main">"#),
            &if count == 0 { String::new() } else { format!(r#"<numFmts count="{count}">{formats}</numFmts>"#) },
            &format!(r#"<fonts count="2"><font>{font}</font><font><b/>{font}</font></fonts>"#),
            r#"<fills count="2"><fill><patternFill patternType="none"/></fill>"#,
            r#"<fill><patternFill patternType="gray125"/></fill></fills>"#,
            r#"<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>"#,
            r#"<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>"#,
            &format!(r#"<cellXfs count="{}">{styles}</cellXfs>"#, FIRST_FORMAT_STYLE + count),
            r#"<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>"#,
        ]
        .concat()
    }
}

/// Each file of the archive but the sheet, by its name.
pub fn around_sheet(sheet_name: &str, styles: &Styles) -> [(&'static str, String); 5] {
    let relation_types = format!("{SCHEMAS}/officeDocument/2006/relationships");
    let relations = |targets: &[(&str, &str)]| {
        let relation = |(id, (kind, target)): (u32, &(&str, &str))| {
            format!(r#"<Relationship Id="rId{id}" Type="{relation_types}/{kind}" Target="{target}"/>"#)
        };
        let all: String = (1..).zip(targets).map(relation).collect();
        format!(r#"<Relationships xmlns="{SCHEMAS}/package/2006/relationships">{all}</Relationships>"#)
    };
    let content = |part: &str, kind: &str| {
        let kind = format!("application/vnd.openxmlformats-officedocument.spreadsheetml.{kind}+xml");
        format!(r#"<Override PartName="/{part}" ContentType="{kind}"/>"#)
    };
    let types = [
        &format!(r#"<Types xmlns="{SCHEMAS}/package/2006/content-types">"#),
        r#"<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>"#,
        r#"<Default Extension="xml" ContentType="application/xml"/>"#,
        &content("xl/workbook.xml", "sheet.main"),
        &content("xl/styles.xml", "styles"),
        &content(SHEET, "worksheet"),
        "</Types>",
    ];
    let workbook = [
        format!(r#"<workbook xmlns="{SCHEMAS}/spreadsheetml/2006/main" xmlns:r="{relation_types}">"#),
        r#"<bookViews><workbookView/></bookViews>"#.into(),
        format!(
            r#"<sheets><sheet name="{}" sheetId="1" r:id="rId1"/></sheets></workbook>"#,
            quick_xml::escape::escape(sheet_name)
        ),
    ];
    let parts = [
        ("[Content_Types].xml", types.concat()),
        ("_rels/.rels", relations(&[("officeDocument", "xl/workbook.xml")])),
        ("xl/workbook.xml", workbook.concat()),
        ("xl/_rels/workbook.xml.rels", relations(&[("worksheet", "worksheets/sheet1.xml"), ("styles", "styles.xml")])),
        ("xl/styles.xml", styles.xml()),
    ];
    parts.map(|(name, xml)| (name, format!("{PROLOG}{xml}")))
}

/// All that precedes the rows. `None` if a name is longer than a cell holds.
pub fn sheet_start(columns: &[Column], header: bool) -> Option<Vec<u8>> {
    let mut xml = format!(r#"{PROLOG}<worksheet xmlns="{SCHEMAS}/spreadsheetml/2006/main">"#);
    if header {
        xml += r#"<sheetViews><sheetView workbookViewId="0">"#;
        xml += r#"<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>"#;
    }
    xml += "<cols>";
    for (number, column) in (1..).zip(columns) {
        // A number or date that is wider than its column shows as `####`.
        let values = match column.ty {
            Type::BigInt | Type::Decimal { .. } | Type::Text | Type::Timestamp | Type::TimestampTz => 18,
            _ => 11,
        };
        let width = column.name.chars().count().clamp(values, 40) + 2;
        xml += &format!(r#"<col min="{number}" max="{number}" width="{width}" customWidth="1"/>"#);
    }
    let mut xml = (xml + "</cols><sheetData>").into_bytes();
    if header {
        let style = format!(r#" s="{HEADER_STYLE}""#);
        xml.extend_from_slice(b"<row>");
        columns.iter().try_for_each(|column| cells::text(&column.name, &style, &mut xml)).ok()?;
        xml.extend_from_slice(b"</row>");
    }
    Some(xml)
}
