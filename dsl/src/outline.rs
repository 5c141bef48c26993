//! What a file of any kind consists of, and what it names. It follows the YAML alone, so a file with mistakes has one.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::yaml::{self, Content, Node};
use crate::{Column, Document, Span, Text, secret};

/// The keys that give the kind of a task's step, and those that hold further steps.
const STEPS: [&str; 10] = ["flow", "workflow", "script", "sync", "parallel", "if", "while", "for_each", "try", "steps"];
const BODIES: [&str; 7] = ["steps", "parallel", "then", "else", "do", "try", "catch"];
/// The keys whose entries are parts of their own, and what one is called.
const NAMED: [(&str, &str); 4] =
    [("variables", "variable"), ("sources", "source"), ("datastores", "datastore"), ("formats", "format")];

#[derive(Debug, Clone, Default)]
pub struct Outline {
    pub name: Option<String>,
    /// All but the name, in the file's order.
    pub parts: Vec<Part>,
    pub uses: Vec<Use>,
    /// Each with its datastore.
    pub objects: Vec<(String, Named)>,
    pub is_scheduled: bool,
    /// The passwords, tokens and keys that are written out in its settings, or as a variable's default.
    pub secrets: Vec<Span>,
}

#[derive(Debug, Clone)]
pub struct Part {
    /// Such as `source orders` or `script in try`.
    pub label: String,
    /// The same whatever the comments and the layout. A step's leaves out the steps within it.
    pub content: String,
    /// What other files call it.
    pub name: Option<String>,
    pub is_step: bool,
    pub span: Span,
}

/// A flow or a task that the file names.
#[derive(Debug, Clone)]
pub struct Use {
    pub is_workflow: bool,
    pub file: Text,
    /// Such as `try > for_each REGION` or `source orders`.
    pub place: Option<String>,
}

#[derive(Debug, Clone)]
pub enum Named {
    Object(String),
    Query(String),
}

impl Outline {
    pub fn of(document: &Arc<Document>) -> Self {
        let mut outline = Self::default();
        let Some(root) = yaml::load(document, &mut Vec::new()) else { return outline };
        let Some(((kind, name), entries)) = root.entries().split_first() else { return outline };
        outline.name = scalar(name).map(str::to_owned);
        for (key, value) in entries {
            match (kind.as_str(), key.as_str()) {
                ("catalog", "object") => outline.object(value),
                ("task", "steps") => outline.steps(value, None),
                (_, "transforms") => items(value).iter().for_each(|step| outline.transform(step)),
                (_, "configurations") => outline.configurations(value),
                (_, key) => outline.section(key, value),
            }
        }
        if kind.value == "test" {
            outline.add_use(&root, "flow", None);
        }
        outline.is_scheduled = root.get("schedule").is_some();
        let mut settings = settings(&root, false);
        let variables = root.get("variables").map_or(&[][..], |(_, variables)| variables.entries());
        settings.extend(variables.iter().filter_map(|(_, variable)| telling_default(variable)));
        let in_a_setting = |secret: &std::ops::Range<usize>| settings.iter().any(|at| at.range.contains(&secret.start));
        outline.secrets = secret::certain(&document.text).filter(in_a_setting).map(|at| root.span.at(at)).collect();
        outline
    }

    fn part(&mut self, label: String, node: &Node, name: Option<&str>, is_step: bool) {
        let (content, name) = (plain(node).to_string(), name.map(str::to_owned));
        self.parts.push(Part { label, content, name, is_step, span: node.head() });
    }

    fn section(&mut self, key: &str, node: &Node) {
        let Some((_, noun)) = NAMED.iter().find(|(named, _)| *named == key) else {
            return self.part(key.to_owned(), node, None, false);
        };
        for (name, value) in node.entries() {
            let label = format!("{noun} {}", name.value);
            if key == "sources" {
                self.add_use(value, "flow", Some(&label));
                self.add_object(value);
            }
            self.part(label, value, Some(name), false);
        }
    }

    fn configurations(&mut self, node: &Node) {
        for (configuration, settings) in node.entries() {
            let datastores = settings.get("datastores").map_or(&[][..], |(_, datastores)| datastores.entries());
            for (name, value) in datastores {
                let label = format!("datastore {} of configuration {}", name.value, configuration.value);
                self.part(label, value, Some(name), false);
            }
        }
    }

