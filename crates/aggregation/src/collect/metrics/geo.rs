//! Metrics over geo points.

use skerry_model::geo::GeoPoint;

use super::Fold;
use crate::Result;
use crate::collect::block::Owners;
use crate::collect::source::Source;
use crate::partial::Partial;
use crate::stats::{Stats, Sum};

pub struct Bounds;

impl Fold for Bounds {
    type State = [Stats; 3];

    fn start(&self) -> Self::State {
        Default::default()
    }

    fn add(&mut self, states: &mut [Self::State], owners: Owners, points: &[u64], _source: &Source) -> Result<usize> {
        for (place, GeoPoint { lat, lon }) in points.iter().copied().map(GeoPoint::decode).enumerate() {
            let extents = &mut states[owners.at(place) as usize];
            extents[0].stretch(lat);
            extents[1 + usize::from(lon >= 0.0)].stretch(lon);
        }
        Ok(0)
    }

    fn partial(extents: &Self::State) -> Partial {
        Partial::Extents(Box::new(*extents))
    }
}

pub struct Centroid;

impl Fold for Centroid {
    /// Of latitudes, of longitudes, and of one for each point.
    type State = [Sum; 3];

    fn start(&self) -> Self::State {
        Default::default()
    }

    fn add(&mut self, states: &mut [Self::State], owners: Owners, points: &[u64], _source: &Source) -> Result<usize> {
        for (place, GeoPoint { lat, lon }) in points.iter().copied().map(GeoPoint::decode).enumerate() {
            states[owners.at(place) as usize].iter_mut().zip([lat, lon, 1.0]).for_each(|(sum, term)| sum.add(term));
        }
        Ok(0)
    }

    fn partial(sums: &Self::State) -> Partial {
        Partial::Means(sums.to_vec())
    }
}
