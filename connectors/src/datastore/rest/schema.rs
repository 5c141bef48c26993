//! From a JSON schema to a type.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;
use thalweg_dsl::{Column, Type, fold};

use super::document::Document;
use crate::limits::COLUMNS;

/// What lies deeper is JSON as text.
const DEPTH: usize = 12;
/// Schemas that refer to each other can unfold without bound. Past this many fields, less depth is tried.
const FIELDS: usize = 2000;
/// For a `number` that says no more. It is exact, and holds what a double from 0.01 up prints.
const SCALE: u8 = 18;
const PRECISION: u8 = 38;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Request,
    Reply,
}

/// A schema's type, with the paths that are special when it is sent. Lists add nothing to a path.
#[derive(Debug)]
pub struct Typed {
    pub ty: Type,
    pub nullable: Vec<Vec<String>>,
    pub verbatim: Vec<Vec<String>>,
}

/// One of the schemas that describe a value, and whether it always holds or is one of several choices.
type Part<'a> = (&'a Value, bool);

pub fn typed(document: &Document, schema: &Value, way: Way) -> Result<Typed, String> {
    for depth in (2..=DEPTH).rev() {
        let most = if depth > 2 { FIELDS } else { COLUMNS };
        let (around, path, nullable, verbatim) = Default::default();
        let mut walk = Walk { document, way, depth, fields: 0, most, around, path, nullable, verbatim };
        let ty = walk.ty(&parts(document, [(schema, true)])?)?;
        if walk.fields <= most {
            return Ok(Typed { ty, nullable: walk.nullable, verbatim: walk.verbatim });
        }
    }
    Err(format!("a schema has more than the limit of {COLUMNS} fields"))
}

/// The schemas, with all that they refer to or combine.
pub fn parts<'a>(
    document: &'a Document,
    schemas: impl IntoIterator<Item = Part<'a>, IntoIter: DoubleEndedIterator>,
) -> Result<Vec<Part<'a>>, String> {
    let (mut parts, mut seen) = (Vec::new(), HashSet::new());
    let mut stack: Vec<Part> = schemas.into_iter().rev().collect();
    while let Some((schema, is_certain)) = stack.pop() {
        if !seen.insert(std::ptr::from_ref(schema)) {
            continue;
        }
        parts.push((schema, is_certain));
        for key in ["anyOf", "oneOf", "allOf"] {
            let members = schema[key].as_array().map_or(&[][..], Vec::as_slice);
            let holds = key == "allOf" || members.iter().filter(|member| member["type"] != "null").count() == 1;
            stack.extend(members.iter().rev().map(|member| (member, is_certain && holds)));
        }
        stack.extend(document.referred(schema)?.map(|target| (target, is_certain)));
    }
    Ok(parts)
}

fn kinds(schema: &Value) -> Vec<&str> {
    match &schema["type"] {
        Value::String(kind) => vec![kind],
        Value::Array(kinds) => kinds.iter().filter_map(Value::as_str).collect(),
        _ if schema["properties"].is_object() => vec!["object"],
        _ if schema["items"].is_object() => vec!["array"],
        _ => Vec::new(),
    }
}

fn says(parts: &[Part], key: &str) -> bool {
    parts.iter().any(|(schema, _)| schema[key] == true)
}

fn is_nullable(parts: &[Part]) -> bool {
    says(parts, "nullable") || parts.iter().any(|(schema, _)| kinds(schema).contains(&"null"))
}

/// What all choices say under this key.
fn agreed<'a>(parts: &[Part<'a>], key: &str) -> &'a Value {
    let typed = parts.iter().filter(|(schema, _)| kinds(schema).iter().any(|kind| *kind != "null"));
    let mut values = typed.map(|(schema, _)| &schema[key]);
    values.next().filter(|first| values.all(|value| value == *first)).unwrap_or(&Value::Null)
}

struct Walk<'a> {
    document: &'a Document,
    way: Way,
    depth: usize,
    fields: usize,
    most: usize,
    /// The schemas of each object or list that the value lies in.
    around: Vec<BTreeSet<*const Value>>,
    path: Vec<String>,
    nullable: Vec<Vec<String>>,
    verbatim: Vec<Vec<String>>,
}

