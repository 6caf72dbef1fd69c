//! What searches have cost a copy, in all and for each group that they named in `stats`.

use std::collections::BTreeMap;

use skerry_model::api::Figures;

/// Further groups, and those with longer names, count only towards the total.
const MAX_GROUPS: usize = 100;
const MAX_GROUP_NAME_BYTES: usize = 256;

#[derive(Default)]
pub(super) struct SearchFigures {
    pub total: Figures,
    pub groups: BTreeMap<String, Figures>,
}

impl SearchFigures {
    pub fn add(&mut self, figures: Figures, groups: &[String]) {
        self.total += figures;
        for group in groups.iter().filter(|group| group.len() <= MAX_GROUP_NAME_BYTES) {
            if self.groups.len() < MAX_GROUPS || self.groups.contains_key(group) {
                *self.groups.entry(group.clone()).or_default() += figures;
            }
        }
    }
}
