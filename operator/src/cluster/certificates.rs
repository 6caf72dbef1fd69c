//! A cluster's certificate authority and the certificate that its nodes share, renewed well before they expire.

use std::time::Duration;

use anyhow::Context;
use k8s_openapi::jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    PublicKeyData,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use x509_parser::prelude::{GeneralName, X509Certificate, parse_x509_pem};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const AUTHORITY_LIFETIME: Duration = DAY.saturating_mul(3650);
pub const NODE_LIFETIME: Duration = DAY.saturating_mul(365);
/// Certificates are backdated by this much, for peers whose clocks run behind the operator's.
const CLOCK_SKEW: Duration = Duration::from_secs(60 * 60);
/// For clients that come through `kubectl port-forward`.
const LOOPBACK_ADDRESSES: [&str; 2] = ["127.0.0.1", "::1"];

/// A certificate and its private key, both in PEM.
#[derive(Clone, PartialEq, Eq)]
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

/// Returns `held` while it is good. A renewed authority keeps its key and name, so clients that hold its earlier
/// certificate go on trusting the nodes.
pub fn authority(held: Option<Identity>, cluster: &str, now: Timestamp) -> Result<Identity, rcgen::Error> {
    if let Some(held) = held.as_ref().filter(|held| is_good(held, now, |certificate| certificate.is_ca())) {
        return Ok(held.clone());
    }
    let key = match held.and_then(|held| KeyPair::from_pem(&held.key).ok()) {
        Some(key) => key,
        None => KeyPair::generate()?,
    };
    let mut params = params(&format!("Skerry CA for {cluster}"), Vec::new(), now, AUTHORITY_LIFETIME)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    Ok(Identity { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem() })
}

/// Returns `held` while it is good, is signed by `authority`, and has exactly these `dns_names` and `lifetime`.
pub fn node(
    held: Option<Identity>,
    authority: &Identity,
    dns_names: &[String],
    lifetime: Duration,
    now: Timestamp,
) -> Result<Identity, rcgen::Error> {
    let fits = |certificate: &X509Certificate| {
        let (_, length) = life(certificate);
        is_signed_by(certificate, authority)
            && names(certificate) == dns_names
            && length.unsigned_abs() == lifetime.as_secs()
    };
    if let Some(held) = held.filter(|held| is_good(held, now, fits)) {
        return Ok(held);
    }
    let all_names = dns_names.iter().cloned().chain(LOOPBACK_ADDRESSES.map(String::from)).collect();
    let mut params = params("Skerry node", all_names, now, lifetime)?;
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
    params.use_authority_key_identifier_extension = true;
    let issuer = Issuer::from_ca_cert_pem(&authority.certificate, KeyPair::from_pem(&authority.key)?)?;
    let key = KeyPair::generate()?;
    Ok(Identity { certificate: params.signed_by(&key, &issuer)?.pem(), key: key.serialize_pem() })
}

fn params(
    subject: &str,
    names: Vec<String>,
    now: Timestamp,
    lifetime: Duration,
) -> Result<CertificateParams, rcgen::Error> {
    let now = rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(now.as_second().unsigned_abs());
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name.push(DnType::CommonName, subject);
    params.not_before = now - CLOCK_SKEW;
    params.not_after = now + lifetime;
    Ok(params)
}

/// Whether the identity is readable, matches its key, has over a third of its life left, and `fits`.
fn is_good(identity: &Identity, now: Timestamp, fits: impl FnOnce(&X509Certificate) -> bool) -> bool {
    let Ok(key) = KeyPair::from_pem(&identity.key) else { return false };
    satisfies(&identity.certificate, |certificate| {
        let (issued_at, length) = life(certificate);
        let is_fresh = (-CLOCK_SKEW.as_secs().cast_signed()..length * 2 / 3).contains(&(now.as_second() - issued_at));
        is_fresh && certificate.public_key().raw == key.subject_public_key_info() && fits(certificate)
    })
}

/// When the operator issued a certificate, and for how long, in seconds.
fn life(certificate: &X509Certificate) -> (i64, i64) {
    let validity = certificate.validity();
    let issued_at = validity.not_before.timestamp() + CLOCK_SKEW.as_secs().cast_signed();
    (issued_at, validity.not_after.timestamp() - issued_at)
}

/// Checks that a node could serve a user's own certificate.
pub fn check(identity: &Identity) -> anyhow::Result<()> {
    let chain = CertificateDer::pem_slice_iter(identity.certificate.as_bytes()).collect::<Result<_, _>>();
    let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes()).ok().context("tls.key holds no PEM key")?;
    let key = rustls::crypto::ring::sign::any_supported_type(&key).context("tls.key is of an unknown type")?;
    let pair = CertifiedKey::new(chain.ok().context("tls.crt is not PEM")?, key);
    pair.keys_match().context("tls.crt is not a certificate for tls.key")
}

fn is_signed_by(certificate: &X509Certificate, authority: &Identity) -> bool {
    satisfies(&authority.certificate, |signer| {
        certificate.issuer() == signer.subject() && certificate.verify_signature(Some(signer.public_key())).is_ok()
    })
}

