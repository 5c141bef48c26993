//! The SQL that the scripts of tasks send to datastores.

use std::ops::Range;
use std::path::PathBuf;

use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};
use thalweg_dsl::task::script::Statement as Line;
use thalweg_dsl::task::{Items, StepKind, parse_task};
use thalweg_dsl::{Span, Text, same_name};

use super::dialect::Offsets;
use crate::compile::Purpose;
use crate::task::scope::Scope;
use crate::{Flow, Options, Project};

/// A call of `sql` that names its datastore and starts with text.
#[derive(Debug)]
pub struct Statement {
    pub task: String,
    pub file: PathBuf,
    pub datastore: String,
    /// With a number in the place of each `{...}` and `[...]`. Of text that is computed, the constant parts.
    pub sql: String,
    expression: Text,
    /// For each byte of `sql` and for its end, the offset in `expression`.
    offsets: Vec<usize>,
}

impl Statement {
    pub fn all_in(project: &Project) -> Vec<Self> {
        let mut statements = Vec::new();
        for file in project.files_of_kind("task") {
            let Some(task) = project.read(&file).ok().and_then(|text| parse_task(text, &project.settings).0) else {
                continue;
            };
            for expression in task.walk().flat_map(|step| expressions(&step.kind)) {
                statements.extend(calls(expression).into_iter().map(|(datastore, texts)| {
                    let (sql, offsets) = joined(&expression.value, &texts);
                    let (task, file, expression) = (task.name.value.clone(), file.clone(), expression.clone());
                    Self { task, file, datastore, sql, expression, offsets }
                }));
            }
        }
        statements
    }

    pub fn span_of(&self, bytes: Range<usize>) -> Span {
        let at = |offset: usize| self.offsets.get(offset).or(self.offsets.last()).copied().unwrap_or_default();
        self.expression.span_of(at(bytes.start)..at(bytes.end))
    }
}

/// For each task that declares datastores, an empty flow that sees them and the task's variables.
pub fn declaring_tasks(project: &Project, options: &Options) -> Vec<Flow> {
    let declaring = |file: PathBuf| {
        let task = parse_task(project.read(&file).ok()?, &project.settings).0?;
        if task.datastores.0.is_empty() {
            return None;
        }
        let (scope, _) = Scope::outermost(project, options, Purpose::Check, false).enter(&task, &[], options);
        Some(Flow { project: Project::clone(&scope.project), caller: Some(scope.caller()), ..Flow::default() })
    };
    project.files_of_kind("task").into_iter().filter_map(declaring).collect()
}

fn expressions(step: &StepKind) -> Vec<&Text> {
    match step {
        StepKind::Script(script) => {
            let lines = script.statements.iter().flat_map(Line::walk);
            let own = lines.flat_map(|line| match line {
                Line::Assign { value: text, .. } | Line::Call(text) | Line::While { condition: text, .. } => vec![text],
                Line::If { branches, .. } => branches.iter().map(|(condition, _)| condition).collect(),
            });
            own.collect()
        }
        StepKind::If { condition, .. } | StepKind::While { condition, .. } => vec![condition],
        StepKind::ForEach { items: Items::Expression(items), .. } => vec![items],
        _ => Vec::new(),
    }
}

/// For each call its datastore, and the bytes within the quotes of each text that is a part of its statement.
fn calls(expression: &Text) -> Vec<(String, Vec<Range<usize>>)> {
    let mut tokens = Tokenizer::new(&GenericDialect, &expression.value).tokenize_with_location().unwrap_or_default();
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    let offsets = Offsets::new(&expression.value);
    let call = |start: usize| {
        let [Token::Word(function), Token::LParen, datastore, Token::Comma] =
            tokens.get(start..)?.first_chunk()?.each_ref().map(|token| &token.token)
        else {
            return None;
        };
        let datastore = match datastore {
            Token::SingleQuotedString(name) if same_name(&function.value, "sql") => name,
            Token::Word(name) if same_name(&function.value, "sql") => &name.value,
            _ => return None,
        };
        let (mut depth, mut texts) = (0, Vec::new());
        for token in &tokens[start + 4..] {
            match token.token {
                Token::RParen if depth == 0 => break,
                Token::RParen => depth -= 1,
                Token::LParen => depth += 1,
                Token::SingleQuotedString(_) if depth == 0 => {
                    let Range { start, end } = offsets.of(token.span);
                    texts.push(start + 1..end - 1);
                }
                _ => {}
            }
        }
        let is_open = tokens[start + 4..].iter().take_while(|it| it.token != Token::RParen).last();
        texts.extend(is_open.filter(|it| !matches!(it.token, Token::SingleQuotedString(_))).map(|_| 0..0));
        Some((datastore.clone(), texts))
    };
    (0..tokens.len()).filter_map(call).collect()
}

fn joined(expression: &str, texts: &[Range<usize>]) -> (String, Vec<usize>) {
    let (mut sql, mut offsets, mut end) = (String::new(), Vec::new(), 0);
    let mut push = |c: char, at: usize| {
        sql.push(c);
        offsets.resize(sql.len(), at);
    };
    for (number, text) in texts.iter().enumerate() {
        if number > 0 {
            push('0', end);
        }
        let mut chars = expression[text.clone()].char_indices().map(|(at, c)| (text.start + at, c));
        while let Some((at, c)) = chars.next() {
            match c {
                '\'' | '\\' => push(chars.next().map_or(c, |(_, escaped)| escaped), at),
                '{' | '[' => {
                    chars.find(|(_, end)| matches!(end, '}' | ']'));
                    push('0', at);
                }
                _ => push(c, at),
            }
        }
        end = text.end.max(end);
    }
    offsets.push(end);
    (sql, offsets)
}
