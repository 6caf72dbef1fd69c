//! Elects one of the operator's pods, through a Lease. Every write names the version that it read, and time is
//! measured on this process's own clock, so the timestamps in the Lease are only for people.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use kube::{Api, Client};
use tokio::time::{Instant, sleep, timeout, timeout_at};

/// A Lease that was seen unchanged for this long is free.
const EXPIRY: Duration = Duration::from_secs(15);
/// A leader that has not renewed for this long stops, well before another can start.
const TENURE: Duration = Duration::from_secs(10);
const RETRY_PERIOD: Duration = Duration::from_secs(2);
const CALL_TIMEOUT: Duration = Duration::from_secs(4);

pub struct Elector {
    api: Api<Lease>,
    name: String,
    identity: String,
    /// The Lease as it was last read or written, and since when it has been so.
    seen: (Lease, Instant),
    /// When the last write that made this process the holder was begun.
    renewed_at: Instant,
}

impl Elector {
    pub fn new(client: Client, name: &str, identity: &str) -> Self {
        let (api, now) = (Api::default_namespaced(client), Instant::now());
        Self { api, name: name.into(), identity: identity.into(), seen: (Lease::default(), now), renewed_at: now }
    }

    /// Returns once this process is the leader.
    pub async fn win(&mut self) {
        while !self.contend().await {
            sleep(RETRY_PERIOD).await;
        }
    }

    /// Returns once this process must stop leading.
    pub async fn hold(&mut self) {
        loop {
            let deadline = self.renewed_at + TENURE;
            let renewal = async {
                sleep(RETRY_PERIOD).await;
                self.contend().await
            };
            if timeout_at(deadline, renewal).await.is_err() || holder(&self.seen.0) != self.identity {
                return;
            }
        }
    }

    /// Saves the next leader the wait. If it fails, the Lease expires.
    pub async fn resign(&mut self) {
        let release = async {
            let lease = self.api.get(&self.name).await?;
            if holder(&lease) == self.identity { self.write(lease, "").await } else { Ok(lease) }
        };
        if let Ok(Err(error)) = timeout(CALL_TIMEOUT, release).await {
            tracing::warn!(%error, "cannot give up the operator's Lease");
        }
    }

    async fn contend(&mut self) -> bool {
        let outcome = timeout(CALL_TIMEOUT, self.try_to_take()).await;
        let outcome = outcome.map_err(anyhow::Error::from).and_then(|outcome| Ok(outcome?));
        outcome.inspect_err(|error| tracing::warn!(%error, "cannot take the operator's Lease")).unwrap_or(false)
    }

    async fn try_to_take(&mut self) -> kube::Result<bool> {
        let start = Instant::now();
        let lease = self.api.get_opt(&self.name).await?.unwrap_or_default();
        if lease.metadata.resource_version != self.seen.0.metadata.resource_version {
            self.seen = (lease.clone(), Instant::now());
        }
        if !may_take(holder(&lease), &self.identity, self.seen.1.elapsed()) {
            return Ok(false);
        }
        match self.write(lease, &self.identity).await {
            Ok(written) => (self.seen, self.renewed_at) = ((written, Instant::now()), start),
            Err(kube::Error::Api(status)) if status.code == 409 => return Ok(false),
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    async fn write(&self, mut lease: Lease, holder: &str) -> kube::Result<Lease> {
        lease.metadata.name = Some(self.name.clone());
        lease.spec = Some(LeaseSpec {
            holder_identity: Some(holder.into()),
            lease_duration_seconds: Some(EXPIRY.as_secs() as i32),
            renew_time: Some(MicroTime(Timestamp::now())),
            ..LeaseSpec::default()
        });
        match lease.metadata.resource_version {
            Some(_) => self.api.replace(&self.name, &PostParams::default(), &lease).await,
            None => self.api.create(&PostParams::default(), &lease).await,
        }
    }
}

fn holder(lease: &Lease) -> &str {
    lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_deref()).unwrap_or_default()
}

fn may_take(holder: &str, identity: &str, unchanged_for: Duration) -> bool {
    holder.is_empty() || holder == identity || unchanged_for >= EXPIRY
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_is_taken_only_when_its_holder_has_certainly_stopped() {
        for (case, holder, unchanged_for, expected) in [
            ("free", "", Duration::ZERO, true),
            ("this pod's, from before a restart", "me", Duration::ZERO, true),
            ("its holder may still be working", "other", TENURE, false),
            ("expired", "other", EXPIRY, true),
        ] {
            assert_eq!(may_take(holder, "me", unchanged_for), expected, "{case}");
        }
    }
}
