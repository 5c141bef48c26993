//! The monitor: pages, a JSON API and metrics, all served from this binary.
//!
//! Every answer is made anew from the project's stores, so runs of other processes show like the server's own. A page
//! stays live by asking for itself again.

mod actions;
mod api;
mod cached;
mod chart;
mod diagram;
mod guard;
mod metrics;
mod pages;
mod request;
mod show;
mod visitor;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use axum::http::header::CONTENT_TYPE;
use axum::routing::{get, post};
use axum::{Router, middleware};
use thalweg_engine::history::History;
use thalweg_engine::{Comparison, DeployComparison, Options, Project, Scheduler, Subscription, SyncScope, TaskInfo};
use tokio::runtime::{Builder, Handle};

pub use guard::Guard;

use crate::runtime::STACK_BYTES;
use cached::Cached;
use request::{Problem, Result, form, json, page, text};

/// How many requests are worked on at once, so that visitors cannot crowd the runs out.
const MAX_THREADS: usize = 8;

pub struct Monitor {
    project: Project,
    options: Options,
    guard: Guard,
    /// With the threads that its runs work on. `None` for a monitor that only watches.
    scheduler: Option<(Scheduler, Handle)>,
    definitions: Cached<Definitions>,
    subscriptions: Cached<Vec<Subscription>>,
    drift: Cached<Comparison>,
    undeployed: Cached<DeployComparison>,
}

/// What the scheduler would run.
pub struct Definitions {
    tasks: Vec<TaskInfo>,
    flows: Vec<TaskInfo>,
}

impl Monitor {
    pub fn new(project: Project, options: Options, guard: Guard, scheduler: Option<(Scheduler, Handle)>) -> Self {
        Self {
            definitions: Cached::new(&project, &options, Duration::from_secs(2), |project, _| {
                Ok(Definitions { tasks: project.tasks()?, flows: project.flows()? })
            }),
            subscriptions: Cached::new(&project, &options, Duration::from_secs(1), |project, _| {
                project.subscriptions("*")
            }),
            drift: Cached::new(&project, &options, Duration::from_secs(300), |project, options| {
                project.compare(options, &SyncScope { all: true, ..SyncScope::default() })
            }),
            undeployed: Cached::new(&project, &options, Duration::from_secs(5), Project::compare_deployed),
            project,
            options,
            guard,
            scheduler,
        }
    }

    /// Answers on a thread of its own, however busy the lanes are, until the process ends.
    pub fn serve(self, listener: TcpListener) -> io::Result<()> {
        let mut threads = Builder::new_current_thread();
        let runtime = threads.max_blocking_threads(MAX_THREADS).thread_stack_size(STACK_BYTES).enable_all().build()?;
        listener.set_nonblocking(true)?;
        let listener = {
            let _inside = runtime.enter();
            tokio::net::TcpListener::from_std(listener)?
        };
        self.definitions.refresh();
        self.subscriptions.refresh();
        let serving =
            axum::serve(listener, routes(Arc::new(self)).into_make_service_with_connect_info::<visitor::Visitor>());
        std::thread::Builder::new().name("monitor".into()).spawn(move || runtime.block_on(serving.into_future()))?;
        Ok(())
    }

    fn history(&self) -> Result<History> {
        Ok(History::open(&self.project)?)
    }

    fn definitions(&self) -> Result<Arc<Definitions>> {
        self.definitions.recent()
    }

    fn may_act(&self) -> bool {
        self.scheduler.is_some()
    }
}

fn routes(monitor: Arc<Monitor>) -> Router {
    let asset =
        |kind: &'static str, content: &'static str| get(move || async move { ([(CONTENT_TYPE, kind)], content) });
    Router::new()
        .route("/", page(pages::overview::show))
        .route("/runs", page(pages::runs::show).merge(form(actions::start_from_form)))
        .route("/runs/{id}", page(pages::run::show))
        .route("/runs/{id}/rejected", page(pages::rejected::show))
        .route("/runs/{id}/cancel", form(actions::cancel))
        .route("/runs/{id}/retry", form(actions::retry))
        .route("/tasks", page(pages::tasks::list))
        .route("/task", page(pages::tasks::show))
        .route("/windows", page(pages::windows::show))
        .route("/windows/again", form(actions::run_window_again))
        .route("/subscriptions", page(pages::subscriptions::list))
        .route("/subscription", page(pages::subscriptions::show))
        .route("/sync", page(pages::sync::show).merge(form(pages::sync::compare_again)))
        .route("/deploy", page(pages::deploy::show))
        .route("/api/runs", json(api::runs).post(api::start))
        .route("/api/runs/{id}", json(api::run))
        .route("/api/runs/{id}/cancel", api::action(actions::cancel))
        .route("/api/runs/{id}/retry", api::action(actions::retry))
        .route("/api/tasks", json(api::tasks))
        .route("/api/flows", json(api::flows))
        .route("/api/windows", json(api::windows))
        .route("/api/windows/again", api::action(actions::run_window_again))
        .route("/api/subscriptions", json(api::subscriptions))
        .route("/api/requests", json(api::requests))
        .route("/api/sync", json(api::sync))
        .route("/api/deploy", json(api::deploy))
        .route("/metrics", text(metrics::KIND, metrics::show))
        .route("/login", post(guard::log_in))
        .route("/assets/monitor.css", asset("text/css; charset=utf-8", include_str!("../../assets/monitor.css")))
        .route("/assets/monitor.js", asset("text/javascript; charset=utf-8", include_str!("../../assets/monitor.js")))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("../../assets/icon.svg")))
        .fallback(async || Problem::missing("There is no such page."))
        .layer(middleware::from_fn_with_state(monitor.clone(), guard::admit))
        .with_state(monitor)
}
