//! Every test here needs tools or a Kubernetes cluster, so each is ignored unless `--ignored` is given.

#![cfg(test)]

mod chart;
mod faults;
mod operator;
mod processes;
mod quick_start;
mod recovery;
