//! The steps of a task.

use std::ops::Deref;

use serde_json::{Value, json};

use super::script::Script;
use crate::name::Entries;
use crate::read::{JsonSchema, Kind, Read, Reader, json_schema, kind, mapping};
use crate::yaml::{Content, Node};
use crate::{Code, Diagnostic, Name, Span, Text};

const NAME: &str = "name";
/// Aliases can make a short file stand for any number of steps.
const MAX_STEPS: usize = 10_000;

#[derive(Debug, Clone)]
pub struct Step {
    pub name: Option<Name>,
    /// The key that gives its kind.
    pub span: Span,
    pub kind: StepKind,
}

#[derive(Debug, Clone)]
pub enum StepKind {
    Flow(Call),
    Workflow(Call),
    Script(Script),
    /// Names a datastore.
    Sync(Name),
    Parallel(Steps),
    Steps(Steps),
    If {
        condition: Text,
        then: Steps,
        otherwise: Steps,
    },
    While {
        condition: Text,
        body: Steps,
    },
    ForEach {
        variable: Name,
        items: Items,
        body: Steps,
    },
    Try {
        body: Steps,
        catch: Steps,
    },
}

/// A flow or a workflow as a step.
#[derive(Debug, Clone)]
pub struct Call {
    /// From the project's root.
    pub file: Text,
    pub set: Entries<Text>,
}

#[derive(Debug, Clone, Default)]
pub struct Steps(Vec<Step>);

mapping! {
    /// Runs a flow.
    #[derive(Debug)]
    struct FlowKeys {
        /// The flow's file, from the project's root.
        flow: File,
        /// Values for its variables in this step alone, or `$NAME` of the task's.
        set: Entries<Text>,
    }
}

mapping! {
    /// Runs another task, which sees this one's variables.
    #[derive(Debug)]
    struct WorkflowKeys {
        /// That task's file, from the project's root.
        workflow: File,
        /// Values for its variables in this step alone, or `$NAME` of this task's.
        set: Entries<Text>,
    }
}

mapping! {
    /// Assigns variables and calls functions.
    #[derive(Debug)]
    struct ScriptKeys {
        /// Statements, each ending in `;`.
        script: Script,
    }
}

mapping! {
    /// Takes added objects and columns into the catalog, and fails on a change that would break a flow.
    #[derive(Debug)]
    struct SyncKeys {
        /// The datastore.
        sync: Name,
    }
}

mapping! {
    /// Runs steps at the same time, and waits for all of them.
    #[derive(Debug)]
    struct ParallelKeys {
        /// The branches. One of several steps is written as `steps`.
        parallel: Steps => required(),
    }
}

mapping! {
    /// Makes one step of several.
    #[derive(Debug)]
    struct StepsKeys {
        /// They run one after another.
        steps: Steps => required(),
    }
}

mapping! {
    /// Chooses between steps.
    #[derive(Debug)]
    struct IfKeys {
        /// The condition.
        condition: Text => named("if").expression(),
        /// What runs if it is true.
        then: Steps => required(),
        /// What runs if it is false or NULL.
        otherwise: Steps => named("else").or_default(),
    }
}

mapping! {
    /// Repeats steps.
    #[derive(Debug)]
    struct WhileKeys {
        /// The condition, which is computed before each turn.
        condition: Text => named("while").expression(),
        /// What runs in each turn.
        body: Steps => named("do").required(),
    }
}

mapping! {
    /// Repeats steps for each of some values.
    #[derive(Debug)]
    struct ForEachKeys {
        /// The variable that holds the turn's value. It is text unless the task declares it.
        for_each: Name,
        /// A list of values, or one expression that gives a list, or a call of `sql`.
        items: Items => named("in"),
        /// What runs in each turn.
        body: Steps => named("do").required(),
    }
}

mapping! {
    /// Goes on after a failure.
    #[derive(Debug)]
    struct TryKeys {
        /// The steps that may fail.
        body: Steps => named("try").required(),
        /// What runs if one does. `error_message()` tells why.
        catch: Steps,
    }
}

const KINDS: &[Kind<StepKind>] = &[
    kind!(["flow"], FlowKeys, |FlowKeys { flow, set }| StepKind::Flow(Call { file: flow.0, set })),
    kind!(["workflow"], WorkflowKeys, |keys| StepKind::Workflow(Call { file: keys.workflow.0, set: keys.set })),
    kind!(["script"], ScriptKeys, |keys| StepKind::Script(keys.script)),
    kind!(["sync"], SyncKeys, |keys| StepKind::Sync(keys.sync)),
    kind!(["parallel"], ParallelKeys, |keys| StepKind::Parallel(keys.parallel)),
    kind!(["steps"], StepsKeys, |keys| StepKind::Steps(keys.steps)),
    kind!(["if"], IfKeys, |IfKeys { condition, then, otherwise }| StepKind::If { condition, then, otherwise }),
    kind!(["while"], WhileKeys, |WhileKeys { condition, body }| StepKind::While { condition, body }),
    kind!(["for_each"], ForEachKeys, |ForEachKeys { for_each, items, body }| {
        let variable = Name { value: for_each.trim_start_matches('$').to_owned(), span: for_each.span };
        StepKind::ForEach { variable, items, body }
    }),
    kind!(["try"], TryKeys, |TryKeys { body, catch }| StepKind::Try { body, catch }),
];

