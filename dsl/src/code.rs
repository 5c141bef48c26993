//! Every diagnostic's code. A number is never used again for another mistake.

use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Code {
    // The file's form
    Syntax = 101,
    UnknownKey = 102,
    RepeatedKey = 103,
    MissingKey = 104,
    BadValue = 105,
    BadType = 106,
    CutByYaml = 107,
    QuotesEaten = 108,
    PastLimit = 109,

    // The flow's shape
    StepOrder = 201,
    UnknownInput = 202,
    UnreadInput = 203,
    RepeatedName = 204,
    NotInSource = 205,

    // Expressions
    BadExpression = 301,
    UnknownColumn = 302,
    AmbiguousName = 303,
    UnknownFunction = 304,
    BadArgument = 305,
    TypeMismatch = 306,
    NotGrouped = 307,
    Unsupported = 308,
    AlwaysFails = 309,

    // Variables
    UnknownVariable = 401,
    NoValue = 402,
    NeverSet = 403,
    CheckedLater = 404,

    // Sources and the target
    UnreadableSource = 501,
    BadTarget = 502,
    Unmapped = 503,
    NeedsCast = 504,
    UnknownDatastore = 505,
    UnknownObject = 506,
    Drift = 507,
    BadChanges = 520,
    WrongOnChanges = 521,

    // Deployments and templates
    UnknownComponent = 901,
    Dangling = 902,
    WrittenSecret = 903,
    BadTemplate = 904,
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "T{:04}", *self as u16)
    }
}
