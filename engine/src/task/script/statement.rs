//! Puts the statement of an `sql` call together, so that no value in brackets can change what it does.

use std::sync::LazyLock;

use regex::Regex;
use thalweg_connectors::datastore::sql::{BoundValue, Command};
use thalweg_dsl::Type;

/// Names, numbers and quoted texts, set off by commas.
static HARMLESS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let item = r#"(?:(?:\w+|"[\w /-]+")(?:\.(?:\w+|"[\w /-]+"))*|-\d+(?:\.\d+)?|'[^'\\\x00]*')"#;
    Regex::new(&format!(r"^ *{item}(?: *, *{item})* *$")).ok()
});

/// What a value is to the statement.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    /// The script's own SQL.
    Written,
    /// `[$X]`
    Pasted,
    /// `{$X}`
    Bound,
}

#[derive(Default)]
pub struct Statement {
    command: Command,
    /// What ends the quotes or the comment that it stands in by now.
    until: Option<&'static str>,
}

impl Statement {
    /// The error says why the value cannot stand here.
    pub fn push(&mut self, role: Role, value: Option<String>, ty: &Type) -> Result<(), &'static str> {
        match (role, self.until, value) {
            (Role::Bound, None, spelling) => {
                self.command.values.push(BoundValue { place: self.command.sql.len(), spelling, ty: ty.plain() });
            }
            (Role::Bound | Role::Pasted, Some("\n" | "*/"), _) => {}
            (Role::Bound, Some(_), _) => return Err("a value in braces needs no quotes around it; remove them"),
            (_, _, None) => return Err("a part of the statement is NULL; in braces, a value may be"),
            (Role::Written, _, Some(sql)) => self.write(&sql),
            // What stands between dollar signs is mostly code.
            (Role::Pasted, Some("$$"), Some(text))
                if !text.chars().all(|c| c.is_alphanumeric() || "_.".contains(c)) =>
            {
                return Err("between `$$`, square brackets take only a name or a number");
            }
            (Role::Pasted, Some(_), Some(text)) if text.contains(['\\', '\0']) => {
                return Err("databases differ on what this text means within quotes; use braces, and no quotes");
            }
            (Role::Pasted, Some(quote), Some(text)) => self.command.sql += &text.replace(quote, &quote.repeat(2)),
            // A minus before it would start a comment.
            (Role::Pasted, None, Some(text)) if HARMLESS.as_ref().is_some_and(|form| form.is_match(&text)) => {
                let is_negative = text.starts_with('-');
                self.command.sql.extend([if is_negative { " " } else { "" }, &text]);
            }
            (Role::Pasted, None, Some(_)) => {
                return Err("square brackets take only names, numbers and lists; put any other value in braces");
            }
        }
        Ok(())
    }

    pub fn finish(self, rows: usize) -> Command {
        Command { rows, ..self.command }
    }

    fn write(&mut self, sql: &str) {
        const OPENINGS: [(&str, &str); 6] =
            [("'", "'"), ("\"", "\""), ("`", "`"), ("--", "\n"), ("/*", "*/"), ("$$", "$$")];
        self.command.sql += sql;
        let mut rest = sql;
        while let Some(first) = rest.chars().next() {
            let change = match self.until {
                Some(end) => rest.starts_with(end).then_some((end, None)),
                None => {
                    OPENINGS.iter().find(|(start, _)| rest.starts_with(start)).map(|(start, end)| (*start, Some(*end)))
                }
            };
            self.until = change.map_or(self.until, |(_, until)| until);
            rest = &rest[change.map_or(first.len_utf8(), |(mark, _)| mark.len())..];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn built(before: &str, role: Role, value: &str, after: &str) -> Option<String> {
        let mut statement = Statement::default();
        for (role, text) in [(Role::Written, before), (role, value), (Role::Written, after)] {
            statement.push(role, Some(text.to_owned()), &Type::Text).ok()?;
        }
        Some(statement.finish(0).marked(|_, _| "?".to_owned()))
    }

    #[test]
    fn a_pasted_value_cannot_leave_its_place() {
        for harmless in ["orders", "sales.\"/BIC/A\"", "1, 2.5, -3", "'EU', 'a;b'"] {
            assert_eq!(built("(", Role::Pasted, harmless, ")"), Some(format!("({harmless})")));
        }
        for refused in ["", "t; drop table t", "1 or 1=1", "1--", "f(1)", "'a", "'a\\'", "a/*", "a\nb"] {
            assert_eq!(built("(", Role::Pasted, refused, ")"), None, "{refused}");
        }
        assert_eq!(built("5-", Role::Pasted, "-3", "").unwrap(), "5- -3");
        assert_eq!(built("'it''s ", Role::Pasted, "O'Neil", "'").unwrap(), "'it''s O''Neil'");
        assert_eq!(built("'", Role::Pasted, "a\\", "'"), None);
        assert_eq!(built("do $$ ", Role::Pasted, "1; drop table t", " $$"), None);
        assert_eq!(built("-- ", Role::Pasted, "\ndrop table t", "\n1").unwrap(), "-- \n1");
        assert_eq!(built("/* ' */ a =", Role::Bound, "'; --", "").unwrap(), "/* ' */ a = ? ");
        assert_eq!(built("a = '", Role::Bound, "x", "'"), None);
    }
}
