//! Lets S3 refuse to complete an upload if the object has moved. object_store offers that only for single requests.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use object_store::{ClientOptions, HeaderValue, PutMode};

/// The header that goes with the request which completes an upload.
#[derive(Debug, Clone, Default)]
pub struct Condition(Arc<OnceLock<(&'static str, HeaderValue)>>);

impl Condition {
    pub fn set(&self, mode: &PutMode) {
        let header = match mode {
            PutMode::Update(old) => old.e_tag.as_ref().and_then(|tag| Some(("if-match", tag.parse().ok()?))),
            _ => Some(("if-none-match", HeaderValue::from_static("*"))),
        };
        if let Some(header) = header {
            self.0.get_or_init(|| header);
        }
    }
}

impl HttpConnector for Condition {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = ReqwestConnector::default().connect(options)?;
        Ok(HttpClient::new(Conditional { client, condition: self.clone() }))
    }
}

#[derive(Debug)]
struct Conditional {
    client: HttpClient,
    condition: Condition,
}

#[async_trait]
impl HttpService for Conditional {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let completes = request.method() == "POST" && request.uri().query().is_some_and(|q| q.contains("uploadId="));
        if completes && let Some((name, value)) = self.condition.0.get() {
            request.headers_mut().insert(*name, value.clone());
        }
        self.client.execute(request).await
    }
}
