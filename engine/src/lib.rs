//! Checks and runs Thalweg flows.
//!
//! A flow goes one way through this crate:
//!
//! ```text
//! Flow --compile--> Plan --build--> DataFusion operators --run--> staged output --commit--> Report
//! ```
//!
//! It prints nothing and never exits: what happens during a run arrives as [`Event`]s.

mod assemble;
mod attempt;
mod bench;
mod bind;
mod changes;
mod check;
mod cluster;
mod compile;
mod datastore;
mod deploy;
mod duplicate;
mod embed;
mod error;
mod eval;
mod event;
mod execute;
mod explain;
mod expression;
mod flow;
mod functions;
pub mod history;
mod import;
mod init;
mod load;
mod mask;
mod mistakes;
mod operators;
mod options;
mod plan;
mod program;
mod project;
mod report;
mod rewrite;
mod run;
mod schedule;
mod slot;
mod steps;
mod subscriptions;
mod sync;
mod task;
mod template;
mod test;
mod typing;

pub use bench::{Benchmark, Spread, StepTime};
pub use changes::{Request, RequestKind};
pub use check::check;
pub use cluster::{ClusterEvent, ClusterExecutor, ClusterScheduler};
pub use deploy::{
    Component, ComponentKind, DeployAction, DeployComparison, DeployPlan, DeployRequest, Deployment, Promoted,
};
pub use duplicate::duplicate;
pub use embed::{FlowBuilder, Keys, Output};
pub use error::{Error, Failure, RefusedRow, Result};
pub use eval::eval;
pub use event::{Event, TaskStep};
pub use execute::Preview;
pub use flow::Flow;
pub use functions::builtin::datafusion_functions;
pub use functions::{FAMILIES, Function};
pub use import::{Import, ImportOutcome, ImportedObject, Services};
pub use init::{NewProject, init};
pub use mask::Mask;
pub use options::{Cancel, Cluster, Options};
pub use program::{Batches, BoxError, Input, Load, Source, Target, UserFunction};
pub use project::Project;
pub use report::{
    Changes, DifferentValue, Explanation, Extraction, Filling, KeyList, KeyedRow, MappedColumn, Placement, Report,
    RunsOn, SourceColumn, SourceExplanation, SourceReport, Status, StepExplanation, StepReport, SyncStatus,
    Verification, VerifySettings,
};
pub use rewrite::{FileChange, write_all};
pub use schedule::{News, Pass, Scheduler, TaskInfo, Window, WindowState};
pub use subscriptions::{Subscription, SubscriptionState};
pub use sync::{Change, ComparedObject, Comparison, Impact, Proposal, Repair, SyncChoices, SyncScope, TypeSuggestion};
pub use task::{Runnable, Task, TaskExplanation, TaskFailure, TaskReport, TaskStepExplanation, VariableInfo};
pub use template::{
    Fate, Keep, TakenTemplate, TemplateObject, TemplateOutcome, TemplatePlan, TemplateRepair, TemplateView,
    TouchedFile, View,
};
pub use test::{CaseFault, CaseResult, Difference, Test, Verdict};
pub use thalweg_connectors::Error as ConnectorError;
pub use thalweg_dsl::task::moment;
pub use thalweg_dsl::{Code, Column, Diagnostic, Document, Severity, Span, Type, flow_schema, printable, shown_value};
