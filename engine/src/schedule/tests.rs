//! The scheduler under a clock that the test moves.

use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;
use thalweg_dsl::task::moment;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;

use super::calendar::Moment;
use super::{Clock, News, Scheduler, WindowState};
use crate::{Error, Options, Project, Result};

/// A window fails while there is a file `fail`, and stays while there is one named `hold`.
const SCRIPT: &str = "while (file_exists('hold')) sleep(2); if (file_exists('fail')) raise_exception('no');";

struct Bench {
    folder: TempDir,
    time: watch::Sender<Moment>,
    news: (mpsc::UnboundedSender<News>, mpsc::UnboundedReceiver<News>),
}

fn at(text: &str) -> Moment {
    moment(&format!("2024-{text}")).unwrap()
}

impl Bench {
    fn new(schedule: &str, now: &str) -> Self {
        let bench = Self {
            folder: TempDir::new().unwrap(),
            time: watch::Sender::new(at(now)),
            news: mpsc::unbounded_channel(),
        };
        bench.write_task(schedule);
        bench
    }

    fn write_task(&self, schedule: &str) {
        let task = format!("task: job\nschedule: {{{schedule}}}\nsteps:\n  - script: {SCRIPT}\n");
        std::fs::write(self.folder.path().join("task.yaml"), task).unwrap();
    }

    fn set(&self, file: &str, is_there: bool) {
        let path = self.folder.path().join(file);
        if is_there { std::fs::write(path, "") } else { std::fs::remove_file(path) }.unwrap();
    }

    fn project(&self) -> Project {
        Project::find(self.folder.path()).unwrap()
    }

    fn scheduler(&self) -> Scheduler {
        let (sender, scheduler) = (self.news.0.clone(), Scheduler::new(self.project(), Options::default()).unwrap());
        Scheduler { clock: Clock(Some(self.time.clone())), ..scheduler }.listen(move |news| drop(sender.send(news)))
    }

    fn serve(&self) -> (Scheduler, JoinHandle<Result<()>>) {
        let scheduler = self.scheduler();
        let serving = scheduler.clone();
        (scheduler, tokio::spawn(async move { serving.run().await }))
    }

    /// The ends of the windows that one pass at this time starts.
    async fn once(&mut self, now: &str) -> Vec<String> {
        self.time.send_replace(at(now));
        self.scheduler().once(&[]).await.unwrap();
        let told = std::iter::from_fn(|| self.news.1.try_recv().ok());
        told.filter_map(|news| Some(line(&news).strip_prefix("start ")?.to_owned())).collect()
    }

    async fn hears(&mut self, lines: &[&str]) {
        let mut heard = Vec::new();
        for _ in lines {
            heard.push(line(
                &tokio::time::timeout(Duration::from_secs(120), self.news.1.recv()).await.unwrap().unwrap(),
            ));
        }
        assert_eq!(heard, lines);
    }
}

fn line(news: &News) -> String {
    let time = |moment: &Moment| moment.format("%m-%d %R").to_string();
    match news {
        News::Started { window, .. } => format!("start {}", time(&window.end)),
        News::Ended { retry: Some(retry), .. } => format!("retry {}", retry.format("%T")),
        News::Ended { window, .. } => format!("{} {}", window.state.word(), time(&window.end)),
        News::Trouble(trouble) => trouble.to_string(),
    }
}

