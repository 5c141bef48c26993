//! The figures that the log keeps of each file, by which readers pass files over.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray, TimestampMicrosecondArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, TimestampMicrosecondType};
use chrono::DateTime;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use thalweg_dsl::{Column, Type};

use crate::format::Summary;
use crate::value::text_at;
use crate::{Hint, types};

/// As with other writers, only so many columns get figures, which keeps the log small.
const COLUMNS: usize = 32;
const LONGEST_BOUND: usize = 128;
/// Some writers pass decimals through a double, which keeps so many digits.
const EXACT_DIGITS: u8 = 15;

type ByColumn = BTreeMap<String, Box<RawValue>>;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Statistics {
    pub num_records: Option<u64>,
    min_values: ByColumn,
    max_values: ByColumn,
    null_count: ByColumn,
}

impl Statistics {
    /// Figures that cannot be read are as good as none.
    pub fn parse(json: Option<&str>) -> Self {
        json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }

    pub fn of(summary: &Summary) -> Self {
        let mut all = Self { num_records: Some(summary.rows), ..Self::default() };
        for column in summary.columns.iter().take(COLUMNS) {
            let named = |value| (column.name.clone(), value);
            all.null_count.extend(column.nulls.and_then(|nulls| to_raw_value(&nulls).ok()).map(named));
            if let Some((min, max)) = column.bounds.as_ref().and_then(|(min, max)| json(min).zip(json(max))) {
                all.min_values.extend([named(min)]);
                all.max_values.extend([named(max)]);
            }
        }
        all
    }

    /// Whether the hint, which is about this column, wants none of the file's rows.
    pub fn rule_out(&self, column: &Column, hint: &Hint) -> bool {
        let nulls = self.null_count.get(&column.name).and_then(|nulls| nulls.get().parse::<u64>().ok());
        if hint.nulls && nulls != Some(0) {
            return false;
        }
        nulls.is_some() && nulls == self.num_records
            || self.bounds(column).is_some_and(|(min, max)| hint.excludes(&min, &max))
    }

    /// Values that enclose the column's, however the writer has shortened them.
    fn bounds(&self, column: &Column) -> Option<(ArrayRef, ArrayRef)> {
        let text = |values: &ByColumn| {
            let json = values.get(&column.name)?.get();
            if column.ty.is_number() { Some(json.to_owned()) } else { serde_json::from_str(json).ok() }
        };
        let (min, max): (String, String) = (text(&self.min_values)?, text(&self.max_values)?);
        let value = |text: &str| parse(text, &column.ty);
        let max = match &column.ty {
            Type::SmallInt | Type::Int | Type::BigInt | Type::Date => value(&max)?,
            Type::Decimal { precision, .. } if *precision <= EXACT_DIGITS => value(&max)?,
            // Text may be cut to a prefix, and time to milliseconds.
            Type::Text | Type::Varchar(_) => value(&format!("{max}{}", char::MAX))?,
            Type::Timestamp | Type::TimestampTz => {
                let max = value(&max)?;
                let later = max.as_primitive_opt::<TimestampMicrosecondType>()?.unary(|at| at.saturating_add(999));
                Arc::new(TimestampMicrosecondArray::with_data_type(later, max.data_type().clone()))
            }
            _ => return None,
        };
        Some((value(&min)?, max))
    }
}

/// One value as the log spells it.
pub fn parse(text: &str, ty: &Type) -> Option<ArrayRef> {
    cast(&StringViewArray::from_iter_values([text]), &types::to_arrow(ty)).ok().filter(|value| value.is_valid(0))
}

/// One timestamp in chrono's notation.
pub fn timestamp(value: &ArrayRef, pattern: &str) -> Option<String> {
    let micros = value.as_primitive_opt::<TimestampMicrosecondType>()?.value(0);
    Some(DateTime::from_timestamp_micros(micros)?.format(pattern).to_string())
}

fn json(value: &ArrayRef) -> Option<Box<RawValue>> {
    let text = match value.data_type() {
        DataType::Timestamp(_, None) => timestamp(value, "%FT%T%.6f")?,
        DataType::Timestamp(_, Some(_)) => timestamp(value, "%FT%T%.6fZ")?,
        DataType::Date32 | DataType::Utf8View => text_at(value, 0).filter(|text| text.len() <= LONGEST_BOUND)?,
        ty if ty.is_numeric() || *ty == DataType::Boolean => return RawValue::from_string(text_at(value, 0)?).ok(),
        _ => return None,
    };
    to_raw_value(&text).ok()
}

#[cfg(test)]
mod tests {
    use std::ops::Bound::{Included, Unbounded};

    use super::*;

    fn rules_out_from(max: &str, ty: &str, low: &str) -> bool {
        let json = format!(r#"{{"numRecords": 2, "minValues": {{"a": {max}}}, "maxValues": {{"a": {max}}}}}"#);
        let column = Column::parse("a", ty).unwrap();
        let hint = Hint { column: 0, low: Included(parse(low, &column.ty).unwrap()), high: Unbounded, nulls: false };
        Statistics::parse(Some(&json)).rule_out(&column, &hint)
    }

    #[test]
    fn a_shortened_bound_rules_out_no_row_that_it_stands_for() {
        for (max, ty, kept, ruled_out) in [
            ("9007199254740993", "bigint", "9007199254740993", Some("9007199254740994")),
            (r#""abc""#, "text", "abczzz", Some("abd")),
            (
                r#""2024-01-01T10:00:00.123Z""#,
                "timestamptz",
                "2024-01-01 10:00:00.123999",
                Some("2024-01-01 10:00:00.124"),
            ),
            ("1.1", "decimal(15,2)", "1.10", Some("1.11")),
            ("1e17", "decimal(20,2)", "100000000000000000.01", None),
            ("1.0", "double", "NaN", None),
        ] {
            assert!(!rules_out_from(max, ty, kept), "{ty}");
            assert!(ruled_out.is_none_or(|low| rules_out_from(max, ty, low)), "{ty}");
        }
    }
}
