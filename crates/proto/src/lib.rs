//! Skerry's gRPC API and a thin client for it.
