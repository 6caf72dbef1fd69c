//! Messages and calls between nodes.
