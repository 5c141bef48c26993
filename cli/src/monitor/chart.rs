//! Bar charts, laid out in shares of their box so that they fit any width.

use askama::Template;
use chrono::{DateTime, Utc};

use super::show::{Count, Measure, Moment};

/// The share of its slot that a bar fills.
const FILL: f64 = 0.68;
/// So that a run that took no time, or loaded nothing, can still be seen and clicked.
const MIN_HEIGHT: f64 = 0.02;
const TIME_LABELS: usize = 5;

pub struct Bar {
    pub at: DateTime<Utc>,
    /// From the bottom up, each with its class.
    pub parts: Vec<(&'static str, f64)>,
    pub title: String,
    pub link: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    Things,
}

#[derive(Template)]
#[template(path = "chart.html")]
pub struct Chart {
    label: &'static str,
    bars: Vec<Bar>,
    slots: usize,
    top: f64,
    unit: Unit,
}

/// The top and the height of one part of a bar.
struct Block {
    class: &'static str,
    top: f64,
    height: f64,
}

impl Chart {
    /// The earliest bar comes first. A few bars stay as narrow as `min_slots` would be.
    pub fn new(label: &'static str, bars: Vec<Bar>, unit: Unit, min_slots: usize) -> Self {
        let highest = bars.iter().map(|bar| bar.parts.iter().map(|(_, value)| value).sum()).fold(0.0, f64::max);
        Self { label, slots: bars.len().max(min_slots), top: unit.round_up(highest), bars, unit }
    }

    fn slot(&self) -> f64 {
        1.0 / self.slots as f64
    }

    fn width(&self) -> f64 {
        self.slot() * FILL
    }

    /// Each bar with the left edge of its slot, and its own.
    fn placed(&self) -> impl Iterator<Item = (&Bar, f64, f64)> {
        let lefts = (self.slots - self.bars.len()..).map(|index| index as f64 * self.slot());
        self.bars.iter().zip(lefts).map(|(bar, left)| (bar, left, left + (self.slot() - self.width()) / 2.0))
    }

    fn blocks(&self, bar: &Bar) -> Vec<Block> {
        let mut top = 1.0;
        let block = |(class, value): &(&'static str, f64)| {
            let height = (value / self.top).max(MIN_HEIGHT);
            top -= height;
            Block { class, top, height }
        };
        bar.parts.iter().map(block).collect()
    }

    /// The height of each grid line from the top, and its value.
    fn grid(&self) -> [(f64, String); 3] {
        [0.0, 0.5, 1.0].map(|down| (down, self.unit.show(self.top * (1.0 - down))))
    }

    /// Some bars' middles and times.
    fn times(&self) -> Vec<(f64, DateTime<Utc>)> {
        let every = self.slots.div_ceil(TIME_LABELS);
        let all: Vec<_> = self.placed().map(|(bar, left, _)| (left + self.slot() / 2.0, bar.at)).collect();
        all.into_iter()
            .rev()
            .skip((every / 3).min(self.bars.len() / 2))
            .step_by(every)
            .filter(|(x, _)| *x > 0.04)
            .collect()
    }
}

impl Unit {
    /// A value no less than this, which is round and has a round half.
    fn round_up(self, value: f64) -> f64 {
        let (unit, least) = match self {
            Unit::Seconds if value > 3600.0 => (3600.0, 2.0),
            Unit::Seconds if value > 60.0 => (60.0, 2.0),
            Unit::Seconds => (0.001, 2.0),
            Unit::Things => (1.0, 2.0),
        };
        let value = (value / unit).max(least);
        let power = 10f64.powf(value.log10().floor());
        let steps = [1.0, 1.2, 1.6, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0].into_iter().map(|step| (step * power).round());
        steps.filter(|top| top % 2.0 == 0.0).find(|top| *top >= value).unwrap_or(value) * unit
    }

    fn show(self, value: f64) -> String {
        match self {
            Unit::Seconds if value >= 7200.0 => format!("{} h", value / 3600.0),
            Unit::Seconds if value > 60.0 => format!("{} min", value / 60.0),
            Unit::Seconds if value >= 1.0 => format!("{} s", (value * 10.0).round() / 10.0),
            Unit::Seconds if value > 0.0 => format!("{:.0} ms", value * 1000.0),
            _ => (value as u64).compact(),
        }
    }
}
