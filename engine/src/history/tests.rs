use std::path::Path;

use super::*;
use crate::{Error, Event, Options, Project, TaskStep};

fn attach(root: &Path) -> (Project, Recorder, Options) {
    let (project, mut options) = (Project::find(root).unwrap(), Options::default());
    let (name, file) = ("nightly".to_owned(), root.join("task.yaml"));
    let run = NewRun { kind: RunKind::Task, name, file, trigger: Trigger::Command, window: None };
    let recorder = Recorder::attach(&project, run, &mut options);
    (project, recorder, options)
}

fn started(number: u64, parent: Option<u64>) -> Event {
    Event::StepStarted(TaskStep { number, parent, kind: "script", name: String::new(), place: String::new() })
}

#[test]
fn a_long_loop_keeps_its_first_steps_its_failure_and_its_last_lines() {
    let folder = tempfile::tempdir().unwrap();
    let (project, recorder, options) = attach(folder.path());
    for number in 1..=10_500 {
        options.tell(started(number, None));
        options.within(number).tell(Event::Printed { line: number.to_string() });
        options.tell(Event::StepEnded { number, error: (number == 10_400).then_some(Error::Cancelled) });
    }
    assert_eq!(recorder.finish(None), None);
    let WholeRun { run, steps, lines, .. } = History::open(&project).unwrap().whole_run(1).unwrap();
    assert_eq!((steps.len(), run.steps_omitted, steps[10_000].number), (10_001, 499, 10_400));
    assert_eq!((lines.len(), &*lines[0].text, &*lines[9_999].text), (10_000, "501", "10500"));
}

#[test]
fn steps_that_ran_side_by_side_are_listed_under_their_parents() {
    let folder = tempfile::tempdir().unwrap();
    let (project, recorder, options) = attach(folder.path());
    for (number, parent) in [(1, None), (2, Some(1)), (3, Some(1)), (4, Some(3)), (5, Some(2)), (6, None)] {
        options.tell(started(number, parent));
    }
    recorder.finish(None);
    let steps = History::open(&project).unwrap().whole_run(1).unwrap().steps;
    let listed: Vec<_> = steps.iter().map(|step| (step.number, step.depth)).collect();
    assert_eq!(listed, [(1, 0), (2, 1), (5, 2), (3, 1), (4, 2), (6, 0)]);
}

#[test]
fn a_run_of_this_process_is_running_and_can_be_cancelled() {
    let folder = tempfile::tempdir().unwrap();
    let (project, recorder, options) = attach(folder.path());
    assert!(History::open(&project).unwrap().cancel(1).unwrap());
    futures::executor::block_on(options.cancel.cancelled());
    recorder.finish(Some(&Error::Cancelled));
    let history = History::open(&project).unwrap();
    assert_eq!((history.run(1).unwrap().status, history.cancel(1).unwrap()), (RunStatus::Cancelled, false));
}
