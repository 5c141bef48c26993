//! The two pattern languages of Data Services, translated into regular expressions.

use std::str::Chars;

use super::patterns::{Matcher, regex};
use super::rows::Tried;

/// The pattern of `match_pattern`.
pub fn classes(pattern: &str) -> Tried<Matcher> {
    translate(pattern, |symbol| match symbol {
        'X' => Some(r"\p{Uppercase}"),
        'x' => Some(r"[\p{Alphabetic}--\p{Uppercase}]"),
        '9' => Some("[0-9]"),
        '?' => Some("."),
        '*' => Some(".*"),
        _ => None,
    })
}

/// The pattern of `match_simple`.
pub struct Simple {
    /// Each with whether it is negated. `None` matches NULL.
    choices: Vec<(bool, Option<Matcher>)>,
}

impl Simple {
    pub fn new(pattern: &str) -> Tried<Self> {
        let listed = pattern.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
        let listed = listed.filter(|inner| !["EMPTY", "NULL"].contains(inner) && split(inner).is_some());
        let choice = |choice: &str| {
            let (negated, choice) = choice.strip_prefix("<>").map_or((false, choice), |rest| (true, rest));
            let regex = match choice {
                "{NULL}" => None,
                "{EMPTY}" => Some(translate("", simple_symbol)?),
                _ if ["<>", "{NULL}", "{EMPTY}"].iter().any(|word| choice.contains(word)) => {
                    return Err("`<>`, `{NULL}` and `{EMPTY}` stand for a whole choice, not a part of one".into());
                }
                _ => Some(translate(choice, simple_symbol)?),
            };
            Ok((negated, regex))
        };
        let choices =
            split(listed.unwrap_or(pattern)).ok_or("the pattern's braces do not pair; escape one with `\\`")?;
        Ok(Self { choices: choices.into_iter().map(choice).collect::<Tried<_>>()? })
    }

    /// `None` for NULL, unless the pattern speaks of it.
    pub fn matches(&self, text: Option<&str>) -> Option<bool> {
        let fits = |(negated, regex): &(bool, Option<Matcher>)| match (regex, text) {
            (Some(regex), Some(text)) => Some(regex.is_match(text) != *negated),
            (Some(_), None) => None,
            (None, _) => Some(text.is_none() != *negated),
        };
        self.choices.iter().filter_map(fits).max()
    }
}

fn simple_symbol(symbol: char) -> Option<&'static str> {
    Some(match symbol {
        '.' => ".",
        '*' => ".*",
        '#' => r"\p{Alphabetic}",
        '$' => r"\p{Alphabetic}*",
        '+' => "+",
        '(' | '{' => "(?:",
        ')' | '}' => ")",
        ';' => "|",
        _ => return None,
    })
}

/// Cuts at each `;` that is outside brackets and braces. `None` unless they pair.
fn split(pattern: &str) -> Option<Vec<&str>> {
    let (mut choices, mut start, mut depth, mut rest) = (Vec::new(), 0, 0_usize, pattern.char_indices());
    while let Some((at, next)) = rest.next() {
        match next {
            '\\' => drop(rest.next()),
            '[' => drop(rest.find(|(_, inside)| *inside == ']')),
            '{' | '(' => depth += 1,
            '}' | ')' => depth = depth.checked_sub(1)?,
            ';' if depth == 0 => choices.push(&pattern[std::mem::replace(&mut start, at + 1)..at]),
            _ => {}
        }
    }
    choices.push(&pattern[start..]);
    (depth == 0).then_some(choices)
}

fn translate(pattern: &str, symbol: fn(char) -> Option<&'static str>) -> Tried<Matcher> {
    let (mut source, mut rest) = (String::new(), pattern.chars());
    while let Some(next) = rest.next() {
        source += &match next {
            '\\' => literal(rest.next().ok_or("the pattern ends in `\\`; write `\\\\` for a backslash")?),
            '[' => bracket(&mut rest)?,
            _ => symbol(next).map_or_else(|| literal(next), str::to_owned),
        };
    }
    regex(&format!(r"\A(?:{source})\z"), "s")
}

fn literal(character: char) -> String {
    format!(r"\x{{{:x}}}", u32::from(character))
}

/// What follows a `[`.
fn bracket(rest: &mut Chars) -> Tried<String> {
    let (inside, after) = rest.as_str().split_once(']').ok_or("a `[` is not closed; write `\\[` for a bracket")?;
    *rest = after.chars();
    if let Some((low, high)) = inside.split_once("..")
        && let (Ok(low), Ok(high)) = (low.parse(), high.parse())
    {
        return if low <= high { Ok(integers(low, high)) } else { Err("the range ends before it starts".into()) };
    }
    let (negation, members) = inside.strip_prefix('!').map_or(("", inside), |members| ("^", members));
    let member = |(at, next): (usize, char)| match next {
        '-' if at > 0 && at + 1 < members.len() => "-".to_owned(),
        _ => literal(next),
    };
    Ok(format!("[{negation}{}]", members.char_indices().map(member).collect::<String>()))
}

/// The range as blocks of a fixed start and any further digits, such as `1[0-9]{2}` for 100 to 199.
fn integers(low: u64, high: u64) -> String {
    let (mut blocks, mut next, end) = (Vec::new(), u128::from(low), u128::from(high) + 1);
    while next < end {
        let fits = |free: &u32| next > 0 && next.is_multiple_of(10_u128.pow(*free)) && next + 10_u128.pow(*free) <= end;
        let free = (1..20).take_while(fits).last().unwrap_or(0);
        blocks.push(format!("{}[0-9]{{{free}}}", next / 10_u128.pow(free)));
        next += 10_u128.pow(free);
    }
    format!("(?:0*(?:{}))", blocks.join("|"))
}
