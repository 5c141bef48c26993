//! Compares a target with what a full load would give it. Nothing is written.

use thalweg_dsl::{Code, Diagnostic, Name, Text};

use crate::compile::Learned;
use crate::run::{OnRefusal, Run};
use crate::{Error, Flow, Options, Result, Verification, VerifySettings, load};

impl Flow {
    /// Compares the target with what a full load would give. It changes nothing, and moves no subscription.
    pub async fn verify(&self, options: &Options, settings: &VerifySettings) -> Result<Verification> {
        let (flow, mut learned) = (self.keyed_by(&settings.key), Learned::default());
        loop {
            match options.cancel.guard(flow.try_verify(options, &learned, settings)).await? {
                Err(error) if learned.learn_from(&error, options) => {}
                Err(Error::Mistakes(mut mistakes)) => {
                    for mistake in mistakes
                        .iter_mut()
                        .filter(|it| it.code == Code::MissingKey && it.message.contains("needs a key"))
                    {
                        mistake.message = "rows are compared by key, and the target has none".to_owned();
                        mistake.help = Some("pass `--key COLUMN`".to_owned());
                    }
                    return Err(options.mask.error(Error::Mistakes(mistakes)));
                }
                outcome => return outcome.map_err(|error| options.mask.error(error)),
            }
        }
    }

    /// The flow with a target that is read by key, whatever its mode.
    fn keyed_by(&self, key: &[String]) -> Self {
        let mut flow = self.clone();
        if let Some(target) = flow.syntax.as_mut().and_then(|syntax| syntax.target.as_mut()) {
            let named = |name: &String| Name { value: name.clone(), span: Text::detached("--key", name).span };
            target.make_keyed(key.iter().map(named).collect());
            if let Some(column) = target.partition_by.first().filter(|_| target.file.is_some()) {
                let message = "`verify` reads a table or a single file, and not a folder";
                flow.diagnostics.push(Diagnostic::error(Code::BadTarget, &column.span, message));
            }
        }
        flow
    }

    async fn try_verify(
        &self,
        options: &Options,
        learned: &Learned,
        settings: &VerifySettings,
    ) -> Result<Verification> {
        let compiled = self.compile_to_run(options, learned).await?;
        let on_refusal = if compiled.rejects.is_some() { OnRefusal::OnlyCount } else { OnRefusal::Fail };
        let run = Run::new(&compiled.steps, on_refusal, options)?;
        let found = load::verify(&compiled.load, &run, options, settings).await?;
        let mut target = compiled.load.place.shown;
        options.mask.hide(&mut target);
        Ok(Verification {
            flow: self.name().to_owned(),
            target,
            equal: found.missing.count + found.extra.count + found.different.count == 0,
            rows_rejected: run.tallies().map(|(_, tally)| tally.rejected.get()).sum(),
            notes: run.calls.notes(),
            ..found
        })
    }
}
