//! The events that tell a cluster's story in `kubectl describe`.

use kube::runtime::events::{Event, EventType};
use skerry_kubernetes::SearchClusterStatus;

use crate::plan::Step;
use crate::status::{is_applied, is_ready, ready_condition};

// The API refuses an event with longer ones.
const MAX_ACTION_BYTES: usize = 128;
const MAX_NOTE_BYTES: usize = 1024;

pub fn of_step(step: &Step) -> Event {
    let (reason, note) = match step {
        Step::Create { key, .. } => ("Created", format!("created {key}")),
        Step::Update { key, .. } => ("Updated", format!("updated {key}")),
        Step::Delete { key, .. } => ("Deleted", format!("deleted {key}")),
        Step::SetZone { pod, zone, .. } => ("ZoneFound", format!("{pod} is in zone {zone}")),
    };
    event(EventType::Normal, reason, &note)
}

pub fn of_status(earlier: &SearchClusterStatus, status: &SearchClusterStatus) -> Vec<Event> {
    let mut events = Vec::new();
    if let Some(master) = status.master.as_ref().filter(|_| status.master != earlier.master) {
        events.push(event(EventType::Normal, "MasterElected", &format!("{master} is master")));
    }
    if let Some(health) = status.health.as_ref().filter(|_| status.health != earlier.health) {
        let severity = if health == "red" { EventType::Warning } else { EventType::Normal };
        events.push(event(severity, "HealthChanged", &format!("health is {health}")));
    }
    let was = ready_condition(earlier).map(|ready| &ready.reason);
    if let Some(ready) = ready_condition(status).filter(|ready| Some(&ready.reason) != was) {
        // Waiting is normal for a cluster that is starting, or following a new spec.
        let broke = is_ready(earlier) && earlier.observed_generation == status.observed_generation;
        let severity = if broke || !is_applied(status) { EventType::Warning } else { EventType::Normal };
        events.push(event(severity, &ready.reason, &ready.message));
    }
    events
}

fn event(type_: EventType, reason: &str, note: &str) -> Event {
    let cut = |max_bytes| note[..note.floor_char_boundary(max_bytes)].to_owned();
    // The recorder counts events with the same reason and action as repeats, whatever their notes.
    Event {
        type_,
        reason: reason.into(),
        note: Some(cut(MAX_NOTE_BYTES)),
        action: cut(MAX_ACTION_BYTES),
        secondary: None,
    }
}
