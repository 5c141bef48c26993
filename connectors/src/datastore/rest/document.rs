//! An OpenAPI document, and the operations in it.

use std::collections::HashSet;

use percent_encoding::percent_decode_str;
use serde_json::Value;
use thalweg_dsl::{Column, Type, fold, same_name};

use super::operation::{Body, IN_BODY, NULLABLE, Operation, PLACE, SEPARATOR, VERBATIM, locate, row_columns};
use super::paging::{self, Guess};
use super::schema::{self, Typed, Way};
use crate::datastore::{Object, ObjectColumn};
use crate::limits::NESTING;

const METHODS: [&str; 5] = ["get", "post", "put", "patch", "delete"];
/// OpenAPI says to ignore these as parameters.
const OWN_HEADERS: [&str; 3] = ["accept", "content-type", "authorization"];
const LEFT_OUT: &str = "left out";

#[derive(Debug)]
pub struct Document {
    root: Value,
    entries: Vec<Entry>,
}

#[derive(Debug)]
pub struct Entry {
    /// Its `operationId`, or else its method and path.
    pub name: String,
    method: &'static str,
    path: String,
}

impl Document {
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}');
        let root: Value = match text.trim_start().starts_with('{') {
            true => serde_json::from_str(text).map_err(|cause| cause.to_string())?,
            false => {
                let mut yaml: serde_yaml::Value = serde_yaml::from_str(text).map_err(|cause| cause.to_string())?;
                yaml.apply_merge().map_err(|cause| cause.to_string())?;
                serde_json::to_value(yaml).map_err(|cause| cause.to_string())?
            }
        };
        if !root["openapi"].to_string().trim_start_matches('"').starts_with('3') {
            let is_older = root.get("swagger").is_some();
            return Err(
                if is_older { "it is Swagger 2, which needs converting" } else { "it lacks `openapi: 3`" }.into()
            );
        }
        let mut document = Self { root, entries: Vec::new() };
        let (mut entries, mut names) = (Vec::new(), HashSet::new());
        for (path, item) in document.root["paths"].as_object().into_iter().flatten() {
            let item = document.resolved(item)?;
            for method in METHODS.into_iter().filter(|method| item[method].is_object()) {
                let id = item[method]["operationId"].as_str().filter(|id| !id.is_empty() && names.insert(fold(id)));
                let name = id.map_or_else(|| format!("{} {path}", method.to_uppercase()), str::to_owned);
                entries.push(Entry { name, method, path: path.clone() });
            }
        }
        document.entries = entries;
        Ok(document)
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// What a value's `$ref` names, if it has one.
    pub fn referred(&self, value: &Value) -> Result<Option<&Value>, String> {
        let Some(reference) = value["$ref"].as_str() else { return Ok(None) };
        let pointer = reference.strip_prefix('#').ok_or_else(|| {
            format!("`$ref: {reference}` leads to another file; the document must be bundled into one")
        })?;
        let target = self.root.pointer(&percent_decode_str(pointer).decode_utf8_lossy());
        target.map(Some).ok_or_else(|| format!("`$ref: {reference}` leads nowhere"))
    }

    fn resolved<'a>(&'a self, mut value: &'a Value) -> Result<&'a Value, String> {
        for _ in 0..NESTING {
            match self.referred(value)? {
                Some(target) => value = target,
                None => return Ok(value),
            }
        }
        Err(format!("`$ref: {}` leads in a circle", value["$ref"].as_str().unwrap_or_default()))
    }

    /// An upload or a form is not offered.
    pub fn takes_json(&self, entry: &Entry) -> bool {
        let body = self.resolved(&self.root["paths"][&entry.path]);
        let body = body.and_then(|item| self.resolved(&item[entry.method]["requestBody"]));
        body.map_or(true, |body| body.is_null() || as_json(body).is_some())
    }

    /// A parameter that `is_set` by the settings, as a key may be, is no column.
    pub fn describe(&self, entry: &Entry, is_set: impl Fn(&str) -> bool) -> Result<Object, String> {
        let item = self.resolved(&self.root["paths"][&entry.path])?;
        let own = &item[entry.method];
        let (name, method, path) = (entry.name.clone(), entry.method.to_uppercase(), entry.path.clone());
        let mut operation = Operation { name, method, path, ..Operation::default() };
        let parameters = [own, item].into_iter().filter_map(|owner| owner["parameters"].as_array()).flatten();
        let parameters = parameters.map(|parameter| self.resolved(parameter)).collect::<Result<Vec<_>, _>>()?;
        let is_open = |one: &&&Value| one["in"] == "path" || !one["name"].as_str().is_some_and(&is_set);
        for parameter in parameters.iter().filter(is_open) {
            let is_new =
                |column: &ObjectColumn| !operation.request.iter().any(|old| same_name(&old.name, &column.name));
            let column = self.parameter(parameter)?.filter(is_new);
            operation.request.extend(column);
        }
        for name in entry.path.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)) {
            if !operation
                .request
                .iter()
                .any(|column| column.name == name && Operation::place_of(column) == Some("path"))
            {
                return Err(format!("the parameter `{name}` in its path is not described"));
            }
        }
        if !operation.is_get() && !own["requestBody"].is_null() {
            self.add_body(&mut operation, self.resolved(&own["requestBody"])?)?;
        }
        let responses = own["responses"].as_object().into_iter().flatten();
        let responses = responses.filter(|(status, _)| status.starts_with('2')).map(|(_, reply)| self.resolved(reply));
        let responses = responses.collect::<Result<Vec<_>, _>>()?;
        if let Some((_, schema)) = responses.iter().find_map(|response| as_json(response)) {
            add_reply(&mut operation, schema::typed(self, schema, Way::Reply)?.ty);
        }
        if operation.is_get() {
            let headers = responses.iter().filter_map(|response| response["headers"].as_object()).flatten();
            let has_links = headers.into_iter().any(|(name, _)| same_name(name, "link"));
            add_rows(&mut operation, &parameters, has_links);
        }
        Ok(operation.into_object(own["summary"].as_str().map(str::to_owned)))
    }

    fn parameter(&self, parameter: &Value) -> Result<Option<ObjectColumn>, String> {
        let (name, place) = match (parameter["name"].as_str(), parameter["in"].as_str()) {
            (Some(name), Some("header")) if OWN_HEADERS.iter().any(|own| same_name(own, name)) => return Ok(None),
            (Some(name), Some(place @ ("path" | "query" | "header"))) => (name, place),
            _ => return Ok(None),
        };
        let ty = schema::typed(self, &parameter["schema"], Way::Request)?.ty;
        let is_joined = matches!(ty, Type::List(_)) && (place != "query" || parameter["explode"] == false);
        let not_null = place == "path" || parameter["required"] == true;
        let mut column = ObjectColumn { not_null, ..ObjectColumn::new(name, ty, "") };
        column.default = (!not_null).then(|| LEFT_OUT.to_owned());
        column.facts.insert(PLACE.into(), place.into());
        let separator = match parameter["style"].as_str() {
            Some("spaceDelimited") => "%20",
            Some("pipeDelimited") => "|",
            _ => ",",
        };
        column.facts.extend(is_joined.then(|| (SEPARATOR.into(), separator.into())));
        Ok(Some(column))
    }

    fn add_body(&self, operation: &mut Operation, body: &Value) -> Result<(), String> {
        let (content_type, schema) = as_json(body).ok_or("its request is not JSON")?;
        let typed = schema::typed(self, schema, Way::Request)?;
        let mut parts = schema::parts(self, [(schema, true)])?;
        let (under, rows) = match &typed.ty {
            Type::Struct(fields) => match &fields[..] {
                [Column { name, ty: ty @ Type::List(_), .. }] if row_columns(ty).is_some() => (Some(name.clone()), ty),
                _ => (None, &typed.ty),
            },
            ty => (None, ty),
        };
        if let Some(name) = &under {
            parts = schema::parts(self, parts.iter().map(|(schema, _)| (&schema["properties"][name], true)))?;
        }
        let most = parts.iter().filter_map(|(schema, _)| usize::try_from(schema["maxItems"].as_u64()?).ok()).min();
        for field in row_columns(rows).ok_or("its request's schema names no fields")? {
            let mut column = body_column(field, &typed, under.iter().chain([&field.name]).cloned().collect());
            if let Some(at) = operation.request.iter().position(|parameter| parameter.name == field.name) {
                let parameter = operation.request.remove(at);
                column.facts.extend(parameter.facts.into_iter().chain([(IN_BODY.into(), true.into())]));
                column.not_null |= parameter.not_null;
            }
            column.default = (!column.not_null).then(|| LEFT_OUT.to_owned());
            operation.request.push(column);
        }
        let content_type = if content_type.contains('*') { "application/json" } else { content_type }.to_owned();
        operation.body = Some(Body { content_type, list: matches!(rows, Type::List(_)), under, most });
        Ok(())
    }
}

