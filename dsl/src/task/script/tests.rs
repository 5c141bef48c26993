use proptest::prelude::*;

use super::{Statement, parse_script};
use crate::Text;
use crate::tests::seeded;

const EXPRESSIONS: [&str; 5] = ["1", "f('a;b', ')')", "'#end'", "case when $A then (1) else 2 end", "\"é;\" || 'else'"];
const GAPS: [&str; 5] = [" ", "\n", " # it's; begin\n", "\r\n\t", " /* ' */ "];
const PIECES: [&str; 22] = [
    "if", "ELSE", "while", "begin", "end", "case", "(", ")", ";", "=", "$A", "$", "f", "'", "\"", "\\", "#", "--",
    "/*", "\n", " ", "é",
];

/// The words of a statement, in the form that [`spelled`] gives back.
fn statement() -> impl Strategy<Value = Vec<String>> {
    let expression = || prop::sample::select(&EXPRESSIONS[..]);
    let words = |words: &[&str]| words.iter().map(|word| (*word).to_owned()).collect::<Vec<_>>();
    let simple = prop_oneof![
        expression().prop_map(move |value| words(&["$A", "=", value, ";"])),
        expression().prop_map(move |value| words(&[&format!("print({value})"), ";"])),
    ];
    simple.prop_recursive(4, 24, 3, move |inner| {
        let block = prop::collection::vec(inner, 0..3)
            .prop_map(move |body| [words(&["begin"]), body.concat(), words(&["end"])].concat());
        let head =
            move |word: &'static str| expression().prop_map(move |condition| words(&[word, &format!("({condition})")]));
        prop_oneof![
            (head("while"), block.clone()).prop_map(|(head, body)| [head, body].concat()),
            (head("if"), block.clone(), block).prop_map(move |(head, then, otherwise)| [
                head,
                then,
                words(&["else"]),
                otherwise
            ]
            .concat()),
        ]
    })
}

/// From the places of the expressions, so that those are tested too.
fn spelled(statements: &[Statement]) -> String {
    let one = |statement: &Statement| match statement {
        Statement::Assign { variable, value } => format!("{}={};", variable.span.text(), value.span.text()),
        Statement::Call(call) => format!("{};", call.span.text()),
        Statement::While { condition, body } => format!("while{}begin{}end", condition.span.text(), spelled(body)),
        Statement::If { branches, otherwise } => {
            let [(condition, then)] = &branches[..] else { return String::new() };
            format!("if{}begin{}endelsebegin{}end", condition.span.text(), spelled(then), spelled(otherwise))
        }
    };
    statements.iter().map(one).collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn layout_and_comments_change_nothing(
        statements in prop::collection::vec(statement(), 0..4),
        gaps in prop::collection::vec(prop::sample::select(&GAPS[..]), 1..9),
    ) {
        let words = statements.concat();
        let script: String = words.iter().zip(gaps.iter().cycle()).flat_map(|(word, gap)| [word, *gap]).collect();
        prop_assert_eq!(spelled(&parse_script(&Text::detached("script", &script)).unwrap()), words.concat());
    }

    #[test]
    fn any_text_gives_statements_or_a_mistake_within_it(pieces in prop::collection::vec(prop::sample::select(&PIECES[..]), 0..24)) {
        let script = pieces.concat();
        if let Err(mistake) = parse_script(&Text::detached("script", &script)) {
            prop_assert!(script.get(mistake.span.range).is_some_and(|spot| !spot.is_empty()));
        }
    }
}
