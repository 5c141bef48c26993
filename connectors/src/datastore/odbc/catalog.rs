//! Objects, as the driver's catalog functions describe them.

use thalweg_dsl::same_name;

use super::connect::Session;
use super::dialect::{located, place_of};
use super::driver::{Answer, Catalog, Described, Fault, Wire};
use super::product::Product;
use super::types::Types;
use super::write::text_parameter;
use crate::datastore::sql::{Dialect, subquery};
use crate::datastore::{Object, ObjectColumn, ObjectKind};

const SYSTEM_SCHEMAS: [&str; 3] = ["information_schema", "pg_catalog", "sys"];

pub struct Reader {
    pub session: Session,
    pub types: Types,
    /// Where a name without a schema is looked for, if the database tells.
    schema: Option<String>,
}

/// A pattern that matches at least this name, whichever character the driver escapes with.
fn pattern(name: &str) -> String {
    name.replace(|c: char| !c.is_alphanumeric() && c.is_ascii(), "_")
}

impl Reader {
    pub fn new(session: &Session) -> Answer<Self> {
        let schema = session.sql.product.current_schema().map(|sql| session.value(sql)).transpose()?;
        Ok(Self { session: session.clone(), types: Types::of(session)?, schema })
    }

    /// The user's tables and views, without their columns.
    pub fn list(&self) -> Answer<Vec<Object>> {
        let is_own = |object: &Object| match place_of(object) {
            (_, super::checkpoints::TABLE) => false,
            (Some(schema), _) => !SYSTEM_SCHEMAS.iter().any(|system| same_name(system, schema)),
            (None, table) => !table.starts_with("sqlite_"),
        };
        Ok(self.tables("%")?.into_iter().filter(is_own).collect())
    }

    fn tables(&self, table: &str) -> Answer<Vec<Object>> {
        let object = |[_, schema, table, kind, label]: [String; 5]| {
            let kind = [("TABLE", ObjectKind::Table), ("VIEW", ObjectKind::View)]
                .into_iter()
                .find(|(word, _)| kind.ends_with(word))?
                .1;
            let aliases = Vec::from_iter((self.schema.as_ref() == Some(&schema)).then(|| table.clone()));
            let place = located(Some(schema.as_str()).filter(|schema| !schema.is_empty()), &table);
            Some(Object { aliases, kind, label: Some(label).filter(|label| !label.is_empty()), ..place })
        };
        // Without a pattern, a driver may list only the current schema.
        let schema = self.schema.as_ref().map(|_| "%");
        Ok(self.session.catalog(Catalog::Tables { schema, table })?.into_iter().filter_map(object).collect())
    }

    /// Likely spellings come first, since a database may have a hundred thousand tables.
    pub fn find(&self, name: &str) -> Answer<Option<Object>> {
        let table = pattern(name.rsplit('.').next().unwrap_or(name));
        for table in [table.clone(), table.to_uppercase(), table.to_lowercase(), "%".to_owned()] {
            let objects = self.tables(&table)?;
            for is_same in [|a: &str, b: &str| a == b, same_name] {
                let is_meant =
                    |object: &&Object| object.aliases.iter().chain([&object.name]).any(|known| is_same(known, name));
                match Vec::from_iter(objects.iter().filter(is_meant))[..] {
                    [] => {}
                    [object] => return self.describe(object.clone()).map(Some),
                    [a, b, ..] => {
                        return Err(Fault::new(format!(
                            "it could be `{}` or `{}`; write one of them exactly",
                            a.name, b.name
                        )));
                    }
                }
            }
        }
        Ok(None)
    }

