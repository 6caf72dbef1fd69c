//! Runs Skerry clusters on Kubernetes.
