//! Cluster state, election, placement and replication as pure state machines.
