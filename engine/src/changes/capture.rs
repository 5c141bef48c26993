//! What a source's `changes` means, in terms of its columns.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use thalweg_connectors::Source;
use thalweg_connectors::changes::{Feed, FeedKind, FeedSettings};
use thalweg_connectors::datastore::ObjectKind;
use thalweg_connectors::file::{self, FileSource};
use thalweg_dsl::flow::{self as syntax, Capture as By, Changes, LookBack};
use thalweg_dsl::{Code, Diagnostic, Name, Span, Type};

use super::flag::Flag;
use super::reading::Reading;
use crate::Result;
use crate::compile::{Checked, Compiler, Mistakes, Opened, all, both};
use crate::datastore::Endpoint;
use crate::expression::Expression;
use crate::operators::scan::Scan;
use crate::plan::lanes::Exec;
use crate::plan::{Demand, Operator, Plan, Relation, Slot, Slots};
use crate::run::{Run, StepId};

pub struct Capture {
    pub step: StepId,
    pub settings: Changes,
    pub method: Method,
    /// The source as it was opened, and its columns.
    pub rows: Plan,
    pub columns: Vec<Slot>,
    /// `None` for a nested flow, whose steps are `inner`.
    pub opened: Option<Opened>,
    pub inner: Range<usize>,
    pub key: Vec<Slot>,
    /// A flag's `order`, or a watermark's `column`.
    pub order: Vec<Slot>,
    pub flag: Option<Flag>,
    pub source: Endpoint,
    pub id: String,
    pub may_be_empty: bool,
    /// Whether it is a log of files, of which there is none now.
    pub lacks_files: bool,
    pub hidden: Hidden,
}

/// How a run tells what is new.
pub enum Method {
    /// All that is read is new, but for the files that were read before.
    Log(Option<Arc<FileSource>>),
    /// Rows are read from a value of the first `order` column on, and compared with those read then.
    Window,
    /// All rows are compared.
    Snapshot,
    Feed(Arc<dyn Feed>, FeedSettings),
}

/// What a change has besides the source's columns.
pub struct Hidden {
    pub deletes: Slot,
    /// Where its unreadable values are told, if it has any. They are refused only once they are known to matter.
    pub fault: Slot,
    pub digest: Slot,
    /// Whether an earlier run rejected it.
    pub again: Slot,
    pub tag: Slot,
}

/// Marks where a source's changes enter the plan.
#[derive(Debug)]
pub struct Captured(pub Arc<Capture>);

impl Operator for Captured {
    fn reads(&self, wanted: &Slots) -> Slots {
        wanted.clone()
    }

    fn build(&self, inputs: Vec<Exec>, _: &Demand, _: &Arc<Run>) -> Result<Exec> {
        Ok(inputs[0].clone())
    }
}

/// The source's rows as a first full load gives them.
pub fn capture(compiler: &mut Compiler, rows: Relation, source: Option<&syntax::Source>) -> Relation {
    let Some((source, settings)) = source.and_then(|source| Some((source, source.changes()?))) else { return rows };
    let capture = Capture::new(compiler, &rows, source, settings);
    let Some(capture) = compiler.report(capture).flatten().map(Arc::new) else { return rows };
    for opened in compiler.sources.iter_mut().filter(|opened| opened.step == capture.step) {
        opened.change_key = Some(capture.key.clone());
    }
    Relation { plan: capture.whole(Vec::new(), Vec::new()), ..rows }
}

impl Capture {
    /// `None` where a test's rows stand in for all that could tell the key.
    fn new(
        compiler: &mut Compiler,
        rows: &Relation,
        source: &syntax::Source,
        settings: &Changes,
    ) -> Checked<Option<Self>> {
        let (step, by, span) = (compiler.step, settings.by.value, &settings.by.span);
        let opened = compiler.sources.iter().find(|opened| opened.step == step).cloned();
        let table = opened.as_ref().and_then(|opened| opened.table.as_ref());
        let columns: Vec<Slot> = rows.slots().cloned().collect();
        let plain = |name: &Name| match rows.column(name)? {
            slot if slot.ty().is_nested() => {
                Err(mistake(&name.span, format!("`{}` is {}", name.value, slot.ty()), "name a plain column"))
            }
            slot => Ok(slot.clone()),
        };
        let named = |names: &[Name]| all(names.iter().map(plain));
        let ((mut key, mut order), (column, additive)) = both(
            both(named(&settings.key), named(&settings.order)),
            both(settings.column.as_ref().map(plain).transpose(), named(&settings.additive)),
        )?;
        let is_tested = table.is_none() && !compiler.flow.fixtures.is_empty();
        let mut plan = rows.plan.clone();

        let method = match by {
            By::Flag if table.is_none() => Method::Log(opened.as_ref().and_then(|opened| opened.files.clone())),
            By::Flag if order.is_empty() => {
                let help = "add `order` with the column that numbers the changes, or holds their time";
                return Err(mistake(span, "a table's rows have no order of their own", help));
            }
            By::Flag | By::Watermark => Method::Window,
            By::Snapshot => Method::Snapshot,
            By::Log | By::Odp if is_tested => return Ok(None),
            By::Log | By::Odp => {
                let at =
                    |slots: &[Slot]| slots.iter().flat_map(|slot| columns.iter().position(|own| own == slot)).collect();
                let kind = if by == By::Log { FeedKind::Log } else { FeedKind::Odp };
                let wanted = FeedSettings { kind, key: at(&key), additive: at(&additive) };
                let feed = match table.map(|table| (&table.connection.planner, &table.object)) {
                    Some((None, _)) => return Ok(None),
                    Some((Some(store), object)) => store.feed(object, &wanted),
                    None => None,
                };
                let place = if by == By::Log { "a table in PostgreSQL" } else { "an entity set of an OData service" };
                let unable = || mistake(span, format!("`by: {by}` is for {place}"), "use `watermark` or `snapshot`");
                let feed = compiler.ask(feed.ok_or_else(unable)?, Code::BadChanges, span)?;
                key = feed.key().iter().map(|at| columns[*at].clone()).collect();
                let source = compiler.ask(feed.rows(), Code::BadChanges, span)?;
                plan = Scan { step, source, slots: columns.clone(), extractions: Vec::new() }.plan();
                Method::Feed(feed, wanted)
            }
        };
        if key.is_empty() {
            let primary = table.iter().flat_map(|table| &table.object.key);
            key = primary.flat_map(|name| columns.iter().find(|slot| slot.name() == name).cloned()).collect();
        }
        if key.is_empty() {
            let help = "add `key: [COLUMN]` to `changes`, with the columns by which the source knows a row";
            return if is_tested { Ok(None) } else { Err(mistake(span, "this source has no key of its own", help)) };
        }
        let flag = column.clone().filter(|_| by == By::Flag).map(|column| Flag::new(column, settings)).transpose()?;
        order.extend(column.filter(|_| by == By::Watermark));
        if !is_tested {
            check_look_back(settings, order.first().filter(|_| matches!(method, Method::Window)))?;
        }
        let id = settings.id.as_ref().map(|id| compiler.location(id)).transpose()?.flatten().unwrap_or_default();
        Ok(Some(Self {
            source: endpoint(compiler, source, opened.as_ref())?,
            inner: step.0 + 1..compiler.steps.len(),
            settings: settings.clone(),
            lacks_files: matches!((source, &method), (syntax::Source::File(_), Method::Log(None))),
            may_be_empty: source.may_be_empty(),
            hidden: Hidden {
                deletes: Slot::hidden(Type::Boolean),
                fault: Slot::hidden(Type::Int),
                digest: Slot::hidden(Type::BigInt),
                again: Slot::hidden(Type::Boolean),
                tag: Slot::hidden(Type::BigInt),
            },
            rows: plan,
            step,
            method,
            columns,
            opened,
            key,
            order,
            flag,
            id,
        }))
    }

