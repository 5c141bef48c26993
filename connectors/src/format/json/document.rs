//! A JSON text that threads share, and the way through it by hand.

use std::borrow::Cow;

use super::scanner::{Flaw, Kind, Scanner, Stops};

#[derive(Debug)]
pub struct Document {
    text: String,
    stops: Stops,
}

impl Document {
    /// The text has less than 4 GiB.
    pub fn new(text: String) -> Self {
        let mut stops = Stops::default();
        stops.find(&text);
        Self { text, stops }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn scanner(&self, at: usize) -> Scanner<'_> {
        let mut scanner = Scanner::new(&self.text, &self.stops, true);
        scanner.at = at;
        scanner
    }
}

impl<'a> Scanner<'a> {
    /// Passes an object. `each` is given every key, and must pass its value.
    pub fn members(&mut self, mut each: impl FnMut(&str, &mut Self) -> Result<(), Flaw>) -> Result<(), Flaw> {
        if self.peek() != b'{' {
            return Err(Flaw::NoObject);
        }
        let start = self.at;
        while self.next_item(self.at == start, b'}')? {
            let key = self.key()?;
            each(&self.content(key)?, self)?;
        }
        Ok(())
    }

    /// Passes the list at which it stands, and tells where each item starts.
    pub fn item_starts(&mut self) -> Result<Vec<usize>, Flaw> {
        let (start, mut starts) = (self.at, Vec::new());
        while self.next_item(self.at == start, b']')? {
            self.peek();
            starts.push(self.at);
            self.value(1)?;
        }
        Ok(starts)
    }

    /// Passes any value, and tells what it says unless it is null.
    pub fn said(&mut self) -> Result<Option<Cow<'a, str>>, Flaw> {
        let value = self.value(0)?;
        (value.0 != Kind::Null).then(|| self.content(value)).transpose()
    }
}
