//! The terms of the kinds that are not analysed: keywords, addresses, binaries, ranges and rank features.

use std::borrow::Cow;
use std::net::{IpAddr, Ipv6Addr};
use std::ops::{Bound, RangeInclusive};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use serde_json::Value;

use super::number::invalid;
use super::{FieldKind, NumberKind, encode_f64, encode_i64};
use crate::ApiError;
use crate::dates::DateContext;
use crate::source::Scalar;

/// The bits of a float that a rank feature drops.
const DROPPED_FEATURE_BITS: u32 = 15;

impl FieldKind {
    /// The term that a query's literal stands for, before any analyzer or normalizer.
    pub fn term(&self, literal: &Value) -> Result<Vec<u8>, ApiError> {
        let text = Scalar::single(literal)?.text;
        match self {
            Self::Ip => parse_ip(&text).map(Vec::from),
            Self::Binary => parse_binary(&text),
            _ => Ok(text.into_owned().into_bytes()),
        }
    }

    /// A term as answers show it.
    pub fn term_text<'a>(&self, term: &'a [u8]) -> Cow<'a, str> {
        match (self, <[u8; 16]>::try_from(term)) {
            (Self::Ip, Ok(address)) => Ipv6Addr::from(address).to_canonical().to_string().into(),
            (Self::Binary, _) => STANDARD.encode(term).into(),
            _ => String::from_utf8_lossy(term),
        }
    }

    /// As [`range`](Self::range), for every kind that a range field can hold: an address is its 128 bits.
    pub fn wide_range(
        &self,
        lower: Bound<&Value>,
        upper: Bound<&Value>,
        dates: &DateContext<'_>,
    ) -> Result<Option<RangeInclusive<u128>>, ApiError> {
        if *self != Self::Ip {
            return Ok(self.range(lower, upper, dates)?.map(|range| (*range.start()).into()..=(*range.end()).into()));
        }
        let end = |bound: Bound<&Value>, unbounded: u128, inward: i128| match bound {
            Bound::Unbounded | Bound::Included(Value::Null) | Bound::Excluded(Value::Null) => Ok(Some(unbounded)),
            Bound::Included(literal) | Bound::Excluded(literal) => {
                let address = u128::from_be_bytes(parse_ip(&Scalar::single(literal)?.text)?);
                Ok::<_, ApiError>(address.checked_add_signed(if matches!(bound, Bound::Excluded(_)) {
                    inward
                } else {
                    0
                }))
            }
        };
        let ends = end(lower, 0, 1)?.zip(end(upper, u128::MAX, -1)?);
        Ok(ends.map(|(least, most)| least..=most).filter(|range| !range.is_empty()))
    }

    /// Appends the term of a document's range over this kind: both ends, included and big-endian.
    pub(crate) fn put_range_term(&self, json: &Value, coerce: bool, out: &mut Vec<u8>) -> Result<(), ApiError> {
        if let (Self::Ip, Some(block)) = (self, json.as_str()) {
            let block = ip_block(block)?;
            out.extend([block.start(), block.end()].into_iter().flatten());
            return Ok(());
        }
        let refuse = |fault| invalid(&json.to_string(), fault);
        let ([mut least, mut most], width) = self.extremes();
        for (name, value) in json.as_object().ok_or_else(|| refuse("is not an object with the ends of a range"))? {
            let (end, inward) = match name.as_str() {
                "gte" => (&mut least, 0),
                "gt" => (&mut least, 1),
                "lte" => (&mut most, 0),
                "lt" => (&mut most, -1),
                _ => return Err(refuse("has a key other than gt, gte, lt and lte")),
            };
            if !value.is_null() {
                *end = self.range_end(&Scalar::single(value)?, coerce, inward)?.ok_or_else(|| refuse("is empty"))?;
            }
        }
        if least > most {
            return Err(refuse("is empty: its lower end is above its upper end"));
        }
        [least, most].iter().for_each(|end| out.extend_from_slice(&end.to_be_bytes()[16 - width..]));
        Ok(())
    }

    /// The ends of an unbounded range, and the bytes that each takes.
    fn extremes(&self) -> ([u128; 2], usize) {
        let ends = match self {
            Self::Ip => return ([0, u128::MAX], 16),
            Self::Number(NumberKind::Integer) => [i32::MIN, i32::MAX].map(|end| encode_i64(end.into())),
            _ if self.is_floating() => [f64::NEG_INFINITY, f64::INFINITY].map(encode_f64),
            _ => [0, u64::MAX],
        };
        (ends.map(u128::from), 8)
    }

    fn range_end(&self, value: &Scalar<'_>, coerce: bool, inward: i64) -> Result<Option<u128>, ApiError> {
        let encoded = match self {
            Self::Ip => return Ok(u128::from_be_bytes(parse_ip(&value.text)?).checked_add_signed(inward.into())),
            Self::Date(format) => encode_i64(DateContext::default().anchored(&value.text, format)?),
            _ => self.encode_scalar(value, coerce)?,
        };
        // The next float is further off than the next double, in which it is encoded.
        let step = if *self == Self::Number(NumberKind::Float) { 1 << 29 } else { 1 };
        Ok(encoded.checked_add_signed(inward * step).map(u128::from))
    }
}

