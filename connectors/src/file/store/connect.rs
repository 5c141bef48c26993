//! A client for one bucket or one web address, with the credentials that its cloud usually has.

use std::sync::Arc;
use std::time::Duration;
use std::{env, fmt, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::http::HttpBuilder;
use object_store::{BackoffConfig, ClientOptions, HeaderMap, HeaderValue, ObjectStore, RetryConfig};
use url::Url;

use super::condition::Condition;
use super::{Cloud, explain};

/// Ten tries in about a quarter of a minute.
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Store {
    pub(super) client: Arc<dyn ObjectStore>,
    pub(super) condition: Condition,
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Store")
    }
}

impl Store {
    pub fn bucket(cloud: Cloud, bucket: &str) -> io::Result<Self> {
        let condition = Condition::new(cloud);
        let client: Arc<dyn ObjectStore> = match cloud {
            Cloud::Amazon => {
                let builder = with_profile(AmazonS3Builder::from_env()).with_bucket_name(bucket);
                Arc::new(builder.with_http_connector(condition.clone()).with_retry(retry()).build().map_err(explain)?)
            }
            Cloud::Google => {
                let builder = GoogleCloudStorageBuilder::from_env().with_bucket_name(bucket);
                Arc::new(builder.with_http_connector(condition.clone()).with_retry(retry()).build().map_err(explain)?)
            }
            Cloud::Azure => {
                let builder = MicrosoftAzureBuilder::from_env().with_container_name(bucket);
                let store =
                    builder.with_http_connector(condition.clone()).with_retry(retry()).build().map_err(explain)?;
                condition.sign_as(&store);
                Arc::new(store)
            }
        };
        Ok(Self { client, condition })
    }

    /// The whole URL is the store's root, so that its path and query are sent as they were signed.
    pub(super) fn web(url: &Url) -> io::Result<Self> {
        let (url, options) = web_options(url)?;
        let client = HttpBuilder::new().with_url(url).with_client_options(options).with_retry(retry()).build();
        Ok(Self { client: Arc::new(client.map_err(explain)?), condition: Condition::default() })
    }
}

fn retry() -> RetryConfig {
    RetryConfig { backoff: BackoffConfig { max_backoff: LONGEST_PAUSE, ..Default::default() }, ..Default::default() }
}

/// Moves a user and a password from the URL into a header.
pub(super) fn web_options(url: &Url) -> io::Result<(Url, ClientOptions)> {
    let mut headers = HeaderMap::new();
    let mut bare = url.clone();
    if !url.username().is_empty() || url.password().is_some() {
        let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let pair = BASE64_STANDARD.encode(percent_encoding::percent_decode_str(&pair).collect::<Vec<u8>>());
        let mut value = HeaderValue::try_from(format!("Basic {pair}")).map_err(io::Error::other)?;
        value.set_sensitive(true);
        headers.insert("authorization", value);
        let _ = (bare.set_username(""), bare.set_password(None));
    }
    Ok((bare, ClientOptions::new().with_allow_http(url.scheme() == "http").with_default_headers(headers)))
}

/// Adds what the environment left open from the files that `aws configure` writes.
fn with_profile(mut builder: AmazonS3Builder) -> AmazonS3Builder {
    use AmazonS3ConfigKey::{
        AccessKeyId, DefaultRegion, Endpoint, Region, SecretAccessKey, Token, WebIdentityTokenFile,
    };
    let profile = env::var("AWS_PROFILE").unwrap_or_else(|_| "default".into());
    let read = |variable, name| {
        let path = env::var_os(variable).map(Into::into).or_else(|| Some(env::home_dir()?.join(".aws").join(name)));
        path.and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default()
    };
    let files = [read("AWS_SHARED_CREDENTIALS_FILE", "credentials"), read("AWS_CONFIG_FILE", "config")];
    let is_open = |keys: &[AmazonS3ConfigKey]| keys.iter().all(|key| builder.get_config_value(key).is_none());
    let has_no_keys = is_open(&[AccessKeyId, WebIdentityTokenFile]);
    for (wanted, name, key) in [
        (has_no_keys, "aws_access_key_id", AccessKeyId),
        (has_no_keys, "aws_secret_access_key", SecretAccessKey),
        (has_no_keys, "aws_session_token", Token),
        (is_open(&[Region, DefaultRegion]), "region", Region),
        (is_open(&[Endpoint]), "endpoint_url", Endpoint),
    ] {
        if wanted && let Some(value) = files.iter().find_map(|file| setting(file, &profile, name)) {
            builder = builder.with_config(key, value);
        }
    }
    // As with the `aws` command, an endpoint that is written with `http://` is meant so.
    match builder.get_config_value(&Endpoint).is_some_and(|endpoint| endpoint.starts_with("http://")) {
        true => builder.with_allow_http(true),
        false => builder,
    }
}

fn setting<'a>(file: &'a str, profile: &str, name: &str) -> Option<&'a str> {
    let headings = [format!("[{profile}]"), format!("[profile {profile}]")];
    let lines = file.lines().map(str::trim).skip_while(|line| !headings.iter().any(|heading| heading == line));
    let mut pairs = lines.skip(1).take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
    pairs.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
}
