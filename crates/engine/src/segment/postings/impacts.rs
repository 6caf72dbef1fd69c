//! The pairs of frequency and norm in a block that no other pair beats on both counts.
//!
//! One of them scores highest under any formula that favours high frequencies and short fields. So they bound a
//! block's scores exactly, whatever the average length is by the time of the search.

/// A frequency and a norm.
pub type Impact = [u8; 2];

/// Stands for this frequency and all higher ones.
const MAX_FREQ: u8 = u8::MAX;
const NO_NORM: u16 = u16::MAX;

pub struct Impacts {
    /// By frequency.
    least_norms: [u16; MAX_FREQ as usize + 1],
    max_freq: u8,
}

impl Default for Impacts {
    fn default() -> Self {
        Self { least_norms: [NO_NORM; _], max_freq: 0 }
    }
}

impl Impacts {
    #[inline]
    pub fn add(&mut self, freq: u32, norm: u8) {
        let freq = freq.min(MAX_FREQ.into()) as u8;
        let least = &mut self.least_norms[usize::from(freq)];
        *least = u16::from(norm).min(*least);
        self.max_freq = self.max_freq.max(freq);
    }

    /// Appends the unbeaten pairs, and starts afresh.
    pub fn drain_into(&mut self, out: &mut Vec<Impact>) {
        let mut least = NO_NORM;
        for freq in (1..=std::mem::take(&mut self.max_freq)).rev() {
            let norm = std::mem::replace(&mut self.least_norms[usize::from(freq)], NO_NORM);
            if norm < least {
                out.push([freq, norm as u8]);
                least = norm;
            }
        }
    }
}

#[inline]
pub fn max_score(impacts: &[Impact], score: impl Fn(u32, u8) -> f32) -> f32 {
    let score = |&[freq, norm]: &Impact| score(if freq == MAX_FREQ { u32::MAX } else { freq.into() }, norm);
    impacts.iter().map(score).fold(0.0, f32::max)
}
