//! The way from a sorted document down to the nested documents whose values it is sorted by.

use skerry_dsl::FieldSort;
use skerry_engine::Level;
use skerry_model::{ApiError, ErrorKind};
use skerry_query::{Doc, Matches, NO_MATCH, Plan, ShardContext};

pub(super) struct Descent<'a> {
    scope: Option<String>,
    steps: Vec<Step<'a>>,
}

struct Step<'a> {
    path: String,
    filter: Option<Plan<'a>>,
    max_children: usize,
}

/// A descent within one segment.
pub(super) struct Children<'a> {
    /// That of the sorted documents, and then one for each step.
    levels: Vec<Level>,
    steps: Vec<(Option<Matches<'a>>, usize)>,
    verdicts: Vec<f32>,
}

impl<'a> Descent<'a> {
    /// `None` if the field is in the sorted documents themselves.
    pub fn new(sort: &FieldSort, scope: Option<&str>, shard: &ShardContext<'a>) -> Result<Option<Self>, ApiError> {
        let refuse = |reason: String| Err(ErrorKind::QueryShard.because(reason));
        let mut steps = Vec::new();
        for level in sort.nested.iter().filter(|level| Some(level.path.as_str()) != scope) {
            if !shard.schema.mapping.is_nested(&level.path) {
                return refuse(format!("[nested] failed to find nested object under path [{}]", level.path));
            }
            let plan = |filter| Plan::within(Some(&level.path), filter, shard, false);
            let (filter, max_children) = (level.filter.as_ref().map(plan).transpose()?, level.max_children);
            steps.push(Step {
                path: level.path.clone(),
                filter,
                max_children: max_children.map_or(usize::MAX, |it| it as usize),
            });
        }
        Ok((!steps.is_empty()).then(|| Self { scope: scope.map(str::to_owned), steps }))
    }

    pub fn within(&self, shard: &ShardContext<'a>, number: usize) -> Result<Children<'a>, ApiError> {
        let segment = &shard.snapshot.segments()[number];
        let (mut levels, mut steps) = (vec![segment.level(self.scope.as_deref())?], Vec::new());
        for step in &self.steps {
            levels.push(segment.level(Some(&step.path))?);
            steps.push(match step.filter.as_ref().map(|filter| filter.matches(number)).transpose()? {
                Some(None) => (None, 0),
                filter => (filter.flatten(), step.max_children),
            });
        }
        Ok(Children { levels, steps, verdicts: Vec::new() })
    }
}

impl Children<'_> {
    pub fn of(&mut self, doc: Doc) -> Vec<Doc> {
        let mut docs = vec![doc];
        for (levels, (filter, max_children)) in self.levels.windows(2).zip(&mut self.steps) {
            docs = docs.iter().flat_map(|&parent| levels[1].within(levels[0].descendants(parent))).collect();
            if let Some(filter) = filter {
                filter.probe(&docs, &mut self.verdicts);
                let mut verdicts = self.verdicts.iter();
                docs.retain(|_| verdicts.next() != Some(&NO_MATCH));
            }
            docs.truncate(*max_children);
        }
        docs
    }
}
