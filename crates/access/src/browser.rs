//! Keeps the pages in a user's browser away from a node.

use std::net::IpAddr;

use http::uri::Authority;
use http::{HeaderMap, Method, Uri, header};
use skerry_model::{ApiError, ErrorKind};

/// A browser would add the password that it remembers to another site's request. Following a link is harmless.
pub(crate) fn check_not_from_another_site(method: &Method, headers: &HeaderMap) -> Result<(), ApiError> {
    let is = |name: &str, values: &[&str]| headers.get(name).is_some_and(|value| values.iter().any(|it| value == it));
    let follows_link = method == Method::GET && is("sec-fetch-dest", &["document"]);
    if is("sec-fetch-site", &["cross-site", "same-site"]) && !follows_link {
        return Err(ErrorKind::Forbidden.because("a node refuses requests from the pages of another site"));
    }
    Ok(())
}

/// A page can reach a loopback port from its own origin, or by pointing its own host name at loopback.
pub(crate) fn check_not_from_a_web_page(uri: &Uri, headers: &HeaderMap) -> Result<(), ApiError> {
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
