//! What an OData service has beside the settings of every web service.

use crate::Text;
use crate::read::{mapping, words};

mapping! {
    /// An OData service, V2 or V4.
    #[derive(Debug, Clone)]
    pub struct Odata {
        /// The SAP client: three digits.
        pub client: Option<Text>,
        /// The SAP logon language, such as `EN`.
        pub language: Option<Text>,
        /// Who cuts an entity set into pages.
        pub paging: Paging => or_default(),
        /// The rows to ask for in one page. By default 10,000.
        pub page_size: Option<u32>,
        /// Whether the rows that arrive are held against the service's count. By default they are.
        pub count: Option<bool>,
        /// The service compares text by the codes of the characters that it sends, so it can test any range of text.
        pub binary_collation: bool,
    }
}

words! {
    /// Who cuts an entity set into pages.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub enum Paging {
        /// The service if it gives links, and else Thalweg if the key can be sorted.
        #[default]
        Auto = "auto",
        /// Only the service: `$top` and `$skip` are never sent.
        Server = "server",
        /// Thalweg, with `$top` and `$skip`, even if the key cannot be sorted.
        Client = "client",
    }
}
