//! Times the readers and writers of file formats on one thread.
//!
//!     cargo bench --bench formats                        every made-up table in every format
//!     cargo bench --bench formats -- orders csv          those whose lines have all these words
//!     cargo bench --bench formats -- FILE [COLUMN...]    reads a file of your own, with inferred types

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::time::Instant;

use arrow::array::RecordBatch;
use thalweg_connectors::Request;
use thalweg_connectors::format::{self, Input, Layout, Origin, Output, Scan, Writer};
use thalweg_dsl::{Column, Format, FormatType, Type};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const TABLE_BYTES: usize = 64 << 20;
const RUNS: usize = 5;

/// A column's type, its width in a fixed file, and its value for a random number.
type Made = (&'static str, u32, fn(u64) -> String);

const KEY: Made = ("bigint", 8, |n| (n % 6_000_000).to_string());
const COUNT: Made = ("int", 2, |n| (n % 50).to_string());
const AMOUNT: Made = ("decimal(15,2)", 9, |n| format!("{}.{:02}", n % 100_000, n / 7 % 100));
const DAY: Made = ("date", 10, |n| format!("{}-{:02}-{:02}", 1992 + n % 7, 1 + n / 7 % 12, 1 + n / 99 % 28));
const CODE: Made = ("text", 17, |n| ["A", "RAIL", "TRUCK", "DELIVER IN PERSON"][n as usize % 4].into());
const NOTE: Made = ("text", 48, |n| words(n, &["final ", "deposits ", "sleep ", "above ", "the ", "slyly, "], 5));
const DOUBLE: Made = ("double", 24, |n| (n as f64 / 7e9).to_string());
const MOMENT: Made = ("timestamp", 26, |n| format!("{} 12:{:02}:07.{:06}", DAY.2(n), n % 60, n % 999_983));
const PROSE: Made = ("text", 400, |n| words(n, &["東京 ", "größer, ", "\"so\" ", "naïve ", "данные ", "and "], 50));
const RARE: Made = ("int", 2, |n| if n % 20 == 0 { COUNT.2(n / 20) } else { String::new() });

fn words(mut n: u64, words: &[&str], most: u64) -> String {
    let picked: String = (0..=n % most).map(|_| words[random(&mut n) as usize % words.len()]).collect();
    format!("\"{}\"", picked.replace('"', "\"\""))
}

fn random(state: &mut u64) -> u64 {
    *state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
    *state >> 24
}

fn tables() -> [(&'static str, Vec<Made>); 5] {
    [
        ("orders", vec![KEY, KEY, COUNT, AMOUNT, AMOUNT, CODE, DAY, DAY, CODE, NOTE]),
        ("sensors", vec![KEY, MOMENT, DOUBLE, DOUBLE, DOUBLE]),
        ("prose", vec![KEY, PROSE]),
        ("wide", [KEY, AMOUNT, CODE].repeat(100)),
        ("sparse", [vec![KEY], vec![RARE; 50]].concat()),
    ]
}

fn csv(made: &[Made], columns: &[Column]) -> Result<String> {
    let (mut text, mut state) = (columns.iter().map(|column| &*column.name).collect::<Vec<_>>().join(",") + "\n", 1);
    while text.len() < TABLE_BYTES {
        writeln!(text, "{}", made.iter().map(|(.., value)| value(random(&mut state))).collect::<Vec<_>>().join(","))?;
    }
    Ok(text)
}

/// The table as SAP GUI would list it, given its rows at fixed widths below a header.
fn barred(fixed: &str, widths: &[u32]) -> String {
    let mut list = String::new();
    for mut line in fixed.lines().map(str::chars) {
        widths.iter().for_each(|width| list.extend(['|'].into_iter().chain(line.by_ref().take(*width as usize))));
        list.push_str("|\n");
    }
    list
}

fn read(
    kind: FormatType,
    format: &Format,
    path: &Path,
    columns: &[Column],
    origin: Origin,
    mut take: impl FnMut(RecordBatch),
) -> Result<()> {
    let input = Input::local(path)?;
    let request = Request { columns: (0..columns.len()).collect(), hints: Vec::new() };
    let scan = Scan::new(columns.iter().map(|column| (column.clone(), origin)).collect(), false, request);
    for unit in format::reader(kind, format, input.name())?.read(&input, &scan)? {
        for block in unit? {
            let block = block?;
            block.refused.first().map_or(Ok(()), |refusal| Err(refusal.reason.clone()))?;
            take(block.batch);
        }
    }
    Ok(())
}

fn inferred(kind: FormatType, format: &Format, path: &Path) -> Result<Vec<Column>> {
    let input = Input::local(path)?;
    let found = format::reader(kind, format, input.name())?.describe(&input, &[], true)?.columns;
    Ok(found.into_iter().map(|(name, ty)| Column::new(name, ty.unwrap_or(Type::Text))).collect())
}

fn write_binary(kind: FormatType, layout: &Layout, batches: &[RecordBatch], out: Output) -> Result<()> {
    let Writer::Binary(writer) = format::writer(kind, layout)? else { return Err("not a binary format".into()) };
    let load = writer.begin(out, None)?;
    let mut encoder = load.encoder()?;
    // Four units, each from as much text as in a flow.
    for unit in batches.chunks(batches.len().div_ceil(4)) {
        for batch in unit {
            encoder.write(batch)?.first().map_or(Ok(()), |refusal| Err(refusal.reason.clone()))?;
        }
        encoder.finish()?()?;
    }
    Ok(load.commit()?)
}

/// Hands `take` the text of a file piece by piece.
fn write(kind: FormatType, layout: &Layout, batches: &[RecordBatch], mut take: impl FnMut(&[u8])) -> Result<()> {
    let Writer::Text(writer) = format::writer(kind, layout)? else { return Err("not a text format".into()) };
    let (mut encoder, mut out) = (writer.encoder(), writer.header());
    for batch in batches {
        encoder.encode(batch, &mut out)?.first().map_or(Ok(()), |refusal| Err(refusal.reason.clone()))?;
        take(&out);
        out.clear();
        out.extend(writer.separator().bytes());
    }
    take(&writer.footer());
    Ok(())
}

fn time(name: &str, bytes: usize, mut job: impl FnMut() -> Result<()>) -> Result<()> {
    let mut best = f64::MAX;
    for _ in 0..RUNS {
        let start = Instant::now();
        job()?;
        best = best.min(start.elapsed().as_secs_f64());
    }
    println!("{name:<32}{:>6} MB{:>8.1} ms{:>7.0} MB/s", bytes / 1_000_000, best * 1e3, bytes as f64 / best / 1e6);
    Ok(())
}

fn own_file(path: &Path, names: &[String]) -> Result<()> {
    let (input, format) = (Input::local(path)?, Format::default());
    let kind = format::by_extension(input.extension()).ok_or("unknown extension")?;
    let mut columns = inferred(kind, &format, path)?;
    columns.retain(|column| names.is_empty() || names.contains(&column.name));
    time("read", input.size().unwrap_or(0) as usize, || read(kind, &format, path, &columns, Origin::Declared, drop))
}

fn table(name: &str, made: &[Made], path: &Path, wanted: &dyn Fn(&str) -> bool) -> Result<()> {
    let column = |(index, (ty, ..)): (usize, &Made)| Ok(Column::new(format!("c{index}"), ty.parse().map_err(|_| *ty)?));
    let columns = made.iter().enumerate().map(column).collect::<Result<Vec<_>>>()?;
    let mut batches = Vec::new();
    std::fs::write(path, csv(made, &columns)?)?;
    read(FormatType::Csv, &Format::default(), path, &columns, Origin::Declared, |batch| batches.push(batch))?;

    for kind in [FormatType::Parquet, FormatType::Arrow, FormatType::Xlsx] {
        let (writing, reading) = (format!("{name} {kind} write"), format!("{name} {kind} read"));
        if !wanted(&writing) && !wanted(&reading) {
            continue;
        }
        let (format, extension) = (Format::default(), kind.to_string());
        let layout = Layout { file: "out".into(), extension, format, columns: columns.clone() };
        write_binary(kind, &layout, &batches, Box::new(std::fs::File::create(path)?))?;
        let bytes = path.metadata()?.len() as usize;
        if wanted(&writing) {
            time(&writing, bytes, || write_binary(kind, &layout, &batches, Box::new(std::io::sink())))?;
        }
        if wanted(&reading) {
            time(&reading, bytes, || read(kind, &layout.format, path, &columns, Origin::Declared, drop))?;
        }
    }

    let widths: Vec<u32> = made.iter().map(|(_, width, _)| *width.max(&4)).collect();
    for kind in [FormatType::Csv, FormatType::Jsonl, FormatType::Json, FormatType::Fixed] {
        let is_fixed = kind == FormatType::Fixed;
        let format = if is_fixed {
            Format { widths: widths.clone(), header: Some(true), ..Format::default() }
        } else {
            Format::default()
        };
        let layout =
            Layout { file: "out".into(), extension: String::new(), format: format.clone(), columns: columns.clone() };
        let mut text = Vec::new();
        write(kind, &layout, &batches, |piece| text.extend_from_slice(piece))?;
        let text = String::from_utf8(text)?;
        if wanted(&format!("{name} {kind} write")) {
            time(&format!("{name} {kind} write"), text.len(), || write(kind, &layout, &batches, |_| ()))?;
        }
        let time_read = |kind, how: &str, text: &dyn Fn() -> String, format: &Format, origin| {
            let name = format!("{name} {kind} read{how}");
            if !wanted(&name) {
                return Ok(());
            }
            let text = text();
            std::fs::write(path, &text)?;
            let columns = if origin == Origin::Inferred { inferred(kind, format, path)? } else { columns.clone() };
            time(&name, text.len(), || read(kind, format, path, &columns, origin, drop))
        };
        time_read(kind, "", &|| text.clone(), &format, Origin::Declared)?;
        if kind == FormatType::Csv {
            time_read(
                kind,
                ", messy",
                &|| format!("Title\r\n\r\n{}", text.replace('\n', ",\r\n")),
                &format,
                Origin::Declared,
            )?;
            if name != "sensors" {
                time_read(kind, ", inferred", &|| text.clone(), &format, Origin::Inferred)?;
            }
        } else if is_fixed {
            time_read(FormatType::SapList, "", &|| barred(&text, &widths), &Format::default(), Origin::Declared)?;
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with("--")).collect();
    if let Some((path, names)) = words.split_first().filter(|(path, _)| Path::new(path).is_file()) {
        return own_file(Path::new(path), names);
    }
    let (file, tables) = (tempfile::NamedTempFile::new()?, tables());
    let is_named = |name: &str| words.iter().any(|word| word == name);
    for (name, made) in
        tables.iter().filter(|(name, _)| is_named(name) || !tables.iter().any(|(name, _)| is_named(name)))
    {
        table(name, made, file.path(), &|line| {
            words.iter().all(|word| line.split([' ', ',']).any(|part| part == word))
        })?;
    }
    Ok(())
}
