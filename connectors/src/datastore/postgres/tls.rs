//! libpq's `sslmode`.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::Address;

const SYSTEM: &str = "system";

#[derive(Debug)]
pub struct Tls {
    /// The ways to connect, in the order in which they are tried.
    pub attempts: &'static [SslMode],
    /// Without them, any certificate will do.
    roots: Option<PathBuf>,
    checks_name: bool,
    client: Option<(PathBuf, PathBuf)>,
}

impl Tls {
    /// Relative paths start at `folder`.
    pub fn new(address: &Address, folder: &Path) -> Result<Self, String> {
        let is_system = address.get("sslrootcert") == Some(SYSTEM);
        let mode = address.get("sslmode").unwrap_or(if is_system { "verify-full" } else { "prefer" });
        let attempts: &[SslMode] = match mode {
            "disable" => &[SslMode::Disable],
            "allow" => &[SslMode::Disable, SslMode::Require],
            "prefer" => &[SslMode::Prefer, SslMode::Disable],
            "require" | "verify-ca" | "verify-full" => &[SslMode::Require],
            _ => {
                return Err(
                    "`sslmode` is none of disable, allow, prefer, require, verify-ca and verify-full".to_owned()
                );
            }
        };
        let file = |key, usual| Some(folder.join(address.file(key, usual)?));
        let roots = match (mode, file("sslrootcert", ".postgresql/root.crt").filter(|_| !is_system)) {
            ("verify-full", None) => Some(SYSTEM.into()),
            // Anybody can get a public authority's certificate for some other name.
            (_, None) if is_system || mode == "verify-ca" => {
                return Err(format!(
                    "`sslmode={mode}` needs a file in `sslrootcert`; only verify-full trusts the system's authorities"
                ));
            }
            (_, roots) => roots.filter(|_| attempts == [SslMode::Require]),
        };
        let is_local = address.get("hostaddr").is_none()
            && address.get("host").is_some_and(|hosts| hosts.split(',').all(|host| host.starts_with('/')));
        Ok(Self {
            attempts: if is_local { &[SslMode::Disable] } else { attempts },
            roots: roots.filter(|_| !is_local),
            checks_name: mode == "verify-full",
            client: file("sslcert", ".postgresql/postgresql.crt").zip(file("sslkey", ".postgresql/postgresql.key")),
        })
    }

    pub fn connector(&self) -> Result<MakeRustlsConnect, Box<dyn Error>> {
        #[expect(deprecated, reason = "the one provider that every set of features has")]
        let provider = Arc::new(ring::default_provider());
        let roots = self.roots.as_ref().map(|path| match path == Path::new(SYSTEM) {
            true => Ok(rustls_native_certs::load_native_certs().certs),
            false => certificates(path),
        });
        let verifier = Verifier {
            roots: roots.transpose()?,
            checks_name: self.checks_name,
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match &self.client {
            Some((chain, key)) => {
                let key = PrivateKeyDer::from_pem_file(key).map_err(|cause| format!("{}: {cause}", key.display()))?;
                builder.with_client_auth_cert(certificates(chain)?, key)?
            }
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|cause| format!("{}: {cause}", path.display()))
}

#[derive(Debug)]
struct Verifier {
    roots: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(certificate)?;
        // A server that signed its own certificate is trusted by having just that one.
        if !roots.iter().any(|root| root[..] == certificate[..]) {
            let mut store = RootCertStore::empty();
            store.add_parsable_certificates(roots.iter().cloned());
            verify_server_cert_signed_by_trust_anchor(&parsed, &store, chain, now, self.algorithms.all)?;
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
