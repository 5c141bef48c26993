//! `thalweg deploy`

use chrono::Local;
use clap::builder::styling::{AnsiColor, Style};
use serde_json::json;
use thalweg_engine::{
    Component, DeployComparison, DeployRequest, Deployment, Options, Project, Promoted, SyncStatus, printable,
};

use crate::arguments::Folder;
use crate::error::{Error, Result};
use crate::table::{Column, table};
use crate::terminal::{self, BAD, BOLD, DIM, GOOD, count};

#[derive(Debug, clap::Args)]
#[command(group(clap::ArgGroup::new("action").multiple(true).args(["components", "apply", "withdraw", "rollback", "list"])))]
pub struct Deploy {
    /// Names, files, folders or patterns, to be taken with what they need [default: all]
    #[arg(value_name = "COMPONENT")]
    components: Vec<String>,

    /// Promote the components to the scheduler, all of them or none
    #[arg(long)]
    apply: bool,

    /// Take the components from the scheduler, and leave their files
    #[arg(long, requires = "components")]
    withdraw: bool,

    /// Go back to a deployment [default: the one before]
    #[arg(long, value_name = "NUMBER", conflicts_with_all = ["components", "withdraw"])]
    rollback: Option<Option<u32>>,

    /// List the deployments
    #[arg(long, conflicts_with_all = ["components", "apply", "withdraw", "rollback"])]
    list: bool,

    /// Why, for the list of deployments
    #[arg(long, short, value_name = "TEXT", requires = "action")]
    message: Option<String>,

    /// Show only what has this text in its name or file
    #[arg(long, value_name = "TEXT", conflicts_with = "action")]
    search: Option<String>,

    /// Show only what is new, existing, modified, deleted or error; several go between commas
    #[arg(long, value_delimiter = ',', conflicts_with = "action")]
    status: Vec<SyncStatus>,

    /// Also show the lines that differ
    #[arg(long, conflicts_with = "action")]
    diff: bool,

    /// Exit with 1 if anything differs, and with 2 for an error
    #[arg(long, conflicts_with = "action")]
    check: bool,

    /// Check with the datastore settings of this configuration
    #[arg(long, value_name = "NAME")]
    configuration: Option<String>,

    /// Print JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    folder: Folder,
}

impl Deploy {
    pub fn execute(self) -> Result {
        let project = self.folder.project()?;
        let options = Options { configuration: self.configuration.clone(), ..Options::default() };
        let request = match self.rollback {
            _ if self.list => return self.list(&project.deployments()?),
            Some(version) => DeployRequest::RollBack(version),
            None if self.withdraw => DeployRequest::Withdraw(self.components.clone()),
            None if self.apply || !self.components.is_empty() => DeployRequest::Promote(self.components.clone()),
            None => return self.compare(project.compare_deployed(&options)?),
        };
        self.deploy(&project, &request, &options)
    }

    fn compare(&self, comparison: DeployComparison) -> Result {
        let comparison = comparison.matching(self.search.as_deref().unwrap_or_default(), &self.status);
        let rows = comparison.project.rows();
        let with = |status| {
            let files = rows.iter().filter(|(_, row)| row.status == status).map(|(_, row)| &row.file);
            files.collect::<std::collections::BTreeSet<_>>().len() as u64
        };
        if self.json {
            terminal::json(&comparison)?;
        } else {
            comparison.diagnostics.iter().for_each(terminal::diagnostic);
            terminal::show(rows.iter().map(|(depth, row)| lines(*depth, row)).collect::<Vec<_>>().join("\n"))?;
            comparison.diffs.values().filter(|_| self.diff).try_for_each(|diff| terminal::diff(diff))?;
            terminal::tell(match comparison.version {
                Some(version) => format!("\nCompared with deployment {version}"),
                None => "\nNothing is deployed yet, so the scheduler runs the working files".to_owned(),
            });
        }
        let errors = with(SyncStatus::Error);
        if self.check && errors + comparison.diffs.len() as u64 > 0 {
            return Err(Error::NotDeployed { differing: comparison.diffs.len() as u64, errors });
        }
        Ok(())
    }

