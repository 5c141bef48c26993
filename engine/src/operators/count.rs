//! Counts the rows that enter or leave a step, and its time. No filter moves past it, so each step sees just its own rows.

use std::sync::Arc;
use std::task::{Poll, ready};

use arrow::array::RecordBatch;
use futures::{StreamExt, stream};

use crate::Result;
use crate::expression::Expression;
use crate::plan::lanes::{self, Exec};
use crate::plan::{Demand, Operator, Plan, Slots, Spread};
use crate::run::{Run, StepId};

#[derive(Debug, Clone, Copy)]
pub enum Count {
    Entering(StepId),
    Leaving(StepId),
}

impl Plan {
    pub fn count(&self, count: Count) -> Plan {
        self.then(count, [])
    }
}

impl Operator for Count {
    fn reads(&self, wanted: &Slots) -> Slots {
        wanted.clone()
    }

    fn minds_order(&self, reader_does: bool) -> bool {
        reader_does
    }

    fn hints(&self, reader: &[Expression]) -> Vec<Expression> {
        reader.to_vec()
    }

    fn spread(&self) -> Spread {
        Spread::Rows
    }

    fn build(&self, inputs: Vec<Exec>, _: &Demand, run: &Arc<Run>) -> Result<Exec> {
        let (count, run, schema, lanes) = (*self, run.clone(), inputs[0].schema(), lanes::count(&inputs[0]));
        Ok(lanes::operator("Count", inputs, schema, lanes, move |lane| {
            let (mut batches, run) = (lane.input(0)?, run.clone());
            Ok(stream::poll_fn(move |waker| count.poll(&run, || batches.poll_next_unpin(waker))).boxed())
        }))
    }
}

type Next = Poll<Option<Result<RecordBatch>>>;

impl Count {
    /// A thread works for a step from when it is asked for rows, and again from when it is given some.
    fn poll(self, run: &Run, next: impl FnOnce() -> Next) -> Next {
        let (next, counter) = match self {
            Count::Entering(step) => {
                let next = ready!(next());
                run.tally(step).clock.take_over();
                (next, &run.tally(step).rows_in)
            }
            Count::Leaving(step) => {
                run.tally(step).clock.take_over();
                (ready!(next()), &run.tally(step).rows_out)
            }
        };
        counter.add(next.iter().flatten().map(RecordBatch::num_rows).sum::<usize>());
        Poll::Ready(next)
    }
}
