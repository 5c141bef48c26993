//! The likely fix for an error of YAML's syntax.

use granit_parser::ErrorKind;

pub(super) fn advice(error: &ErrorKind) -> Option<&'static str> {
    Some(match error {
        ErrorKind::TabNotAllowed
        | ErrorKind::TabInBlockIndentation
        | ErrorKind::TabInIndentation
        | ErrorKind::TabInPlainScalar => "indent with spaces, not tabs",
        ErrorKind::UnknownQuotedScalarEscape | ErrorKind::InvalidQuotedScalarHexEscape => {
            "inside double quotes a backslash starts an escape: write `\\\\`, or `/` in a path"
        }
        ErrorKind::UnknownAnchor => "put a value that starts with `*` in quotes",
        ErrorKind::MappingValueNotAllowed | ErrorKind::InvalidColonPlacement => {
            "line this key up with its neighbours, or put a value that holds `: ` in quotes"
        }
        ErrorKind::SimpleKeyExpected | ErrorKind::InvalidSimpleKey => "a key is followed by a colon and a space",
        ErrorKind::ExpectedBlockMappingKey | ErrorKind::ExpectedBlockSequenceEntry | ErrorKind::InvalidIndentation => {
            "the keys of a mapping, and the dashes of a list, must start in the same column"
        }
        ErrorKind::InvalidTrailingSingleQuotedScalar
        | ErrorKind::InvalidTrailingDoubleQuotedScalar
        | ErrorKind::InvalidQuotedScalarIndent
        | ErrorKind::UnclosedQuotedScalar => "a quote here or on an earlier line is not closed",
        _ => return None,
    })
}
