//! The options of one aggregation, which its parser takes by name.

use serde_json::Value;
use skerry_model::ApiError;

use super::invalid;
use crate::params::Param;

/// Whatever is not taken is refused, so that no option is ignored.
pub struct Options<'a> {
    body: Param<'a>,
    left: Vec<Param<'a>>,
}

impl<'a> Options<'a> {
    pub fn of(body: Param<'a>) -> Result<Self, ApiError> {
        let left: Vec<_> = body.members_of(body.name)?.collect();
        match left.iter().find(|param| param.name == "script") {
            Some(script) => Err(script.unsupported()),
            None => Ok(Self { body, left }),
        }
    }

    /// Parses an object within another's options.
    pub fn within<T>(body: Param<'a>, parse: impl FnOnce(&mut Self) -> Result<T, ApiError>) -> Result<T, ApiError> {
        let mut options = Self::of(body)?;
        let parsed = parse(&mut options)?;
        options.finish().map(|()| parsed)
    }

    pub fn take(&mut self, name: &str) -> Option<Param<'a>> {
        let place = self.left.iter().position(|param| param.name == name)?;
        Some(self.left.remove(place))
    }

    /// Takes the whole body, for another parser.
    pub fn take_all(&mut self) -> &'a Value {
        self.left.clear();
        self.body.value
    }

    pub fn optional<T>(
        &mut self,
        name: &str,
        parse: impl FnOnce(Param<'a>) -> Result<T, ApiError>,
    ) -> Result<Option<T>, ApiError> {
        self.take(name).map(parse).transpose()
    }

    pub fn required(&mut self, name: &str) -> Result<Param<'a>, ApiError> {
        self.take(name).ok_or_else(|| self.refuse(format_args!("needs [{name}]")))
    }

    pub fn flag(&mut self, name: &str, default: bool) -> Result<bool, ApiError> {
        Ok(self.optional(name, Param::flag)?.unwrap_or(default))
    }

    pub fn count(&mut self, name: &str, default: u32) -> Result<u32, ApiError> {
        Ok(self.optional(name, Param::count)?.unwrap_or(default))
    }

    pub fn positive(&mut self, name: &str) -> Result<Option<u32>, ApiError> {
        match self.optional(name, Param::count)? {
            Some(0) => Err(self.refuse(format_args!("needs [{name}] to be greater than 0"))),
            count => Ok(count),
        }
    }

    /// A number that must pass a test, which `rule` puts in words.
    pub fn number(&mut self, name: &str, default: f64, rule: &str, test: fn(f64) -> bool) -> Result<f64, ApiError> {
        match self.optional(name, Param::number)? {
            Some(number) if !test(number) => Err(self.refuse(format_args!("needs [{name}] {rule}, found [{number}]"))),
            number => Ok(number.unwrap_or(default)),
        }
    }

    /// A bound, for which null is the same as none.
    pub fn bound(&mut self, name: &str) -> Result<Option<Value>, ApiError> {
        self.take(name).filter(|param| !param.value.is_null()).map(Param::scalar).transpose()
    }

    /// Checks an option that only chooses among Elasticsearch's ways of reaching the same answer.
    pub fn hint(&mut self, name: &str, choices: &[&str]) -> Result<(), ApiError> {
        let choices: Vec<_> = choices.iter().map(|&choice| (choice, ())).collect();
        self.optional(name, |param| param.choice(&choices)).map(drop)
    }

    pub fn refuse(&self, fault: impl std::fmt::Display) -> ApiError {
        invalid(format!("[{}] {fault}", self.body.name))
    }

    pub fn finish(self) -> Result<(), ApiError> {
        self.left.first().map_or(Ok(()), |param| Err(param.refuse("")))
    }
}
