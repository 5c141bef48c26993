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

pub fn has_markers(text: &str) -> bool {
    text.lines().any(|line| line.starts_with("<<<<<<< "))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{Keep, has_markers, merge};

    #[test]
    fn a_conflict_is_settled_and_the_other_changes_are_kept() {
        let merged = |keep| merge("a\nb\nc\nd\ne\n", "A\r\nb\r\nmine\r\nd\r\ne", "a\nb\ntheirs\nd\nE\n", keep);
        assert_eq!(merged(Keep::Mine).text, "A\r\nb\r\nmine\r\nd\r\nE\r\n");
        assert_eq!(merged(Keep::Template).text, "A\r\nb\r\ntheirs\r\nd\r\nE\r\n");
        assert!(has_markers(&merged(Keep::Both).text) && merged(Keep::Both).conflicts == 1);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(9), ..Default::default() })]

        /// Of every second line, each side changes some.
        #[test]
        fn no_change_is_lost_without_a_conflict(edits in prop::collection::vec(any::<(bool, bool)>(), 1..20)) {
            let text = |word: &dyn Fn(bool, bool) -> &'static str| -> String {
                edits.iter().enumerate().map(|(at, (a, b))| format!("{} {at}\nfixed {at}\n", word(*a, *b))).collect()
            };
            let mine = text(&|mine, _| if mine { "mine" } else { "old" });
            let theirs = text(&|_, theirs| if theirs { "theirs" } else { "old" });
            let merged = merge(&text(&|_, _| "old"), &mine, &theirs, Keep::Mine);
            prop_assert_eq!(merged.text, text(&|mine, theirs| if mine { "mine" } else if theirs { "theirs" } else { "old" }));
            prop_assert_eq!(merged.conflicts, edits.iter().filter(|(mine, theirs)| *mine && *theirs).count());
        }
    }
}
