//! `template.yaml`, which makes a folder a template.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use crate::name::Entries;
use crate::read::{JsonSchema, Read, Reader, json_schema, mapping, read_file};
use crate::yaml::Node;
use crate::{Diagnostic, Document, Name, Project, Text};

mapping! {
    /// Makes its folder a template, whose flows, tasks, tests and catalog objects a project can take.
    #[derive(Debug, Clone)]
    pub struct Template {
        /// The template's name.
        pub name: Name => named("template"),
        /// Numbers with points between them, such as `1.2.0`. Any change needs a higher one.
        pub version: Version,
        /// What it is for.
        pub description: String => or_default(),
        /// For each file that an earlier version had under another path, the old path and the present one.
        pub renamed: Entries<Text>,
    }
}

pub fn parse_template(document: &Arc<Document>) -> (Option<Template>, Vec<Diagnostic>) {
    read_file(document, "template", &Project::default())
}

/// `1.10` is later than `1.9`, and the same as `1.10.0`.
#[derive(Debug, Clone)]
pub struct Version(Vec<u32>);

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        let numbers = text.trim().trim_start_matches(['v', 'V']).split('.');
        numbers.map(|number| number.parse().ok()).collect::<Option<_>>().map(Self)
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        let length = self.0.len().max(other.0.len());
        let padded = |version: &Self| (0..length).map(|at| version.0.get(at).copied().unwrap_or(0)).collect::<Vec<_>>();
        padded(self).cmp(&padded(other))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(u32::to_string).collect::<Vec<_>>().join("."))
    }
}

impl Read for Version {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.parsed(node, "a version, such as `1.2.0`", Self::parse)
    }

    fn schema() -> JsonSchema {
        json_schema!({"type": ["string", "number"]})
    }
}
