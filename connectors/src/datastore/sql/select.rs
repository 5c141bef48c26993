//! An extraction as one SELECT, with only the columns that are used.

use std::collections::BTreeSet;
use std::fmt;

use super::{Dialect, Operand, Rendered};
use crate::datastore::ObjectColumn;
use crate::datastore::extraction::{Comparison, Extraction, Form, Input, JoinKind, Operation, Term, Unable};

/// What a SELECT calls the object that it reads first.
pub const FIRST_ALIAS: &str = "t0";

#[derive(Debug, Clone)]
pub struct Select {
    list: Vec<String>,
    from: String,
    conditions: Vec<String>,
    grouping: String,
    /// Columns that follow the wanted ones, because a condition let their unreadable values pass: see
    /// [`Dialect::tested`]. The reader refuses those rows, and drops the columns.
    pub witnesses: Vec<ObjectColumn>,
}

impl Select {
    /// Gives the extraction's columns at these positions, or one constant if there are none.
    pub fn new(dialect: &dyn Dialect, extraction: &Extraction, wanted: &[usize]) -> Result<Self, Unable> {
        let mut writer = Writer { dialect, aliases: 0 };
        let (mut select, scope) = writer.body(extraction, wanted, extraction.object().is_some())?;
        for term in wanted.iter().map(|position| &extraction.columns[*position].1) {
            select.list.push(match scope.stored(term).filter(|_| extraction.group_by.is_none()) {
                Some((stored, column)) => dialect.fetch_stored(stored, column),
                None => dialect.fetch_value(&scope.operand(term)?),
            });
        }
        let given: Vec<&Term> = wanted.iter().map(|position| &extraction.columns[*position].1).collect();
        for position in Term::reads(&extraction.conditions, 0).into_iter().filter(|_| extraction.object().is_some()) {
            let Some(Column { sql, stored: Some(column) }) = &scope.inputs[0][position] else { continue };
            let is_given = given.iter().any(|term| term.form == Form::Column { input: 0, position });
            if !is_given && dialect.tested(sql, column).is_some() {
                select.list.push(dialect.fetch_stored(sql, column));
                select.witnesses.push(ObjectColumn::clone(column));
            }
        }
        Ok(select)
    }

    /// With one more condition, in the database's own SQL.
    pub fn and(mut self, condition: impl Into<String>) -> Self {
        self.conditions.push(condition.into());
        self
    }

    pub fn join(self, table: &str, on: &str) -> Self {
        Self { from: format!("{} JOIN {table} ON {on}", self.from), ..self }
    }
}

impl fmt::Display for Select {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let constant = if self.grouping.is_empty() { "1 AS c" } else { "count(*) AS c" };
        let list = if self.list.is_empty() { constant.to_owned() } else { self.list.join(", ") };
        write!(f, "SELECT {list} FROM {}", self.from)?;
        if !self.conditions.is_empty() {
            write!(f, " WHERE {}", self.conditions.join(" AND "))?;
        }
        f.write_str(self.grouping.trim_end())
    }
}

struct Writer<'a> {
    dialect: &'a dyn Dialect,
    aliases: usize,
}

#[derive(Clone)]
struct Column<'a> {
    sql: String,
    /// `None` once it is a value.
    stored: Option<&'a ObjectColumn>,
}

/// An input's columns by position, where they are used.
type Columns<'a> = Vec<Option<Column<'a>>>;

impl<'a> Writer<'a> {
    fn alias(&mut self) -> String {
        self.aliases += 1;
        format!("t{}", self.aliases - 1)
    }

