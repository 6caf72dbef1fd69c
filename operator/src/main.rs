use std::net::SocketAddr;

use anyhow::{Context, anyhow};
use clap::{Args, Parser, ValueEnum};
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, Client, Config};
use skerry_operator::Settings;
use tracing_subscriber::EnvFilter;

/// Runs SearchClusters, with their SearchIndices and SearchConfigs.
#[derive(Parser)]
#[command(version)]
struct Flags {
    #[command(flatten)]
    image: DefaultImage,

    /// The only namespace to serve [default: all]
    #[arg(long, env = "SKERRY_WATCH_NAMESPACE")]
    watch_namespace: Option<String>,

    /// The Lease, in the operator's own namespace, through which its pods elect a leader
    #[arg(long, env = "SKERRY_LEASE", default_value = "skerry-operator")]
    lease: String,

    /// Where to serve /healthz and /metrics
    #[arg(long, env = "SKERRY_MONITORING", value_name = "IP:PORT", default_value = "127.0.0.1:8080")]
    monitoring: SocketAddr,

    /// The DNS domain of the Kubernetes cluster, for the names in certificates
    #[arg(long, env = "SKERRY_CLUSTER_DOMAIN", default_value = "cluster.local")]
    cluster_domain: String,

    /// Which messages to log, such as `debug` or `info,kube=debug`
    #[arg(long, env = "SKERRY_LOG", default_value = "info")]
    log: String,

    /// The form of the log: text, or one JSON object on each line
    #[arg(long, env = "SKERRY_LOG_FORMAT", default_value = "text")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct DefaultImage {
    /// The operator's own pod, whose image serves clusters that name none
    #[arg(long, env = "SKERRY_POD")]
    pod: Option<String>,

    /// The image for clusters that name none, when the operator does not run in a pod
    #[arg(long, env = "SKERRY_IMAGE")]
    image: Option<String>,
}

impl DefaultImage {
    async fn resolve(self, client: &Client) -> anyhow::Result<String> {
        let Some(name) = self.pod else { return self.image.context("give --pod or --image") };
        let pods = Api::<Pod>::default_namespaced(client.clone());
        let pod = pods.get(&name).await.with_context(|| format!("cannot read the pod {name}"))?;
        let mut containers = pod.spec.into_iter().flat_map(|spec| spec.containers);
        let image = containers.find(|container| container.name == "operator").and_then(|container| container.image);
        image.with_context(|| format!("the pod {name} has no container named operator"))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let flags = Flags::parse();
    let log = tracing_subscriber::fmt().with_ansi(false).with_env_filter(EnvFilter::try_new(&flags.log)?);
    match flags.log_format {
        LogFormat::Text => log.init(),
        LogFormat::Json => log.json().flatten_event(true).with_span_list(false).init(),
    }
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but it is the provider that kube and rcgen use"
    )]
    rustls::crypto::ring::default_provider().install_default().map_err(|_| anyhow!("cannot set up TLS"))?;

    let mut config = Config::infer().await.context("cannot configure a Kubernetes client")?;
    // A write that is refused is planned again, from what is true by then.
    config.default_retry = false;
    let client = Client::try_from(config)?;
    let settings = Settings {
        identity: flags.image.pod.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string()),
        default_image: flags.image.resolve(&client).await?,
        cluster_domain: flags.cluster_domain,
        namespace: flags.watch_namespace,
        lease: flags.lease,
        monitoring: flags.monitoring,
    };
    tracing::info!(default_image = settings.default_image, namespace = settings.namespace, "starting");
    skerry_operator::run(client, settings).await
}
