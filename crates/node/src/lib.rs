//! A running node: drives the state machines and coordinates requests.

pub mod control;
