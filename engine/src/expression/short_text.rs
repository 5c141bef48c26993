//! Tests of text against short constants. They are done within its views, with no branch on what those hold.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray, MAX_INLINE_VIEW_LEN, StringViewArray};
use arrow::buffer::BooleanBuffer;
use datafusion::logical_expr::Operator;

use super::{Expression, FEW_CONSTANTS, Kernel, Operation};

const INLINE: usize = MAX_INLINE_VIEW_LEN as usize;

/// Does the same from the first argument alone. `None` if the operation is not such a test.
pub fn kernel(operation: &Operation, arguments: &[Expression]) -> Option<Kernel> {
    match operation {
        Operation::Binary(Operator::Eq) | Operation::In => among(&arguments[1..], true),
        Operation::Binary(Operator::NotEq) => among(&arguments[1..], false),
        Operation::Like { ignore_case: false } => like(&arguments[1].spelling()?),
        _ => None,
    }
}

fn among(constants: &[Expression], wanted: bool) -> Option<Kernel> {
    let view = |constant: &Expression| {
        let text = constant.as_constant()?.as_string_view_opt().filter(|text| text.is_valid(0))?;
        (text.value(0).len() <= INLINE).then(|| text.views()[0])
    };
    let views = constants.iter().map(view).collect::<Option<Vec<u128>>>().filter(|all| all.len() <= FEW_CONSTANTS)?;
    Some(Kernel::new(&format!("among {views:?} {wanted}"), move |arguments| {
        let texts = arguments.array(0)?;
        let own = texts.as_string_view().views();
        let is_among = |row: usize| views.iter().fold(false, |any, view| any | (*view == own[row]));
        let values = BooleanBuffer::collect_bool(own.len(), |row| is_among(row) == wanted);
        Ok(Arc::new(BooleanArray::new(values, texts.nulls().cloned())))
    }))
}

/// For `abc%` and `%abc`.
fn like(pattern: &str) -> Option<Kernel> {
    let (affix, is_suffix) = match (pattern.strip_suffix('%'), pattern.strip_prefix('%')) {
        (Some(start), None) => (start.to_owned(), false),
        (None, Some(end)) => (end.to_owned(), true),
        _ => return None,
    };
    (affix.len() <= INLINE && !affix.contains(['%', '_', '\\'])).then(|| {
        Kernel::new(&format!("like {pattern}"), move |arguments| {
            Ok(Arc::new(have(arguments.array(0)?.as_string_view(), affix.as_bytes(), is_suffix)))
        })
    })
}

fn have(texts: &StringViewArray, affix: &[u8], is_suffix: bool) -> BooleanArray {
    let wanted = affix.iter().rfold(0, |word, byte| word << 8 | u128::from(*byte));
    let (views, mask) = (texts.views(), (1 << (8 * affix.len())) - 1);
    let has = |row: usize| {
        let length = views[row] as u32 as usize;
        let start = if is_suffix { length.saturating_sub(affix.len()) } else { 0 };
        if length > INLINE {
            return texts.value(row).as_bytes()[start..].starts_with(affix);
        }
        (length >= affix.len()) & (views[row] >> (32 + 8 * start) & mask == wanted)
    };
    BooleanArray::new(BooleanBuffer::collect_bool(views.len(), has), texts.nulls().cloned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_plain_text() {
        let texts =
            Vec::from_iter((0..16).flat_map(|n| ["", "\0", "ä"].map(|end| [end, &"a".repeat(n), end].concat())));
        let array = StringViewArray::from_iter(texts.iter().map(Some).chain([None]));
        for affix in texts.iter().filter(|affix| (1..=INLINE).contains(&affix.len())) {
            let starts = array.iter().map(|text| Some(text?.starts_with(affix)));
            assert_eq!(have(&array, affix.as_bytes(), false), starts.collect());
            let ends = array.iter().map(|text| Some(text?.ends_with(affix)));
            assert_eq!(have(&array, affix.as_bytes(), true), ends.collect());
        }
    }
}
