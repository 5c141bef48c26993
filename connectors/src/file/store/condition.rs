//! Lets a store refuse to publish an upload in parts if the object has moved. object_store offers that only for single
//! requests.

use std::sync::{Arc, OnceLock, Weak};

use async_trait::async_trait;
use object_store::azure::{AzureAuthorizer, AzureCredential, MicrosoftAzure};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use object_store::{ClientOptions, CredentialProvider, HeaderValue, PutMode};

use super::Cloud;

/// The header that goes with the request which publishes an upload.
#[derive(Debug, Clone, Default)]
pub struct Condition {
    pub cloud: Option<Cloud>,
    header: Arc<OnceLock<(&'static str, HeaderValue)>>,
    /// Weak, since a provider's own client holds this condition.
    azure: Arc<OnceLock<Weak<dyn CredentialProvider<Credential = AzureCredential>>>>,
}

impl Condition {
    pub fn new(cloud: Cloud) -> Self {
        Self { cloud: Some(cloud), ..Self::default() }
    }

    pub fn sign_as(&self, store: &MicrosoftAzure) {
        self.azure.get_or_init(|| Arc::downgrade(store.credentials()));
    }

    pub fn set(&self, mode: &PutMode) {
        const GENERATION: &str = "x-goog-if-generation-match";
        let (name, value) = match (self.cloud, mode) {
            (Some(Cloud::Google), PutMode::Update(old)) => (GENERATION, old.version.as_deref()),
            (Some(Cloud::Google), _) => (GENERATION, Some("0")),
            (_, PutMode::Update(old)) => ("if-match", old.e_tag.as_deref()),
            _ => ("if-none-match", Some("*")),
        };
        if let Some(value) = value.and_then(|value| value.parse().ok()) {
            self.header.get_or_init(|| (name, value));
        }
    }

    fn publishes(&self, request: &HttpRequest) -> bool {
        let asks = |start| request.uri().query().is_some_and(|query| query.split('&').any(|it| it.starts_with(start)));
        match self.cloud {
            Some(Cloud::Amazon) => request.method() == "POST" && asks("uploadId="),
            Some(Cloud::Azure) => request.method() == "PUT" && asks("comp=blocklist"),
            Some(Cloud::Google) => request.headers().contains_key("x-goog-copy-source"),
            None => false,
        }
    }

    /// A signature with Azure's account key covers the condition.
    async fn sign_again(&self, request: &mut HttpRequest) -> object_store::Result<()> {
        let signature = request.headers().get("authorization").and_then(|value| value.to_str().ok());
        let account = signature.and_then(|value| Some(value.strip_prefix("SharedKey ")?.split_once(':')?.0.to_owned()));
        if let Some((account, provider)) = account.zip(self.azure.get().and_then(Weak::upgrade)) {
            let credential = provider.get_credential().await?;
            request.headers_mut().remove("authorization");
            AzureAuthorizer::new(&credential, &account).authorize(request);
        }
        Ok(())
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
        if let Some((name, value)) = self.condition.header.get().filter(|_| self.condition.publishes(&request)) {
            request.headers_mut().insert(*name, value.clone());
            let signed = self.condition.sign_again(&mut request).await;
            signed.map_err(|cause| HttpError::new(HttpErrorKind::Unknown, cause))?;
        }
        self.client.execute(request).await
    }
}
