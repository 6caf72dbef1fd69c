//! How many optional clauses must match: `2`, `-1`, `75%`, `-25%`, or steps such as `2<-25% 9<-3`.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use skerry_model::{ApiError, ErrorKind};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MinimumShouldMatch(Vec<Step>);

/// Applies when there are more clauses than `above`. A negative amount says how many may be missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Step {
    above: i32,
    amount: i32,
    is_percent: bool,
}

impl MinimumShouldMatch {
    /// How many of `clauses` must match. More than there are means that nothing matches.
    pub fn of(&self, clauses: usize) -> usize {
        let total = clauses as i64;
        let Some(step) = self.0.iter().take_while(|step| total > i64::from(step.above)).last() else {
            return clauses;
        };
        let amount = i64::from(step.amount);
        let share = if step.is_percent { total * amount / 100 } else { amount };
        (if amount < 0 { total + share } else { share }).max(0) as usize
    }
}

impl FromStr for MinimumShouldMatch {
    type Err = ApiError;

    fn from_str(text: &str) -> Result<Self, ApiError> {
        let tight = text.split('<').map(str::trim).collect::<Vec<_>>().join("<");
        let steps = if tight.contains('<') {
            tight
                .split(' ')
                .map(|step| step.split_once('<').and_then(|(above, amount)| Step::parse(above, amount)))
                .collect()
        } else {
            Step::parse("-1", &tight).map(|step| vec![step])
        };
        steps.map(Self).ok_or_else(|| {
            ErrorKind::IllegalArgument
                .because(format!("[minimum_should_match] must be like 2, -1, 75% or 3<90%, found [{text}]"))
        })
    }
}

impl Step {
    fn parse(above: &str, amount: &str) -> Option<Self> {
        let percent = amount.strip_suffix('%');
        Some(Self {
            above: above.parse().ok()?,
            amount: percent.unwrap_or(amount).parse().ok()?,
            is_percent: percent.is_some(),
        })
    }
}
