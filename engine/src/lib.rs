//! Checks and runs Thalweg flows.
//!
//! A flow goes one way through this crate:
//!
//! ```text
//! Flow --compile--> Plan --build--> DataFusion operators --run--> staged output --commit--> Report
//! ```
//!
//! It prints nothing and never exits: what happens during a run arrives as [`Event`]s.

mod bench;
mod bind;
mod changes;
mod cluster;
mod compile;
mod datastore;
mod deploy;
mod duplicate;
mod embed;
mod error;
mod eval;
mod event;
mod explain;
mod expression;
mod flow;
mod functions;
pub mod history;
mod init;
mod mask;
mod mistakes;
mod operators;
mod options;
mod plan;
mod project;
mod rewrite;
mod run;
mod schedule;
mod steps;
mod sync;
mod task;
mod template;
mod test;
mod typing;

pub use bench::{Benchmark, Spread, StepTime};
pub use changes::{Request, RequestKind, Subscription, SubscriptionState};
pub use cluster::{Cluster, ClusterEvent, ClusterExecutor, ClusterScheduler, Placement, RunsOn};
pub use datastore::{Import, ImportOutcome, ImportedObject, Services};
pub use deploy::{
    Component, ComponentKind, DeployAction, DeployComparison, DeployPlan, DeployRequest, Deployment, Promoted,
};
pub use duplicate::duplicate;
pub use embed::{Batches, BoxError, FlowBuilder, Input, Keys, Load, Output, Source, Target, UserFunction};
pub use error::{Error, Failure, RefusedRow, Result};
pub use eval::eval;
pub use event::{Event, TaskStep};
pub use explain::{Explanation, Filling, MappedColumn, SourceColumn, SourceExplanation, StepExplanation};
pub use flow::Flow;
pub use functions::builtin::datafusion_functions;
pub use functions::{FAMILIES, Function};
pub use init::{NewProject, init};
pub use mask::Mask;
pub use options::{Cancel, Options};
pub use project::{Project, check};
pub use rewrite::{FileChange, write_all};
pub use run::{Changes, Extraction, Preview, Report, SourceReport, Status, StepReport};
pub use run::{DifferentValue, KeyList, KeyedRow, Verification, VerifySettings};
pub use schedule::{News, Pass, Scheduler, TaskInfo, Window, WindowState};
pub use sync::{
    Change, ComparedObject, Comparison, Impact, Proposal, Repair, SyncChoices, SyncScope, SyncStatus, TypeSuggestion,
};
pub use task::{Runnable, Task, TaskExplanation, TaskFailure, TaskReport, TaskStepExplanation, VariableInfo};
pub use template::{
    Fate, Keep, TakenTemplate, TemplateObject, TemplateOutcome, TemplatePlan, TemplateRepair, TemplateView,
    TouchedFile, View,
};
pub use test::{CaseFault, CaseResult, Difference, Test, Verdict};
pub use thalweg_connectors::Error as ConnectorError;
pub use thalweg_dsl::task::moment;
pub use thalweg_dsl::{Code, Column, Diagnostic, Document, Severity, Span, Type, flow_schema, printable, shown_value};
