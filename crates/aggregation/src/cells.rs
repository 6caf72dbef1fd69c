//! The cells of geo grids, as numbers that sort as Elasticsearch sorts them.

use std::f64::consts::PI;

use skerry_dsl::{Grid, Grouping};
use skerry_model::geo::GeoPoint;

use crate::key::Key;
use crate::{Result, invalid};

const GEOHASH_DIGIT_BITS: u32 = 5;
/// Map tiles end here, where the projected world is square.
const MAX_TILE_LATITUDE: f64 = 85.051_128_779_806_6;

pub struct Cells {
    pub grid: Grid,
    pub precision: u32,
    /// The latitude and longitude of the top left and of the bottom right.
    pub bounds: Option<[(f64, f64); 2]>,
}

impl Cells {
    pub fn of_grouping(grouping: &Grouping) -> Option<Self> {
        if let Grouping::Cell { grid, precision, bounds } = *grouping {
            Some(Self { grid, precision, bounds })
        } else {
            None
        }
    }

    fn bits(&self) -> u32 {
        self.precision * if self.grid == Grid::Geohash { GEOHASH_DIGIT_BITS } else { 2 }
    }

    pub fn count(&self) -> u64 {
        1 << self.bits()
    }

    /// The cell of an encoded point.
    #[inline]
    pub fn of(&self, point: u64) -> u64 {
        if self.grid == Grid::Geohash {
            return (spread(point as u32) << 1 | spread((point >> 32) as u32)) >> (64 - self.bits());
        }
        let (GeoPoint { lat, lon }, side) = (GeoPoint::decode(point), 1_u64 << self.precision);
        let sine = lat.clamp(-MAX_TILE_LATITUDE, MAX_TILE_LATITUDE).to_radians().sin();
        let tile = |share: f64| ((share * side as f64) as u64).min(side - 1);
        tile((lon + 180.0) / 360.0) << self.precision | tile(0.5 - ((1.0 + sine) / (1.0 - sine)).ln() / (4.0 * PI))
    }

    pub fn is_within_bounds(&self, point: u64) -> bool {
        let (Some([(top, left), (bottom, right)]), GeoPoint { lat, lon }) = (self.bounds, GeoPoint::decode(point))
        else {
            return true;
        };
        let is_between = if left <= right { left <= lon && lon <= right } else { left <= lon || lon <= right };
        is_between && (bottom..=top).contains(&lat)
    }

    pub fn name(&self, cell: u64) -> String {
        if self.grid == Grid::Geotile {
            return format!("{}/{}/{}", self.precision, cell >> self.precision, cell % (1 << self.precision));
        }
        let interleaved = cell << (64 - self.bits());
        let gather = |bits: u64| (0..32).fold(0, |gathered, place| gathered | (bits >> (2 * place) & 1) << place);
        GeoPoint::decode(gather(interleaved) << 32 | gather(interleaved >> 1)).geohash(self.precision as u8)
    }

    /// Reads the name of a tile.
    pub fn parse(&self, name: &str) -> Result<Key> {
        let numbers: Option<Vec<u32>> = name.split('/').map(|part| part.parse().ok()).collect();
        match numbers.as_deref() {
            Some(&[zoom, x, y]) if zoom == self.precision && x.max(y) < 1 << zoom => {
                Ok(Key::Unsigned(u64::from(x) << zoom | u64::from(y)))
            }
            _ => Err(invalid(format!("[{name:.100}] is not a tile of precision [{}]", self.precision))),
        }
    }
}

/// Moves each bit to twice its place.
#[inline]
fn spread(bits: u32) -> u64 {
    let steps = [
        (16, 0x0000_ffff_0000_ffff),
        (8, 0x00ff_00ff_00ff_00ff),
        (4, 0x0f0f_0f0f_0f0f_0f0f),
        (2, 0x3333_3333_3333_3333),
        (1, 0x5555_5555_5555_5555),
    ];
    steps.into_iter().fold(bits.into(), |bits: u64, (shift, mask)| (bits | bits << shift) & mask)
}