impl StepKind {
    /// The key that gives this kind.
    pub fn keyword(&self) -> &'static str {
        match self {
            Self::Flow(_) => "flow",
            Self::Workflow(_) => "workflow",
            Self::Script(_) => "script",
            Self::Sync(_) => "sync",
            Self::Parallel(_) => "parallel",
            Self::Steps(_) => "steps",
            Self::If { .. } => "if",
            Self::While { .. } => "while",
            Self::ForEach { .. } => "for_each",
            Self::Try { .. } => "try",
        }
    }

    /// The steps directly within it.
    pub fn inner(&self) -> impl DoubleEndedIterator<Item = &Step> {
        let (first, second): (&[Step], &[Step]) = match self {
            Self::Flow(_) | Self::Workflow(_) | Self::Script(_) | Self::Sync(_) => (&[], &[]),
            Self::Parallel(body) | Self::Steps(body) | Self::While { body, .. } | Self::ForEach { body, .. } => {
                (body, &[])
            }
            Self::If { then: first, otherwise: second, .. } | Self::Try { body: first, catch: second } => {
                (first, second)
            }
        };
        first.iter().chain(second)
    }
}

impl Step {
    /// Itself and all steps within it.
    pub fn walk(&self) -> impl Iterator<Item = &Step> {
        let mut open = vec![self];
        std::iter::from_fn(move || open.pop().inspect(|step| open.extend(step.kind.inner().rev())))
    }

    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let entries = reader.mapping(node, "a step, such as `flow: FILE`")?;
        let others = Content::Mapping(entries.iter().filter(|(key, _)| key.value != NAME).cloned().collect());
        let others = Node { span: node.span.clone(), content: others };
        let found =
            entries.iter().find_map(|(key, _)| Some((key, KINDS.iter().find(|kind| kind.first_key() == key.value)?)));
        let Some((key, kind)) = found else {
            let (word, span) =
                others.entries().first().map_or(("", node.head()), |(key, _)| (key.as_str(), key.span.clone()));
            let error = Diagnostic::error(Code::UnknownKey, &span, "this is no kind of step that a task has");
            return reader.refuse(error.suggest(word, Kind::first_keys(KINDS)));
        };
        let name = node.get(NAME).and_then(|(_, name)| Name::read(name, reader));
        Some(Self { name, span: key.span.clone(), kind: (kind.read)(&others, reader)? })
    }

    /// Steps hold steps, so the schema of a file has this as a definition.
    pub(crate) fn schema() -> JsonSchema {
        let named = |kind: &Kind<StepKind>| {
            let mut schema = (kind.schema)();
            if let Some(Value::Object(properties)) = schema.get_mut("properties") {
                properties.insert(NAME.into(), json!({"type": "string", "description": "What runs show it as."}));
            }
            schema
        };
        json_schema!({"anyOf": KINDS.iter().map(named).collect::<Vec<_>>()})
    }
}

impl Deref for Steps {
    type Target = [Step];

    fn deref(&self) -> &[Step] {
        &self.0
    }
}

impl Read for Steps {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let items = match &node.content {
            Content::List(items) => items,
            Content::Mapping(_) => std::slice::from_ref(node),
            _ => return reader.expected(node, "a list of steps, each starting with a dash"),
        };
        let steps = Self(items.iter().filter_map(|item| Step::read(item, reader)).collect());
        if let Some(extra) = steps.iter().flat_map(Step::walk).nth(MAX_STEPS) {
            let message = format!("the task has more than the limit of {MAX_STEPS} steps");
            return reader.refuse(Diagnostic::error(Code::PastLimit, &extra.span, message).help("use a loop"));
        }
        Some(steps)
    }

    fn schema() -> JsonSchema {
        let step = json!({"$ref": "#/definitions/step"});
        json_schema!({"anyOf": [{"type": "array", "items": step}, step]})
    }
}

/// A path without variables, so that all of a task can be checked and deployed.
#[derive(Debug)]
struct File(Text);

impl Read for File {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let path = Text::read(node, reader)?;
        let Some(start) = path.value.find("${") else { return Some(Self(path)) };
        let message = "a task is checked before it runs, so the files of its steps cannot vary";
        let error = Diagnostic::error(Code::BadValue, &path.span_of(start..path.value.len()), message);
        reader.refuse(error.help("choose between them with `if`, or use the variable inside the flow"))
    }

    fn schema() -> JsonSchema {
        json_schema!({"type": "string"})
    }
}

/// What `for_each` goes through.
#[derive(Debug, Clone)]
pub enum Items {
    Values(Vec<Text>),
    Expression(Text),
}

impl Read for Items {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        match node.content {
            Content::List(_) => Read::read(node, reader).map(Self::Values),
            _ => Read::read(node, reader).map(Self::Expression),
        }
    }

    fn schema() -> JsonSchema {
        Vec::<Text>::schema()
    }
}