    /// All but the list of columns. If `lenient`, a row with an unreadable value passes the conditions on it.
    fn body(
        &mut self,
        extraction: &'a Extraction,
        wanted: &[usize],
        lenient: bool,
    ) -> Result<(Select, Scope<'a>), Unable> {
        let Extraction { from, joins, conditions, group_by, columns } = extraction;
        let all_on = || joins.iter().flat_map(|join| &join.on);
        let used = |input| {
            let given = wanted.iter().map(|position| &columns[*position].1);
            Term::reads(given.chain(conditions).chain(group_by.iter().flatten()).chain(all_on()), input)
        };
        let (dialect, alias) = (self.dialect, self.alias());
        let turned = joins
            .first()
            .filter(|join| matches!(join.kind, JoinKind::Right | JoinKind::Full) && !dialect.has_quick_right_joins());
        let (table, first) = match from {
            Input::Object(object) => {
                let sql = |column: &ObjectColumn| format!("{alias}.{}", dialect.name(&column.name));
                let columns =
                    object.columns.iter().map(|column| Some(Column { sql: sql(column), stored: Some(column) }));
                (dialect.table(object), columns.collect())
            }
            Input::Extraction(inner) => {
                let keys = Term::reads(turned.iter().flat_map(|join| &join.on), 0);
                let (select, columns) = self.nested(inner, &alias, used(0), keys)?;
                (if turned.is_some() { dialect.joined(&select.to_string()) } else { format!("({select})") }, columns)
            }
        };
        let mut scope = Scope { dialect, inputs: vec![first], lenient: false };
        let (mut from, mut tests) = (format!("{table} {alias}"), Vec::new());
        for (input, join) in (1..).zip(joins) {
            let alias = self.alias();
            let (select, columns) = self.nested(&join.input, &alias, used(input), Term::reads(&join.on, input))?;
            scope.inputs.push(columns);
            let table = format!("{} {alias}", dialect.joined(&select.to_string()));
            let on = if join.on.is_empty() { "1 = 1".to_owned() } else { scope.values(&join.on)?.join(" AND ") };
            match join.kind {
                JoinKind::Inner => from += &format!(" JOIN {table} ON {on}"),
                JoinKind::Left => from += &format!(" LEFT JOIN {table} ON {on}"),
                JoinKind::Right if turned.is_some() => from = format!("{table} LEFT JOIN {from} ON {on}"),
                JoinKind::Full if turned.is_some() => from = scope.full_join(&from, &table, &on, &self.alias()),
                JoinKind::Right => from += &format!(" RIGHT JOIN {table} ON {on}"),
                JoinKind::Full => from += &format!(" FULL JOIN {table} ON {on}"),
                JoinKind::Semi => tests.push(format!("EXISTS (SELECT 1 FROM {table} WHERE {on})")),
                JoinKind::Anti => tests.push(format!("NOT EXISTS (SELECT 1 FROM {table} WHERE {on})")),
            }
        }
        scope.lenient = lenient;
        for condition in conditions {
            tests.push(scope.condition(condition)?);
        }
        scope.lenient = false;
        let grouping = group_by.as_deref().map_or(Ok(String::new()), |keys| scope.grouping(keys))?;
        Ok((Select { list: Vec::new(), from, conditions: tests, grouping, witnesses: Vec::new() }, scope))
    }

    /// Columns pass through as they are stored, but `keys` become values here, where a join can index them.
    fn nested(
        &mut self,
        extraction: &'a Extraction,
        alias: &str,
        used: BTreeSet<usize>,
        keys: BTreeSet<usize>,
    ) -> Result<(Select, Columns<'a>), Unable> {
        let (mut select, scope) = self.body(extraction, &Vec::from_iter(used.iter().copied()), false)?;
        let mut columns = vec![None; extraction.columns.len()];
        for position in used {
            let term = &extraction.columns[position].1;
            let stored = scope.stored(term).filter(|_| extraction.group_by.is_none() && !keys.contains(&position));
            let sql = stored.map_or_else(|| scope.value(term), |(sql, _)| Ok(sql.to_owned()))?;
            select.list.push(format!("{sql} AS c{position}"));
            columns[position] =
                Some(Column { sql: format!("{alias}.c{position}"), stored: stored.map(|(_, column)| column) });
        }
        Ok((select, columns))
    }
}

struct Scope<'a> {
    dialect: &'a dyn Dialect,
    inputs: Vec<Columns<'a>>,
    lenient: bool,
}

