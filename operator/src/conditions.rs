//! The conditions of all three resources, and the events that tell of their changes.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::runtime::events::{Event, EventType};

pub const READY: &str = "Ready";

/// The reasons that last until a person acts. The Argo CD health check lists them too.
const NEED_A_PERSON: [&str; 6] =
    ["ApplyFailed", "ChangeRefused", "Conflict", "NameConflict", "Rejected", "ReshardAborted"];
const MAX_NAMED: usize = 5;
// The API refuses an event with longer ones.
const MAX_ACTION_BYTES: usize = 128;
const MAX_MESSAGE_BYTES: usize = 1024;

/// Why a condition is false.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obstacle {
    pub reason: &'static str,
    pub message: String,
}

impl Obstacle {
    pub fn new(reason: &'static str, message: impl ToString) -> Self {
        Self { reason, message: message.to_string() }
    }

    pub fn needs_a_person(&self) -> bool {
        NEED_A_PERSON.contains(&self.reason)
    }
}

pub type Verdict = Result<(), Obstacle>;

pub fn obstacle<T>(reason: &'static str, message: impl ToString) -> Result<T, Obstacle> {
    Err(Obstacle::new(reason, message))
}

/// Makes the conditions that follow `earlier` ones.
pub struct Conditions<'a> {
    pub earlier: &'a [Condition],
    pub generation: Option<i64>,
    pub now: Timestamp,
}

impl Conditions<'_> {
    pub fn judge(&self, name: &str, verdict: &Verdict, good: &str) -> Condition {
        let (status, reason, message) = match verdict {
            Ok(()) => ("True", name, good),
            Err(Obstacle { reason, message }) => ("False", *reason, message.as_str()),
        };
        let unchanged = self.earlier.iter().find(|earlier| earlier.type_ == name && earlier.status == status);
        Condition {
            type_: name.into(),
            status: status.into(),
            reason: reason.into(),
            message: cut(message, MAX_MESSAGE_BYTES),
            observed_generation: self.generation,
            last_transition_time: unchanged.map_or(Time(self.now), |earlier| earlier.last_transition_time.clone()),
        }
    }
}

pub fn ready(conditions: &[Condition]) -> Option<&Condition> {
    conditions.iter().find(|condition| condition.type_ == READY)
}

/// The event for a `Ready` condition whose reason has changed.
pub fn transition(earlier: &[Condition], conditions: &[Condition]) -> Option<Event> {
    let was = ready(earlier);
    let ready = ready(conditions).filter(|ready| was.is_none_or(|was| was.reason != ready.reason))?;
    // Waiting is normal for a resource that is new, or following a new spec.
    let broke = was.is_some_and(|was| was.status == "True" && was.observed_generation == ready.observed_generation);
    let is_bad = broke || NEED_A_PERSON.contains(&ready.reason.as_str());
    Some(event(if is_bad { EventType::Warning } else { EventType::Normal }, &ready.reason, &ready.message))
}

pub fn event(type_: EventType, reason: &str, note: &str) -> Event {
    // The recorder counts events with the same reason and action as repeats, whatever their notes.
    Event {
        type_,
        reason: reason.into(),
        note: Some(cut(note, MAX_MESSAGE_BYTES)),
        action: cut(note, MAX_ACTION_BYTES),
        secondary: None,
    }
}

/// Names the first few, and counts the rest.
pub fn list(items: &[String]) -> String {
    match items.split_at_checked(MAX_NAMED) {
        Some((named, rest)) if !rest.is_empty() => format!("{} and {} more", named.join(", "), rest.len()),
        _ => items.join(", "),
    }
}

fn cut(text: &str, max_bytes: usize) -> String {
    text[..text.floor_char_boundary(max_bytes)].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn argo_cd_shows_as_degraded_whatever_needs_a_person() {
        let health_check = include_str!("../../manifests/argocd/argocd-cm.yaml");
        for reason in NEED_A_PERSON {
            assert!(health_check.contains(&format!("{reason} = true")), "{reason}");
        }
    }
}
