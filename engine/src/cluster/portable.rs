//! The sources and steps that an executor can compile, with no datastore and no secret of the client's.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use thalweg_connectors::file::shown;
use thalweg_dsl::flow::{Source, StepKind};
use thalweg_dsl::{Name, excerpt, same_name};

use crate::assemble::Compiled;
use crate::run::StepId;
use crate::{Flow, Options};

/// By step, why it stays on the client, if it does. A nested flow's own steps always do.
pub struct Portable(Vec<Option<String>>);

impl Portable {
    pub fn find(flow: &Flow, compiled: &Compiled, options: &Options) -> Self {
        let mut reasons = vec![Some("it is part of a nested flow".to_owned()); compiled.steps.len()];
        let Some(syntax) = &flow.syntax else { return Self(reasons) };
        let of_flow = whole_flow(flow, compiled);
        let sources = syntax.sources.iter().map(|(name, source)| (name, source.as_ref(), None));
        let steps = syntax.steps.iter().map(|step| (&step.name, None, step.kind.as_ref()));
        let target = syntax.target.iter().map(|target| (&target.name, None, None));
        for (name, source, kind) in sources.chain(steps).chain(target) {
            let Some(step) = compiled.steps.iter().position(|step| step.name == name.value) else { continue };
            let own = match (source, kind) {
                _ if of_flow.is_some() => of_flow,
                (Some(source), _) => of_source(source, StepId(step), compiled),
                (_, Some(StepKind::Call(_))) => Some("it calls a service, which a retry would do again"),
                _ if calls_program(name, options) => Some("it calls a function of the embedding program"),
                _ if StepId(step) == compiled.load.step => of_target(flow, compiled),
                _ => None,
            };
            let behind = || {
                let input = compiled.steps[step].inputs.iter().find(|input| reasons[input.0].is_some())?;
                Some(format!("it reads `{}`", compiled.steps[input.0].name))
            };
            reasons[step] = own.map(str::to_owned).or_else(behind);
        }
        Self(reasons)
    }

    pub fn steps(&self) -> impl Iterator<Item = StepId> {
        (0..self.0.len()).filter(|step| self.0[*step].is_none()).map(StepId)
    }

    pub fn why_not(&self, step: StepId) -> Option<&str> {
        self.0[step.0].as_deref()
    }
}

fn whole_flow(flow: &Flow, compiled: &Compiled) -> Option<&'static str> {
    let spares_keys =
        compiled.rejects.is_some() && compiled.load.merge.as_ref().is_some_and(|merge| merge.ends_missing);
    [
        (compiled.replication.is_some(), "the flow reads changes"),
        (!flow.fixtures.is_empty(), "a test gives its rows"),
        (spares_keys, "the load deletes what its input lacks, so it must know the key of each rejected row"),
    ]
    .into_iter()
    .find_map(|(applies, reason)| applies.then_some(reason))
}

fn of_source(source: &Source, step: StepId, compiled: &Compiled) -> Option<&'static str> {
    let opened = compiled.sources.iter().find(|opened| opened.step == step);
    match source {
        _ if opened.is_some_and(|opened| opened.is_shared) => Some("several steps share its one scan"),
        Source::Rows(_) | Source::Dates(_) => None,
        Source::File(files) if spells_secret(&files.file.value, &compiled.surroundings.variables) => {
            Some("its URL holds a secret that does not come from `${env:...}`")
        }
        // A check may not have looked at the files.
        Source::File(_) => opened
            .is_none_or(|opened| {
                opened.shown == "-" || opened.settings.is_some() && opened.source.divisible().is_none()
            })
            .then_some("it is a stream, which only one reader can have"),
        Source::Flow(_) => Some("it is a nested flow"),
        _ if opened.is_some_and(|opened| opened.table.is_some()) => Some("it is in a datastore"),
        _ => Some("the embedding program gives its rows"),
    }
}

fn of_target(flow: &Flow, compiled: &Compiled) -> Option<&'static str> {
    let is_file = flow.syntax.iter().flat_map(|syntax| &syntax.target).any(|target| target.file.is_some());
    match compiled.load.merge {
        Some(_) => Some("it compares the rows with those that it has"),
        None => (!is_file).then_some("it is not a file"),
    }
}

/// By the step's words, since a call on constants leaves no trace in the plan.
fn calls_program(step: &Name, options: &Options) -> bool {
    options.functions.iter().any(|function| {
        let text = excerpt(&step.span.document, |path| path.starts_with(&["transforms", step]));
        text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| same_name(word, &function.name))
    })
}

/// Whether a URL's user or query is typed out or comes from a variable. Either would travel with the flow.
fn spells_secret(template: &str, variables: &[crate::assemble::Spelled]) -> bool {
    static PATTERNS: LazyLock<Option<[Regex; 3]>> = LazyLock::new(|| {
        let env = r"\$\{env:[^}]*\}";
        let patterns = [r"\$\{(\w+)\}".to_owned(), format!("//{env}(:{env})?@"), format!(r"\?(([\w-]+=)?{env}&?)+$")];
        patterns.iter().map(|pattern| Regex::new(pattern).ok()).collect::<Option<Vec<_>>>()?.try_into().ok()
    });
    let Some([variable, user, query]) = &*PATTERNS else { return true };
    let value = |found: &Captures| {
        let variable = variables.iter().find(|variable| same_name(&variable.name, &found[1]));
        variable.and_then(|variable| variable.value.clone()).unwrap_or_default()
    };
    let filled = variable.replace_all(template, value);
    // The start of a URL may itself come from the environment.
    let scheme = if filled.starts_with("${env:") { "https://host/" } else { "" };
    let rest = format!("{scheme}{}", query.replace(&user.replace(&filled, "//"), ""));
    shown(&rest) != rest
}

#[cfg(test)]
mod tests {
    use super::spells_secret;
    use crate::assemble::Spelled;

    #[test]
    fn only_the_environment_may_give_a_secret() {
        let variable =
            |name: &str, value: &str| Spelled { name: name.into(), ty: "text".into(), value: Some(value.into()) };
        let variables = [variable("DAY", "7"), variable("URL", "https://host/a.csv?sig=1")];
        for (template, expected) in [
            ("data/${day}-?.csv", false),
            ("${env:URL}", false),
            ("https://${env:U}:${env:P}@host/${DAY}.csv?sv=${env:A}&${env:B}", false),
            ("https://host/a.csv?sig=1", true),
            ("https://host/a.csv?sig=${DAY}", true),
            ("https://host/a.csv?a=${env:A}&sig=1", true),
            ("https://${env:U}:pw@host/a.csv", true),
            ("${env:HOST}/a.csv?sig=1", true),
            ("${url}", true),
        ] {
            assert_eq!(spells_secret(template, &variables), expected, "{template}");
        }
    }
}
