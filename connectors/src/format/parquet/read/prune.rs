//! Tells from a row group's statistics that a hint wants none of its rows.

use arrow::array::ArrayRef;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::{ColumnOrder, SortOrder, Type as Physical};
use parquet::file::metadata::RowGroupMetaData;
use thalweg_dsl::Type;

use super::Footer;
use super::column::Decoder;
use crate::format::Field;
use crate::source::compare;
use crate::types;
use crate::value::{self, Rounding};

pub fn rules_out(field: &Field, decoder: &Decoder, footer: &Footer, group: &RowGroupMetaData) -> bool {
    if field.hints.is_empty() || decoder.restored_type.is_nested() {
        return false;
    }
    let Some(stored) = types::from_arrow(&decoder.restored_type) else { return false };
    if !keeps_order(&stored, &field.column.ty) {
        return false;
    }
    let chunk = group.column(decoder.leaves.start);
    let nulls = chunk.statistics().and_then(|statistics| statistics.null_count_opt());
    let has_nulls = chunk.column_descr().max_def_level() > 0 && nulls != Some(0);
    let bounds = bounds(decoder, &field.column.ty, footer, group);
    field.hints.iter().filter(|hint| !(hint.nulls && has_nulls)).any(|hint| {
        nulls == Some(group.num_rows() as u64) || bounds.as_ref().is_some_and(|(min, max)| hint.excludes(min, max))
    })
}

/// Whether conversion leaves values in their order, and NULLs as they are.
fn keeps_order(stored: &Type, wanted: &Type) -> bool {
    let exact_numbers = stored.digits().is_some() && wanted.digits().is_some();
    exact_numbers
        || stored == wanted
        || matches!((stored, wanted), (Type::Text, Type::Varchar(_)) | (Type::Date, Type::Dats))
}

/// Values of the wanted type that enclose the chunk's, if its statistics can be trusted.
pub fn bounds(
    decoder: &Decoder,
    wanted: &Type,
    footer: &Footer,
    group: &RowGroupMetaData,
) -> Option<(ArrayRef, ArrayRef)> {
    let (leaf, file) = (decoder.leaves.start, footer.metadata.file_metadata());
    let chunk = group.column(leaf);
    let (is_old, order) = (chunk.statistics()?.is_min_max_deprecated(), chunk.column_descr().sort_order());
    let trusted = match chunk.column_type() {
        // The old fields were always compared with a sign.
        Physical::INT32 | Physical::INT64 => !is_old || order == SortOrder::SIGNED,
        Physical::BOOLEAN | Physical::BYTE_ARRAY => !is_old && order == SortOrder::UNSIGNED,
        // The bounds of floats say nothing of NaN, and several writers have misordered the other types.
        _ => false,
    };
    if !trusted || file.column_order(leaf) == ColumnOrder::UNKNOWN {
        return None;
    }
    let converter = StatisticsConverter::from_column_index(leaf, &decoder.field, file.schema_descr()).ok()?;
    let wanted = if wanted.is_text() { &Type::Text } else { wanted };
    let convert = |bound| {
        let bound = value::convert(&decoder.restore(bound).ok()?, wanted, Rounding::Refuse).values;
        (bound.null_count() == 0).then_some(bound)
    };
    let (min, max) =
        (convert(converter.row_group_mins([group]).ok()?)?, convert(converter.row_group_maxes([group]).ok()?)?);
    compare(&min, &max)?.is_le().then_some((min, max))
}
