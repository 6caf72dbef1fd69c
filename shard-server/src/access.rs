//! Decides who may use a node. Every REST and gRPC request but a probe passes through [`Access::check`].

use std::net::IpAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::uri::Authority;
use http::{HeaderMap, Uri, header};
use ring::digest::{Digest, SHA256, digest};
use skerry_model::{ApiError, ErrorKind};
use subtle::ConstantTimeEq;

#[derive(Clone)]
pub enum Access {
    /// A node on loopback without credentials: open to local programs, but not to pages in a local browser.
    Local,
    /// The digest of `username:password`. Comparing digests hides the length of the password too.
    Password(Digest),
}

impl Access {
    pub fn password(username: &str, password: &str) -> Self {
        Self::Password(digest(&SHA256, format!("{username}:{password}").as_bytes()))
    }

    pub fn check(&self, uri: &Uri, headers: &HeaderMap) -> Result<(), ApiError> {
        match self {
            Self::Local => check_not_from_a_web_page(uri, headers),
            Self::Password(expected) => check_password(expected, headers),
        }
    }
}

fn check_password(expected: &Digest, headers: &HeaderMap) -> Result<(), ApiError> {
    let refuse = |reason| ErrorKind::Unauthenticated.because(reason);
    let offered = headers.get(header::AUTHORIZATION).ok_or_else(|| refuse("missing authentication credentials"))?;
    let basic = offered.as_bytes().split_at_checked(6).filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"basic "));
    let login = basic.and_then(|(_, encoded)| BASE64_STANDARD.decode(encoded.trim_ascii()).ok());
    let login = login.ok_or_else(|| refuse("the Authorization header must use Basic authentication"))?;
    if digest(&SHA256, &login).as_ref().ct_eq(expected.as_ref()).into() {
        return Ok(());
    }
    Err(refuse("unable to authenticate: wrong username or password"))
}

/// A page can reach a loopback port from its own origin, or by pointing its own host name at loopback.
fn check_not_from_a_web_page(uri: &Uri, headers: &HeaderMap) -> Result<(), ApiError> {
    let text = |name| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
    let refuse = |name, value| {
        Err(ErrorKind::Forbidden.because(format!("a node without credentials refuses the foreign {name} [{value}]")))
    };
    let host = text(header::HOST).or_else(|| uri.authority().map(|authority| authority.as_str().into()));
    if let Some(host) = host.as_deref().filter(|host| !is_loopback(host)) {
        return refuse("Host", host);
    }
    let is_own = |origin: &str| origin.split_once("://").is_some_and(|(_, site)| Some(site) == host.as_deref());
    match text(header::ORIGIN) {
        Some(origin) if !is_own(&origin) => refuse("Origin", &origin),
        _ => Ok(()),
    }
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(access: &Access, headers: &[(&'static str, &str)]) -> u16 {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        access.check(&Uri::from_static("/"), &headers).map_or_else(|error| error.status().0, |()| 200)
    }

    #[test]
    fn only_the_exact_username_and_password_pass() {
        let access = Access::password("admin", "s3:cret");
        let basic = |login: &str| format!("Basic {}", BASE64_STANDARD.encode(login));
        for (offered, expected) in [
            (basic("admin:s3:cret"), 200),
            (basic("admin:s3:cret").replace("Basic", "basic"), 200),
            (basic("admin:s3:cre"), 401),
            (basic("other:s3:cret"), 401),
            (basic(""), 401),
            ("Basic !".to_owned(), 401),
            ("Bearer x".to_owned(), 401),
        ] {
            assert_eq!(status(&access, &[("authorization", &offered)]), expected, "{offered}");
        }
        assert_eq!(status(&access, &[]), 401);
    }

    #[test]
    fn a_node_without_credentials_refuses_what_a_web_page_would_send() {
        for (host, origin, expected) in [
            ("127.0.0.1:9200", None, 200),
            ("[::1]:9200", None, 200),
            ("LocalHost", None, 200),
            ("localhost:9200", Some("http://localhost:9200"), 200),
            ("localhost:9200", Some("http://localhost:3000"), 403),
            ("localhost:9200", Some("null"), 403),
            ("rebound.example:9200", Some("http://rebound.example:9200"), 403),
            ("127.0.0.1.example", None, 403),
        ] {
            let headers: Vec<_> = [("host", host)].into_iter().chain(origin.map(|it| ("origin", it))).collect();
            assert_eq!(status(&Access::Local, &headers), expected, "{host} {origin:?}");
        }
    }
}
