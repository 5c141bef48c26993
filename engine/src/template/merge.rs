//! The project's changes to a file together with the template's.

use diffy::{ConflictStyle, MergeOptions};

/// What to do where both changed the same lines.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    Mine,
    Template,
    /// Between the markers that git uses, to be settled in an editor.
    Both,
}

/// Long enough that no line of a file is taken for one.
const MARKER: usize = 77;

pub struct Merged {
    pub text: String,
    pub conflicts: usize,
}

pub fn merge(original: &str, mine: &str, theirs: &str, keep: Keep) -> Merged {
    // An editor or a checkout may have changed every line's end.
    let [original, plain, theirs] = [original, mine, theirs].map(|text| {
        let end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
        text.replace("\r\n", "\n") + end
    });
    if original == theirs {
        return Merged { text: mine.to_owned(), conflicts: 0 };
    }
    let mut options = MergeOptions::new();
    options.set_conflict_style(ConflictStyle::Merge).set_conflict_marker_length(MARKER);
    let (Ok(marked) | Err(marked)) = options.merge(&original, &plain, &theirs);
    let (mut text, mut conflicts, mut side) = (String::new(), 0, None);
    for line in marked.split_inclusive('\n') {
        let marker = |sign: u8| line.len() > MARKER && line.bytes().take(MARKER).all(|byte| byte == sign);
        let (next, label) = match side {
            None if marker(b'<') => (Some(Keep::Mine), "<<<<<<< mine\n"),
            Some(Keep::Mine) if marker(b'=') => (Some(Keep::Template), "=======\n"),
            Some(Keep::Template) if marker(b'>') => (None, ">>>>>>> template\n"),
            _ => {
                text.extend((keep == Keep::Both || side.is_none_or(|side| side == keep)).then_some(line));
                continue;
            }
        };
        text.extend((keep == Keep::Both).then_some(label));
        (side, conflicts) = (next, conflicts + usize::from(next.is_none()));
    }
    Merged { text: if mine.contains("\r\n") { text.replace('\n', "\r\n") } else { text }, conflicts }
}

/// Whether both are missing, or differ at most in how their lines end.
pub fn same_lines(a: Option<&str>, b: Option<&str>) -> bool {
    a.is_some() == b.is_some() && a.unwrap_or_default().lines().eq(b.unwrap_or_default().lines())
}

pub fn has_markers(text: &str) -> bool {
    text.lines().any(|line| line.starts_with("<<<<<<< "))
}

#[cfg(test)]
mod tests {
    use super::{Keep, has_markers, merge};

    #[test]
    fn a_conflict_is_settled_and_the_other_changes_are_kept() {
        let merged = |keep| merge("a\nb\nc\nd\ne\n", "A\r\nb\r\nmine\r\nd\r\ne", "a\nb\ntheirs\nd\nE\n", keep);
        assert_eq!(merged(Keep::Mine).text, "A\r\nb\r\nmine\r\nd\r\nE\r\n");
        assert_eq!(merged(Keep::Template).text, "A\r\nb\r\ntheirs\r\nd\r\nE\r\n");
        assert!(has_markers(&merged(Keep::Both).text) && merged(Keep::Both).conflicts == 1);
    }

    /// Each way in which the two sides can change some of five lines that are not neighbours.
    #[test]
    fn no_change_is_lost_without_a_conflict() {
        let text = |mine: u32, theirs: u32| -> String {
            let word =
                |at: u32| ["old", "theirs", "mine", "mine"][((mine >> at & 1) * 2 + (theirs >> at & 1)) as usize];
            (0..5).map(|at| format!("{} {at}\nfixed {at}\n", word(at))).collect()
        };
        for (mine, theirs) in (0..32).flat_map(|mine| (0..32).map(move |theirs| (mine, theirs))) {
            let merged = merge(&text(0, 0), &text(mine, 0), &text(0, theirs), Keep::Mine);
            assert_eq!((merged.text, merged.conflicts), (text(mine, theirs), (mine & theirs).count_ones() as usize));
        }
    }
}
