//! Sources that make their own rows.

use super::{Changes, Empty};
use crate::read::{mapping, words};
use crate::{Name, Text};

mapping! {
    /// Whole numbers, rising by 1.
    #[derive(Debug, Clone)]
    pub struct RowsSource {
        /// How many: a number or a variable.
        pub rows: Text,
        /// The first: a number or a variable. By default 0.
        pub first: Option<Text>,
        /// The column's name. By default `n`.
        pub column: Option<Name>,
        /// Whether it may empty the target by having no rows.
        pub empty: Empty => or_default(),
        /// Delivers only what changed since the last successful run.
        pub changes: Option<Changes>,
    }
}

mapping! {
    /// The dates of a period.
    #[derive(Debug, Clone)]
    pub struct DatesSource {
        /// The period, and the distance between two dates.
        pub dates: Period,
        /// The column's name. By default `day`.
        pub column: Option<Name>,
        /// Whether it may empty the target by having no rows.
        pub empty: Empty => or_default(),
        /// Delivers only what changed since the last successful run.
        pub changes: Option<Changes>,
    }
}

mapping! {
    /// Both ends are included.
    #[derive(Debug, Clone)]
    pub struct Period {
        /// The first date, or a variable.
        pub from: Text,
        /// The last date, or a variable.
        pub to: Text,
        /// The distance between two dates. By default a day.
        pub every: Stride => or_default(),
    }
}

words! {
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub enum Stride {
        /// Each date.
        #[default]
        Day = "day",
        /// Seven days.
        Week = "week",
        /// The same day of each month, or its last if it is shorter.
        Month = "month",
        /// Three months.
        Quarter = "quarter",
        /// Twelve months.
        Year = "year",
    }
}
