//! `thalweg template`

use std::path::PathBuf;

use thalweg_engine::{Fate, Keep, Options, Project, TemplateObject, TemplatePlan, TemplateRepair, View, printable};

use crate::arguments::Folder;
use crate::error::Result;
use crate::table::{Column, table};
use crate::terminal::{self, BOLD, GOOD, shell_word};

#[derive(Debug, clap::Args)]
pub struct Template {
    #[command(subcommand)]
    action: Action,

    /// Print JSON
    #[arg(long, global = true)]
    json: bool,

    #[command(flatten)]
    folder: Folder,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List the Default objects, which come from a template, and the Custom ones
    List {
        /// Only the Default objects
        #[arg(long, conflicts_with = "custom")]
        default: bool,
        /// Only the Custom objects
        #[arg(long)]
        custom: bool,
    },
    /// Take a template's flows, tasks, tests and catalog objects into the project
    Add {
        /// A template's folder, a folder of its versions, or `sales`, which is built in
        template: PathBuf,
        /// What to keep where the project has a file of the same path: mine, template or both
        #[arg(long, value_name = "SIDE", value_parser = keep)]
        keep: Option<Keep>,
    },
    /// Merge a later version of a template with the project's changes
    Upgrade {
        /// The template's name, or the folder of the later version [default: the project's only template]
        template: Option<PathBuf>,
        /// What to keep where both changed the same lines: mine, template, or both between markers
        #[arg(long, value_name = "SIDE", value_parser = keep)]
        keep: Option<Keep>,
        /// Write the result even if it does not pass the check
        #[arg(long)]
        force: bool,
        /// Write the files, all or none
        #[arg(long)]
        apply: bool,
    },
    /// Let upgrades follow a Default object that was renamed, or leave out one that was deleted
    Accept(Repair),
    /// Move a renamed Default object back, or give a deleted or changed one the template's text again
    Restore(Repair),
}

#[derive(Debug, clap::Args)]
struct Repair {
    /// The object's name or file
    object: String,
    /// It was deleted, although another file is like it
    #[arg(long, conflicts_with = "renamed_to")]
    deleted: bool,
    /// It is this file now
    #[arg(long, value_name = "FILE")]
    renamed_to: Option<PathBuf>,
    /// Write the files, all or none
    #[arg(long)]
    apply: bool,
}

fn keep(word: &str) -> Result<Keep, &'static str> {
    match word.to_ascii_lowercase().as_str() {
        "mine" | "ours" => Ok(Keep::Mine),
        "template" | "theirs" => Ok(Keep::Template),
        "both" => Ok(Keep::Both),
        _ => Err("choose from mine, template and both"),
    }
}

impl Template {
    pub fn execute(self) -> Result {
        let project = self.folder.project()?;
        let (plan, apply, shows_diff) = match self.action {
            Action::List { default, custom } => return list(&project, default, custom, self.json),
            Action::Add { template, keep } => (project.plan_template(&template, keep)?, true, false),
            Action::Upgrade { template, keep, force, apply } => {
                let mut plan = project.plan_upgrade(template.as_deref(), keep, &Options::default())?;
                plan.error.take_if(|_| force);
                (plan, apply, true)
            }
            Action::Accept(repair) => (repair.plan(&project, TemplateRepair::Accept)?, repair.apply, true),
            Action::Restore(repair) => (repair.plan(&project, TemplateRepair::Restore)?, repair.apply, true),
        };
        if self.json { terminal::json(&plan) } else { show(&plan, shows_diff) }?;
        if apply || plan.error.is_some() || plan.conflicts() > 0 {
            plan.apply()?;
        }
        let version = printable(&format!("{} {}", plan.template, plan.to)).into_owned();
        terminal::tell(match apply {
            true => format!("{GOOD}Done{GOOD:#}: the project has {version}"),
            false if plan.files.is_empty() && plan.from.as_ref() == Some(&plan.to) => {
                format!("{version} is the latest")
            }
            false => format!("Add {BOLD}--apply{BOLD:#} to write this, for {version}"),
        });
        Ok(())
    }
}

impl Repair {
    fn plan(&self, project: &Project, repair: TemplateRepair) -> Result<TemplatePlan> {
        let fate = self.renamed_to.clone().map(Fate::Renamed).or(self.deleted.then_some(Fate::Deleted));
        Ok(project.plan_template_repair(repair, &self.object, fate)?)
    }
}

fn show(plan: &TemplatePlan, shows_diff: bool) -> Result {
    let files = || plan.files.iter();
    if shows_diff && !plan.diff.is_empty() {
        terminal::diff(&plan.diff)?;
    }
    if !plan.files.is_empty() {
        terminal::show(table([
            Column::new("outcome", files().map(|file| file.outcome.to_string())),
            Column::new("file", files().map(|file| &file.file)),
            Column::new("remark", files().map(|file| &file.detail)),
        ]))?;
    }
    plan.notes.iter().for_each(|note| terminal::note(note));
    if plan.error.is_some() {
        terminal::note("the result does not pass the check, as below; `--apply --force` writes it, to be mended there");
    }
    Ok(())
}

fn list(project: &Project, default: bool, custom: bool, json: bool) -> Result {
    let mut view = project.template_view()?;
    view.objects.retain(|object| if object.view == View::Default { !custom } else { !default });
    if json {
        return terminal::json(&view);
    }
    let objects = || view.objects.iter();
    let status =
        |object: &TemplateObject| object.template.as_ref().map(|_| object.status.to_string()).unwrap_or_default();
    let remarks = |object: &TemplateObject| {
        let renamed = object.renamed_from.as_ref().map(|old| format!("renamed from {old}"));
        renamed.into_iter().chain(object.changes.iter().cloned()).collect::<Vec<_>>().join("; ")
    };
    terminal::show(table([
        Column::new("view", objects().map(|object| object.view.to_string())),
        Column::new("template", objects().map(|object| object.template.as_deref().unwrap_or_default())),
        Column::new("kind", objects().map(|object| object.kind.to_string())),
        Column::new("name", objects().map(|object| &object.name)),
        Column::new("file", objects().map(|object| &object.file)),
        Column::new("status", objects().map(status)),
        Column::new("changes", objects().map(remarks)),
    ]))?;
    for (object, file) in objects().filter_map(|object| Some((object, shell_word(object.repair.as_ref()?)))) {
        let repairs = ["accept", "restore"].map(|verb| format!("thalweg template {verb} {file} --apply"));
        let fate = if object.renamed_from.is_some() { "renamed" } else { "deleted" };
        terminal::note(&format!("`{}` was {fate}; settle that with one of\n{}", object.name, repairs.join("\n")));
    }
    for taken in &view.templates {
        let origin = taken.folder.as_ref().map_or("built in".to_owned(), |folder| format!("from {}", folder.display()));
        terminal::tell(printable(&format!("The project has {} {}, {origin}", taken.name, taken.version)));
    }
    Ok(())
}
