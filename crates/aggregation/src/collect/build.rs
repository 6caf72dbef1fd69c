//! Makes the collector of an aggregation, by an index's mapping.

use skerry_dsl::{Aggregation, AggregationKind, Bucketing, Grouping, Histogram};

use super::buckets::Buckets;
use super::keyers::*;
use super::selection::{KeyFilter, Rule, Selection};
use super::source::{Source, Wants};
use super::{Built, Context, metrics, term_filter};
use crate::key::Key;
use crate::partial::Shape;
use crate::rounding::Rounding;
use crate::{Result, invalid};

pub fn collector<'a>(aggregation: &'a Aggregation, context: Context<'a>) -> Result<Built<'a>> {
    let bucketing = match &aggregation.kind {
        AggregationKind::Buckets(bucketing) => bucketing,
        AggregationKind::Metric(metric) => return metrics::collector(metric, context),
        AggregationKind::Pipeline(_) => return Err(invalid("a pipeline aggregation reads no documents")),
    };
    let inner = match &**bucketing {
        Bucketing::Nested(path) => Context { path: Some(path), ..context },
        Bucketing::ReverseNested(path) => Context { path: path.as_deref(), ..context },
        _ => context,
    };
    let (keyer, selection, mut shape) = keyer(bucketing, &aggregation.children, context)?;
    let within = Aggregation::collected(&aggregation.children);
    let (children, shapes): (Vec<_>, _) = within.iter().map(|child| collector(child, inner)).collect::<Result<_>>()?;
    shape.children = shapes;
    Ok((Box::new(Buckets::new(keyer, selection, within.iter().zip(children), context)?), shape))
}

type Keyed<'a> = (Box<dyn Keyer + 'a>, Selection<'a>, Shape);

fn keyer<'a>(bucketing: &'a Bucketing, children: &'a [Aggregation], context: Context<'a>) -> Result<Keyed<'a>> {
    fn every<'a>(keyer: impl Keyer + 'a) -> Keyed<'a> {
        (Box::new(keyer), Rule::Every.into(), Shape::default())
    }
    let by_values = |source, filter, rule| -> Result<Keyed<'a>> {
        let keyer = ValueKeyer::new(source, context)?;
        let (filter, shape) = (term_filter::compile(filter, &keyer.source)?, Shape::of(keyer.source.shape.clone()));
        Ok((Box::new(keyer), Selection { rule, filter }, shape))
    };
    let shape_of = |parts: &[ValueKeyer]| Shape {
        fields: parts.iter().map(|part| part.source.shape.clone()).collect(),
        ..Shape::default()
    };
    Ok(match bucketing {
        Bucketing::Terms(terms) => match &terms.sources[..] {
            [only] => by_values(only, &terms.filter, Rule::top(terms, children))?,
            several => {
                let parts = several.iter().map(|part| ValueKeyer::new(part, context)).collect::<Result<Vec<_>>>()?;
                let shape = shape_of(&parts);
                (Box::new(MultiTerms::new(parts, context)), Rule::top(terms, children).into(), shape)
            }
        },
        Bucketing::RareTerms { source, max_doc_count, filter } => {
            by_values(source, filter, Rule::Rare { max_doc_count: (*max_doc_count).into() })?
        }
        Bucketing::Histogram(histogram) => histogram_keyer(histogram, context)?,
        Bucketing::AutoDateHistogram { values, buckets, minimum } => {
            let source = Source::new(values, Wants::Dates, context)?;
            let shape = Shape::of(source.shape.clone());
            (
                Box::new(AutoDates::new(source, &values.time_zone, *buckets, *minimum, context)),
                Rule::Filled.into(),
                shape,
            )
        }
        Bucketing::Ranges(ranges) => {
            let (keyer, shape) = Ranges::new(ranges, context)?;
            (Box::new(keyer), Rule::Every.into(), shape)
        }
        Bucketing::Composite(composite) => {
            let parts = composite.sources.iter().map(|part| ValueKeyer::new(&part.source, context));
            let parts = parts.collect::<Result<Vec<_>>>()?;
            let shape = shape_of(&parts);
            (Box::new(CompositePage::new(composite, parts, context)?), Rule::Filled.into(), shape)
        }
        Bucketing::Filters { filters, other_key, .. } => {
            let extra = if other_key.is_some() { Extra::Other } else { Extra::None };
            every(Filters::new(filters.iter().map(|(_, query)| query), extra, context)?)
        }
        Bucketing::AdjacencyMatrix { filters, .. } => {
            let keyer = Filters::new(filters.iter().map(|(_, query)| query), Extra::Pairs, context)?;
            (Box::new(keyer), Rule::Filled.into(), Shape::default())
        }
        Bucketing::Filter(query) => every(Filters::new([query].into_iter(), Extra::None, context)?),
        Bucketing::Missing(values) => every(Missing::new(Source::new(values, Wants::Presence, context)?)),
        Bucketing::Global => every(Everything),
        Bucketing::Sampler { shard_size } => every(Sampler::new(*shard_size, context)),
        Bucketing::Nested(path) => every(Children::new(path, context)),
        Bucketing::ReverseNested(path) => every(Parents::new(path.as_deref(), context)?),
    })
}