async fn stop((scheduler, serving): (Scheduler, JoinHandle<Result<()>>)) {
    scheduler.options.cancel.cancel();
    serving.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_window_runs_after_its_end_and_the_delay() {
    let mut bench = Bench::new("every: 1h, start: 2024-01-01, delay: 10m", "01-01");
    assert!(bench.once("01-01 01:09:59").await.is_empty());
    assert_eq!(bench.once("01-01 01:10").await, ["01-01 01:00"]);
    assert_eq!(bench.once("01-01 04:05").await, ["01-01 02:00", "01-01 03:00"]);
    // A clock that is set back repeats nothing.
    assert!(bench.once("01-01 02:30").await.is_empty());
    assert_eq!(bench.project().tasks().unwrap()[0].next, Some(at("01-01 04:10")));
}

#[tokio::test]
async fn cron_runs_each_time_once_when_the_clocks_change() {
    let mut spring = Bench::new("cron: '30 2,14 * * *', zone: Europe/Berlin, start: 2024-03-30 12:00", "03-30");
    assert_eq!(spring.once("04-01 01:00").await, ["03-30 13:30", "03-31 01:00", "03-31 12:30", "04-01 00:30"]);
    let mut autumn = Bench::new("cron: '30 2 * * *', zone: Europe/Berlin, start: 2024-10-26", "10-26");
    assert_eq!(autumn.once("10-27 00:45").await, ["10-26 00:30", "10-27 00:30"]);
    assert_eq!(autumn.once("10-28 02:00").await, ["10-28 01:30"]);
    let mut hourly = Bench::new("cron: '0 * * * *', zone: Europe/Berlin, start: 2024-10-26 23:00", "10-26");
    assert_eq!(hourly.once("10-27 02:00").await, ["10-27 00:00", "10-27 01:00", "10-27 02:00"]);
}

#[tokio::test]
async fn independent_windows_pass_a_failed_one() {
    let mut bench = Bench::new("every: 1d, start: 2024-01-01, after_previous: false", "01-01");
    bench.set("fail", true);
    assert_eq!(bench.once("01-03").await, ["01-02 00:00", "01-03 00:00"]);
    bench.set("fail", false);
    assert_eq!(bench.once("01-04").await, ["01-02 00:00", "01-03 00:00", "01-04 00:00"]);
    assert!(bench.once("01-04").await.is_empty());
}

#[tokio::test]
async fn retries_wait_and_a_failed_window_holds_up_the_next() {
    let mut bench = Bench::new("every: 1h, start: 2024-01-01, retries: 2", "01-01 01:00");
    bench.set("fail", true);
    let serving = bench.serve();
    bench.hears(&["start 01-01 01:00", "retry 01:00:02"]).await;
    bench.time.send_replace(at("01-01 01:00:02"));
    bench.hears(&["start 01-01 01:00", "retry 01:00:06"]).await;
    bench.time.send_replace(at("01-01 02:30"));
    bench.hears(&["start 01-01 01:00", "failed 01-01 01:00"]).await;
    bench.set("fail", false);
    bench.time.send_replace(at("01-01 03:00"));
    for end in ["01:00", "02:00", "03:00"] {
        bench.hears(&[&format!("start 01-01 {end}"), &format!("succeeded 01-01 {end}")]).await;
    }
    stop(serving).await;
    let attempts: Vec<u32> =
        bench.project().windows("JOB", None, 9).unwrap().iter().map(|window| window.attempts).collect();
    assert_eq!(attempts, [1, 1, 4]);
}

#[tokio::test]
async fn no_more_windows_run_than_are_allowed_and_a_restart_takes_them_up() {
    let mut bench = Bench::new("every: 1h, start: 2024-01-01, max_concurrency: 2", "01-01 03:00");
    bench.set("hold", true);
    let serving = bench.serve();
    bench.hears(&["start 01-01 01:00", "start 01-01 02:00"]).await;
    assert!(matches!(Scheduler::new(bench.project(), Options::default()), Err(Error::SchedulerRunning)));
    stop(serving).await;
    let states: Vec<_> = bench.project().windows("job", None, 9).unwrap().iter().map(|window| window.state).collect();
    assert_eq!(states, [WindowState::Waiting; 2]);
    bench.set("hold", false);
    assert_eq!(bench.once("01-01 03:00").await, ["01-01 01:00", "01-01 02:00", "01-01 03:00"]);
}

#[tokio::test]
async fn an_operator_retries_and_repeats_windows_and_changes_the_schedule() {
    let mut bench = Bench::new("cron: '0 6 * * *', start: 2024-01-01", "01-01 07:00");
    bench.set("fail", true);
    let serving = bench.serve();
    bench.hears(&["start 01-01 06:00", "failed 01-01 06:00"]).await;
    bench.set("fail", false);
    let run = bench.project().windows("job", None, 1).unwrap()[0].run.unwrap();
    serving.0.retry(run).unwrap();
    bench.hears(&["start 01-01 06:00", "succeeded 01-01 06:00"]).await;
    assert!(!bench.project().can_resume(run));
    serving.0.run_again("job", at("01-01")).unwrap();
    bench.hears(&["start 01-01 06:00", "succeeded 01-01 06:00"]).await;
    bench.write_task("cron: '0 8 * * *', start: 2024-01-01");
    bench.time.send_replace(at("01-01 08:00"));
    bench.hears(&["start 01-01 08:00", "succeeded 01-01 08:00"]).await;
    assert!(serving.0.start(Path::new("../task.yaml"), Vec::new()).is_err());
    stop(serving).await;
}
