//! The statements of scripts, alone and in each style of YAML scalar.

use thalweg_dsl::task::parse_task;
use thalweg_dsl::task::script::{Statement, parse_expression, parse_script};
use thalweg_dsl::{Document, Project, Text};

use crate::flow::{check, check_span};

pub fn run(data: &[u8]) {
    let Ok(script) = str::from_utf8(data) else { return };
    let text = Text::detached("script", script);
    // A place in the SQL is taken for the same place in the script.
    assert!(parse_expression(&text).ok().is_none_or(|sql| sql.value.len() == script.len()));
    match parse_script(&text) {
        Ok(statements) => {
            let printed = print(&statements);
            assert_eq!(print(&parse_script(&Text::detached("printed", &printed)).unwrap()), printed);
        }
        Err(mistake) => check(&[*mistake]),
    }
    let indented = script.replace('\n', "\n      ");
    let scalar = match script.len() % 4 {
        0 => serde_json::to_string(script).unwrap(),
        1 => format!("'{}'", indented.replace('\'', "''")),
        2 => format!("|\n      {indented}"),
        _ => format!(">\n      {indented}"),
    };
    let task = Document::new("task.yaml", format!("task: t\nsteps:\n  - script: {scalar}\n"));
    check(&parse_task(task, &Project::default()).1);
}

/// With every block spelled out, and each expression as it was written.
fn print(statements: &[Statement]) -> String {
    let written = |text: &Text| {
        check_span(&text.span);
        text.span.text().to_owned()
    };
    let block = |body: &[Statement]| format!("begin {} end ", print(body));
    let one = |statement: &Statement| match statement {
        Statement::Assign { variable, value } => format!("{} = {};", variable.span.text(), written(value)),
        Statement::Call(call) => format!("{};", written(call)),
        Statement::While { condition, body } => format!("while {} {}", written(condition), block(body)),
        Statement::If { branches, otherwise } => {
            let branch =
                |(condition, body): &(Text, Vec<_>)| format!("if {} {} else ", written(condition), block(body));
            branches.iter().map(branch).chain([block(otherwise)]).collect()
        }
    };
    statements.iter().map(one).collect()
}
