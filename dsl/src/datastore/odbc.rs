//! ODBC's settings.

use crate::read::mapping;
use crate::yaml::Node;
use crate::{Code, Diagnostic, Text};

mapping! {
    /// A database that is reached through its ODBC driver.
    #[derive(Debug, Clone)]
    pub struct Odbc {
        /// A connection string, such as `Driver=HDBODBC;ServerNode=hana:30015`.
        pub connection: Option<Text>,
        /// The name of a data source in `odbc.ini`, in place of `connection`.
        pub dsn: Option<Text>,
        /// The user's name.
        pub user: Option<Text>,
        /// The password, such as `${env:ERP_PASSWORD}`.
        pub password: Option<Text>,
        /// The database sorts text by the codes of its characters, without padding, so it can test any range of text.
        pub binary_collation: bool,
    }
    check = has_one_address;
}

fn has_one_address(odbc: &Odbc, node: &Node) -> Option<Diagnostic> {
    let error = Diagnostic::error(Code::MissingKey, &node.head(), "an ODBC datastore has either `connection` or `dsn`");
    (odbc.connection.is_some() == odbc.dsn.is_some()).then(|| error.help("give exactly one of them"))
}
