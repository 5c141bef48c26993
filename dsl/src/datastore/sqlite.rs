//! SQLite's settings.

use crate::Text;
use crate::read::mapping;

mapping! {
    /// A SQLite database.
    #[derive(Debug, Clone)]
    pub struct Sqlite {
        /// The database file, from the project's root.
        pub path: Text,
    }
}