    fn deploy(&self, project: &Project, request: &DeployRequest, options: &Options) -> Result {
        let planned = project.plan_deployment(request, options).map_err(Error::from);
        if let (true, Err(error)) = (self.json, &planned) {
            terminal::json(
                &json!({"status": "failed", "error": error.to_string(), "diagnostics": error.diagnostics()}),
            )?;
        }
        let mut plan = planned?;
        plan.deployment.message.clone_from(&self.message);
        let deployment = plan.deployment.clone();
        let is_wanted = self.apply || !matches!(request, DeployRequest::Promote(_));
        let is_applied = is_wanted && plan.apply()?.is_some();
        if self.json {
            let deployment = Some(&deployment).filter(|deployment| !deployment.changes.is_empty());
            return terminal::json(&json!({"status": "succeeded", "applied": is_applied, "deployment": deployment}));
        }
        let changes = || deployment.changes.iter();
        if deployment.changes.is_empty() {
            terminal::tell("There is nothing to deploy");
            return Ok(());
        }
        terminal::show(table([
            Column::new("status", changes().map(|change| change.status.to_string())),
            Column::new("kind", changes().map(|change| change.kind.to_string())),
            Column::new("name", changes().map(|change| &change.name)),
            Column::new("file", changes().map(|change| &change.file)),
            Column::new("renamed from", changes().map(|change| change.renamed_from.as_deref().unwrap_or_default())),
        ]))?;
        let (version, changed) = (deployment.version, count(deployment.changes.len() as u64, "change"));
        terminal::tell(match deployment.restores {
            _ if !is_applied => format!("\nAdd {BOLD}--apply{BOLD:#} to deploy {changed}"),
            Some(old) => format!("\n{GOOD}Rolled back{GOOD:#} to deployment {old}, as deployment {version}"),
            None => format!("\n{GOOD}Deployed{GOOD:#} {changed}, as deployment {version}"),
        });
        if is_applied && version == 1 {
            terminal::note("from now on, the scheduler runs only what is deployed");
        }
        Ok(())
    }

    fn list(&self, deployments: &[Deployment]) -> Result {
        if self.json {
            return terminal::json(&deployments);
        }
        if deployments.is_empty() {
            terminal::note("nothing is deployed yet, so the scheduler runs the working files");
            return Ok(());
        }
        let action = |deployment: &Deployment| match deployment.restores {
            Some(old) => format!("{} to {old}", deployment.action),
            None => deployment.action.to_string(),
        };
        let all = || deployments.iter();
        terminal::show(table([
            Column::new("number", all().map(|deployment| deployment.version.to_string())).right(),
            Column::new("at", all().map(|deployment| deployment.at.with_timezone(&Local).format("%F %T").to_string())),
            Column::new("action", all().map(action)),
            Column::new("changes", all().map(|deployment| first_names(&deployment.changes))),
            Column::new("message", all().map(|deployment| deployment.message.as_deref().unwrap_or_default())),
        ]))
    }
}

fn first_names(changes: &[Promoted]) -> String {
    const SHOWN: usize = 3;
    let names: Vec<&str> = changes.iter().take(SHOWN).map(|change| change.name.as_str()).collect();
    match changes.len() - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

/// A component's line, and one below it for each remark.
fn lines(depth: usize, row: &Component) -> String {
    let (indent, style) = ("  ".repeat(depth), style(row.status));
    let place = row.place.as_ref().map(|place| format!(", in {place}")).unwrap_or_default();
    let (name, at) = (printable(&row.name), format!("{}{place}", row.file));
    let head = format!(
        "{style}{:<9}{style:#} {indent}{} {BOLD}{name}{BOLD:#}  {DIM}{}{DIM:#}",
        row.status,
        row.kind,
        printable(&at)
    );
    let renamed = row.renamed_from.as_ref().map(|old| format!("renamed from {old}"));
    let remarks = renamed.iter().chain(&row.changes).chain(&row.errors);
    remarks.fold(head, |lines, remark| format!("{lines}\n{:9} {indent}  - {}", "", printable(remark)))
}

fn style(status: SyncStatus) -> Style {
    match status {
        SyncStatus::New => GOOD,
        SyncStatus::Existing => DIM,
        SyncStatus::Modified | SyncStatus::Deleted => AnsiColor::Yellow.on_default().bold(),
        SyncStatus::Error => BAD,
    }
}
