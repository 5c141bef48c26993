//! SQL in a datastore's own dialect: which objects and columns it names, and how it reads once they are renamed.

mod query;
mod statement;

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use datafusion::sql::sqlparser::ast::{Ident, ObjectName};
use datafusion::sql::sqlparser::dialect::{Dialect, GenericDialect, MsSqlDialect, PostgreSqlDialect, SQLiteDialect};
use datafusion::sql::sqlparser::keywords::ALL_KEYWORDS;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Location, Span};
use thalweg_connectors::datastore::Object;
use thalweg_dsl::{fold, same_name};

use crate::bind::with_deep_stack;

/// An object as the SQL was written for it, and its new names.
#[derive(Debug, Clone)]
pub struct Known {
    pub object: Object,
    pub new_name: Option<String>,
    pub new_columns: Vec<(String, String)>,
}

impl Known {
    pub fn unchanged(object: Object) -> Self {
        Self { object, new_name: None, new_columns: Vec::new() }
    }
}

#[derive(Debug, Default)]
pub struct Reading {
    pub mentions: Vec<Mention>,
    /// What replaces ranges of its bytes.
    pub edits: BTreeMap<(usize, usize), String>,
    /// The columns of its result that take a new name, as those of a star do.
    pub carried: Vec<(String, String)>,
    /// Why the edits would not keep its meaning.
    pub obstacle: Option<String>,
    /// Its words that were not seen to be a name, in lower case.
    pub unexplained: HashSet<String>,
    /// All of its words, in lower case.
    pub words: HashSet<String>,
}

#[derive(Debug)]
pub struct Mention {
    pub object: String,
    pub column: Option<String>,
    pub bytes: Range<usize>,
}

/// `quote` writes a name that cannot stand bare.
pub fn read(sql: &str, find: &dyn Fn(&str) -> Option<Known>, quote: &dyn Fn(&str) -> String) -> Reading {
    let mut reader = Reader {
        sql,
        offsets: Offsets::new(sql),
        find,
        quote,
        named: Vec::new(),
        scopes: Vec::new(),
        explained: HashSet::new(),
        reading: Reading::default(),
    };
    with_deep_stack(|| {
        let dialects: [&dyn Dialect; 4] = [&PostgreSqlDialect {}, &SQLiteDialect {}, &GenericDialect, &MsSqlDialect {}];
        for statement in dialects.iter().find_map(|it| Parser::parse_sql(*it, sql).ok()).iter().flatten() {
            let columns = reader.statement(statement).columns.into_iter();
            reader.reading.carried = columns.filter_map(|column| Some((column.name, column.new?))).collect();
        }
    });
    let Reader { mut reading, explained, .. } = reader;
    for word in sql.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()) {
        let start = word.as_ptr().addr() - sql.as_ptr().addr();
        reading.words.insert(fold(word));
        reading.unexplained.extend((!explained.contains(&start)).then(|| fold(word)));
    }
    reading
}

/// From the parser's lines and columns to bytes.
pub struct Offsets(Vec<Vec<usize>>);

impl Offsets {
    pub fn new(text: &str) -> Self {
        let line = |line: &str| {
            let start = line.as_ptr().addr() - text.as_ptr().addr();
            line.char_indices().map(|(at, _)| at).chain([line.len()]).map(|at| start + at).collect()
        };
        Self(text.split('\n').map(line).collect())
    }

    pub fn of(&self, span: Span) -> Range<usize> {
        let offset =
            |at: Location| self.0.get((at.line as usize).checked_sub(1)?)?.get((at.column as usize).checked_sub(1)?);
        offset(span.start).zip(offset(span.end)).map_or(0..0, |(start, end)| *start..*end)
    }
}

#[derive(Debug, Clone)]
struct Column {
    name: String,
    new: Option<String>,
    /// The object that it is a column of, unless a query has named it.
    of: Option<String>,
}

#[derive(Debug, Clone, Default)]
struct Table {
    name: String,
    /// How SQL names it after the change.
    written: String,
    is_renamed: bool,
    columns: Vec<Column>,
    /// Whether it has columns that are not known.
    is_open: bool,
}

impl Table {
    fn column(&self, name: &Ident) -> Option<&Column> {
        let exact = if name.quote_style.is_some() { name.value.clone() } else { fold(&name.value) };
        let alike = || self.columns.iter().filter(|column| same_name(&column.name, &name.value));
        alike().find(|column| column.name == exact).or_else(|| alike().next())
    }

    fn will_have(&self, name: &str) -> bool {
        self.columns.iter().any(|column| same_name(column.new.as_ref().unwrap_or(&column.name), name))
    }

    fn changes(&self) -> bool {
        self.columns.iter().any(|column| column.new.is_some())
    }
}

struct Reader<'a> {
    sql: &'a str,
    offsets: Offsets,
    find: &'a dyn Fn(&str) -> Option<Known>,
    quote: &'a dyn Fn(&str) -> String,
    /// The tables of `with`.
    named: Vec<Table>,
    /// The inputs of each query, from the outermost one.
    scopes: Vec<Vec<Table>>,
    explained: HashSet<usize>,
    reading: Reading,
}

