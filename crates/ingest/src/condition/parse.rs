//! Reads a condition. An error is what is wrong with it.

use std::cmp::Ordering;

use serde_json::Value;

use super::{Expression, Method};

const MAX_DEPTH: u32 = 32;

type Parsed<T = Expression> = Result<T, String>;

pub(super) fn parse(source: &str) -> Parsed {
    let source = source.trim().trim_end_matches(';');
    let mut parser = Parser { rest: source.strip_prefix("return ").unwrap_or(source) };
    let expression = parser.any(0)?;
    if parser.rest.trim().is_empty() { Ok(expression) } else { Err(parser.unexpected()) }
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn unexpected(&self) -> String {
        format!("unexpected [{:.30}]", self.rest.trim())
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn take_while(&mut self, belongs: fn(char) -> bool) -> &'a str {
        let (rest, taken);
        rest = self.rest.trim_start();
        (taken, self.rest) = rest.split_at(rest.find(|next| !belongs(next)).unwrap_or(rest.len()));
        taken
    }

    fn word(&mut self) -> &'a str {
        self.take_while(|next| next.is_alphanumeric() || next == '_')
    }

    fn list(&mut self, separator: &str, mut part: impl FnMut(&mut Self) -> Parsed) -> Parsed<Vec<Expression>> {
        let mut parts = vec![part(self)?];
        while self.eat(separator) {
            parts.push(part(self)?);
        }
        Ok(parts)
    }

    fn any(&mut self, depth: u32) -> Parsed {
        let joined = |mut parts: Vec<_>, join: fn(_) -> _| if parts.len() == 1 { parts.remove(0) } else { join(parts) };
        let all = |parser: &mut Self| Ok(joined(parser.list("&&", |it| it.comparison(depth))?, Expression::All));
        Ok(joined(self.list("||", all)?, Expression::Any))
    }

    fn comparison(&mut self, depth: u32) -> Parsed {
        let left = Box::new(self.unary(depth)?);
        let operator = ["==", "!=", "<=", ">=", "<", ">", "instanceof"].into_iter().find(|token| self.eat(token));
        let is_wanted = match operator {
            None => return Ok(*left),
            Some("==") => return Ok(Expression::Equal(left, self.unary(depth)?.into())),
            Some("!=") => return Ok(Expression::Not(Expression::Equal(left, self.unary(depth)?.into()).into())),
            Some("<=") => Ordering::is_le,
            Some(">=") => Ordering::is_ge,
            Some("<") => Ordering::is_lt,
            Some(">") => Ordering::is_gt,
            Some(_) => return Ok(Expression::Is(left, self.type_test()?)),
        };
        Ok(Expression::Order(left, is_wanted, self.unary(depth)?.into()))
    }

    fn type_test(&mut self) -> Parsed<fn(&Value) -> bool> {
        Ok(match self.word() {
            "String" => Value::is_string,
            "List" | "ArrayList" | "Collection" => Value::is_array,
            "Map" | "HashMap" => Value::is_object,
            "Number" => Value::is_number,
            "Boolean" => Value::is_boolean,
            other => return Err(format!("unknown type [{other}]")),
        })
    }

    fn unary(&mut self, mut depth: u32) -> Parsed {
        let mut deeper = || {
            depth += 1;
            if depth > MAX_DEPTH { Err("it is nested too deeply".to_owned()) } else { Ok(depth) }
        };
        if self.eat("!") {
            return Ok(Expression::Not(self.unary(deeper()?)?.into()));
        }
        let mut expression = self.primary(deeper()?)?;
        loop {
            let is_safe = self.eat("?.");
            expression = if is_safe || self.eat(".") {
                self.selection(expression.into(), is_safe, deeper()?)?
            } else if self.eat("[") {
                let key = self.any(deeper()?)?;
                self.expect("]")?;
                Expression::Member(expression.into(), key.into(), false)
            } else {
                return Ok(expression);
            };
        }
    }

    fn selection(&mut self, owner: Box<Expression>, is_safe: bool, depth: u32) -> Parsed {
        let name = self.word();
        if name.is_empty() {
            return Err(self.unexpected());
        } else if !self.eat("(") {
            return Ok(Expression::Member(owner, Expression::Literal(name.into()).into(), is_safe));
        }
        let argument = if self.eat(")") { None } else { Some(Box::new(self.any(depth)?)) };
        if argument.is_some() {
            self.expect(")")?;
        }
        let method = match (name, argument.is_some()) {
            ("contains", true) => Method::Contains,
            ("containsKey", true) => Method::ContainsKey,
            ("startsWith", true) => Method::StartsWith,
            ("endsWith", true) => Method::EndsWith,
            ("equals", true) => Method::Equals,
            ("equalsIgnoreCase", true) => Method::EqualsIgnoreCase,
            ("isEmpty", false) => Method::IsEmpty,
            ("size" | "length", false) => Method::Size,
            ("toLowerCase", false) => Method::ToLowerCase,
            ("toUpperCase", false) => Method::ToUpperCase,
            ("trim", false) => Method::Trim,
            _ => return Err(format!("unknown method [{name}]")),
        };
        Ok(Expression::Call(owner, method, argument, is_safe))
    }

    fn primary(&mut self, depth: u32) -> Parsed {
        if self.eat("(") {
            let inner = self.any(depth)?;
            return self.expect(")").map(|()| inner);
        } else if self.eat("[") {
            let literal = |element| match element {
                Expression::Literal(value) => Ok(value),
                _ => Err("a list may hold only constants".to_owned()),
            };
            if self.eat("]") {
                return Ok(Expression::Literal(Value::Array(Vec::new())));
            }
            let elements = self.list(",", |it| it.unary(depth))?.into_iter().map(literal).collect::<Parsed<_>>()?;
            return self.expect("]").map(|()| Expression::Literal(elements));
        }
        self.rest = self.rest.trim_start();
        let token = match self.rest.chars().next() {
            Some(quote @ ('\'' | '"')) => return self.string(quote),
            Some('-' | '0'..='9') => {
                self.take_while(|it| matches!(it, '-' | '.' | '0'..='9' | 'L')).trim_end_matches('L')
            }
            _ => self.word(),
        };
        match token {
            "ctx" => Ok(Expression::Document),
            "" => Err(self.unexpected()),
            _ => token.parse().map(Expression::Literal).map_err(|_| format!("unexpected [{token}]")),
        }
    }

    fn string(&mut self, quote: char) -> Parsed {
        let (mut text, mut chars) = (String::new(), self.rest[1..].chars());
        loop {
            match chars.next().ok_or("a string is not closed")? {
                '\\' => text.push(chars.next().filter(|&it| it == quote || it == '\\').ok_or("unknown escape")?),
                end if end == quote => break,
                other => text.push(other),
            }
        }
        self.rest = chars.as_str();
        Ok(Expression::Literal(text.into()))
    }
}
