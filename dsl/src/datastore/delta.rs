//! Delta Lake's settings.

use crate::Text;
use crate::read::mapping;

mapping! {
    /// A folder of Delta tables.
    #[derive(Debug, Clone)]
    pub struct Delta {
        /// The folder that holds the tables' folders: a path from the project's root, or an `s3://`, `gs://` or `az://` URL.
        pub path: Text,
    }
}
