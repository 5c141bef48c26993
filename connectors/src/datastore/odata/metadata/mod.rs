//! `$metadata`: each entity set as an object of the catalog.

mod column;
mod model;
mod queue;

use thalweg_dsl::{Column, Type, same_name};

use self::model::{Model, Part, value};
use super::element::Element;
use super::facts::{self, Property, Set, Version};
use crate::datastore::{Object, ObjectColumn, ObjectKind};

/// A deep insert reaches this far, as from an order to its items and their schedule lines.
const INSERT_DEPTH: usize = 2;

pub struct Metadata<'a> {
    model: Model<'a>,
    version: Version,
    sets: Vec<Part<'a>>,
}

impl<'a> Metadata<'a> {
    pub fn new(root: &'a Element) -> Self {
        let version = if root.get("Version").is_some_and(|it| it.starts_with('4')) { Version::V4 } else { Version::V2 };
        let model = Model::new(root);
        Self { sets: model.contained("EntitySet"), model, version }
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.sets.iter().map(|set| set.element.called())
    }

    /// The error says what the document lacks.
    pub fn object(&self, name: &str) -> Option<Result<Object, String>> {
        let named = |same: &dyn Fn(&str) -> bool| self.sets.iter().find(|set| same(set.element.called()));
        let set = named(&|known| known == name).or_else(|| named(&|known| same_name(known, name)))?;
        let lacking = || format!("`$metadata` lacks its type `{}`", set.element.get("EntityType").unwrap_or_default());
        Some(self.model.type_of(set).map(|ty| self.describe(set, &ty)).ok_or_else(lacking))
    }

    fn describe(&self, set: &Part<'a>, ty: &Part<'a>) -> Object {
        // Both the set of parameters and the set of results stand for the results.
        let behind = self.sets.iter().find_map(|taker| {
            let (navigation, results) = self.results_of(taker)?;
            (taker.path == set.path || results.path == ty.path && !self.is_addressable(set, &results))
                .then_some((taker, navigation, results))
        });
        let Some((taker, navigation, results)) = behind else { return self.plain(set, set, ty) };
        let contained = Part { path: format!("{}/{navigation}", taker.path), element: taker.element };
        let mut object = self.plain(set, self.set_of(&results).unwrap_or(&contained), &results);
        let parameters = self.model.type_of(taker).map(|ty| self.properties(taker, &ty)).unwrap_or_default();
        for mut parameter in parameters.into_iter().filter(|parameter| parameter.not_null).rev() {
            object.columns.retain(|column| column.name != parameter.name);
            parameter.facts = facts::write(&Property { parameter: true, ..Property::default() });
            object.columns.insert(0, parameter);
        }
        let through = Some((taker.element.called().to_owned(), navigation.to_owned()));
        object.facts = facts::write(&Set { through, no_insert: true, no_update: true, ..facts::read(&object.facts) });
        object
    }

    /// A view's results cannot be had without its parameters, whether or not their set says so.
    fn is_addressable(&self, set: &Part<'a>, results: &Part<'a>) -> bool {
        let leads_back = |navigation: &Part| navigation.element.called() == "Parameters";
        set.element.get("addressable") != Some("false")
            && results.element.get("semantics") != Some("aggregate")
            && !self.model.members(results, "NavigationProperty").iter().any(leads_back)
    }

    /// For a set of parameters: the navigation property to its results, and their type.
    fn results_of(&self, set: &Part<'a>) -> Option<(&'a str, Part<'a>)> {
        let ty = self.model.type_of(set)?;
        if ty.element.get("semantics") != Some("parameters") && !self.model.is_tagged(&ty, "ResultContext") {
            return None;
        }
        self.model.members(&ty, "NavigationProperty").into_iter().find_map(|navigation| {
            let (results, many) = self.model.destination(navigation.element)?;
            many.then(|| (navigation.element.called(), results))
        })
    }

