//! What ODBC leaves unsaid about a database, or its driver gets wrong.

use thalweg_dsl::Type;

use super::driver::Wire;
use crate::datastore::ObjectColumn;

/// Only the first two were tried.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Product {
    Postgres,
    Sqlite,
    Hana,
    SqlServer,
    Oracle,
    #[default]
    Other,
}

impl Product {
    pub fn named(name: &str) -> Self {
        match name {
            "PostgreSQL" => Self::Postgres,
            "SQLite" => Self::Sqlite,
            "HDB" => Self::Hana,
            "Microsoft SQL Server" => Self::SqlServer,
            "Oracle" => Self::Oracle,
            _ => Self::Other,
        }
    }

    /// Without these, a driver holds a whole result in memory, makes up types or ignores foreign keys.
    pub fn attributes(self) -> &'static str {
        match self {
            Self::Postgres => {
                "UseDeclareFetch=1;Fetch=8192;Protocol=7.4-1;BoolsAsChar=0;NumericAs=-1;UnknownSizes=0;\
                 MaxVarcharSize=16777216;ByteaAsLongVarBinary=1;LFConversion=0;UpdatableCursors=0;"
            }
            Self::Sqlite => "StepAPI=1;FKSupport=1;SyncPragma=FULL;",
            _ => "",
        }
    }

    /// A driver that only imitates arrays of parameters runs the statement anew for each row of them.
    pub fn rows_per_insert(self, columns: usize) -> usize {
        const STATEMENT_VALUES: usize = 256;
        let imitates_arrays = matches!(self, Self::Postgres | Self::Sqlite);
        STATEMENT_VALUES.checked_div(columns).filter(|_| imitates_arrays).unwrap_or(1).max(1)
    }

    pub fn text_wire(self) -> Wire {
        if self == Self::Sqlite { Wire::Utf8 } else { Wire::Utf16 }
    }

    pub fn current_schema(self) -> Option<&'static str> {
        match self {
            Self::Postgres => Some("SELECT current_schema()"),
            Self::Hana => Some("SELECT CURRENT_SCHEMA FROM DUMMY"),
            Self::SqlServer => Some("SELECT SCHEMA_NAME()"),
            Self::Oracle => Some("SELECT SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA') FROM DUAL"),
            Self::Sqlite | Self::Other => None,
        }
    }

    /// The names of a table's generated columns. The parameter is its quoted name.
    pub fn generated_columns(self) -> Option<&'static str> {
        match self {
            Self::Postgres => Some(
                "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass(?) AND (attgenerated <> '' OR attidentity = 'a')",
            ),
            Self::SqlServer => Some(
                "SELECT name FROM sys.columns WHERE object_id = OBJECT_ID(?) AND (is_computed = 1 OR is_identity = 1)",
            ),
            _ => None,
        }
    }

    /// Keeps other writers out until the transaction ends.
    pub fn lock(self, table: &str) -> Option<String> {
        match self {
            Self::Postgres | Self::Hana | Self::Oracle => Some(format!("LOCK TABLE {table} IN EXCLUSIVE MODE")),
            Self::SqlServer => Some(format!("SELECT TOP 1 1 FROM {table} WITH (TABLOCKX, HOLDLOCK)")),
            Self::Sqlite => Some(format!("DELETE FROM {table} WHERE 0")),
            Self::Other => None,
        }
    }

    /// The clause of ALTER TABLE that gives a column another type.
    pub fn retyping(self, column: &str, ty: &str, not_null: bool) -> Option<String> {
        let not_null = if not_null { " NOT NULL" } else { "" };
        match self {
            Self::Postgres => Some(format!("ALTER COLUMN {column} TYPE {ty} USING {column}::{ty}")),
            Self::Hana => Some(format!("ALTER ({column} {ty}{not_null})")),
            Self::SqlServer => Some(format!("ALTER COLUMN {column} {ty}{not_null}")),
            Self::Oracle => Some(format!("MODIFY ({column} {ty})")),
            Self::Other => Some(format!("ALTER COLUMN {column} SET DATA TYPE {ty}")),
            Self::Sqlite => None,
        }
    }

    /// What ends a SELECT that reads no table.
    pub fn one_row(self) -> &'static str {
        match self {
            Self::Hana => " FROM DUMMY",
            Self::Oracle => " FROM DUAL",
            _ => "",
        }
    }

    pub fn rolls_back_create(self) -> bool {
        matches!(self, Self::Postgres | Self::Sqlite | Self::SqlServer)
    }

    /// What follows text to make it compare by the codes of its characters.
    pub fn binary_collation(self) -> &'static str {
        match self {
            Self::Postgres => " COLLATE \"C\"",
            Self::Sqlite => " COLLATE BINARY",
            Self::SqlServer => " COLLATE Latin1_General_BIN2",
            _ => "",
        }
    }

    /// Whether that collation also sorts as the engine does. SQL Server's pads with blanks.
    pub fn sorts_bytes(self) -> bool {
        matches!(self, Self::Postgres | Self::Sqlite)
    }

    /// A column in a form that its driver passes on unchanged.
    pub fn fetch(self, stored: &str, column: &ObjectColumn) -> String {
        match (self, &column.ty) {
            // The driver drops offsets and eras, and makes a day of `infinity`.
            (Self::Postgres, ty) if ty.is_moment() || *ty == Type::Time => format!("CAST({stored} AS text)"),
            // The driver rounds floats to fifteen digits.
            (Self::Sqlite, ty) if ty.is_float() => {
                format!("iif(typeof({stored}) = 'real', printf('%!.17g', {stored}), {stored})")
            }
            // It also ends text at a NUL, and spells out a blob, which sorts last. A byte that is not UTF-8 gets the row refused instead.
            (Self::Sqlite, ty) if ty.is_text() => {
                format!("iif({stored} >= x'' OR instr({stored}, char(0)), CAST(x'ff' AS text), {stored})")
            }
            // A blob comes as text too, in hexadecimal digits.
            (Self::Sqlite, Type::Binary) => format!("iif({stored} IS NULL, NULL, hex({stored}))"),
            _ => stored.to_owned(),
        }
    }
}
