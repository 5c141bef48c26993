//! Users' tests of their flows. They run the real plan on the real readers, and write to no target.

mod difference;

use std::path::{Path, PathBuf};

use thalweg_dsl::test::{Case, Rows, parse_test};
use thalweg_dsl::{Code, Column, Diagnostic, Name, Severity, Text, Type, same_name};

pub use difference::{Difference, Verdict};

use crate::assemble::fixture;
use crate::execute::Sample;
use crate::flow::Fixture;
use crate::project::read_document;
use crate::typing::typed_constant;
use crate::{Error, Flow, Options, Project, RefusedRow, Result};
use difference::Row;

const REJECT_COLUMNS: [&str; 4] = ["step", "column", "value", "reason"];

#[derive(Debug, Clone)]
pub struct Test {
    syntax: thalweg_dsl::test::Test,
    flow: Flow,
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct CaseResult {
    pub name: String,
    /// `file:line:column`
    pub place: String,
    /// Empty if it passed.
    pub faults: Vec<CaseFault>,
}

#[derive(Debug, Clone)]
pub enum CaseFault {
    Rows(Difference),
    /// The flow failed, and not with the expected words.
    Failed {
        error: Error,
        expected: Option<String>,
    },
    Succeeded {
        expected: String,
    },
}

impl Test {
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let project = Project::find(path.parent().unwrap_or(path))?;
        let (syntax, diagnostics) = parse_test(read_document(path)?, &project.settings);
        let sound = diagnostics.iter().all(|diagnostic| diagnostic.severity == Severity::Warning);
        let syntax = syntax.filter(|_| sound).ok_or(Error::Mistakes(diagnostics))?;
        let document = read_document(&project.root.join(&syntax.flow.value))
            .map_err(|cause| Diagnostic::error(Code::BadValue, &syntax.flow.span, cause.to_string()))?;
        let flow = Flow::new(document, project);
        Ok(Self { syntax, flow: flow.project.callers_variables(&flow) })
    }

    pub async fn run(&self, options: &Options) -> Result<Vec<CaseResult>> {
        let mut results = Vec::new();
        for case in &self.syntax.cases {
            let faults = match (self.try_case(case, options).await, &case.error) {
                (Err(Error::Cancelled), _) => return Err(Error::Cancelled),
                (Err(error), Some(words)) if is_expected(&error, words) => Vec::new(),
                (Err(error), words) => {
                    vec![CaseFault::Failed { error, expected: words.as_ref().map(|words| words.value.clone()) }]
                }
                (Ok(_), Some(words)) => vec![CaseFault::Succeeded { expected: words.value.clone() }],
                (Ok(differences), None) => differences.into_iter().map(CaseFault::Rows).collect(),
            };
            results.push(CaseResult { name: case.name.value.clone(), place: case.name.span.to_string(), faults });
        }
        Ok(results)
    }

    async fn try_case(&self, case: &Case, options: &Options) -> Result<Vec<Difference>> {
        let scratch =
            tempfile::tempdir().map_err(|cause| Error::io("make a folder in", &std::env::temp_dir(), cause))?;
        let root = std::path::absolute(Path::new(".").join(&self.flow.project.root)).unwrap_or_default();
        let place = |rows: &Rows, name: &str| file_of(rows, name, &root, scratch.path());
        let mut flow = self.flow.clone();
        for (number, (source, rows)) in case.sources.iter().enumerate() {
            let path = place(rows, &format!("{number} {}", source.value))?;
            flow.fixtures.push(Fixture { source: source.clone(), path, inline: rows.text.is_some() });
        }
        let set = case.variables.iter().map(|(name, value)| (name.value.clone(), value.value.clone()));
        let options = Options { variables: options.variables.iter().cloned().chain(set).collect(), ..options.clone() };

        let rejected = flow.sample(&options, None, Sample::Whole).await?.1;
        let mut differences = Vec::new();
        for (step, rows) in &case.expect {
            let (found, _) = flow.sample(&options, Some(step), Sample::Whole).await?;
            let (header, expected) = fixture::read(&place(rows, "expected")?)?;
            let positions = positions(&header, &found.columns, step)?;
            let respell = |row: Row| {
                row.into_iter().zip(&positions).map(|(cell, at)| respelled(cell, &found.columns[*at].ty)).collect()
            };
            let expected = expected.into_iter().map(respell).collect();
            let found = found.cells().iter().map(|row| positions.iter().map(|at| row[*at].clone()).collect()).collect();
            differences.extend(Difference::new(format!("`{}`", step.value), header, expected, found, case.ordered));
        }
        let expected = case.rejects.as_ref().map(|rows| fixture::read(&place(rows, "rejects")?)).transpose()?;
        differences.extend(compare_rejects(expected, &rejected, &case.name)?);
        Ok(differences)
    }
}

