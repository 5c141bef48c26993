//! `thalweg import`

use std::path::Path;

use thalweg_engine::{ImportOutcome, Project, printable};

use crate::arguments::Variables;
use crate::error::{Error, Result};
use crate::table::{Column, table};
use crate::terminal::{self, GOOD, count};

#[derive(Debug, clap::Args)]
pub struct Import {
    /// The datastore's name
    datastore: String,

    /// Only the objects whose names match; `*` is any text, and `?` one character
    #[arg(default_value = "*")]
    pattern: String,

    /// List the services of the SAP Gateway behind an `odata` datastore, and import nothing
    #[arg(long)]
    services: bool,

    #[command(flatten)]
    variables: Variables,

    /// Print one JSON object in place of the list
    #[arg(long)]
    json: bool,
}

impl Import {
    fn list_services(self) -> Result {
        let options = self.variables.options();
        let list = Project::find(Path::new(""))?.services(&options, &self.datastore, &self.pattern);
        let mut list = list.map_err(|error| options.mask.error(error))?;
        list.unread.iter_mut().for_each(|cause| options.mask.hide(cause));
        if self.json {
            return terminal::json(&list);
        }
        list.unread.iter().for_each(|cause| terminal::note(cause));
        let services = || list.services.iter();
        terminal::show(table([
            Column::new("service", services().map(|service| &service.name)),
            Column::new("version", services().map(|service| service.version)),
            Column::new("url", services().map(|service| &service.url)),
            Column::new("description", services().map(|service| &service.description)),
        ]))
    }

    pub fn execute(self) -> Result {
        if self.services {
            return self.list_services();
        }
        let options = self.variables.options();
        let import = Project::find(Path::new(""))?.import(&options, &self.datastore, &self.pattern);
        let mut import = import.map_err(|error| options.mask.error(error))?;
        import.objects.iter_mut().flat_map(|object| &mut object.error).for_each(|error| options.mask.hide(error));
        let with = |outcome| import.objects.iter().filter(move |object| object.outcome == outcome);
        let [new, changed, unchanged, failed] =
            [ImportOutcome::New, ImportOutcome::Changed, ImportOutcome::Unchanged, ImportOutcome::Failed];
        if self.json {
            terminal::json(&import)?;
        } else {
            for (outcome, word) in [(new, "new"), (changed, "changed")] {
                with(outcome).for_each(|object| terminal::tell(format!("{word:<8} {}", printable(&object.name))));
            }
            let [new, changed, unchanged] = [new, changed, unchanged].map(|outcome| with(outcome).count() as u64);
            let (objects, datastore) = (count(new + changed + unchanged, "object"), printable(&import.datastore));
            let fates = format!("{new} new, {changed} changed, {unchanged} unchanged");
            terminal::tell(format!("{GOOD}Imported{GOOD:#} {objects} of {datastore}: {fates}"));
        }
        for object in with(failed) {
            terminal::error(&format!("{}: {}", object.name, object.error.as_deref().unwrap_or_default()));
        }
        match with(failed).count() {
            0 => Ok(()),
            failed => Err(Error::ImportFailed(failed as u64)),
        }
    }
}
