//! Renames columns in the headers of the rows that tests give and expect.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use thalweg_dsl::test::parse_test;
use thalweg_dsl::{Document, Editor, Text, same_name};

use super::Draft;
use super::flow::Outcome;
use crate::Result;
use crate::sync::outline::Outline;

type Pairs<'a> = &'a [(String, String)];
type Edits = BTreeMap<(usize, usize), String>;

impl Draft<'_> {
    pub(super) fn rename_in_tests(&mut self, outcomes: &HashMap<&Path, Outcome>) -> Result<()> {
        let mut files: BTreeMap<PathBuf, Vec<Pairs>> = BTreeMap::new();
        for file in self.project.files_of_kind("test") {
            let document = self.project.read(&file)?;
            let (Some(test), Some(mut editor)) =
                (parse_test(document.clone(), &self.project.settings).0, Editor::new(&document))
            else {
                continue;
            };
            let flow = self.project.identity(&self.project.root.join(&test.flow.value));
            for case in &test.cases {
                let given =
                    case.sources.iter().map(|(name, rows)| (rows, read(&self.survey.outlines, outcomes, &flow, name)));
                let expected = case
                    .expect
                    .iter()
                    .map(|(name, rows)| (rows, outcomes.get(&*flow).and_then(|it| of(&it.given, name))));
                for (rows, pairs) in given.chain(expected) {
                    let pairs = pairs.unwrap_or_default();
                    if let Some(path) = &rows.file {
                        files.entry(self.project.root.join(&path.value)).or_default().push(pairs);
                    }
                    let Some(text) = &rows.text else { continue };
                    match in_header(&text.value, pairs) {
                        Some(edits) => edits
                            .iter()
                            .for_each(|((start, end), new)| editor.replace(&text.span_of(*start..*end), new)),
                        None => self.notes.push(by_hand(&text.span, pairs)),
                    }
                }
            }
            let text = editor.finish();
            if text != document.text {
                self.edit(file, text);
            }
        }
        for (file, uses) in files {
            let Some(pairs) = uses.iter().find(|pairs| !pairs.is_empty()) else { continue };
            let document = self.project.read(&file).ok().filter(|it| it.text.len() <= Document::MAX_BYTES);
            let text =
                document.filter(|_| uses.iter().all(|other| other == pairs)).map(|it| Text::detached("", &it.text));
            match text.and_then(|text| Some((in_header(&text.value, pairs)?, text))) {
                Some((edits, text)) => self.edit(file, text.with(&edits)),
                None => self.notes.push(by_hand(file.display(), pairs)),
            }
        }
        Ok(())
    }
}

fn by_hand(place: impl std::fmt::Display, pairs: Pairs) -> String {
    let pairs: Vec<String> = pairs.iter().map(|(old, new)| format!("`{old}` to `{new}`")).collect();
    format!("{place}: in these rows of a test, rename {} by hand", pairs.join(", "))
}

fn of<'a>(steps: &'a HashMap<String, Vec<(String, String)>>, name: &str) -> Option<Pairs<'a>> {
    steps.iter().find(|(own, _)| same_name(own, name)).map(|(_, pairs)| &pairs[..])
}

/// The renames of a source. That of a nested flow is named `source.source`.
fn read<'a>(outlines: &[Outline], outcomes: &'a HashMap<&Path, Outcome>, flow: &Path, name: &str) -> Option<Pairs<'a>> {
    outcomes.get(flow).and_then(|outcome| of(&outcome.read, name)).or_else(|| {
        let (first, rest) = name.split_once('.')?;
        let outline = outlines.iter().find(|outline| outline.identity == flow)?;
        read(outlines, outcomes, outline.nested().find(|(step, _)| same_name(&step.name, first))?.1, rest)
    })
}

/// For delimited text. `None` if an old name stands in the rows, but in no header that this understands.
fn in_header(rows: &str, pairs: Pairs) -> Option<Edits> {
    let lead = rows.len() - rows.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}').len();
    let header = rows[lead..].lines().next().unwrap_or_default();
    for delimiter in [',', ';', '\t', '|'] {
        let mut is_quoted = false;
        let fields = header.split(|c| {
            is_quoted ^= c == '"';
            c == delimiter && !is_quoted
        });
        let edit = |field: &str| {
            let name = field.strip_prefix('"').and_then(|it| it.strip_suffix('"')).map(|it| it.replace("\"\"", "\""));
            let (_, new) = pairs.iter().find(|(old, _)| same_name(old, name.as_deref().unwrap_or(field)))?;
            let start = field.as_ptr().addr() - rows.as_ptr().addr();
            let is_plain = name.is_none() && !new.contains([delimiter, '"']);
            Some(((start, start + field.len()), if is_plain { new.clone() } else { thalweg_dsl::quoted(new) }))
        };
        let edits: Edits = fields.map(str::trim).filter_map(edit).collect();
        if !edits.is_empty() {
            return Some(edits);
        }
    }
    let mut words = rows.split(|c: char| !c.is_alphanumeric() && c != '_');
    (!words.any(|word| pairs.iter().any(|(old, _)| same_name(old, word)))).then(Edits::new)
}
