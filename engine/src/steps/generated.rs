//! The sources `rows` and `dates`.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Date32Array, Int64Array, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{ArrowPrimitiveType, Date32Type, Int64Type};
use chrono::{Datelike, Months, NaiveDate};
use thalweg_connectors::share::{Divisible, Share};
use thalweg_connectors::{Block, Error, Request, Size, Source, Unit, Units, types};
use thalweg_dsl::flow::{DatesSource, Period, RowsSource, Stride};
use thalweg_dsl::{Code, Column, Diagnostic, Name, Text, Type};

use super::query::count;
use crate::compile::{Checked, Compiler, Opened, Purpose, both};
use crate::expression::convert::common_type;
use crate::plan::order::{BATCH_ROWS, UNIT_ROWS, pieces};

/// One column, whose values follow from their positions.
#[derive(Debug, Clone)]
struct Generated {
    column: [Column; 1],
    series: Series,
    count: usize,
}

#[derive(Debug, Clone, Copy)]
enum Series {
    Numbers { first: i64 },
    Days { first: i32, apart: i32 },
    Months { first: NaiveDate, apart: u32 },
}

pub fn rows(compiler: &Compiler, source: &RowsSource) -> Checked<Opened> {
    let first = source.first.as_ref().map(|first| value::<Int64Type>(compiler, first, &Type::BigInt)).transpose();
    let (count, first) = both(count(compiler, &source.rows), first)?;
    let first = first.flatten().unwrap_or_default();
    if first.checked_add(count as i64 - 1).is_none() && count > 0 {
        return Err(
            Diagnostic::error(Code::BadValue, &source.rows.span, "the last number would not fit a bigint").into()
        );
    }
    Ok(Generated { column: column(&source.column, "n", Type::BigInt), series: Series::Numbers { first }, count }
        .open(compiler))
}

pub fn dates(compiler: &Compiler, source: &DatesSource) -> Checked<Opened> {
    let Period { from, to, every } = &source.dates;
    let day = |text| value::<Date32Type>(compiler, text, &Type::Date).map(Option::unwrap_or_default);
    let (first, last) = both(day(from), day(to))?;
    // With a variable, a period that has not begun is no mistake.
    if last < first && ![from, to].iter().any(|end| end.value.starts_with('$')) {
        return Err(Diagnostic::error(Code::BadValue, &to.span, "the period ends before it begins").into());
    }
    let by_days = |apart| (Series::Days { first, apart }, (last - first).div_euclid(apart) + 1);
    let by_months = |apart: u32| {
        let [first, last] = [first, last].map(|day| NaiveDate::from_epoch_days(day).unwrap_or_default());
        let months = (last.year() - first.year()) * 12 + last.month() as i32 - first.month() as i32;
        let falls_short = first.day().min(last.num_days_in_month().into()) > last.day();
        (Series::Months { first, apart }, (months - i32::from(falls_short)).div_euclid(apart as i32) + 1)
    };
    let (series, count) = match every {
        Stride::Day => by_days(1),
        Stride::Week => by_days(7),
        Stride::Month => by_months(1),
        Stride::Quarter => by_months(3),
        Stride::Year => by_months(12),
    };
    Ok(Generated { column: column(&source.column, "day", Type::Date), series, count: count.try_into().unwrap_or(0) }
        .open(compiler))
}

fn column(name: &Option<Name>, default: &str, ty: Type) -> [Column; 1] {
    [Column::new(name.as_ref().map_or(default, |name| name), ty)]
}

/// `None` in a check, for a variable that the run will set.
fn value<T: ArrowPrimitiveType>(compiler: &Compiler, text: &Text, ty: &Type) -> Checked<Option<T::Native>> {
    let given = compiler.value_or_variable(text, ty)?;
    let converted = common_type(&given.ty, ty).map(|_| given.convert(ty));
    let known = converted.and_then(|value| value.as_constant()?.as_primitive::<T>().iter().next());
    known.filter(|known| known.is_some() || compiler.purpose == Purpose::Check).ok_or_else(|| {
        Diagnostic::error(Code::TypeMismatch, &text.span, format!("this must be a value of type {ty}")).into()
    })
}

impl Generated {
    fn open(self, compiler: &Compiler) -> Opened {
        let shown = format!("{} generated rows", self.count);
        Opened::new(compiler.step, shown, Arc::new(self))
    }
}

impl Series {
    fn at(self, positions: Range<usize>) -> ArrayRef {
        match self {
            Self::Numbers { first } => Arc::new(Int64Array::from_iter_values(positions.map(|at| first + at as i64))),
            Self::Days { first, apart } => {
                Arc::new(Date32Array::from_iter_values(positions.map(|at| first + at as i32 * apart)))
            }
            Self::Months { first, apart } => {
                let later = |at| first.checked_add_months(Months::new(at as u32 * apart));
                Arc::new(positions.map(|at| later(at).map(Date32Type::from_naive_date)).collect::<Date32Array>())
            }
        }
    }
}

impl Source for Generated {
    fn columns(&self) -> &[Column] {
        &self.column
    }

    fn size(&self) -> Size {
        Size { rows: Some(self.count as u64), bytes: None }
    }

    fn divisible(&self) -> Option<&dyn Divisible> {
        Some(self)
    }

    fn read(&self, request: &Request) -> thalweg_connectors::Result<Units> {
        self.read_share(request, &Share { positions: 0..self.extent(), ..Share::default() })
    }
}

impl Divisible for Generated {
    fn identity(&self) -> String {
        format!("{self:?}")
    }

    fn extent(&self) -> u64 {
        self.count as u64
    }

    fn read_share(&self, request: &Request, share: &Share) -> thalweg_connectors::Result<Units> {
        let (schema, series) = (types::schema(request.columns.iter().map(|at| &self.column[*at])), self.series);
        let block = move |positions: Range<usize>| {
            let options = RecordBatchOptions::new().with_row_count(Some(positions.len()));
            let columns = schema.fields().iter().map(|_| series.at(positions.clone())).collect();
            let batch = RecordBatch::try_new_with_options(schema.clone(), columns, &options);
            batch.map(Block::from).map_err(|cause| Error::Failed {
                action: "generate",
                object: "rows".into(),
                cause: cause.to_string(),
            })
        };
        let unit = move |positions| Ok(Box::new(pieces(positions, BATCH_ROWS).map(block.clone())) as Unit);
        Ok(Box::new(
            pieces(share.positions.start as usize..self.count.min(share.positions.end as usize), UNIT_ROWS).map(unit),
        ))
    }
}
