//! A running node: drives the state machines and coordinates requests.
