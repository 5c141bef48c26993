//! Takes text apart from the left.

/// The text that is left.
#[derive(Clone, Copy)]
pub struct Cursor<'a>(pub &'a str);

impl<'a> Cursor<'a> {
    pub fn is_done(self) -> bool {
        self.0.is_empty()
    }

    pub fn eat(&mut self, wanted: char) -> bool {
        self.0.strip_prefix(wanted).map(|rest| self.0 = rest).is_some()
    }

    pub fn one_of(&mut self, choices: &[char]) -> Option<char> {
        choices.iter().copied().find(|choice| self.eat(*choice))
    }

    /// Takes `word` in any letter case.
    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.0.split_at_checked(word.len()).filter(|(start, _)| start.eq_ignore_ascii_case(word));
        found.map(|(_, rest)| self.0 = rest).is_some()
    }

    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        self.take(self.0.find(|next| !wanted(next)).unwrap_or(self.0.len()))
    }

    pub fn blanks(&mut self) -> bool {
        !self.take_while(char::is_whitespace).is_empty()
    }

    pub fn letters(&mut self) -> &'a str {
        self.take_while(char::is_alphabetic)
    }

    pub fn digits_ahead(self) -> usize {
        self.0.bytes().take_while(u8::is_ascii_digit).count()
    }

    pub fn digits(&mut self) -> &'a str {
        self.take(self.digits_ahead())
    }

    /// A number of `fewest` to `most` digits, where `most` is at most nine.
    pub fn number(&mut self, fewest: usize, most: usize) -> Option<u32> {
        let count = self.digits_ahead().min(most);
        (count >= fewest)
            .then(|| self.take(count).bytes().fold(0, |number, digit| number * 10 + u32::from(digit - b'0')))
    }

    /// The digits after a decimal mark, as a count of `places` places. `None` if they are finer than that.
    pub fn fraction(&mut self, places: usize) -> Option<i64> {
        let digits = self.digits().trim_end_matches('0');
        let padded = digits.bytes().chain(std::iter::repeat(b'0')).take(places);
        (digits.len() <= places).then(|| padded.fold(0, |number, digit| number * 10 + i64::from(digit - b'0')))
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.0.split_at(bytes);
        self.0 = rest;
        taken
    }
}
