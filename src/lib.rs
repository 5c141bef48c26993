//! Checks and runs Thalweg flows inside a Rust program.
//!
//! A run works in the caller's tokio runtime. It prints nothing, and writes only the files that its flow names. Unless it
//! succeeds, its target is as it was.
//!
//! ```
//! use std::sync::Arc;
//!
//! use futures::TryStreamExt;
//! use thalweg::arrow::array::{ArrayRef, Int32Array, RecordBatch};
//! use thalweg::{Flow, Options};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), thalweg::BoxError> {
//! let flow = Flow::parse(
//!     "
//! flow: large_orders
//! variables: {LEAST: {type: int}}
//! sources: {orders: {input: orders}}
//! transforms:
//!   - {query: large, where: amount >= $LEAST, select: [id]}
//!   - {target: result, output: result}",
//! );
//! let column = |values: Vec<i32>| Arc::new(Int32Array::from(values)) as ArrayRef;
//! let orders = RecordBatch::try_from_iter([("id", column(vec![1, 2, 3])), ("amount", column(vec![5, 70, 900]))])?;
//! let options = Options::default().variable("LEAST", 50).input("orders", orders);
//!
//! let batches: Vec<RecordBatch> = flow.stream(&options).await?.try_collect().await?;
//! assert_eq!(batches[0].columns(), [column(vec![2, 3])]);
//! # Ok(())
//! # }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | load a flow | [`Flow::open`], [`Flow::parse`], [`Flow::builder`] |
//! | check, run or try it | [`Flow::check`], [`Flow::run`], [`Flow::stream`], [`Flow::preview`] |
//! | run a task | [`Task`] |
//! | give it values and rows | [`Options`], [`Input`] |
//! | follow or stop it | [`Event`], [`Cancel`], or drop the future |
//! | learn what happened | [`Report`], [`Failure`], [`Error`], [`Diagnostic`] |
//! | extend it | [`UserFunction`], [`Source`], [`Target`] |
//!
//! A check gives all mistakes at once, each with its code and its place:
//!
//! ```
//! use thalweg::{Code, Error, Flow, Keys, Options};
//!
//! let flow = Flow::builder("copy")
//!     .source("orders", Keys::new("input", "orders").with("schema", Keys::new("amount", "int")))
//!     .step(Keys::new("query", "doubled").with("select", [Keys::new("twice", "amuont * 2")]))
//!     .step(Keys::new("target", "result").with("file", "out.parquet"))
//!     .build();
//!
//! let Err(Error::Mistakes(mistakes)) = flow.check(&Options::default()) else { panic!() };
//! assert_eq!(mistakes[0].code, Code::UnknownColumn);
//! assert_eq!(mistakes[0].help.as_deref(), Some("did you mean `amount`?"));
//! ```

/// The version of Arrow in which rows come and go.
pub use arrow;
#[doc(inline)]
pub use thalweg_engine::{
    Batches, BoxError, Cancel, Changes, Cluster, Code, Column, ConnectorError, Diagnostic, Error, Event, Failure, Flow,
    FlowBuilder, Input, Keys, Load, Mask, Options, Output, Preview, Project, RefusedRow, Report, RunsOn, Severity,
    Source, SourceReport, Span, Status, StepReport, Target, Task, TaskFailure, TaskReport, TaskStep, Type,
    UserFunction,
};
