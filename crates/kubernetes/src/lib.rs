//! Skerry's resource types, and the Lease and state store in the Kubernetes API.
