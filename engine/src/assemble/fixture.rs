//! A test's rows, as files for the real readers.

use std::path::{Path, PathBuf};

use thalweg_connectors::file::{FileSource, SourceSettings};
use thalweg_connectors::format::by_extension;
use thalweg_connectors::value::text_at;
use thalweg_connectors::{Request, Source};
use thalweg_dsl::flow::{self as syntax, Rest, Schema};
use thalweg_dsl::{Column, Format, FormatType, Name, Spanned, Text, Type, same_name};

use crate::compile::{Checked, Compiler};
use crate::expression::Expression;
use crate::flow::Fixture;
use crate::plan::{Relation, Slot};
use crate::{Error, Result};

fn csv() -> Format {
    Format { kind: Some(FormatType::Csv), delimiter: Some(','), header: Some(true), ..Format::default() }
}

type Row = Vec<Option<String>>;

/// A CSV file's header and rows, as text.
pub fn read(path: &Path) -> Result<(Vec<String>, Vec<Row>)> {
    let source = FileSource::open(SourceSettings {
        root: PathBuf::new(),
        location: path.display().to_string(),
        format: csv(),
        columns: Vec::new(),
        rest: Rest::As(Type::Text),
        skip: Vec::new(),
        widened: Vec::new(),
        file_column: None,
        line_column: None,
        pipes: Default::default(),
    })?;
    let names: Vec<String> = source.columns().iter().map(|column| column.name.clone()).collect();
    let mut rows = Vec::new();
    for unit in source.read(&Request { columns: (0..names.len()).collect(), ..Request::default() })? {
        for block in unit? {
            let block = block?;
            if let Some(refusal) = block.refused.first() {
                let what = format!("cannot read the row `{}`", refusal.value.as_deref().unwrap_or_default());
                return Err(Error::Failed { what, cause: refusal.reason.clone() });
            }
            let cells = |row| block.batch.columns().iter().map(|column| text_at(column, row)).collect();
            rows.extend((0..block.batch.num_rows()).map(cells));
        }
    }
    Ok((names, rows))
}

impl Fixture {
    pub fn open(&self, compiler: &mut Compiler, name: &Name, source: &syntax::Source) -> Checked<Relation> {
        let file = Text { value: self.path.display().to_string(), span: self.source.span.clone() };
        let syntax::Source::File(files) = source else { return self.as_table(compiler, name, source, file) };
        let mut format = files.format.clone();
        let own = format.kind.or_else(|| files.file.value.to_lowercase().rsplit('.').find_map(by_extension));
        if self.inline {
            let is_text = !matches!(own, None | Some(FormatType::Parquet | FormatType::Arrow | FormatType::Xlsx));
            format = if is_text { Format { kind: own, encoding: None, ..format } } else { csv() };
        }
        super::open_source(
            compiler,
            name,
            Some(&syntax::Source::File(syntax::FileSource { file, format, ..files.clone() })),
        )
    }

    /// For a source that is no file: CSV with any of its columns, in their types. The others are NULL.
    fn as_table(&self, compiler: &mut Compiler, name: &Name, source: &syntax::Source, file: Text) -> Checked<Relation> {
        let (step, opened) = (compiler.step, compiler.sources.len());
        let real = compiler.offline(|compiler| super::open_source(compiler, name, Some(source)));
        compiler.sources.truncate(opened);
        compiler.steps.truncate(step.0 + 1);
        compiler.steps[step.0].inputs.clear();
        let real = real?;

        let span = &self.source.span;
        let header = read(&self.path)
            .map_err(|cause| {
                thalweg_dsl::Diagnostic::error(thalweg_dsl::Code::UnreadableSource, span, cause.to_string())
            })?
            .0;
        let typed = |name: &String| {
            let slot = real.column(&Spanned { value: name.clone(), span: span.clone() })?;
            Ok(Spanned { value: Column::new(slot.name(), slot.ty().clone()), span: span.clone() })
        };
        let schema = Schema { columns: crate::compile::all(header.iter().map(typed))?, rest: Rest::Skip };
        let files = syntax::FileSource {
            file,
            format: csv(),
            schema,
            rename: Vec::new(),
            file_column: None,
            line_column: None,
            empty: Default::default(),
            changes: None,
        };
        let given = super::open_source(compiler, name, Some(&syntax::Source::File(files)))?;
        let mut missing = Vec::new();
        let find = |wanted: &Slot| match given.slots().find(|slot| same_name(slot.name(), wanted.name())) {
            Some(slot) => slot.clone(),
            None => {
                missing.push((wanted.clone(), Expression::null(wanted.ty())));
                wanted.clone()
            }
        };
        let slots: Vec<Slot> = real.slots().map(find).collect();
        Ok(Relation::new(given.plan.compute(step, missing), slots))
    }
}