    fn set_of(&self, ty: &Part) -> Option<&Part<'a>> {
        self.sets.iter().find(|set| self.model.type_of(set).is_some_and(|own| own.path == ty.path))
    }

    /// `rules` is the set whose annotations hold.
    fn plain(&self, set: &Part<'a>, rules: &Part<'a>, ty: &Part<'a>) -> Object {
        let mut columns = self.properties(rules, ty);
        let facts = self.facts(rules, ty, &columns);
        if !facts.no_insert {
            columns.extend(self.children(ty, &[&ty.path]).into_iter().map(|Column { name, ty, .. }| ObjectColumn {
                default: Some("none".to_owned()),
                write_only: true,
                ..ObjectColumn::new(name, ty, "NavigationProperty")
            }));
        }
        let label = |part| self.model.term(part, "Label").and_then(value).or(part.element.get("label"));
        Object {
            name: set.element.called().to_owned(),
            kind: ObjectKind::EntitySet,
            label: label(set).or_else(|| label(ty)).map(str::to_owned),
            key: self.key(ty),
            facts: facts::write(&facts),
            columns,
            ..Object::default()
        }
    }

    fn key(&self, ty: &Part<'a>) -> Vec<String> {
        let keys = self.model.members(ty, "Key");
        keys.iter().flat_map(|key| key.element.all("PropertyRef")).map(|part| part.called().to_owned()).collect()
    }

    fn properties(&self, set: &Part<'a>, ty: &Part<'a>) -> Vec<ObjectColumn> {
        let key = self.key(ty);
        let column = |part: &Part<'a>| self.model.column(set, part, key.iter().any(|it| it == part.element.called()));
        self.model.members(ty, "Property").iter().filter_map(column).collect()
    }

    /// The rows that can be made together with a row of this type, as nested columns.
    fn children(&self, ty: &Part<'a>, above: &[&str]) -> Vec<Column> {
        let child = |navigation: &Part<'a>| {
            let (child, many) = self.model.destination(navigation.element)?;
            let set = self.set_of(&child);
            // One row that cannot be made is a lookup.
            if above.contains(&child.path.as_str()) || !many && set.is_some_and(|set| self.refuses_inserts(set)) {
                return None;
            }
            let own = self.properties(set.unwrap_or(&child), &child);
            let own = own.into_iter().filter(|column| !column.generated);
            let mut fields: Vec<Column> = own.map(|column| Column::new(column.name, column.ty)).collect();
            if above.len() < INSERT_DEPTH {
                fields.extend(self.children(&child, &[above, &[&child.path]].concat()));
            }
            let row = Type::Struct(Some(fields).filter(|fields| !fields.is_empty())?);
            Some(Column::new(navigation.element.called(), if many { Type::List(Box::new(row)) } else { row }))
        };
        let own = self.model.members(ty, "Property");
        let is_free = |navigation: &&Part| own.iter().all(|own| own.element.called() != navigation.element.called());
        self.model.members(ty, "NavigationProperty").iter().filter(is_free).filter_map(child).collect()
    }

    fn says(&self, set: &Part<'a>, attribute: &str, [term, field]: [&str; 2], word: &str) -> bool {
        set.element.get(attribute).or_else(|| value(self.model.field(set, term, field)?)) == Some(word)
    }

    fn refuses_inserts(&self, set: &Part<'a>) -> bool {
        self.says(set, "creatable", ["InsertRestrictions", "Insertable"], "false")
    }

    fn facts(&self, set: &Part<'a>, ty: &Part<'a>, columns: &[ObjectColumn]) -> Set {
        let lacks = |attribute, term| {
            set.element.get(attribute).or_else(|| value(self.model.term(set, term)?)) == Some("false")
        };
        let is_control =
            |column: &ObjectColumn| facts::read::<Property>(&column.facts).semantics.as_deref() == Some("change-mode");
        let queued = set.element.get("change-tracking") == Some("true") || columns.iter().any(is_control);
        let tokens = queued.then(|| self.tokens_of(ty)).flatten();
        let function = |flag| tokens.as_ref().and_then(|_| self.function(set, flag));
        Set {
            version: self.version,
            through: None,
            no_skip: lacks("pageable", "SkipSupported") || lacks("topable", "TopSupported"),
            no_count: self.says(set, "countable", ["CountRestrictions", "Countable"], "false"),
            no_insert: self.refuses_inserts(set),
            no_update: self.says(set, "updatable", ["UpdateRestrictions", "Updatable"], "false"),
            requires_filter: self.says(set, "requires-filter", ["FilterRestrictions", "RequiresFilter"], "true"),
            aggregate: ty.element.get("semantics") == Some("aggregate"),
            queued,
            subscribed: function("SubscribedFlag"),
            terminate: function("ResultFlag"),
            tokens,
        }
    }
}
