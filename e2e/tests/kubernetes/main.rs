//! Every test here needs tools or a Kubernetes cluster, so each is ignored unless `--ignored` is given.

#![cfg(test)]

mod chart;
mod conformance;
mod console;
mod day_two;
mod faults;
mod gitops;
mod logs;
mod monitoring;
mod operator;
mod processes;
mod quick_start;
mod recovery;
mod resharding;
mod snapshots;
