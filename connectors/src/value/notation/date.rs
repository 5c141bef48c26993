//! Dates and timestamps, as people and programs spell them.

use thalweg_dsl::Type;

use super::cursor::Cursor;
use super::{DatePattern, time, word};
use crate::value::{Reason, calendar};

const SEPARATORS: [char; 3] = ['-', '/', '.'];

/// The notation of a column's dates.
#[derive(Debug, Clone)]
pub enum Dates {
    /// As far as the first values show it. What they leave open, each value has to show for itself.
    Shown { layout: Option<Layout>, order: Option<Order> },
    /// `or_plain` is for a column with no first values to show whether the pattern is meant for it.
    Pattern { pattern: DatePattern, or_plain: bool },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// `2024-12-31`, with this separator.
    YearFirst(char),
    /// `20241231`
    Compact,
    /// `31-Dec-2024` or `Dec 31, 2024`
    Named,
    /// `31.12.2024` or `12/31/2024`, with this separator.
    YearLast(char),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    DayFirst,
    MonthFirst,
}

impl Dates {
    pub const OPEN: Dates = Dates::Shown { layout: None, order: None };
    const PLAIN: Dates = Dates::Shown { layout: Some(Layout::YearFirst('-')), order: None };

    /// The notation that a column's first values show.
    pub fn choose(values: &[&str], pattern: Option<&DatePattern>) -> Self {
        let values = || values.iter().map(|value| value.trim()).filter(|value| !value.is_empty() && !is_zeros(value));
        let dates: Vec<Spelled> = values().filter_map(|value| Spelled::take(&mut Cursor(value)).ok()).collect();
        let layout = most_common(dates.iter().map(|date| date.layout));
        if let Some(pattern) = pattern {
            let given = Dates::Pattern { pattern: pattern.clone(), or_plain: values().next().is_none() };
            let is_plain = matches!(layout, Some(Layout::YearFirst('-') | Layout::Compact));
            if !is_plain || values().any(|value| given.parse(value).is_ok()) {
                return given;
            }
        }
        let shows = |order| dates.iter().any(|date| Some(date.layout) == layout && date.own_order() == Some(order));
        let order = match (shows(Order::DayFirst), shows(Order::MonthFirst)) {
            (true, true) => None,
            (true, false) => Some(Order::DayFirst),
            (false, true) => Some(Order::MonthFirst),
            (false, false) => layout.and_then(Layout::usual_order),
        };
        Dates::Shown { layout, order }
    }

    pub fn parse(&self, text: &str) -> Result<Moment, Reason> {
        let mut rest = Cursor(text);
        match self {
            Dates::Pattern { pattern, or_plain } => {
                let moment = pattern.take(&mut rest).and_then(|(days, time)| match time {
                    Some(_) => Ok(Moment { days, time, offset: time::offset(rest)? }),
                    None if rest.digits_ahead() > 0 => Err(pattern.mismatch()),
                    None => Moment::on(days, rest),
                });
                moment.or_else(|reason| Dates::PLAIN.parse(text).ok().filter(|_| *or_plain).ok_or(reason))
            }
            Dates::Shown { layout, order } => {
                let date = Spelled::take(&mut rest)?;
                if layout.is_some_and(|layout| layout != date.layout) {
                    return Err(Reason::OtherDateNotation);
                }
                Moment::on(date.days(if layout.is_some() { *order } else { date.layout.usual_order() })?, rest)
            }
        }
    }

    /// The usual spelling, as a pattern, if each value in it has just one meaning.
    pub fn usual(&self) -> Option<String> {
        Some(match self {
            Dates::Pattern { pattern, .. } => pattern.to_string().to_ascii_uppercase(),
            Dates::Shown { layout, order } => match (layout.unwrap_or(Layout::YearFirst('-')), order) {
                (Layout::YearFirst(mark), _) => format!("YYYY{mark}MM{mark}DD"),
                (Layout::Compact, _) => "YYYYMMDD".into(),
                (Layout::YearLast(mark), Some(Order::DayFirst)) => format!("DD{mark}MM{mark}YYYY"),
                (Layout::YearLast(mark), Some(Order::MonthFirst)) => format!("MM{mark}DD{mark}YYYY"),
                _ => return None,
            },
        })
    }
}

impl Layout {
    /// Those who write dates with points put the day first.
    fn usual_order(self) -> Option<Order> {
        (self == Layout::YearLast('.')).then_some(Order::DayFirst)
    }
}

/// The earliest wins a tie.
fn most_common(layouts: impl Iterator<Item = Layout>) -> Option<Layout> {
    let mut counts: Vec<(Layout, usize)> = Vec::new();
    for layout in layouts {
        match counts.iter_mut().find(|(seen, _)| *seen == layout) {
            Some((_, count)) => *count += 1,
            None => counts.push((layout, 1)),
        }
    }
    counts.into_iter().rev().max_by_key(|(_, count)| *count).map(|(layout, _)| layout)
}

/// SAP's empty date: `00000000`, or the same with separators.
pub fn is_zeros(text: &str) -> bool {
    text == "00000000"
        || (text.len() == 10 && text.bytes().all(|byte| b"0-/.".contains(&byte)) && text.matches('0').count() == 8)
}

/// A date's numbers. In [`Layout::YearLast`], `month` and `day` may yet change places.
struct Spelled {
    layout: Layout,
    year: u32,
    month: u32,
    day: u32,
}

