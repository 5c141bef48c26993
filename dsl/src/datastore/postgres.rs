//! PostgreSQL's settings.

use crate::Text;
use crate::read::mapping;

mapping! {
    /// A PostgreSQL database.
    #[derive(Debug, Clone)]
    pub struct Postgres {
        /// A `postgresql://` URL, or `keyword=value` pairs, as `psql` takes them. The `PG*` variables fill in the rest.
        pub url: Option<Text>,
        /// The user, in place of the one in `url`.
        pub user: Option<Text>,
        /// The password, which needs no escaping here. Write `${env:NAME}`.
        pub password: Option<Text>,
    }
}
