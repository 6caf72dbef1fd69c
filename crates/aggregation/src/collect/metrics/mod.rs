//! The collectors of metrics.

mod cardinality;
mod geo;
mod numbers;
mod top_hits;

use skerry_dsl::{Metric, ValuesSource};

use self::cardinality::Cardinality;
use self::geo::{Bounds, Centroid};
use self::numbers::{Distributions, Statistics, ValueCount, WeightedAverage};
use self::top_hits::BestHits;
use super::block::{Block, Entries, Owners};
use super::source::{Source, Wants};
use super::{Built, Collector, Context};
use crate::Result;
use crate::format::Format;
use crate::partial::{FieldShape, Partial, Shape};

pub fn collector<'a>(metric: &'a Metric, context: Context<'a>) -> Result<Built<'a>> {
    match metric {
        Metric::Statistic(values, statistic) => over(values, Wants::Numbers, context, Statistics::new(*statistic)),
        Metric::ValueCount(values) => {
            // Every document has one id, as it has one index.
            let field = if values.field == "_id" { "_index" } else { &values.field }.to_owned();
            over(&ValuesSource { field, ..values.clone() }, Wants::Presence, context, ValueCount)
        }
        Metric::Cardinality { values, threshold } => Cardinality::build(values, *threshold, context),
        Metric::Distribution { values, method, .. } => {
            over(values, Wants::Numbers, context, Distributions::new(*method))
        }
        Metric::GeoBounds { values, .. } => over(values, Wants::Points, context, Bounds),
        Metric::GeoCentroid(values) => over(values, Wants::Points, context, Centroid),
        Metric::WeightedAvg { value, weight, format } => {
            let field = FieldShape { format: Format::decimal(format.as_deref())?, ..FieldShape::default() };
            Ok((Box::new(WeightedAverage::new(value, weight, context)?), Shape::of(field)))
        }
        Metric::TopHits(options) => Ok((Box::new(BestHits::new(options, context)?), Shape::default())),
    }
}

/// A metric that keeps a state for each owner, and folds one field's values into it.
trait Fold {
    type State;

    fn start(&self) -> Self::State;

    /// Returns roughly how many bytes the states grew by.
    fn add(&mut self, states: &mut [Self::State], owners: Owners, values: &[u64], source: &Source) -> Result<usize>;

    fn partial(state: &Self::State) -> Partial;
}

struct Folding<'a, F: Fold> {
    context: Context<'a>,
    source: Source<'a>,
    fold: F,
    states: Vec<F::State>,
    entries: Entries,
    owners: Vec<u32>,
}

fn over<'a, F: Fold + 'a>(values: &ValuesSource, wants: Wants, context: Context<'a>, fold: F) -> Result<Built<'a>> {
    let source = Source::new(values, wants, context)?;
    let shape = Shape::of(source.shape.clone());
    let (states, entries, owners) = Default::default();
    Ok((Box::new(Folding { context, source, fold, states, entries, owners }), shape))
}

impl<F: Fold> Collector for Folding<'_, F> {
    fn collect(&mut self, block: &Block) -> Result<()> {
        self.source.read(block, &mut self.entries)?;
        self.context.grow(&mut self.states, block.owners.end(), || self.fold.start())?;
        let owners = self.entries.owners(block, &mut self.owners);
        self.context.spend(self.fold.add(&mut self.states, owners, &self.entries.values, &self.source)?)
    }

    fn partial(&mut self, owner: u32) -> Result<Partial> {
        Ok(self.states.get(owner as usize).map_or(Partial::Empty, F::partial))
    }
}