impl Spelled {
    fn take(rest: &mut Cursor) -> Result<Self, Reason> {
        let mut ahead = *rest;
        if word::is_weekday(ahead.letters()) {
            skip_gap(&mut ahead);
            *rest = ahead;
        }
        if matches!(rest.digits_ahead(), 4 | 8 | 14) {
            return Self::year_first(rest).ok_or(Reason::NotDate);
        }
        let (layout, month, day) = Self::month_and_day(rest).ok_or(Reason::NotDate)?;
        match rest.digits_ahead() {
            4 => Ok(Self { layout, year: rest.number(4, 4).ok_or(Reason::NotDate)?, month, day }),
            2 => Err(Reason::ShortYear),
            _ => Err(Reason::NotDate),
        }
    }

    fn year_first(rest: &mut Cursor) -> Option<Self> {
        let year = rest.number(4, 4)?;
        let Some(separator) = rest.one_of(&SEPARATORS) else {
            return Some(Self { layout: Layout::Compact, year, month: rest.number(2, 2)?, day: rest.number(2, 2)? });
        };
        let month = rest.number(1, 2).or_else(|| word::month(rest.letters()))?;
        rest.one_of(&[separator])?;
        let day = rest.number(1, 2).filter(|_| rest.digits_ahead() == 0)?;
        Some(Self { layout: Layout::YearFirst(separator), year, month, day })
    }

    /// All before a year that comes last.
    fn month_and_day(rest: &mut Cursor) -> Option<(Layout, u32, u32)> {
        let mut first = None;
        if rest.digits_ahead() > 0 {
            let day = take_day(rest)?;
            let separator = rest.one_of(&SEPARATORS);
            rest.blanks();
            if let Some(second) = rest.number(1, 2) {
                let separator = rest.one_of(&[separator?])?;
                rest.blanks();
                return Some((Layout::YearLast(separator), second, day));
            }
            first = Some(day);
        }
        let month = word::month(rest.letters())?;
        skip_gap(rest);
        let day = first.or_else(|| take_day(rest))?;
        skip_gap(rest);
        Some((Layout::Named, month, day))
    }

    /// The order that this value shows by itself.
    fn own_order(&self) -> Option<Order> {
        match (self.days_in(Order::DayFirst), self.days_in(Order::MonthFirst)) {
            (Some(_), None) => Some(Order::DayFirst),
            (None, Some(_)) => Some(Order::MonthFirst),
            _ => None,
        }
    }

    fn days_in(&self, order: Order) -> Option<i32> {
        match order {
            Order::DayFirst => calendar::days(self.year, self.month, self.day),
            Order::MonthFirst => calendar::days(self.year, self.day, self.month),
        }
    }

    fn days(&self, order: Option<Order>) -> Result<i32, Reason> {
        let Layout::YearLast(separator) = self.layout else { return existing_day(self.year, self.month, self.day) };
        match (order, self.own_order()) {
            (Some(order), Some(own)) if order != own => Err(Reason::OtherDateNotation),
            (None, None) if self.days_in(Order::DayFirst) != self.days_in(Order::MonthFirst) => {
                Err(Reason::AmbiguousDate(separator))
            }
            (Some(Order::MonthFirst), _) | (_, Some(Order::MonthFirst)) => {
                existing_day(self.year, self.day, self.month)
            }
            _ => existing_day(self.year, self.month, self.day),
        }
    }
}

pub(super) fn existing_day(year: u32, month: u32, day: u32) -> Result<i32, Reason> {
    calendar::days(year, month, day)
        .ok_or_else(|| if year + month + day == 0 { Reason::ZeroDate } else { Reason::NoSuchDay })
}

fn take_day(rest: &mut Cursor) -> Option<u32> {
    let day = rest.number(1, 2).filter(|_| rest.digits_ahead() == 0)?;
    ["st", "nd", "rd", "th"].into_iter().find(|ending| rest.eat_word(ending));
    Some(day)
}

fn skip_gap(rest: &mut Cursor) {
    rest.take_while(|next| next == ',' || next.is_whitespace() || SEPARATORS.contains(&next));
}

/// A date with what was written after it.
#[derive(Debug, Clone, Copy)]
pub struct Moment {
    pub days: i32,
    pub time: Option<i64>,
    pub offset: Option<i64>,
}

impl Moment {
    fn on(days: i32, mut rest: Cursor) -> Result<Self, Reason> {
        if rest.is_done() {
            return Ok(Self { days, time: None, offset: None });
        }
        rest.one_of(&['T', 't', ',']);
        rest.blanks();
        if rest.digits_ahead() == 0 {
            return Err(Reason::NotDate);
        }
        Ok(Self { days, time: Some(time::take(&mut rest)?), offset: time::offset(rest)? })
    }

    pub fn date(self) -> Result<i32, Reason> {
        match self {
            Self { offset: Some(_), .. } => Err(Reason::LosesOffset(Type::Date)),
            Self { time: Some(1..), .. } => Err(Reason::LosesTime),
            Self { days, .. } => Ok(days),
        }
    }

    pub fn wall_clock(self) -> Result<i64, Reason> {
        if self.offset.is_some() { Err(Reason::LosesOffset(Type::Timestamp)) } else { self.instant() }
    }

    /// Without an offset, the time is taken to be in UTC.
    pub fn instant(self) -> Result<i64, Reason> {
        let micros = i64::from(self.days) * calendar::DAY + self.time.unwrap_or(0) - self.offset.unwrap_or(0);
        if calendar::MICROS.contains(&micros) { Ok(micros) } else { Err(Reason::YearOutOfRange) }
    }
}
