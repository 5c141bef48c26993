//! An XML document as a tree, for `$metadata`, Atom feeds and error bodies.

use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::limits::NESTING;

#[derive(Debug, Default)]
pub struct Element {
    /// Without its prefix, as are the names of attributes.
    pub name: String,
    pub attributes: Vec<(String, String)>,
    pub children: Vec<Element>,
    pub text: String,
}

impl Element {
    /// The root, or what is wrong with the text.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut reader = Reader::from_str(text);
        reader.config_mut().expand_empty_elements = true;
        let mut open: Vec<Element> = Vec::new();
        loop {
            match (reader.read_event().map_err(|cause| cause.to_string())?, open.last_mut()) {
                (Event::Start(tag), _) => {
                    if open.len() == NESTING {
                        return Err(format!("elements lie deeper within each other than the limit of {NESTING}"));
                    }
                    open.push(Self::opened(&tag)?);
                }
                (Event::End(_), _) => match (open.pop(), open.last_mut()) {
                    (Some(root), None) => return Ok(root),
                    (closed, parent) => parent.into_iter().zip(closed).for_each(|(to, child)| to.children.push(child)),
                },
                (Event::Text(text), Some(element)) => element.text.push_str(&text.xml10_content()),
                (Event::CData(text), Some(element)) => element.text.push_str(&text.xml10_content()),
                (Event::GeneralRef(name), Some(element)) => {
                    element.text.push_str(&unescape(&format!("&{};", &*name)).map_err(|cause| cause.to_string())?);
                }
                (Event::Eof, _) => return Err("it ends before its root element does".to_owned()),
                _ => {}
            }
        }
    }

    fn opened(tag: &BytesStart) -> Result<Self, String> {
        let local = |name: &str| name.rsplit(':').next().unwrap_or_default().to_owned();
        let mut element = Self { name: local(tag.name().into_inner()), ..Self::default() };
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(|cause| cause.to_string())?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(|cause| cause.to_string())?;
            element.attributes.push((local(attribute.key.into_inner()), value.into_owned()));
        }
        Ok(element)
    }

    pub fn get(&self, attribute: &str) -> Option<&str> {
        self.attributes.iter().find(|(name, _)| name == attribute).map(|(_, value)| value.as_str())
    }

    /// The attribute `Name`, by which `$metadata` refers to its parts.
    pub fn called(&self) -> &str {
        self.get("Name").unwrap_or_default()
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Element> {
        self.children.iter().filter(move |child| child.name == name)
    }

    pub fn first(&self, name: &str) -> Option<&Element> {
        self.children.iter().find(|child| child.name == name)
    }
}