fn names<'a>(certificate: &X509Certificate<'a>) -> Vec<&'a str> {
    let extension = certificate.subject_alternative_name().ok().flatten();
    let names = extension.iter().flat_map(|extension| &extension.value.general_names);
    names.filter_map(|name| if let GeneralName::DNSName(name) = name { Some(*name) } else { None }).collect()
}

/// False for a certificate that cannot be read.
fn satisfies(certificate: &str, test: impl FnOnce(&X509Certificate) -> bool) -> bool {
    let Ok((_, pem)) = parse_x509_pem(certificate.as_bytes()) else { return false };
    pem.parse_x509().is_ok_and(|certificate| test(&certificate))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use rustls::RootCertStore;
    use rustls::client::WebPkiServerVerifier;
    use rustls::client::danger::ServerCertVerifier;
    use rustls::pki_types::UnixTime;

    use super::*;
    use crate::cluster::fixtures::{day, demo};
    use crate::cluster::names::Names;

    fn dns_names() -> Vec<String> {
        Names::of(&demo()).dns_names("cluster.local")
    }

    fn issue() -> (Identity, Identity) {
        let ca = authority(None, "demo", day(0)).unwrap();
        let leaf = node(None, &ca, &dns_names(), NODE_LIFETIME, day(0)).unwrap();
        (ca, leaf)
    }

    fn is_trusted(leaf: &Identity, ca: &Identity, name: &str, now: Timestamp) -> bool {
        let der = |identity: &Identity| CertificateDer::from_pem_slice(identity.certificate.as_bytes()).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(der(ca)).unwrap();
        #[expect(
            deprecated,
            reason = "ring has no post-quantum key exchange, but it is the provider that kube and rcgen use"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let verifier = WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider).build().unwrap();
        let now = UnixTime::since_unix_epoch(now.as_duration().unsigned_abs());
        verifier.verify_server_cert(&der(leaf), &[], &name.try_into().unwrap(), &[], now).is_ok()
    }

    #[test]
    fn a_node_is_trusted_under_its_own_names_only() {
        let (ca, leaf) = issue();
        for (name, expected) in [
            ("demo", true),
            ("demo.shop.svc", true),
            ("demo.shop.svc.cluster.local", true),
            ("demo-data-7.demo-nodes.shop.svc", true),
            ("demo.transport.skerry.internal", true),
            ("localhost", true),
            ("127.0.0.1", true),
            ("demo.other.svc", false),
            ("other.transport.skerry.internal", false),
        ] {
            assert_eq!(is_trusted(&leaf, &ca, name, day(1)), expected, "{name}");
        }
    }

    #[test]
    fn a_node_certificate_is_kept_until_a_third_of_its_life_is_left() {
        let (ca, leaf) = issue();
        assert!(node(Some(leaf.clone()), &ca, &dns_names(), NODE_LIFETIME, day(240)).unwrap() == leaf);
        let renewed = node(Some(leaf.clone()), &ca, &dns_names(), NODE_LIFETIME, day(245)).unwrap();
        assert!(is_trusted(&renewed, &ca, "demo", day(400)));
        assert!(!is_trusted(&leaf, &ca, "demo", day(400)));
    }

    #[test]
    fn a_lifetime_of_a_minute_is_renewed_after_forty_seconds() {
        let ((ca, yearly), minute) = (issue(), Duration::from_secs(60));
        let after = |held: &Identity, seconds| {
            node(Some(held.clone()), &ca, &dns_names(), minute, day(0) + Duration::from_secs(seconds)).unwrap()
        };
        let short = after(&yearly, 0);
        assert!(short != yearly && after(&short, 39) == short && after(&short, 40) != short);
    }

    #[test]
    fn clients_of_the_earlier_authority_trust_nodes_of_the_renewed_one() {
        let (ca, _) = issue();
        assert!(authority(Some(ca.clone()), "demo", day(2400)).unwrap() == ca);
        let renewed = authority(Some(ca.clone()), "demo", day(2500)).unwrap();
        assert!(renewed != ca);
        let leaf = node(None, &renewed, &dns_names(), NODE_LIFETIME, day(2500)).unwrap();
        assert!(is_trusted(&leaf, &ca, "demo", day(2501)));
    }

    #[test]
    fn an_unusable_node_certificate_is_replaced() {
        let ((ca, leaf), (_, stranger)) = (issue(), issue());
        for (case, held) in [
            ("unreadable", Identity { certificate: "nonsense".into(), ..leaf.clone() }),
            ("wrong key", Identity { key: stranger.key.clone(), ..leaf }),
            ("another authority's", stranger),
            ("other names", node(None, &ca, &["elsewhere".into()], NODE_LIFETIME, day(0)).unwrap()),
        ] {
            let replacement = node(Some(held.clone()), &ca, &dns_names(), NODE_LIFETIME, day(1)).unwrap();
            assert!(replacement != held && is_trusted(&replacement, &ca, "demo", day(1)), "{case}");
        }
    }
}