fn histogram_keyer<'a>(histogram: &'a Histogram, context: Context<'a>) -> Result<Keyed<'a>> {
    let keyer = ValueKeyer::new(&histogram.source, context)?;
    let read = |bounds: &[Option<serde_json::Value>; 2], name: &str| {
        let [min, max] =
            bounds.each_ref().map(|bound| bound.as_ref().map(|bound| keyer.source.key_of(bound)).transpose());
        match (min?, max?) {
            (Some(min), Some(max)) if min > max => {
                Err(invalid(format!("[{name}.min] cannot be greater than [{name}.max]")))
            }
            (min, max) => Ok([min, max]),
        }
    };
    let (extended, hard) =
        (read(&histogram.extended_bounds, "extended_bounds")?, read(&histogram.hard_bounds, "hard_bounds")?);
    let descends = |a: &Option<Key>, b: &Option<Key>| a.is_some() && b.is_some() && a > b;
    if descends(&hard[0], &extended[0]) || descends(&extended[1], &hard[1]) {
        return Err(invalid("[extended_bounds] have to be inside [hard_bounds]"));
    }
    // As in Elasticsearch, the bounds of dates are rounded without the offset.
    let (extended, filter): (_, KeyFilter) = match histogram.source.grouping {
        Grouping::Date { interval, offset_ms } => {
            let rounding = Rounding { interval, zone: histogram.source.values.time_zone.clone(), offset_ms: 0 };
            let round = |bound: Option<Key>| bound.map(|bound| rounding.start(bound.as_f64() as i64));
            let [min, max] = hard.clone().map(|bound| round(bound).map(Key::Long));
            let is_within = move |key: &Key| min.iter().all(|min| key >= min) && max.iter().all(|max| key < max);
            (extended.map(|bound| round(bound).map(|start| Key::Long(start + offset_ms))), Box::new(is_within))
        }
        Grouping::Interval { width, offset } => {
            let round = |bound: Key| Key::Double(((bound.as_f64() - offset) / width).floor() * width + offset);
            let [min, max] = hard.clone().map(|bound| bound.map(|bound| bound.as_f64()));
            let is_within = move |key: &Key| {
                let start = ((key.as_f64() - offset) / width).round() * width;
                min.is_none_or(|min| start >= min) && max.is_none_or(|max| start <= max)
            };
            (extended.map(|bound| bound.map(round)), Box::new(is_within))
        }
        _ => return Err(invalid("a histogram needs an interval")),
    };
    let bounds = vec![extended.map(|bound| bound.unwrap_or(Key::Null))];
    let shape = Shape { bounds, ..Shape::of(keyer.source.shape.clone()) };
    let filter = hard.iter().any(Option::is_some).then_some(filter);
    Ok((Box::new(keyer), Selection { rule: Rule::Filled, filter }, shape))
}
