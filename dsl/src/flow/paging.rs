//! How a web service's rows are cut into pages.

use crate::read::{Read, Reader, mapping, words};
use crate::yaml::Node;
use crate::{Code, Diagnostic};

mapping! {
    /// How to get from one page to the next. A path is the keys that lead into a reply, such as `meta.next`.
    #[derive(Debug, Clone, Default)]
    pub struct Paging {
        /// The kind of paging.
        pub by: PagingKind,
        /// The path of the next page's link or cursor. A link may come in the `Link` header instead.
        pub next: Option<String>,
        /// The query parameter that takes the cursor, the offset or the page's number.
        pub parameter: Option<String>,
        /// The first offset or page number. By default 0 for an offset, and 1 for a page.
        pub first: Option<u32>,
        /// The path of the number of all rows, against which the rows that came are counted.
        pub total: Option<String>,
        /// The path of a boolean that says whether more pages follow.
        pub more: Option<String>,
        /// No row comes or goes during a read, so none is fetched twice to see whether the pages have shifted.
        pub stable: bool,
    }
    check = check_keys;
    scalar = by_word;
}

words! {
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub enum PagingKind {
        /// Each page links to the next.
        #[default]
        Link = "link",
        /// Each page gives a value that asks for the next.
        Cursor = "cursor",
        /// A parameter says how many rows to pass over.
        Offset = "offset",
        /// A parameter gives the page's number.
        Page = "page",
        /// One reply is all that is wanted.
        None = "none",
    }
}

fn check_keys(paging: &Paging, node: &Node) -> Option<Diagnostic> {
    let needed: &[&str] = match paging.by {
        PagingKind::Cursor => &["next", "parameter"],
        PagingKind::Offset | PagingKind::Page => &["parameter"],
        PagingKind::Link | PagingKind::None => &[],
    };
    let key = needed.iter().find(|key| node.get(key).is_none())?;
    let missing = Diagnostic::error(Code::MissingKey, &node.head(), format!("`{key}` is missing"));
    Some(missing.help(format!("write `{{by: {}, {}: ...}}`", paging.by, needed.join(": ..., "))))
}

fn by_word(node: &Node, reader: &mut Reader) -> Option<Paging> {
    let paging = Paging { by: Read::read(node, reader)?, ..Paging::default() };
    check_keys(&paging, node).map_or(Some(paging), |mistake| reader.refuse(mistake))
}
