//! The kinds of value that a field can hold. Types that are stored and searched alike share a kind.

use super::CompletionOptions;
use crate::dates::DateFormat;

#[derive(Clone, Debug, PartialEq)]
pub enum FieldKind {
    /// Also `match_only_text` and `search_as_you_type`.
    Text,
    /// Also `wildcard`, `constant_keyword` and the leaves of `flattened`.
    Keyword,
    /// Terms of 16 bytes. An IPv4 address is mapped into IPv6.
    Ip,
    Binary,
    /// Also `token_count`.
    Number(NumberKind),
    Boolean,
    /// Milliseconds since 1970.
    Date(DateFormat),
    /// Nanoseconds since 1970.
    DateNanos(DateFormat),
    /// A column of [`GeoPoint::encode`](crate::geo::GeoPoint::encode).
    GeoPoint,
    /// Ranges of numbers, dates or addresses. See [`range_of_term`](super::range_of_term).
    Range(Box<FieldKind>),
    /// A column of doubles, rounded to 9 significant bits and inverted unless the impact is positive.
    RankFeature {
        positive_impact: bool,
    },
    /// Each of its names [resolves](super::Mapping::resolve) to a rank feature.
    RankFeatures {
        positive_impact: bool,
    },
    Completion(CompletionOptions),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NumberKind {
    Long,
    Integer,
    Short,
    Byte,
    /// Stored as it is, since it already sorts as a `u64`.
    UnsignedLong,
    Double,
    Float,
    HalfFloat,
    /// A double that is rounded to a multiple of one over this factor.
    ScaledFloat(f64),
}

impl FieldKind {
    /// The kind of each `type`, before its parameters are read.
    pub fn of_type(name: &str) -> Option<(&'static str, Self)> {
        use NumberKind::*;
        let date = || Self::Date(DateFormat::default());
        let range = |element| Self::Range(Box::new(element));
        let types = [
            ("text", Self::Text),
            ("match_only_text", Self::Text),
            ("search_as_you_type", Self::Text),
            ("keyword", Self::Keyword),
            ("wildcard", Self::Keyword),
            ("constant_keyword", Self::Keyword),
            ("flattened", Self::Keyword),
            ("flat_object", Self::Keyword),
            ("ip", Self::Ip),
            ("binary", Self::Binary),
            ("long", Self::Number(Long)),
            ("integer", Self::Number(Integer)),
            ("token_count", Self::Number(Integer)),
            ("short", Self::Number(Short)),
            ("byte", Self::Number(Byte)),
            ("unsigned_long", Self::Number(UnsignedLong)),
            ("double", Self::Number(Double)),
            ("float", Self::Number(Float)),
            ("half_float", Self::Number(HalfFloat)),
            ("scaled_float", Self::Number(ScaledFloat(1.0))),
            ("boolean", Self::Boolean),
            ("date", date()),
            ("date_nanos", Self::DateNanos(DateFormat::default())),
            ("geo_point", Self::GeoPoint),
            ("integer_range", range(Self::Number(Integer))),
            ("long_range", range(Self::Number(Long))),
            ("float_range", range(Self::Number(Float))),
            ("double_range", range(Self::Number(Double))),
            ("date_range", range(date())),
            ("ip_range", range(Self::Ip)),
            ("rank_feature", Self::RankFeature { positive_impact: true }),
            ("rank_features", Self::RankFeatures { positive_impact: true }),
            ("completion", Self::Completion(CompletionOptions::default())),
        ];
        types.into_iter().find(|(type_name, _)| *type_name == name)
    }

    /// The plainest `type` of this kind. A field's own is [`Field::type_name`](super::Field::type_name).
    pub fn name(&self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Keyword => "keyword",
            Self::Ip => "ip",
            Self::Binary => "binary",
            Self::Number(NumberKind::Long) => "long",
            Self::Number(NumberKind::Integer) => "integer",
            Self::Number(NumberKind::Short) => "short",
            Self::Number(NumberKind::Byte) => "byte",
            Self::Number(NumberKind::UnsignedLong) => "unsigned_long",
            Self::Number(NumberKind::Double) => "double",
            Self::Number(NumberKind::Float) => "float",
            Self::Number(NumberKind::HalfFloat) => "half_float",
            Self::Number(NumberKind::ScaledFloat(_)) => "scaled_float",
            Self::Boolean => "boolean",
            Self::Date(_) => "date",
            Self::DateNanos(_) => "date_nanos",
            Self::GeoPoint => "geo_point",
            Self::Range(element) => match **element {
                Self::Number(NumberKind::Integer) => "integer_range",
                Self::Number(NumberKind::Float) => "float_range",
                Self::Number(NumberKind::Double) => "double_range",
                Self::Number(_) => "long_range",
                Self::Ip => "ip_range",
                _ => "date_range",
            },
            Self::RankFeature { .. } => "rank_feature",
            Self::RankFeatures { .. } => "rank_features",
            Self::Completion(_) => "completion",
        }
    }

    /// Whether the field is one column of values that sort as their `u64`s do: numbers, booleans and dates.
    pub fn is_numeric(&self) -> bool {
        matches!(self, Self::Number(_) | Self::Boolean | Self::Date(_) | Self::DateNanos(_))
    }

    /// Whether values are encoded by [`encode_f64`](super::encode_f64).
    pub fn is_floating(&self) -> bool {
        use NumberKind::*;
        matches!(self, Self::Number(Double | Float | HalfFloat | ScaledFloat(_)) | Self::RankFeature { .. })
    }

    /// Whether the field has terms, so that its column holds their ordinals.
    pub fn has_ordinals(&self) -> bool {
        matches!(self, Self::Text | Self::Keyword | Self::Ip | Self::Binary | Self::Range(_) | Self::Completion(_))
    }

    pub fn date_format(&self) -> Option<&DateFormat> {
        match self {
            Self::Date(format) | Self::DateNanos(format) => Some(format),
            Self::Range(element) => element.date_format(),
            _ => None,
        }
    }
}