impl<'a> Scope<'a> {
    fn column(&self, input: usize, position: usize) -> Option<&Column<'a>> {
        self.inputs.get(input)?.get(position)?.as_ref()
    }

    fn stored(&self, term: &Term) -> Option<(&str, &'a ObjectColumn)> {
        let Form::Column { input, position } = term.form else { return None };
        let column = self.column(input, position)?;
        Some((&column.sql, column.stored?))
    }

    /// A left join of the first two inputs, and the right rows that it lacks. Their columns are those of `alias` from now on.
    fn full_join(&mut self, left: &str, right: &str, on: &str, alias: &str) -> String {
        let (mut paired, mut alone) = (vec!["1 AS c".to_owned()], vec!["1".to_owned()]);
        for (side, columns) in self.inputs.iter_mut().enumerate() {
            for column in columns.iter_mut().flatten() {
                let name = format!("c{}", paired.len());
                let sql = std::mem::replace(&mut column.sql, format!("{alias}.{name}"));
                paired.push(format!("{sql} AS {name}"));
                alone.push(if side == 0 { "NULL".to_owned() } else { sql });
            }
        }
        let paired = format!("SELECT {} FROM {left} LEFT JOIN {right} ON {on}", paired.join(", "));
        let alone =
            format!("SELECT {} FROM {right} WHERE NOT EXISTS (SELECT 1 FROM {left} WHERE {on})", alone.join(", "));
        format!("({paired} UNION ALL {alone}) {alias}")
    }

    fn condition(&self, condition: &Term) -> Rendered {
        let unreadable = |position| {
            let column = self.column(0, position).filter(|_| self.lenient)?;
            Some(self.dialect.tested(&column.sql, column.stored?)?.unreadable)
        };
        let excuses: Vec<String> = Term::reads([condition], 0).into_iter().filter_map(unreadable).collect();
        let test = self.value(condition)?;
        Ok(if excuses.is_empty() { test } else { format!("({} OR {test})", excuses.join(" OR ")) })
    }

    /// Never empty. A constant would be taken for a column's number, and parts no rows anyway.
    fn grouping(&self, keys: &[Term]) -> Rendered {
        let varying = self.values(keys.iter().filter(|key| !matches!(key.form, Form::Value(_))))?;
        Ok(match (keys, &varying[..]) {
            ([], _) => " ".to_owned(),
            (_, []) => " HAVING count(*) > 0".to_owned(),
            _ => format!(" GROUP BY {}", varying.join(", ")),
        })
    }

    fn values<'t>(&self, terms: impl IntoIterator<Item = &'t Term>) -> Result<Vec<String>, Unable> {
        terms.into_iter().map(|term| self.value(term)).collect()
    }

    fn operand(&self, term: &Term) -> Result<Operand, Unable> {
        Ok(Operand { sql: self.value(term)?, ty: term.ty.plain() })
    }

    fn value(&self, term: &Term) -> Rendered {
        match &term.form {
            Form::Column { input, position } => match self.column(*input, *position) {
                Some(Column { sql, stored: None }) => Ok(sql.clone()),
                Some(Column { sql, stored: Some(column) }) => match self.dialect.tested(sql, column) {
                    Some(tested) if self.lenient => Ok(tested.value),
                    _ => self.dialect.value(sql, column),
                },
                None => Err(Unable("read a column that its input lacks".to_owned())),
            },
            Form::Value(spelling) => self.dialect.literal(spelling.as_deref(), &term.ty.plain()),
            Form::Apply(operation, arguments) => self.apply(operation, arguments, term),
        }
    }

    fn apply(&self, operation: &Operation, arguments: &[Term], term: &Term) -> Rendered {
        use {Comparison as C, Operation as O};
        if let (O::Convert, [text]) = (operation, arguments)
            && text.ty.is_text()
        {
            let number = self.stored(text).and_then(|(stored, column)| self.dialect.number(stored, column, &term.ty));
            return number.ok_or_else(|| Unable(format!("`cast` text to {}", term.ty)));
        }
        let mut operands = arguments.iter().map(|argument| self.operand(argument)).collect::<Result<Vec<_>, _>>()?;
        let sorts = matches!(
            operation,
            O::Least | O::Greatest | O::Compare(C::Less | C::LessOrEqual | C::Greater | C::GreaterOrEqual)
        );
        if let Some(first) = operands.first_mut().filter(|_| sorts) {
            first.sql = self.dialect.ordered(first)?;
        }
        let sql: Vec<&str> = operands.iter().map(|operand| operand.sql.as_str()).collect();
        Ok(match (operation, &sql[..]) {
            (O::Compare(comparison), [a, b]) => format!("({a} {} {b})", symbol(*comparison)),
            (O::And, all) => format!("({})", all.join(" AND ")),
            (O::Or, any) => format!("({})", any.join(" OR ")),
            (O::Not, [a]) => format!("(NOT {a})"),
            (O::IsNull, [a]) => format!("({a} IS NULL)"),
            (O::In, [a, list @ ..]) => format!("({a} IN ({}))", list.join(", ")),
            (O::Coalesce, all) => format!("coalesce({})", all.join(", ")),
            (O::Case, [branches @ .., default]) => {
                let branches: String =
                    branches.chunks_exact(2).map(|pair| format!(" WHEN {} THEN {}", pair[0], pair[1])).collect();
                format!("CASE{branches} ELSE {default} END")
            }
            _ => self.dialect.apply(operation, &operands, &term.ty.plain())?,
        })
    }
}

fn symbol(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Equal => "=",
        Comparison::NotEqual => "<>",
        Comparison::Less => "<",
        Comparison::LessOrEqual => "<=",
        Comparison::Greater => ">",
        Comparison::GreaterOrEqual => ">=",
    }
}
