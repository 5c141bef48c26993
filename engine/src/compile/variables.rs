//! A flow's variables: typed values, never pasted text.

use thalweg_dsl::flow::{Entries, Variable};
use thalweg_dsl::{Code, Diagnostic, Span, Text, Type, same_name};

use super::{Checked, Compiler, Mistakes, Purpose};
use crate::expression::Expression;
use crate::flow::WINDOW;
use crate::typing::{Value, typed_constant};

impl Compiler<'_> {
    /// `--set` beats the task's value, which beats the default. A task's variables need not be declared again.
    pub fn declare(&mut self, declared: &Entries<Option<Variable>>) {
        let globals = self.flow.caller.as_ref().map_or(&[][..], |caller| &caller.variables);
        let is_declared = |name: &str| declared.iter().any(|(declared, _)| same_name(declared, name));
        self.variables.extend(globals.iter().filter(|(name, _)| !is_declared(name)).cloned());
        for (name, variable) in declared {
            let value = variable.as_ref().and_then(|Variable { ty, default }| {
                let default = default.as_ref().map(|text| match text.value.contains("${") {
                    false => typed_constant(&text.value, ty, &text.span),
                    true => Err(Diagnostic::error(Code::BadValue, &text.span, "a default is not filled in")
                        .help("write `${...}` where the value is used, or pass it with `--set`")
                        .into()),
                });
                let default = self.report(default.transpose())?.map_or_else(|| Value::Unset(ty.clone()), Value::Set);
                match globals.iter().find(|(global, _)| same_name(global, name)) {
                    None | Some((_, Value::Unset(_))) => Some(default),
                    Some((_, global)) => self.report(global.retyped(ty, &name.span)),
                }
            });
            self.variables.push((name.value.clone(), value.unwrap_or(Value::Broken)));
        }
        for (name, value) in std::mem::take(&mut self.handed) {
            let Some(own) = self.variables.iter().position(|(own, _)| same_name(own, &name)) else { continue };
            let value = self.variables[own].1.ty().map(|ty| Value::Set(value).retyped(ty, &name.span));
            self.variables[own].1 = value.and_then(|value| self.report(value)).unwrap_or(Value::Broken);
        }
        let given = &self.options.variables;
        for (position, (name, value)) in given.iter().enumerate() {
            if !given[position + 1..].iter().any(|(later, _)| same_name(later, name)) {
                self.set(name, value);
            }
        }
        self.variables.iter().for_each(|(name, value)| self.options.mask.learn(name, value));
    }

    fn set(&mut self, name: &str, value: &str) {
        let given = Text::detached(self.options.setter(), &format!("{name}={value}"));
        let Some(position) = self.variables.iter().position(|(known, _)| same_name(known, name)) else {
            self.options.mask.learn_text(name, value);
            let message = format!("the flow has no variable `{name}`");
            let unknown = Diagnostic::error(Code::UnknownVariable, &given.span_of(0..name.len()), message);
            return self.diagnostics.push(unknown.suggest(name, self.variables.iter().map(|(name, _)| name.as_str())));
        };
        let Some(ty) = self.variables[position].1.ty() else { return };
        let value = typed_constant(value, ty, &given.span_of(name.len() + 1..given.value.len()))
            .inspect_err(|_| self.options.mask.learn_text(name, value));
        self.variables[position].1 = self.report(value).map_or(Value::Broken, Value::Set);
    }

    pub fn variables_as_text(&self) -> Vec<(String, Option<String>)> {
        let text = |value: &Value| if let Value::Set(value) = value { value.notated().spelling() } else { None };
        self.variables.iter().map(|(name, value)| (name.clone(), text(value))).collect()
    }

    /// A check takes a variable without a value for NULL, since the run may yet set it.
    pub fn variable(&self, name: &str, span: &Span) -> Checked<Expression> {
        match self.variables.iter().find(|(declared, _)| same_name(declared, name)) {
            Some((_, Value::Set(value))) => Ok(value.clone()),
            Some((name, Value::Unset(_))) if self.has_all_values() => Err(self.no_value(name, span).into()),
            Some((name, Value::Unknown(_))) if self.purpose == Purpose::Run => Err(self.no_value(name, span).into()),
            Some((_, Value::Unset(ty) | Value::Unknown(ty))) => Ok(Expression::null(ty)),
            Some((_, Value::Broken)) => Err(Mistakes::reported()),
            None => Err(Diagnostic::error(Code::UnknownVariable, span, format!("there is no variable `{name}`"))
                .help(format!("declare it: `variables: {{{name}: {{type: text}}}}`"))
                .suggest(name, self.variables.iter().map(|(name, _)| name.as_str()))
                .into()),
        }
    }

    /// The variable that this text in an expression was surely meant as.
    pub fn variable_in_quotes<'t>(&self, text: &'t str) -> Option<&'t str> {
        let name = text.strip_prefix('$')?;
        let name = name.strip_prefix('{').and_then(|name| name.strip_suffix('}')).unwrap_or(name);
        self.variables.iter().any(|(known, _)| same_name(known, name)).then_some(name)
    }

    /// A value of type `ty` as it was typed, with each `${NAME}` filled in; or the variable that it names, in its own type.
    pub fn value_or_variable(&self, text: &Text, ty: &Type) -> Checked<Expression> {
        let is_name = |name: &&str| {
            name.starts_with(|c: char| c.is_alphabetic() || c == '_')
                && name.chars().all(|c| c.is_alphanumeric() || c == '_')
        };
        match text.value.strip_prefix('$').filter(is_name) {
            Some(name) => self.variable(name, &text.span),
            None => {
                let filled = self.location(text)?;
                filled.map_or_else(|| Ok(Expression::null(ty)), |filled| typed_constant(&filled, ty, &text.span))
            }
        }
    }

    /// As [`Self::location`], for a file that is written: there `$NAME` would pass for a part of the name.
    pub fn output_location(&self, text: &Text) -> Checked<Option<String>> {
        for (start, _) in text.value.match_indices('$') {
            let word =
                text.value[start + 1..].split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
            if self.variables.iter().any(|(known, _)| same_name(known, word)) {
                let spot = text.span_of(start..start + 1 + word.len());
                let error = Diagnostic::error(Code::BadValue, &spot, "in a path, a variable stands in braces");
                return Err(error.help(format!("write `${{{word}}}`")).into());
            }
        }
        self.location(text)
    }

    /// A path or URL with each `${NAME}` and `${env:NAME}` filled in. `None` in a check that lacks a value.
    pub fn location(&self, text: &Text) -> Checked<Option<String>> {
        let (mut pieces, mut done) = (Vec::new(), 0);
        while let Some(start) = text.value[done..].find("${").map(|start| done + start) {
            let Some(end) = text.value[start..].find('}').map(|end| start + end + 1) else {
                return Err(Diagnostic::error(
                    Code::BadValue,
                    &text.span_of(start..start + 2),
                    "this `${` is never closed",
                )
                .into());
            };
            let (name, span) = (&text.value[start + 2..end - 1], text.span_of(start..end));
            let value = match name.strip_prefix("env:") {
                Some(key) => Ok(std::env::var(key).ok()),
                None => self.variable(name, &span).map(|value| value.notated().spelling()),
            };
            pieces.push(Ok(Some(text.value[done..start].to_owned())));
            pieces.push(value.and_then(|value| match value {
                None if self.purpose == Purpose::Run || name.starts_with("env:") && self.has_all_values() => {
                    Err(self.no_value(name, &span).into())
                }
                value => Ok(value),
            }));
            done = end;
        }
        pieces.push(Ok(Some(text.value[done..].to_owned())));
        Ok(super::all(pieces)?.into_iter().collect())
    }

    fn has_all_values(&self) -> bool {
        self.purpose == Purpose::Run || self.flow.caller.as_ref().is_some_and(|caller| caller.has_all_values)
    }

    fn no_value(&self, name: &str, span: &Span) -> Diagnostic {
        let (in_task, set) = (self.flow.caller.is_some(), self.options.how_to_set(name, "VALUE"));
        let help = match name.strip_prefix("env:") {
            Some(key) => format!("set the environment variable {key}"),
            None if in_task && WINDOW.iter().any(|window| same_name(window, name)) => {
                format!("run the task with `thalweg schedule`, or {}", self.options.how_to_set(name, "TIME"))
            }
            None if in_task => format!("give it a `default`, assign it in a script, or {set}"),
            None => format!("give it a `default`, or {set}"),
        };
        let code = if in_task { Code::NeverSet } else { Code::NoValue };
        Diagnostic::error(code, span, format!("`{name}` has no value")).help(help)
    }
}