/// The media type and the schema of a body or a response.
fn as_json(owner: &Value) -> Option<(&str, &Value)> {
    let content = owner["content"].as_object()?;
    let find = |word: &str| content.iter().find(|(kind, _)| kind.contains(word));
    let (kind, media) = find("application/json").or_else(|| find("json")).or_else(|| find("*/*"))?;
    Some((kind, &media["schema"]))
}

fn body_column(field: &Column, typed: &Typed, own_path: Vec<String>) -> ObjectColumn {
    let mut column = column_of(field);
    for (key, paths) in [(NULLABLE, &typed.nullable), (VERBATIM, &typed.verbatim)] {
        let within = paths.iter().filter_map(|path| path.strip_prefix(&own_path[..]));
        let within: Vec<String> = within.map(|keys| format!(".{}", keys.join("."))).collect();
        column.facts.extend((!within.is_empty()).then(|| (key.into(), within.into())));
    }
    column
}

fn column_of(field: &Column) -> ObjectColumn {
    ObjectColumn { not_null: field.not_null, ..ObjectColumn::new(&field.name, field.ty.clone(), "") }
}

fn add_reply(operation: &mut Operation, ty: Type) {
    operation.reply_is_bare = !matches!(ty, Type::Struct(_));
    operation.reply = match ty {
        Type::Struct(fields) => fields.iter().map(column_of).collect(),
        Type::List(_) => vec![ObjectColumn::new("items", ty, "")],
        _ => vec![ObjectColumn::new("value", ty, "")],
    };
}

fn add_rows(operation: &mut Operation, parameters: &[&Value], has_links: bool) {
    let reply = operation.reply_type();
    operation.items = paging::items(&reply, &operation.path, parameters).unwrap_or_default();
    let Some((_, rows)) = locate(&reply, &operation.items) else { return };
    operation.rows = row_columns(rows).unwrap_or_default().iter().map(column_of).collect();
    // The `next` of one record is no page.
    let is_one_record = !matches!(rows, Type::List(_)) && operation.path.ends_with('}');
    let guess = if is_one_record { Guess::none() } else { Guess::of(&reply, parameters, has_links) };
    operation.paging = (!operation.rows.is_empty()).then_some(guess);
}