impl<'a> Walk<'a> {
    fn ty(&mut self, parts: &[Part<'a>]) -> Result<Type, String> {
        let mut kinds: BTreeSet<&str> = parts.iter().flat_map(|(schema, _)| kinds(schema)).collect();
        kinds.remove("null");
        if kinds.contains("number") {
            kinds.remove("integer");
        }
        let ty = match (kinds.first().filter(|_| kinds.len() == 1).copied(), agreed(parts, "format").as_str()) {
            (Some("boolean"), _) => Some(Type::Boolean),
            (Some("integer"), Some("int32")) => Some(Type::Int),
            (Some("integer"), Some("uint64")) => Some(Type::Decimal { precision: 20, scale: 0 }),
            (Some("integer"), _) => Some(Type::BigInt),
            (Some("number"), Some("float" | "double")) => Some(Type::Double),
            (Some("number"), _) => Some(Type::Decimal { precision: PRECISION, scale: scale(parts) }),
            (Some("string"), Some("date")) => Some(Type::Date),
            (Some("string"), Some("date-time")) => Some(Type::TimestampTz),
            (Some("string"), _) => {
                let length = agreed(parts, "maxLength").as_u64().and_then(|length| u16::try_from(length).ok());
                let length = length.filter(|length| self.way == Way::Request && *length > 0);
                Some(length.map_or(Type::Text, |length| Type::Varchar(length.into())))
            }
            (Some(kind @ ("object" | "array")), _) => self.nested(parts, kind == "array")?,
            _ => None,
        };
        Ok(ty.unwrap_or_else(|| {
            self.verbatim.push(self.path.clone());
            Type::Text
        }))
    }

    /// `None` for what no type holds: a cycle, too much depth, or an object with any keys.
    fn nested(&mut self, parts: &[Part<'a>], is_list: bool) -> Result<Option<Type>, String> {
        let own = parts.iter().filter(|(schema, _)| !kinds(schema).is_empty()).map(|(schema, _)| &raw const **schema);
        let own: BTreeSet<_> = own.collect();
        if self.around.len() >= self.depth || self.around.contains(&own) || self.fields > self.most {
            return Ok(None);
        }
        self.around.push(own);
        let ty = if is_list {
            let items = parts.iter().filter_map(|(schema, is_certain)| Some((schema.get("items")?, *is_certain)));
            Some(Type::List(Box::new(self.ty(&self::parts(self.document, items)?)?)))
        } else {
            self.object(parts)?
        };
        self.around.pop();
        Ok(ty)
    }

    fn object(&mut self, parts: &[Part<'a>]) -> Result<Option<Type>, String> {
        let (mut names, mut schemas) = (Vec::new(), HashMap::<&String, Vec<Part>>::new());
        for (schema, is_certain) in parts {
            for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                names.extend((!schemas.contains_key(name)).then_some(name));
                schemas.entry(name).or_default().push((property, *is_certain));
            }
        }
        // A struct's fields differ by more than letter case.
        if names.iter().map(|name| fold(name)).collect::<HashSet<_>>().len() < names.len() {
            return Ok(None);
        }
        let required = parts.iter().filter(|(_, is_certain)| *is_certain);
        let required = required.filter_map(|(schema, _)| schema["required"].as_array()).flatten();
        let required: HashSet<&str> = required.filter_map(Value::as_str).collect();
        self.fields += names.len();
        let mut fields = Vec::new();
        for name in names.into_iter().filter(|name| !name.is_empty()) {
            let parts = self::parts(self.document, schemas.remove(name).unwrap_or_default())?;
            if says(&parts, if self.way == Way::Request { "readOnly" } else { "writeOnly" }) {
                continue;
            }
            self.path.push(name.clone());
            let (ty, is_nullable) = (self.ty(&parts)?, is_nullable(&parts));
            self.nullable.extend(is_nullable.then(|| self.path.clone()));
            self.path.pop();
            fields.push(Column { not_null: required.contains(name.as_str()) && !is_nullable, ..Column::new(name, ty) });
        }
        Ok((!fields.is_empty()).then_some(Type::Struct(fields)))
    }
}

fn scale(parts: &[Part]) -> u8 {
    let step = agreed(parts, "multipleOf").as_f64().map(|step| step.to_string());
    let digits = step.map(|step| step.split_once('.').map_or(0, |(_, fraction)| fraction.len()));
    digits.and_then(|digits| u8::try_from(digits).ok()).filter(|scale| *scale <= PRECISION).unwrap_or(SCALE)
}
