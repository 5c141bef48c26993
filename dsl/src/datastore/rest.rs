//! The settings of a service that an OpenAPI document describes.

use crate::Text;
use crate::read::mapping;

mapping! {
    /// A web service that speaks JSON.
    #[derive(Debug, Clone)]
    pub struct Rest {
        /// The service's OpenAPI 3 document, in JSON or YAML: a file from the project's root, or a URL.
        pub openapi: Text,
    }
}