    fn object(&mut self, node: &Node) {
        self.name = text_at(node, "name").map(str::to_owned);
        for (key, value) in node.entries() {
            match key.as_str() {
                "columns" => items(value).iter().for_each(|column| {
                    self.part(format!("column {}", text_at(column, "name").unwrap_or_default()), column, None, false);
                }),
                key => self.part(key.to_owned(), value, None, false),
            }
        }
    }

    fn transform(&mut self, step: &Node) {
        let Some((kind, name)) = step.entries().first() else { return };
        self.add_object(step);
        self.part(format!("{} {}", kind.value, scalar(name).unwrap_or_default()), step, None, true);
    }

    fn steps(&mut self, node: &Node, place: Option<&str>) {
        let within = |what: &str| place.map_or_else(|| what.to_owned(), |place| format!("{what} in {place}"));
        for step in items(node) {
            let Some((kind, value)) = step.entries().iter().find(|(key, _)| STEPS.contains(&key.as_str())) else {
                self.part(within("step"), step, None, true);
                continue;
            };
            let subject = scalar(value).filter(|_| ["flow", "workflow", "sync", "for_each"].contains(&kind.as_str()));
            let called = |what: &str| match text_at(step, "name").or(subject) {
                Some(name) => format!("{what} {name}"),
                None => what.to_owned(),
            };
            let (bodies, own): (Vec<_>, Vec<_>) =
                step.entries().iter().cloned().partition(|(key, _)| BODIES.contains(&key.as_str()));
            let own = Node { span: step.span.clone(), content: Content::Mapping(own.into()) };
            self.part(within(&called(kind)), &own, None, true);
            self.add_use(step, "flow", place);
            self.add_use(step, "workflow", place);
            for (key, body) in &bodies {
                let is_second = ["else", "catch"].contains(&key.as_str());
                let branch = called(if is_second { key } else { kind });
                if is_second {
                    self.part(within(&branch), &Node { span: key.span.clone(), content: Content::Empty }, None, true);
                }
                self.steps(body, Some(&place.map_or_else(|| branch.clone(), |place| format!("{place} > {branch}"))));
            }
        }
    }

    fn add_use(&mut self, node: &Node, key: &str, place: Option<&str>) {
        let Some((path, at)) = node.get(key).and_then(|(_, at)| Some((scalar(at)?, at))) else { return };
        let (file, place) = (Text { value: path.to_owned(), span: at.span.clone() }, place.map(str::to_owned));
        self.uses.push(Use { is_workflow: key == "workflow", file, place });
    }

    fn add_object(&mut self, node: &Node) {
        let text = |key| text_at(node, key).map(str::to_owned);
        let named = text("object").map(Named::Object).or_else(|| text("sql").map(Named::Query));
        self.objects.extend(text("datastore").zip(named));
    }
}

fn scalar(node: &Node) -> Option<&str> {
    if let Content::Scalar(text, _) = &node.content { Some(text) } else { None }
}

fn text_at<'n>(node: &'n Node, key: &str) -> Option<&'n str> {
    scalar(&node.get(key)?.1)
}

/// One item alone stands for a list of it.
fn items(node: &Node) -> &[Node] {
    if let Content::List(items) = &node.content { items } else { std::slice::from_ref(node) }
}

fn plain(node: &Node) -> Value {
    match &node.content {
        Content::Empty | Content::Flawed => Value::Null,
        Content::Scalar(text, _) => json!(text.trim_end_matches('\n')),
        Content::List(items) => items.iter().map(plain).collect(),
        Content::Mapping(entries) => entries.iter().map(|(key, value)| (key.value.clone(), plain(value))).collect(),
    }
}

/// The values that say how to reach something. Elsewhere, `token` may be the name of a column.
fn settings(node: &Node, inside: bool) -> Vec<Span> {
    match &node.content {
        Content::Scalar(..) if inside => vec![node.span.clone()],
        Content::List(items) => items.iter().flat_map(|item| settings(item, inside)).collect(),
        _ => {
            let opens = |key: &str| ["datastores", "on_failure", "file"].contains(&key);
            node.entries().iter().flat_map(|(key, value)| settings(value, inside || opens(key))).collect()
        }
    }
}

/// A variable's default, if it could be a secret: a text, or a number as long as a PIN.
fn telling_default(variable: &Node) -> Option<Span> {
    let (_, default) = variable.get("default")?;
    let ty = Column::parse("", text_at(variable, "type").unwrap_or("text")).ok()?.ty;
    (ty.is_text() || ty.is_integer() && scalar(default)?.len() >= 4).then(|| default.span.clone())
}
