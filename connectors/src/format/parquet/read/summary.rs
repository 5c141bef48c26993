//! What a file's footer says of its rows as a whole.

use arrow::array::ArrayRef;

use super::column::Decoder;
use super::{Footer, prune};
use crate::format::Input;
use crate::source::compare;
use crate::{Result, types};

pub struct Summary {
    pub rows: u64,
    pub bytes: u64,
    /// Those that are not nested.
    pub columns: Vec<ColumnSummary>,
}

pub struct ColumnSummary {
    pub name: String,
    pub nulls: Option<u64>,
    /// Two values that enclose all others.
    pub bounds: Option<(ArrayRef, ArrayRef)>,
}

impl Summary {
    pub fn read(input: &Input) -> Result<Self> {
        let footer = Footer::read(input)?;
        let decoders = footer.decoders.iter().flatten().filter(|decoder| !decoder.restored_type.is_nested());
        let columns = decoders.map(|decoder| ColumnSummary {
            name: decoder.field.name().clone(),
            nulls: (0..footer.groups()).map(|group| nulls(&footer, decoder, group)).sum(),
            bounds: bounds(&footer, decoder),
        });
        Ok(Self { rows: footer.rows_before(footer.groups()), bytes: footer.ranges.size(), columns: columns.collect() })
    }
}

fn nulls(footer: &Footer, decoder: &Decoder, group: usize) -> Option<u64> {
    footer.metadata.row_group(group).column(decoder.leaves.start).statistics()?.null_count_opt()
}

fn bounds(footer: &Footer, decoder: &Decoder) -> Option<(ArrayRef, ArrayRef)> {
    let (ty, mut all) = (types::from_arrow(&decoder.restored_type)?, None::<(ArrayRef, ArrayRef)>);
    for (index, group) in footer.metadata.row_groups().iter().enumerate() {
        if nulls(footer, decoder, index) != Some(group.num_rows() as u64) {
            let (min, max) = prune::bounds(decoder, &ty, footer, group)?;
            let (least, most) = all.unwrap_or_else(|| (min.clone(), max.clone()));
            let least = if compare(&min, &least)?.is_lt() { min } else { least };
            all = Some((least, if compare(&max, &most)?.is_gt() { max } else { most }));
        }
    }
    all
}