/// The range that a range field's term stands for, in the encoding of its element's kind.
pub fn range_of_term(term: &[u8]) -> RangeInclusive<u128> {
    let number = |bytes: &[u8]| bytes.iter().fold(0, |number, &byte| number << 8 | u128::from(byte));
    let (least, most) = term.split_at(term.len() / 2);
    number(least)..=number(most)
}

/// The addresses that one address, or a block such as `10.0.0.0/8`, covers.
pub fn ip_block(text: &str) -> Result<RangeInclusive<[u8; 16]>, ApiError> {
    let Some((address, prefix)) = text.split_once('/') else { return parse_ip(text).map(|only| only..=only) };
    let width: u32 = if address.contains(':') { 128 } else { 32 };
    let free_bits = prefix.parse().ok().and_then(|prefix| width.checked_sub(prefix));
    let free_bits = free_bits.ok_or_else(|| invalid(text, &format!("must have a prefix of 0 to {width} bits")))?;
    let (address, mask) = (u128::from_be_bytes(parse_ip(address)?), u128::MAX.unbounded_shl(free_bits));
    Ok((address & mask).to_be_bytes()..=(address | !mask).to_be_bytes())
}

pub(crate) fn parse_ip(text: &str) -> Result<[u8; 16], ApiError> {
    // An IPv6 address may name the interface that it is reached through.
    let address = text.split_once('%').filter(|(address, _)| address.contains(':')).map_or(text, |split| split.0);
    match address.parse() {
        Ok(IpAddr::V4(address)) => Ok(address.to_ipv6_mapped().octets()),
        Ok(IpAddr::V6(address)) => Ok(address.octets()),
        Err(_) => Err(crate::ErrorKind::IllegalArgument.because(format!("'{text:.100}' is not an IP string literal."))),
    }
}

pub(crate) fn parse_binary(text: &str) -> Result<Vec<u8>, ApiError> {
    STANDARD_NO_PAD.decode(text.trim_end_matches('=')).map_err(|_| invalid(text, "is not Base64"))
}

/// A rank feature in the 16 bits that Lucene keeps of it.
pub(crate) fn feature_code(value: &Scalar<'_>, positive_impact: bool) -> Result<u16, ApiError> {
    let number = NumberKind::Float.parse_finite(value)? as f32;
    let number = if positive_impact { number } else { number.recip() };
    if !number.is_normal() || number < 0.0 {
        return Err(invalid(&value.text, "must be a positive normal float"));
    }
    Ok((number.to_bits() >> DROPPED_FEATURE_BITS) as u16)
}

/// A rank feature's value in a column, from the code that ends its term.
pub fn feature_of_code(code: u16) -> u64 {
    encode_f64(f32::from_bits(u32::from(code) << DROPPED_FEATURE_BITS).into())
}
