//! Correlation, covariance and regression of each group, from its means and its sums of products around them.
//!
//! DataFusion keeps an accumulator for each group, or for `corr` sums of plain squares, which lose all digits when the
//! values are far from zero.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::Float64Type;

use super::accumulator::Accumulator;
use crate::Result;
use crate::expression::logic::holds;

/// Of the pairs `(y, x)` in which neither is NULL.
#[derive(Clone, Copy, Default)]
pub struct Moments {
    count: f64,
    y: f64,
    x: f64,
    yy: f64,
    xx: f64,
    xy: f64,
}

type Statistic = fn(&Moments) -> Option<f64>;

impl Moments {
    #[inline(always)]
    fn include(&mut self, other: Self) {
        let (count, dy, dx) = (self.count + other.count, other.y - self.y, other.x - self.x);
        let share = other.count / count.max(1.0);
        let weight = self.count * share;
        let around = |own: f64, others: f64, a: f64, b: f64| own + others + a * weight * b;
        *self = Self {
            count,
            y: self.y + dy * share,
            x: self.x + dx * share,
            yy: around(self.yy, other.yy, dy, dy),
            xx: around(self.xx, other.xx, dx, dx),
            xy: around(self.xy, other.xy, dx, dy),
        };
    }

    fn slope(&self) -> Option<f64> {
        (self.count > 1.0 && self.xx != 0.0).then(|| self.xy / self.xx)
    }

    /// As DataFusion's for all rows: NaN on one side alone gives NULL.
    fn correlation(&self) -> Option<f64> {
        match (self.y.is_nan(), self.x.is_nan()) {
            (true, true) => Some(f64::NAN),
            (false, false) => {
                self.slope().filter(|_| self.yy != 0.0).map(|_| self.xy / self.xx.sqrt() / self.yy.sqrt())
            }
            _ => None,
        }
    }
}

pub struct Pairs {
    statistic: Statistic,
    groups: Vec<Moments>,
}

impl Pairs {
    pub fn named(name: &str) -> Option<Self> {
        let statistic: Statistic = match name {
            "corr" => Moments::correlation,
            "covar_pop" => |it| (it.count > 0.0).then(|| it.xy / it.count),
            "covar_samp" => |it| (it.count > 1.0).then(|| it.xy / (it.count - 1.0)),
            "regr_slope" => Moments::slope,
            "regr_intercept" => |it| Some(it.y - it.slope()? * it.x),
            "regr_r2" => |it| it.slope().filter(|_| it.yy != 0.0).map(|slope| slope * it.xy / it.yy),
            _ => return None,
        };
        Some(Self { statistic, groups: Vec::new() })
    }
}

impl Accumulator for Pairs {
    fn add(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        chosen: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        self.groups.resize(count, Moments::default());
        let [ys, xs] = [0, 1].map(|side| values[side].as_primitive::<Float64Type>());
        let known = NullBuffer::union(ys.nulls(), xs.nulls());
        let counted = NullBuffer::union(known.as_ref(), chosen.map(|chosen| holds(chosen).into()).as_ref());
        for (row, (group, (&y, &x))) in groups.iter().zip(ys.values().iter().zip(xs.values())).enumerate() {
            if counted.as_ref().is_none_or(|counted| counted.is_valid(row)) {
                self.groups[*group].include(Moments { count: 1.0, y, x, ..Moments::default() });
            }
        }
        Ok(())
    }

    fn merge(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.groups.resize(count, Moments::default());
        let fields: [_; 6] = std::array::from_fn(|field| states[field].as_primitive::<Float64Type>());
        for (row, group) in groups.iter().enumerate() {
            let [count, y, x, yy, xx, xy] = fields.map(|field| field.value(row));
            self.groups[*group].include(Moments { count, y, x, yy, xx, xy });
        }
        Ok(())
    }

    fn states(self: Box<Self>, _: usize) -> Result<Vec<ArrayRef>> {
        let fields = self.groups.iter().map(|&Moments { count, y, x, yy, xx, xy }| [count, y, x, yy, xx, xy]);
        let field = |nth: usize| Float64Array::from_iter_values(fields.clone().map(|fields| fields[nth]));
        Ok((0..6).map(|nth| Arc::new(field(nth)) as ArrayRef).collect())
    }

    fn results(self: Box<Self>, _: usize) -> Result<ArrayRef> {
        Ok(Arc::new(self.groups.iter().map(self.statistic).collect::<Float64Array>()))
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.groups[..])
    }
}
