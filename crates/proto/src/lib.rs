//! Skerry's gRPC API, and a thin client for it. The `.proto` files in `proto/` are its reference.

mod client;

pub use client::{Client, Connection};

/// The package `skerry.v1`.
#[allow(clippy::large_enum_variant, reason = "the code is generated")]
pub mod v1 {
    tonic::include_proto!("skerry.v1");
}

/// The encoded descriptors that reflection serves.
pub const FILE_DESCRIPTOR_SET: &[u8] = tonic::include_file_descriptor_set!("descriptors");

/// The metadata of a failed call that carries the error's `type`, as REST would report it.
pub const ERROR_TYPE_KEY: &str = "skerry-error-type";
