//! Tests of Skerry on a real Kubernetes.
