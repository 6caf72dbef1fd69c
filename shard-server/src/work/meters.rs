//! What both ports count for `/metrics`. No label's value comes from a request.

use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;

const BUCKET_SECONDS: [f64; 14] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0];

type Latencies = Family<[(&'static str, &'static str); 3], Histogram>;

pub static REST_LATENCIES: LazyLock<Latencies> = LazyLock::new(latencies);
pub static GRPC_LATENCIES: LazyLock<Latencies> = LazyLock::new(latencies);
pub static SURPLUS_CONNECTIONS: AtomicU64 = AtomicU64::new(0);
pub static SLOW_CLIENTS: AtomicU64 = AtomicU64::new(0);

fn latencies() -> Latencies {
    Latencies::new_with_constructor(|| Histogram::new(BUCKET_SECONDS))
}
