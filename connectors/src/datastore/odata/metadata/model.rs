//! Finds the parts of a `$metadata` document by the names under which they refer to each other.

use foldhash::{HashMap, HashSet};

use crate::datastore::odata::element::Element;
use crate::limits::NESTING;

pub struct Model<'a> {
    schemas: Vec<&'a Element>,
    aliases: HashMap<&'a str, &'a str>,
    /// By full name.
    parts: HashMap<String, &'a Element>,
    /// The `Annotations` elements, by the full name of their target.
    annotations: HashMap<String, Vec<&'a Element>>,
}

/// A part of the document with its full name, such as `Sales.Order/Amount`.
#[derive(Clone)]
pub struct Part<'a> {
    pub path: String,
    pub element: &'a Element,
}

impl<'a> Model<'a> {
    pub fn new(root: &'a Element) -> Self {
        let schemas: Vec<&Element> = root.all("DataServices").flat_map(|services| services.all("Schema")).collect();
        let aliases = schemas.iter().filter_map(|schema| schema.get("Alias").zip(schema.get("Namespace"))).collect();
        let mut model = Self { schemas, aliases, parts: HashMap::default(), annotations: HashMap::default() };
        for schema in model.schemas.clone() {
            for part in &schema.children {
                match part.get("Target") {
                    Some(target) => model.annotations.entry(model.full(target)).or_default().push(part),
                    None => drop(model.parts.insert(path_in(schema, part), part)),
                }
            }
        }
        model
    }

    fn full(&self, name: &str) -> String {
        let aliased = name.split_once('.').and_then(|(alias, rest)| Some((self.aliases.get(alias)?, rest)));
        aliased.map_or_else(|| name.to_owned(), |(namespace, rest)| format!("{namespace}.{rest}"))
    }

    pub fn find(&self, name: &str) -> Option<Part<'a>> {
        let path = self.full(name);
        self.parts.get(&path).map(|element| Part { element, path })
    }

    /// What the containers hold of this kind, such as `EntitySet`.
    pub fn contained(&self, kind: &'static str) -> Vec<Part<'a>> {
        let mut parts = Vec::new();
        for schema in &self.schemas {
            for container in schema.all("EntityContainer") {
                parts.extend(Part { path: path_in(schema, container), element: container }.members(kind));
            }
        }
        parts
    }

    pub fn type_of(&self, set: &Part) -> Option<Part<'a>> {
        self.find(set.element.get("EntityType")?)
    }

    /// The children of this kind that a type has, after those that it inherits. Of one name, only the first.
    pub fn members(&self, ty: &Part<'a>, kind: &'static str) -> Vec<Part<'a>> {
        let base = |ty: &Part| self.find(ty.element.get("BaseType")?);
        let line: Vec<Part> = std::iter::successors(Some(ty.clone()), base).take(NESTING).collect();
        let mut names = HashSet::default();
        line.iter().rev().flat_map(|ty| ty.members(kind)).filter(|part| names.insert(part.element.called())).collect()
    }

    /// The type that a navigation property leads to, and whether it leads to many rows.
    pub fn destination(&self, navigation: &Element) -> Option<(Part<'a>, bool)> {
        if let Some(ty) = navigation.get("Type") {
            let item = item_of(ty);
            return Some((self.find(item.unwrap_or(ty))?, item.is_some()));
        }
        let association = self.find(navigation.get("Relationship")?)?.element;
        let end = association.all("End").find(|end| end.get("Role") == navigation.get("ToRole"))?;
        Some((self.find(end.get("Type")?)?, end.get("Multiplicity") == Some("*")))
    }

    /// The annotation with this term, whatever the alias of its vocabulary.
    pub fn term(&self, part: &Part<'a>, term: &str) -> Option<&'a Element> {
        let holders = self.annotations.get(&part.path).into_iter().flatten().copied().chain([part.element]);
        let mut unqualified = holders
            .filter(|holder| holder.get("Qualifier").is_none())
            .flat_map(|holder| holder.all("Annotation"))
            .filter(|annotation| annotation.get("Qualifier").is_none());
        unqualified.find(|annotation| annotation.get("Term").and_then(|name| name.rsplit('.').next()) == Some(term))
    }

    /// Whether a term that is true unless it says otherwise is there.
    pub fn is_tagged(&self, part: &Part<'a>, term: &str) -> bool {
        self.term(part, term).is_some_and(|tag| value(tag) != Some("false"))
    }

    /// A field of the record that a term holds.
    pub fn field(&self, part: &Part<'a>, term: &str, name: &str) -> Option<&'a Element> {
        field(self.term(part, term)?.first("Record")?, name)
    }
}

impl<'a> Part<'a> {
    fn members(&self, kind: &'static str) -> Vec<Part<'a>> {
        let member = |element: &'a Element| Part { path: format!("{}/{}", self.path, element.called()), element };
        self.element.all(kind).map(member).collect()
    }
}

fn path_in(schema: &Element, part: &Element) -> String {
    format!("{}.{}", schema.get("Namespace").unwrap_or_default(), part.called())
}

/// The `T` of `Collection(T)`.
pub fn item_of(ty: &str) -> Option<&str> {
    ty.strip_prefix("Collection(")?.strip_suffix(')')
}

pub fn field<'a>(record: &'a Element, name: &str) -> Option<&'a Element> {
    record.all("PropertyValue").find(|field| field.get("Property") == Some(name))
}

/// The constant or path that an annotation or a field holds, as an attribute or as a child.
pub fn value(holder: &Element) -> Option<&str> {
    let of_kind = |kind| holder.get(kind).or_else(|| holder.first(kind).map(|child| child.text.trim()));
    ["Bool", "String", "PropertyPath", "Path"].into_iter().find_map(of_kind)
}

pub fn items(holder: Option<&Element>) -> &[Element] {
    holder.and_then(|holder| holder.first("Collection")).map_or(&[], |collection| &collection.children)
}