impl Reader<'_> {
    /// Marks the name as understood, and gives its place.
    fn explain(&mut self, name: &Ident) -> Range<usize> {
        let bytes = self.offsets.of(name.span);
        self.explained.extend(bytes.clone());
        bytes
    }

    fn text(&self, name: &Ident) -> String {
        self.sql[self.offsets.of(name.span)].to_owned()
    }

    fn spelled(&self, name: &str) -> String {
        let is_plain = name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
            && ALL_KEYWORDS.binary_search(&&*name.to_uppercase()).is_err();
        if is_plain { name.to_owned() } else { (self.quote)(name) }
    }

    fn replace(&mut self, bytes: Range<usize>, text: String) {
        self.reading.edits.insert((bytes.start, bytes.end), text);
    }

    fn refuse(&mut self, cause: String) {
        self.reading.obstacle.get_or_insert(cause);
    }

    /// A table of `with`, or an object of the datastore.
    fn table(&mut self, name: &ObjectName) -> Table {
        let parts: Vec<&Ident> = name.0.iter().filter_map(|part| part.as_ident()).collect();
        let Some((first, last)) = parts.first().zip(parts.last()) else { return Table::default() };
        let bytes = self.explain(first).start..self.explain(last).end;
        let table = Table { name: last.value.clone(), written: self.text(last), is_open: true, ..Table::default() };
        if let Some(own) = self.named.iter().rev().find(|own| parts.len() == 1 && same_name(&own.name, &last.value)) {
            return own.clone();
        }
        let full = Vec::from_iter(parts.iter().map(|part| &*part.value)).join(".");
        let Some(Known { object, new_name, new_columns }) = (self.find)(&full) else { return table };
        self.reading.mentions.push(Mention { object: object.name.clone(), column: None, bytes: bytes.clone() });
        let columns = object.columns.iter().map(|column| Column {
            name: column.name.clone(),
            new: new_columns.iter().find(|(old, _)| *old == column.name).map(|(_, new)| new.clone()),
            of: Some(object.name.clone()),
        });
        let table = Table { columns: columns.collect(), is_open: false, ..table };
        let Some(new) = new_name else { return table };
        let (schema, bare) = new.split_once('.').map_or((None, &*new), |(schema, bare)| (Some(schema), bare));
        let written = self.spelled(bare);
        match schema.filter(|schema| object.name.split_once('.').is_none_or(|(old, _)| old != *schema)) {
            Some(schema) => self.replace(bytes, format!("{}.{written}", self.spelled(schema))),
            None => self.replace(self.offsets.of(last.span), written.clone()),
        }
        Table { written, is_renamed: true, ..table }
    }

    /// `column` or `table.column`. A selected value of one of the `outputs` names must not come to be meant.
    fn name(&mut self, parts: &[Ident], outputs: &[Column]) -> Option<Column> {
        let (name, qualifier) = (parts.last()?, parts.len().checked_sub(2).map(|at| &parts[at]));
        let mut passed: Vec<&Table> = Vec::new();
        let mut found = None;
        for scope in self.scopes.iter().rev() {
            let is_meant = |table: &&Table| match qualifier {
                Some(qualifier) => same_name(&table.name, &qualifier.value),
                None => table.column(name).is_some(),
            };
            found = scope.iter().find(is_meant).map(|table| (table, passed.iter().any(|other| other.is_open)));
            passed.extend(scope);
            if found.is_some() {
                break;
            }
        }
        let Some((table, is_in_doubt)) = found else {
            if passed.iter().any(|table| qualifier.is_none() && table.changes() && same_name(&table.name, &name.value))
            {
                self.refuse(format!("it uses whole rows of `{}`", name.value));
            }
            return None;
        };
        let column = table.column(name).cloned();
        let after = column.as_ref().and_then(|column| column.new.as_deref()).unwrap_or(&name.value);
        let is_taken = |other: &&Table| other.column(name).is_none() && other.will_have(after);
        let is_shadowed = after != name.value && outputs.iter().any(|it| it.of.is_none() && same_name(&it.name, after));
        let is_new_elsewhere = |other: &&Table| !std::ptr::eq(*other, table) && is_taken(other);
        let must_qualify = qualifier.is_none() && (is_shadowed || passed.iter().any(is_new_elsewhere));
        let (written, is_renamed) = (table.written.clone(), table.is_renamed);

        if let Some(qualifier) = qualifier {
            let bytes = self.offsets.of(parts[0].span).start..self.explain(qualifier).end;
            if is_renamed {
                self.replace(bytes, written.clone());
            }
        }
        let (column, bytes) = (column?, self.explain(name));
        let mention = |object: &String| Mention {
            object: object.clone(),
            column: Some(column.name.clone()),
            bytes: bytes.clone(),
        };
        self.reading.mentions.extend(column.of.as_ref().map(mention));
        if column.new.is_some() && qualifier.is_none() && is_in_doubt || must_qualify && written.is_empty() {
            self.refuse(format!("`{}` could be of another table", name.value));
        }
        if column.new.is_some() || must_qualify {
            let new = column.new.as_ref().map_or_else(|| self.text(name), |new| self.spelled(new));
            self.replace(bytes, if must_qualify { format!("{written}.{new}") } else { new });
        }
        Some(column)
    }
}
