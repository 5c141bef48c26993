//! What an entity set is asked for: its parameters and a `$filter`, within what `$metadata` allows.

use std::sync::Arc;

use foldhash::HashSet;

use super::condition::{ALWAYS, Condition, NEVER, Test, Translator};
use super::facts::{self, Property, Restriction};
use crate::Rows;
use crate::datastore::extraction::{Comparison, Selection, Unable};
use crate::datastore::web::escaped;
use crate::value::Printer;

#[derive(Debug, Clone)]
pub struct Filter {
    pub condition: Condition,
    /// Each given parameter's column, and its value.
    pub parameters: Vec<(usize, String)>,
    /// The columns that `for_all_entries` gives values for.
    pub entries: Vec<usize>,
}

/// The plain spellings of a row's values in [`Filter::entries`].
pub type Entry = Vec<String>;

/// The entries of one request.
pub struct Batch {
    pub condition: Condition,
    pub entries: Arc<HashSet<Entry>>,
}

impl Filter {
    pub const NONE: Self = Self { condition: ALWAYS, parameters: Vec::new(), entries: Vec::new() };

    pub fn new(translator: &Translator, selection: &Selection) -> Result<Self, Unable> {
        let columns = translator.columns;
        let rules = |column: usize| facts::read::<Property>(&columns[column].facts);
        let unable = |column: usize, why: &str| Unable(format!("filter by `{}`, {why}", columns[column].name));
        let conditions = selection.conditions.iter().map(|term| translator.condition(term, true));
        let whole = Condition::all(conditions.collect::<Result<Vec<_>, _>>()?);
        let entries = selection.entries.clone();
        let mut used: Vec<usize> = whole.tests().iter().map(|test| test.column).chain(entries.clone()).collect();
        used.sort_unstable();
        used.dedup();

        let (mut free, mut limited, mut parameters) = (whole.conjuncts(), Vec::new(), Vec::new());
        for column in used {
            let rules = rules(column);
            if rules.no_filter {
                return Err(unable(column, "which the service declares as not filterable"));
            }
            let Some(restriction) = rules.restriction.or(rules.parameter.then_some(Restriction::SingleValue)) else {
                continue;
            };
            let mentions = |part: &mut Condition| part.tests().iter().any(|test| test.column == column);
            let own: Vec<Condition> = free.extract_if(.., mentions).collect();
            if entries.contains(&column) && !rules.parameter && restriction != Restriction::Search {
                continue;
            }
            let allowed = allowed(translator, column, restriction, &own)?;
            match allowed.first() {
                Some(Condition::Test(Test { value: Some(value), .. })) if rules.parameter => {
                    parameters.push((column, value.clone()));
                }
                Some(_) if !rules.parameter && !entries.contains(&column) => limited.extend(allowed),
                _ if own.iter().flat_map(Condition::tests).any(|test| test.value.is_none()) => {
                    let why = "and so not NULL, which `ranges` count as the initial value and `where` does not";
                    return Err(unable(column, &format!("{}, {why}", restriction.explained())));
                }
                _ => return Err(unable(column, restriction.explained())),
            }
        }
        let entries = entries.into_iter().filter(|column| !rules(*column).parameter).collect();
        Ok(Self { condition: Condition::all(free.into_iter().chain(limited)), parameters, entries })
    }

    pub fn mentions(&self, column: usize) -> bool {
        self.entries.contains(&column) || self.condition.tests().iter().any(|test| test.column == column)
    }

    /// Each distinct entry once, in batches whose conditions take at most `room` bytes of a URL, or have one entry.
    pub fn batches(&self, translator: &Translator, entries: &Rows, room: usize) -> Result<Vec<Batch>, Unable> {
        let restriction = |column: &usize| facts::read::<Property>(&translator.columns[*column].facts).restriction;
        let singly = self
            .entries
            .iter()
            .filter_map(restriction)
            .any(|restriction| restriction != Restriction::MultiValue || self.entries.len() > 1);
        let given = |column: &usize| Some(entries.batch.column(entries.columns.iter().position(|it| it == column)?));
        let printers: Vec<Printer> = self.entries.iter().filter_map(given).map(|it| Printer::plain(it)).collect();
        let mut distinct: Vec<Entry> = (0..entries.batch.num_rows()).filter_map(|row| entry(&printers, row)).collect();
        distinct.sort_unstable();
        distinct.dedup();

        let (mut batches, mut left) = (Vec::<(Vec<Condition>, HashSet<Entry>)>::new(), 0);
        for entry in distinct {
            let equal = |(column, value): (&usize, &String)| translator.compare(*column, Comparison::Equal, value);
            let condition = Condition::all(self.entries.iter().zip(&entry).map(equal).collect::<Result<Vec<_>, _>>()?);
            if condition == NEVER {
                continue;
            }
            let bytes = escaped(&format!("({condition}) or ")).len();
            if singly || bytes > left {
                batches.push(Default::default());
                left = room;
            }
            left = left.saturating_sub(bytes);
            if let Some((conditions, entries)) = batches.last_mut() {
                conditions.push(condition);
                entries.insert(entry);
            }
        }
        let batch = |(conditions, entries)| Batch {
            condition: Condition::all([self.condition.clone(), Condition::any(conditions)]),
            entries: Arc::new(entries),
        };
        Ok(batches.into_iter().map(batch).collect())
    }
}

/// `None` if a value is NULL, which equals nothing.
pub fn entry(columns: &[Printer], row: usize) -> Option<Entry> {
    columns.iter().map(|column| column.spell(row)).collect()
}

/// As much of a column's conditions as its restriction admits. The engine applies the rest.
fn allowed(
    translator: &Translator,
    column: usize,
    restriction: Restriction,
    conditions: &[Condition],
) -> Result<Vec<Condition>, Unable> {
    use Comparison::*;
    let only = |comparison: Option<Comparison>, several: bool| {
        let fits = |part: &Condition| matches!(part, Condition::Test(test) if test.column == column && test.comparison == comparison);
        let found = conditions.iter().find(|condition| match condition {
            Condition::Any(parts) => several && parts.iter().all(fits),
            single => fits(single),
        });
        Vec::from_iter(found.cloned())
    };
    let bound = |closed: Comparison, open: Comparison| {
        conditions.iter().find_map(|condition| match condition {
            Condition::Test(Test { comparison: Some(by), value: Some(value), .. }) if [closed, open].contains(by) => {
                Some(translator.compare(column, closed, value))
            }
            _ => None,
        })
    };
    Ok(match restriction {
        Restriction::SingleValue => only(Some(Equal), false),
        Restriction::MultiValue => only(Some(Equal), true),
        Restriction::Search => only(None, true),
        Restriction::Interval => match only(Some(Equal), false) {
            none if none.is_empty() => {
                bound(GreaterOrEqual, Greater).into_iter().chain(bound(LessOrEqual, Less)).collect::<Result<_, _>>()?
            }
            equal => equal,
        },
    })
}

impl Restriction {
    fn explained(self) -> &'static str {
        match self {
            Self::SingleValue => "for which the service takes only one value",
            Self::MultiValue => "for which the service takes only a list of values",
            Self::Interval => "for which the service takes only one interval",
            Self::Search => "for which the service takes only a pattern",
        }
    }
}
