//! Text in capitals or in small letters.

use std::sync::{Arc, LazyLock};

use arrow::array::{Array, AsArray};
use thalweg_connectors::value::{ascii_in_case, texts_ending_at};
use thalweg_dsl::Type;

use super::Call;
use super::rows::Out;
use super::text::first;
use crate::expression::{Expression, Kernel};
use crate::mistakes::{Checked, both};

/// The text of a call that may name a locale.
pub fn cased(call: &Call) -> Checked<Expression> {
    let (text, locale) = both(call.text(0), call.text_or(1, ""))?;
    let locale = call.constant(1, &locale)?.unwrap_or_default().to_ascii_lowercase();
    if ["tr", "az", "lt"].contains(&first(&locale, 2)) {
        let error = call.error_at(1, "Thalweg lacks this locale's rules of letter case");
        return Err(error.help("`translate` its special letters first, and leave the locale out").into());
    }
    Ok(text)
}

pub fn in_case(call: &Call, upper: bool) -> Checked<Expression> {
    let kernel = Kernel::new(call.name, move |arguments| {
        let texts = arguments.array(0)?;
        let texts = texts.as_string_view();
        let each = || {
            let mut bytes = Vec::with_capacity(texts.total_bytes_len());
            let end = |text: Option<&str>| {
                push_in_case(text.unwrap_or_default(), upper, &mut bytes);
                bytes.len()
            };
            let ends: Vec<usize> = texts.iter().map(end).collect();
            texts_ending_at(&bytes, &ends, texts.nulls().cloned())
        };
        Ok(Arc::new(ascii_in_case(texts, upper).unwrap_or_else(each)))
    });
    Ok(kernel.apply([cased(call)?], Type::Text))
}

/// Converts the ASCII letters in one go, and then each other in its place while its length stays the same.
fn push_in_case(text: &str, upper: bool, out: &mut Vec<u8>) {
    const CONVERT: [fn(&str) -> String; 2] = [str::to_lowercase, str::to_uppercase];
    /// For each character of two bytes, which are those of most alphabets: its other case, if that has two as well.
    /// A capital sigma's depends on its place in the word.
    static PAIRS: LazyLock<[Vec<Option<[u8; 2]>>; 2]> = LazyLock::new(|| {
        let pair = |own: char, convert: fn(&str) -> String| convert(&own.to_string()).as_bytes().try_into().ok();
        CONVERT.map(|convert| ('\0'..'\u{800}').map(|own| pair(own, convert).filter(|_| own != 'Σ')).collect())
    });
    let (start, pairs, convert) = (out.len(), &PAIRS[usize::from(upper)], CONVERT[usize::from(upper)]);
    out.extend_from_slice(text.as_bytes());
    let converted = &mut out[start..];
    if upper {
        converted.make_ascii_uppercase()
    } else {
        converted.make_ascii_lowercase()
    }
    let mut done = 0;
    while let Some(plain) = text.as_bytes()[done..].iter().position(|byte| !byte.is_ascii()) {
        let own = text[done + plain..].chars().next().unwrap_or_default();
        done += plain + own.len_utf8();
        let has_no_other = || if upper { own.to_uppercase().eq([own]) } else { own.to_lowercase().eq([own]) };
        match pairs.get(own as usize) {
            Some(Some(pair)) => converted[done - 2..done].copy_from_slice(pair),
            None if has_no_other() => {}
            _ => {
                out.truncate(start);
                return out.extend_from_slice(convert(text).as_bytes());
            }
        }
    }
}

pub fn capitalise(text: &str, out: &mut Out) {
    let mut inside = false;
    if text.is_ascii() {
        return out.bytes.extend(text.bytes().map(|byte| {
            let was_inside = std::mem::replace(&mut inside, byte.is_ascii_alphanumeric());
            if was_inside { byte.to_ascii_lowercase() } else { byte.to_ascii_uppercase() }
        }));
    }
    // Lowering the whole text gets a Greek word's last letter right.
    for character in text.to_lowercase().chars() {
        let is_accent = ('\u{300}'..='\u{36f}').contains(&character);
        if std::mem::replace(&mut inside, character.is_alphanumeric() || is_accent) {
            out.push_char(character);
        } else {
            character.to_uppercase().for_each(|capital| out.push_char(capital));
        }
    }
}
