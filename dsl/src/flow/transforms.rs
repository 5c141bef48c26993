//! A flow's list of steps, and the rules for their order and their names.

use std::collections::HashMap;

use super::step::KINDS;
use super::{Step, StepKind, Target};
use crate::read::{JsonSchema, Kind, Previous, Read, Reader, json_schema, with_first_key};
use crate::yaml::{Content, Node};
use crate::{Code, Diagnostic, Name, Span, fold, nearest};

const MAX_STEPS: usize = 1000;
const ABAP: &str = "abap";
const TARGET: &str = "target";

#[derive(Debug)]
pub(super) struct Transforms {
    pub steps: Vec<Step>,
    pub target: Option<Target>,
}

/// What the first key of a step says.
struct Head {
    /// `None` if the key is not a kind of step.
    kind: Option<&'static str>,
    key: Span,
    name: Name,
}

impl Read for Transforms {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let Content::List(items) = &node.content else {
            return reader.expected(node, "a list of steps, each starting with a dash");
        };
        if let Some(extra) = items.get(MAX_STEPS) {
            let message = format!("the flow has more than the limit of {MAX_STEPS} steps");
            return reader.refuse(Diagnostic::error(Code::PastLimit, &extra.head(), message).help("split it"));
        }
        let heads: Vec<Option<Head>> = items.iter().map(|item| Head::read(item, reader)).collect();
        let known: Vec<&Head> = heads.iter().flatten().collect();
        let has_unique_names = check_names(&known, reader);
        let is_target_last = check_target(&heads, node, reader);
        check_abap_order(&known, reader);

        let mut transforms = Self { steps: Vec::new(), target: None };
        for (item, head) in items.iter().zip(&heads) {
            let Some(head) = head else {
                reader.previous = Previous::Unknown;
                continue;
            };
            if head.kind == Some(TARGET) {
                let node = Node { span: head.name.span.clone(), ..item.clone() };
                transforms.target = Target::read(&node, reader).filter(|_| is_target_last);
                continue;
            }
            let kinds = KINDS.iter().filter(|kind| Some(kind.first_key()) == head.kind);
            let kind = Kind::select(kinds, |key| item.get(key).is_some())
                .and_then(|kind| (kind.read)(&item.tail(), reader))
                .filter(|kind| check_abap_inputs(kind, head, &known, reader));
            transforms.steps.push(Step { name: head.name.clone(), kind });
            reader.previous = Previous::Step(head.name.clone());
        }
        // With a name lost or in doubt, each use of it would seem a further mistake.
        (has_unique_names && known.len() == heads.len()).then_some(transforms)
    }

    fn schema() -> JsonSchema {
        let step = |kind: &Kind<StepKind>| {
            let schema = (kind.schema)();
            let about = schema.get("description").and_then(|about| about.as_str()).unwrap_or_default();
            let help = format!("{about} The value is the step's name.");
            with_first_key(schema, kind.first_key(), &help)
        };
        let steps: Vec<_> = KINDS.iter().map(step).chain([Target::schema()]).collect();
        json_schema!({"type": "array", "minItems": 1, "items": {"anyOf": steps}})
    }
}

impl Head {
    fn read(step: &Node, reader: &mut Reader) -> Option<Self> {
        let Some((key, name)) = step.entries().first() else {
            return reader.expected(step, "a step, such as `query: NAME`");
        };
        let mut kinds = Kind::first_keys(KINDS);
        kinds.push(TARGET);
        let kind = kinds.iter().copied().find(|kind| *kind == key.value);
        if kind.is_none() {
            let message = format!("a step starts with its kind, and `{}` is none", key.value);
            let error = Diagnostic::error(Code::UnknownKey, &key.span, message);
            if let Some((late, _)) = kinds.iter().find_map(|kind| step.get(kind)) {
                return reader.refuse(error.related(&late.span, "make this the first key"));
            }
            reader.report(error.suggest(key, kinds.iter().copied()));
            nearest(key, kinds).filter(|near| *near != TARGET)?;
        }
        let value =
            reader.parsed(name, "the step's name", |name| (!name.trim().is_empty()).then(|| name.to_owned()))?;
        Some(Self { kind, key: key.span.clone(), name: Name { value, span: name.span.clone() } })
    }
}

/// Nothing reads the target, so it may share its name with a source or a step.
fn check_names(heads: &[&Head], reader: &mut Reader) -> bool {
    let mut seen: HashMap<String, Span> = match &reader.previous {
        Previous::Sources(sources) => sources.iter().map(|name| (fold(name), name.span.clone())).collect(),
        _ => HashMap::new(),
    };
    let mut unique = true;
    for Head { name, .. } in heads.iter().filter(|head| head.kind != Some(TARGET)) {
        if let Some(first) = seen.insert(fold(name), name.span.clone()) {
            let error =
                Diagnostic::error(Code::RepeatedName, &name.span, format!("the name `{}` is taken", name.value));
            let help = "each source and step needs a name of its own, whatever the letter case";
            reader.report(error.related(&first, "first named here").help(help));
            unique = false;
        }
    }
    unique
}

fn check_target(heads: &[Option<Head>], list: &Node, reader: &mut Reader) -> bool {
    let error = |span: &Span, message| Diagnostic::error(Code::StepOrder, span, message);
    let mut from_target = heads.iter().flatten().skip_while(|head| head.kind != Some(TARGET));
    let diagnostic = match (from_target.next(), from_target.next()) {
        (Some(_), None) => return true,
        // A step that could not be read may be the target.
        (None, _) if heads.iter().any(Option::is_none) => return false,
        (None, _) => {
            let last = heads.iter().flatten().last().map_or_else(|| list.head(), |head| head.key.clone());
            error(&last, "the flow ends without a target")
                .help("add a last step such as `- {target: output, file: out.csv}`")
        }
        (Some(target), Some(next)) if next.kind == Some(TARGET) => error(&next.key, "a flow has only one target")
            .related(&target.key, "the first is here")
            .help("write a flow for each target"),
        (Some(target), Some(next)) => error(&next.key, "no step can follow the target")
            .related(&target.key, "the target is here")
            .help("move the target to the end"),
    };
    reader.report(diagnostic);
    false
}

fn check_abap_order(heads: &[&Head], reader: &mut Reader) {
    let mut rest = heads.iter().skip_while(|head| matches!(head.kind, None | Some(ABAP | TARGET)));
    let Some(other) = rest.next() else { return };
    for late in rest.filter(|head| head.kind == Some(ABAP)) {
        let error = Diagnostic::error(Code::StepOrder, &late.key, "`abap` steps come before all others");
        let help = "an `abap` step works inside the source: move it up, or make it a `query`";
        reader.report(error.related(&other.key, "this step comes earlier").help(help));
    }
}

fn check_abap_inputs(kind: &StepKind, head: &Head, heads: &[&Head], reader: &mut Reader) -> bool {
    let StepKind::Abap(abap) = kind else { return true };
    let others = || heads.iter().filter(|other| !matches!(other.kind, None | Some(ABAP | TARGET)));
    let read = |input: &Name| others().find(|other| crate::same_name(&other.name, input));
    let Some((input, other)) = abap.inputs().find_map(|input| Some((input, read(input)?))) else { return true };
    // If the other step is earlier, the order was reported.
    if other.key.range.start > head.key.range.start {
        let error =
            Diagnostic::error(Code::StepOrder, &input.span, "an `abap` step reads only sources and `abap` steps");
        reader.report(error.related(&other.key, "this is another kind of step").help("do this work in a `query`"));
    }
    false
}