    /// The rows of a full load without a subscription, of which the source is told the `conditions`.
    pub fn whole(self: &Arc<Self>, conditions: Vec<Expression>, sieve: Vec<Expression>) -> Plan {
        let reading = Reading { conditions, ..Reading::default() };
        let rows = self.deliver(&self.read(&reading), &reading.faults, sieve, None);
        Plan::new(Captured(self.clone()), vec![rows], self.columns.iter().cloned().collect(), self.rows.rows)
    }

    pub fn scanned(&self) -> Option<&Arc<dyn Source>> {
        self.rows.operator::<Scan>().filter(|scan| scan.slots == self.columns).map(|scan| &scan.source)
    }

    /// Whether no two rows can have one key.
    pub fn has_primary_key(&self) -> bool {
        let object = self.opened.as_ref().and_then(|opened| opened.table.as_ref()).map(|table| &table.object);
        object.is_some_and(|object| {
            object.kind == ObjectKind::Table
                && !object.key.is_empty()
                && object.key.iter().all(|name| self.key.iter().any(|slot| slot.name() == name))
        })
    }

    /// The columns without which a row is no change at all.
    pub fn essential(&self) -> impl Iterator<Item = &Slot> {
        self.key.iter().chain(&self.order).chain(self.flag.iter().map(|flag| &flag.column))
    }
}

impl fmt::Debug for Capture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "changes by {}", self.settings.by.value)
    }
}

fn check_look_back(settings: &Changes, column: Option<&Slot>) -> Checked<()> {
    let rises = |ty: &Type| ty.is_moment() || ty.is_number() || ty.is_text() || *ty == Type::Binary;
    match (column, &settings.look_back) {
        (Some(column), _) if !rises(column.ty()) => {
            let span = settings.order.first().or(settings.column.as_ref()).map_or(&settings.by.span, |name| &name.span);
            let message = format!("`{}` is {}, which does not rise from day to day", column.name(), column.ty());
            Err(mistake(span, message, "name a timestamp, a date or a counter"))
        }
        (None, Some(back)) => Err(mistake(&back.span, "here each run reads all that is new", "remove `look_back`")),
        (Some(column), Some(back)) if column.ty().is_moment() && matches!(back.value, LookBack::Count(1..)) => Err(
            mistake(&back.span, format!("`{}` is {}", column.name(), column.ty()), "add a unit, as in `15m` or `2d`"),
        ),
        _ => Ok(()),
    }
}

fn endpoint(compiler: &Compiler, source: &syntax::Source, opened: Option<&Opened>) -> Checked<Endpoint> {
    let root = &compiler.flow.project.root;
    let shown = opened.map(|opened| opened.shown.clone()).unwrap_or_default();
    Ok(match (source, opened.and_then(|opened| opened.table.as_ref())) {
        (_, Some(table)) => Endpoint::of_object(root, &table.connection, &table.object, shown),
        (syntax::Source::File(_), _) => Endpoint::at(&file::resolved(root, &shown), shown),
        (syntax::Source::Flow(nested), _) => {
            let path = compiler.location(&nested.flow)?.unwrap_or_default();
            Endpoint::at(&file::resolved(root, &path), path)
        }
        (syntax::Source::Input(_), _) => Endpoint::at(&shown.clone(), shown),
        _ => Endpoint::at("generated rows", shown),
    })
}

pub(super) fn mistake(span: &Span, message: impl Into<String>, help: impl Into<String>) -> Mistakes {
    Diagnostic::error(Code::BadChanges, span, message.into()).help(help.into()).into()
}