/// Only what a mistake says counts, not the lines that it quotes; and one in the test itself is never the flow's.
fn is_expected(error: &Error, words: &Text) -> bool {
    let Error::Mistakes(mistakes) = error else { return error.to_string().contains(&words.value) };
    let says = |mistake: &Diagnostic| {
        format!("{} {} {}", mistake.code, mistake.message, mistake.help.as_deref().unwrap_or_default())
            .contains(&words.value)
    };
    let errors = || mistakes.iter().filter(|mistake| mistake.severity == Severity::Error);
    // Given rows that do not fit their source are pointed at in the test, and are the flow's to refuse.
    let is_of_test =
        |mistake: &Diagnostic| mistake.span.document == words.span.document && mistake.code != Code::UnreadableSource;
    !errors().any(is_of_test) && errors().any(says)
}

fn positions(header: &[String], columns: &[Column], at: &Name) -> Result<Vec<usize>> {
    let position = |name: &String| {
        columns.iter().position(|column| same_name(&column.name, name)).ok_or_else(|| {
            let unknown = Diagnostic::error(
                Code::UnknownColumn,
                &at.span,
                format!("the expected column `{name}` does not exist"),
            );
            unknown.suggest(name, columns.iter().map(|column| &*column.name)).into()
        })
    };
    header.iter().map(position).collect()
}

/// So that `1.5` equals `1.50`. What is no value of the type stays as it is, and differs.
fn respelled(cell: Option<String>, ty: &Type) -> Option<String> {
    let cell = cell?;
    let span = Text::detached("", "").span;
    typed_constant(&cell, ty, &span).map_or(Some(cell), |value| value.spelling())
}

/// With nothing expected, there must be none. A reason need only hold the expected words.
fn compare_rejects(
    expected: Option<(Vec<String>, Vec<Row>)>,
    rejected: &[RefusedRow],
    case: &Name,
) -> Result<Option<Difference>> {
    let (header, expected) = expected.unwrap_or_else(|| (REJECT_COLUMNS.map(str::to_owned).into(), Vec::new()));
    let positions = positions(&header, &REJECT_COLUMNS.map(|name| Column::new(name, Type::Text)), case)?;
    let found = rejected.iter().map(|reject| {
        let cells = [Some(&reject.step), reject.column.as_ref(), reject.value.as_ref(), Some(&reject.reason)];
        let row: Row = positions.iter().map(|at| cells[*at].cloned()).collect();
        let agrees = |((wanted, cell), at): ((&Option<String>, &Option<String>), &usize)| {
            wanted == cell
                || REJECT_COLUMNS[*at] == "reason" && wanted.as_ref().is_some_and(|words| reject.reason.contains(words))
        };
        expected.iter().find(|wanted| wanted.iter().zip(&row).zip(&positions).all(agrees)).cloned().unwrap_or(row)
    });
    let found = found.collect();
    Ok(Difference::new("the rejects".to_owned(), header, expected, found, false))
}

/// The file that holds the rows. Those written in the test go into `scratch`.
fn file_of(rows: &Rows, name: &str, root: &Path, scratch: &Path) -> Result<PathBuf> {
    let Some(text) = &rows.text else { return Ok(root.join(rows.file.as_ref().map_or("", |file| &file.value))) };
    let path = scratch.join(name.replace(|c: char| !c.is_alphanumeric(), "_"));
    std::fs::write(&path, &text.value).map_err(|cause| Error::io("write", &path, cause))?;
    Ok(path)
}
