//! A column's name as an element's. As in SQL/XML, what a name cannot hold is spelled like `_x0020_`.

use std::borrow::Cow;
use std::fmt::Write;

pub fn escape(name: &str) -> String {
    let mut escaped = String::new();
    for (at, character) in name.char_indices() {
        let is_allowed = match character {
            '_' => !name[at..].strip_prefix("_x").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_hexdigit())),
            'A'..='Z' | 'a'..='z' => at > 0 || !name.starts_with("xmlns"),
            '0'..='9' | '-' | '.' => at > 0,
            '\u{c0}'..='\u{2ff}' | '\u{386}'..='\u{1fff}' | '\u{3041}'..='\u{d7a3}' => character.is_alphabetic(),
            _ => false,
        };
        match is_allowed {
            true => escaped.push(character),
            false => drop(write!(escaped, "_x{:04X}_", character as u32)),
        }
    }
    if escaped.is_empty() { "_".into() } else { escaped }
}

pub fn unescape(mut name: &str) -> Cow<'_, str> {
    if !name.contains("_x") {
        return name.into();
    }
    let mut plain = String::new();
    while let Some(first) = name.chars().next() {
        let (character, length) = code_at(name).unwrap_or((first, first.len_utf8()));
        plain.push(character);
        name = &name[length..];
    }
    plain.into()
}

/// The character that the start of `text` spells, and the length of that spelling.
fn code_at(text: &str) -> Option<(char, usize)> {
    let rest = text.strip_prefix("_x")?;
    let digits = rest.bytes().take(9).take_while(u8::is_ascii_hexdigit).count();
    let is_code = (4..=8).contains(&digits) && rest[digits..].starts_with('_');
    let code = u32::from_str_radix(&rest[..digits], 16).ok().filter(|_| is_code)?;
    Some((char::from_u32(code)?, digits + 3))
}

/// Without its namespace prefix.
pub fn local(name: &str) -> &str {
    name.bytes().position(|byte| byte == b':').map_or(name, |colon| &name[colon + 1..])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_name_comes_back(name in "(_x0041|_x|_|0| |:|/|é|a|<|😀|xmlns){1,6}") {
            let escaped = escape(&name);
            prop_assert!(escaped.chars().all(|c| c.is_alphanumeric() || c == '_'));
            prop_assert_eq!(unescape(&escaped), name);
        }
    }
}
