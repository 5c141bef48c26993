//! Text of fixed widths. The first byte picks the options.

use thalweg_dsl::{Format, FormatType};

use crate::table::Source;

pub fn run(data: &[u8]) {
    let [choice, file @ ..] = data else { return };
    let (widths, header, declared): (&[u32], _, _) = match choice % 8 {
        0 => (&[4, 10, 12], Some(true), ""),
        1 => (&[1, 9, 3], Some(false), "a; b; c"),
        2 => (&[4, 10, 12], None, "a int; b date; c decimal(9,2)"),
        3 => (&[4, 8, 6], None, "a numc(4); b dats; c tims"),
        4 => (&[32], Some(false), ""),
        5 => (&[26, 12, 5], None, "a timestamp; b double; c boolean"),
        6 => (&[15, 20, 8], None, "a time; b interval; c binary"),
        _ => (&[2, 2, 2, 2], None, ""),
    };
    let format = Format { widths: widths.into(), header, ..Format::default() };
    let source = Source::new(FormatType::Fixed, format, declared);
    let Some(table) = source.read(file) else { return };
    for (line, values) in table.beside(file) {
        let mut characters = line.chars();
        for ((width, column), value) in widths.iter().zip(&table.columns).zip(values) {
            let cell: String = characters.by_ref().take(*width as usize).collect();
            if column.ty == thalweg_dsl::Type::Text && header.is_some() {
                assert_eq!(value.as_deref().unwrap_or_default(), cell.trim_end_matches(' '));
            }
        }
        assert_eq!(characters.as_str().trim(), "", "the end of a line is lost");
    }
    source.write_and_read(&table);
}
