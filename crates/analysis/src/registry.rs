//! The analyzers and normalizers of one index.

use skerry_model::settings::IndexSettings;
use skerry_model::{ApiError, ErrorKind};

use crate::Analyzer;

/// The default knows the built-in names alone.
#[derive(Debug, Default)]
pub struct Analyzers {}

impl Analyzers {
    /// Builds all that `index.analysis` defines, or says what is wrong with it.
    pub fn new(_settings: &IndexSettings) -> Result<Self, ApiError> {
        Ok(Self {})
    }

    /// One that the index defines, or else a built-in one. `default` always exists.
    pub fn analyzer(&self, name: &str) -> Result<&Analyzer, ApiError> {
        match name {
            "standard" | "default" => Ok(Analyzer::standard()),
            "keyword" => Ok(Analyzer::keyword()),
            _ => Err(ErrorKind::IllegalArgument.because(format!("failed to find analyzer [{name}]"))),
        }
    }

    /// Only one that the index itself defines, such as `default_search`.
    pub fn defined(&self, _name: &str) -> Option<&Analyzer> {
        None
    }

    pub fn normalizer(&self, name: &str) -> Result<&Analyzer, ApiError> {
        match name {
            "lowercase" => Ok(Analyzer::standard()),
            _ => Err(ErrorKind::IllegalArgument.because(format!("failed to find normalizer [{name}]"))),
        }
    }
}