    pub fn describe(&self, mut object: Object) -> Answer<Object> {
        let (session, quoted) = (&self.session, self.session.sql.table(&object));
        let (schema, table) = place_of(&object);
        let is_its = |found_schema: &str, found: &str| found_schema == schema.unwrap_or_default() && found == table;
        let live = self.result(&quoted)?;
        let generated = self.generated(&quoted)?;
        let rows =
            session.catalog(Catalog::Columns { schema: schema.map(pattern).as_deref(), table: &pattern(table) })?;
        let column = |[_, _, _, name, code, native, size, _, digits, _, nullable, label, default]: [String; 13]| {
            let (code, size, digits) = (code.parse().unwrap_or(0), size.parse().unwrap_or(0), digits.parse().ok());
            let live = live.iter().find(|live| live.name == name);
            // A domain's name does not tell whether it has a time zone.
            let native = live.map(|live| live.native.clone()).filter(|base| base == "timestamptz").unwrap_or(native);
            let described = Described {
                name,
                native,
                code,
                size,
                digits,
                counts_itself: live.is_some_and(|live| live.counts_itself),
            };
            let default = Some(default).filter(|default| !default.is_empty() && default != "NULL");
            ObjectColumn {
                not_null: nullable == "0",
                default: default.or_else(|| described.counts_itself.then(|| "identity".to_owned())),
                generated: generated.contains(&described.name),
                label: Some(label).filter(|label| !label.is_empty()),
                ..self.types.column(&described)
            }
        };
        let columns = rows.into_iter().filter(|row| is_its(&row[1], &row[2])).map(column).collect();
        let mut key: Vec<[String; 5]> = session.catalog(Catalog::PrimaryKey { schema, table })?;
        key.sort_by_key(|[.., position]| position.parse::<u16>().ok());
        object.key = key.into_iter().map(|[.., name, _]| name).collect();
        object.columns = columns;
        if session.sql.product == Product::Sqlite {
            self.complete_for_sqlite(&mut object, &live);
        }
        Ok(object)
    }

    /// Its driver leaves generated columns out, and does not tell that a lone integer key fills itself.
    fn complete_for_sqlite(&self, object: &mut Object, live: &[Described]) {
        for (at, described) in live.iter().enumerate() {
            match object.columns.get_mut(at).filter(|column| column.name == described.name) {
                Some(column) if object.key == [column.name.clone()] && same_name(&column.native, "integer") => {
                    column.default = Some("identity".to_owned());
                }
                Some(_) => {}
                None => object.columns.insert(at, ObjectColumn { generated: true, ..self.types.column(described) }),
            }
        }
    }

    fn generated(&self, table: &str) -> Answer<Vec<String>> {
        let product = self.session.sql.product;
        let Some(sql) = product.generated_columns() else { return Ok(Vec::new()) };
        let names = self.session.connection.run(sql, &[text_parameter(product, table)])?.texts(product.text_wire())?;
        Ok(names.into_iter().flatten().collect())
    }

    fn result(&self, from: &str) -> Answer<Vec<Described>> {
        let (session, select) = (&self.session, format!("SELECT * FROM {from} t0 WHERE 1 = 0"));
        let mut columns = session.connection.run(&select, &[])?.columns()?;
        // SQLite's driver drops the sizes of a result's types, which a view keeps.
        if session.sql.product == Product::Sqlite {
            session.execute(&format!("CREATE TEMP VIEW thalweg_described AS {select}"))?;
            let types = session
                .connection
                .run("SELECT type FROM pragma_table_info('thalweg_described')", &[])?
                .texts(Wire::Utf8)?;
            columns.iter_mut().zip(types.into_iter().flatten()).for_each(|(column, declared)| column.native = declared);
            session.execute("DROP VIEW temp.thalweg_described")?;
        }
        Ok(columns)
    }

    /// Within a SELECT, a statement that would write is a mistake of syntax.
    pub fn query(&self, sql: &str) -> Answer<Vec<ObjectColumn>> {
        Ok(self.result(&subquery(sql))?.iter().map(|described| self.types.column(described)).collect())
    }
}

/// A table whose rows go or change when those of this one are deleted.
pub fn dependent(session: &Session, object: &Object) -> Answer<Option<String>> {
    // CASCADE, SET NULL and SET DEFAULT.
    const REACHING: [&str; 3] = ["0", "2", "4"];
    let (schema, table) = place_of(object);
    let keys: Vec<[String; 11]> = session.catalog(Catalog::Referrers { schema, table })?;
    let reaches = |key: &[String; 11]| REACHING.contains(&key[10].as_str()) && (key[5] != key[1] || key[6] != table);
    Ok(keys.into_iter().find(reaches).map(|[.., child, _, _, _, _]| child))
}
