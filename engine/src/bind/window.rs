//! Calls with `over`.

use std::rc::Rc;

use datafusion::sql::sqlparser::ast::{self, Expr, WindowFrameBound, WindowFrameUnits};
use thalweg_dsl::{Code, Diagnostic, Span, Type, same_name};

use super::clauses::Clauses;
use super::exact::exactly;
use super::prelude::{Prelude, Reach};
use super::{Binder, Operand, Sql, unify};
use crate::compile::{Checked, all, both};
use crate::expression::Expression;
use crate::expression::arithmetic::Arithmetic;
use crate::operators::window::{Edge, Frame, Function, Window};
use crate::plan::{Plan, Slot};
use crate::typing::arithmetic;

/// Those that are no aggregates too.
pub const NAMES: [&str; 9] =
    ["row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "ntile", "lag", "lead", "nth_value"];
/// Aggregates that need not start anew when their frame loses a row.
const SLIDING: [&str; 7] = ["count", "sum", "avg", "min", "max", "bool_and", "bool_or"];

impl Binder<'_, '_> {
    pub(super) fn window_call(&mut self, sql: &Rc<Sql>, call: &Clauses, over: &ast::WindowType) -> Checked<Expression> {
        let (span, spec) = (call.span, self.spec(sql, over)?);
        let partition = all(spec.partition_by.iter().map(|key| self.bind(sql, key)?.key()));
        let (partition, order) = both(partition, all(spec.order_by.iter().map(|key| self.sort_key(sql, key))))?;
        let window = Window { partition, order };
        let frame = self.frame(sql, spec.window_frame.as_ref(), &window, span)?;
        let wrong = |message: String| Err(Diagnostic::error(Code::BadArgument, span, message).into());
        let name = call.name;
        if !call.order.is_empty() || !call.within_group.is_empty() {
            return wrong(format!("`{name}` takes no order of its own in a window; order the window"));
        }
        if !NAMES.contains(&name) && !matches!(name, "first_value" | "last_value") {
            let (measure, arguments) = self.measure(sql, call)?;
            if measure.distinct && measure.function.name() != "count" {
                return wrong("in a window, only `count` takes `distinct`".to_owned());
            }
            let slides = SLIDING.contains(&name) && !measure.distinct;
            if !slides && frame.first != Edge::Unbounded && frame.last == Edge::Unbounded {
                return wrong(format!("`{name}` cannot run up to `unbounded following`; reverse the window's order"));
            }
            return exactly(measure, &arguments, span, &mut |measure, ty| {
                self.add_window(&window, Function::Measure(measure, frame.clone()), ty, span)
            });
        }
        let picks = matches!(name, "lag" | "lead" | "first_value" | "last_value" | "nth_value");
        if call.distinct || call.filter.is_some() || call.skips_nulls && !picks {
            return wrong(format!("`{name}` takes only arguments"));
        }
        let (function, ty) = match (name, &call.arguments()?[..]) {
            ("row_number", []) => (Function::RowNumber, Type::BigInt),
            ("rank", []) => (Function::Rank, Type::BigInt),
            ("dense_rank", []) => (Function::DenseRank, Type::BigInt),
            ("percent_rank", []) => (Function::PercentRank, Type::Double),
            ("cume_dist", []) => (Function::CumeDist, Type::Double),
            ("ntile", [tiles]) => (Function::Ntile(self.ordinal(sql, tiles)?), Type::BigInt),
            ("first_value" | "last_value", [value]) => self.pick(sql, call, value, 0, frame)?,
            ("nth_value", [value, nth]) => {
                let nth = self.ordinal(sql, nth)? - 1;
                self.pick(sql, call, value, nth, frame)?
            }
            ("lag" | "lead", [value, rest @ ..]) if rest.len() <= 2 => {
                return self.shift(sql, call, &window, value, rest);
            }
            (_, arguments) => return wrong(format!("`{name}` does not take {} arguments", arguments.len())),
        };
        Ok(self.add_window(&window, function, ty, span))
    }

    fn ordinal(&mut self, sql: &Rc<Sql>, number: &Expr) -> Checked<usize> {
        let zero = || Diagnostic::error(Code::BadValue, &sql.span(number), "this counts from 1").into();
        Some(self.count(sql, number)?).filter(|number| *number > 0).ok_or_else(zero)
    }

    fn pick(
        &mut self,
        sql: &Rc<Sql>,
        call: &Clauses,
        value: &Expr,
        nth: usize,
        frame: Frame,
    ) -> Checked<(Function, Type)> {
        let value = self.bind(sql, value)?.value;
        let counts = if call.skips_nulls { value.is_null().not() } else { Expression::boolean(true) };
        let (ty, from_end) = (value.ty.clone(), matches!(call.name, "last_value" | "lag"));
        Ok((Function::Pick { value, counts, nth, from_end, frame }, ty))
    }

    /// `rest` may have the distance and the default.
    fn shift(
        &mut self,
        sql: &Rc<Sql>,
        call: &Clauses,
        window: &Window,
        value: &Expr,
        rest: &[&Expr],
    ) -> Checked<Expression> {
        let distance = rest.first().map_or(Ok(1), |distance| self.count(sql, distance))?;
        let (first, last) = match (distance, call.name) {
            (0, _) => (Edge::Rows(0), Edge::Rows(0)),
            (_, "lag") => (Edge::Unbounded, Edge::Rows(-1)),
            _ => (Edge::Rows(1), Edge::Unbounded),
        };
        let (mut function, ty) = self.pick(sql, call, value, distance.saturating_sub(1), Frame { first, last })?;
        let shifted = self.add_window(window, function.clone(), ty, call.span);
        let Some(default) = rest.get(1) else { return Ok(shifted) };
        let values = unify(&[Operand::typed(shifted, &sql.span(value)), self.bind(sql, default)?])?;
        if let Function::Pick { value, .. } = &mut function {
            *value = Expression::boolean(true);
        }
        let has_row = self.add_window(window, function, Type::Boolean, call.span);
        Ok(Expression::case([(has_row, values[0].clone())], values[1].clone()))
    }

    pub(super) fn attach_window(
        &mut self,
        window: &Window,
        mut function: Function,
        ty: Type,
        span: &Span,
    ) -> Expression {
        let (step, mut window) = (self.compiler.step, window.clone());
        let inputs: Vec<Expression> = window.inputs().chain(function.inputs()).map(|input| input.clone()).collect();
        let slot = Slot::derived(span.text(), ty, &Expression::slots_of(&inputs));
        let (outputs, value) = (vec![slot.clone()], Expression::column(&slot));
        let attach = Box::new(move |rows: &Plan, values: Vec<Expression>| {
            window.inputs().chain(function.inputs()).zip(values).for_each(|(input, value)| *input = value);
            rows.window(step, window, slot, function)
        });
        self.preludes.0.push(Prelude { reach: Reach::Window, span: span.clone(), outputs, inputs, attach });
        value
    }

    /// The window, with what it takes from named ones. Each of those may build on an earlier one.
    fn spec(&self, sql: &Sql, over: &ast::WindowType) -> Checked<ast::WindowSpec> {
        let based_on = |name: &ast::Ident| ast::WindowSpec {
            window_name: Some(name.clone()),
            partition_by: Vec::new(),
            order_by: Vec::new(),
            window_frame: None,
        };
        let mut spec = match over {
            ast::WindowType::WindowSpec(spec) => spec.clone(),
            ast::WindowType::NamedWindow(name) => based_on(name),
        };
        let mut known = self.windows;
        while let Some(name) = spec.window_name.take().map(|name| sql.name(&name)) {
            let wrong =
                |code, message: &str| Diagnostic::error(code, &name.span, format!("{message} `{}`", name.value));
            let mut found = (0..known.len()).filter(|position| same_name(&known[*position].0.value, &name));
            let position = found.next().ok_or_else(|| wrong(Code::BadValue, "there is no window"))?;
            if found.next().is_some() {
                return Err(wrong(Code::AmbiguousName, "two windows are named").into());
            }
            let base = match &known[position].1 {
                ast::NamedWindowExpr::WindowSpec(spec) => spec.clone(),
                ast::NamedWindowExpr::NamedWindow(name) => based_on(name),
            };
            if !spec.partition_by.is_empty()
                || !spec.order_by.is_empty() && !base.order_by.is_empty()
                || spec.window_frame.is_some() && base.window_frame.is_some()
            {
                return Err(wrong(Code::BadValue, "only an order or a frame that it lacks can be added to").into());
            }
            let order_by = [base.order_by, spec.order_by].concat();
            spec = ast::WindowSpec { order_by, window_frame: spec.window_frame.or(base.window_frame), ..base };
            known = &known[..position];
        }
        Ok(spec)
    }

    fn frame(
        &mut self,
        sql: &Rc<Sql>,
        frame: Option<&ast::WindowFrame>,
        window: &Window,
        span: &Span,
    ) -> Checked<Frame> {
        let Some(ast::WindowFrame { units, start_bound, end_bound }) = frame else {
            return Ok(Frame { first: Edge::Unbounded, last: Edge::Peers(0) });
        };
        let end_bound = end_bound.as_ref().unwrap_or(&WindowFrameBound::CurrentRow);
        let lateness = |bound: &WindowFrameBound| match bound {
            WindowFrameBound::Preceding(offset) => u8::from(offset.is_some()),
            WindowFrameBound::CurrentRow => 2,
            WindowFrameBound::Following(offset) => 3 + u8::from(offset.is_none()),
        };
        if lateness(start_bound) > lateness(end_bound).min(3) || lateness(end_bound) == 0 {
            return Err(Diagnostic::error(Code::BadValue, span, "this frame ends before it begins").into());
        }
        let mut edge = |bound: &WindowFrameBound| {
            let by_count = if *units == WindowFrameUnits::Rows { Edge::Rows } else { Edge::Peers };
            let (offset, ahead) = match bound {
                WindowFrameBound::CurrentRow => return Ok(by_count(0)),
                WindowFrameBound::Preceding(Some(offset)) => (offset, false),
                WindowFrameBound::Following(Some(offset)) => (offset, true),
                _ => return Ok(Edge::Unbounded),
            };
            if *units == WindowFrameUnits::Range {
                return self.distance(sql, offset, ahead, window);
            }
            let count = self.count(sql, offset)?.min(u32::MAX as usize).cast_signed();
            Ok(by_count(if ahead { count } else { -count }))
        };
        let (first, last) = both(edge(start_bound), edge(end_bound))?;
        Ok(Frame { first, last })
    }

    /// The edge at this distance from the row's sort key.
    fn distance(&mut self, sql: &Rc<Sql>, offset: &Expr, ahead: bool, window: &Window) -> Checked<Edge> {
        let offset = self.bind(sql, offset)?;
        let wrong = |message| Diagnostic::error(Code::BadValue, &offset.span, message);
        let [key] = &window.order[..] else { return Err(wrong("a `range` with a distance needs one sort key").into()) };
        if offset.value.as_constant().is_none()
            || offset.is_untyped_null()
            || offset.value.spelling().is_some_and(|text| text.contains('-'))
        {
            return Err(wrong("a distance must be a constant, and not negative").into());
        }
        let operator = if ahead == key.options.descending { Arithmetic::Subtract } else { Arithmetic::Add };
        let key = Operand::typed(key.value.clone(), &offset.span);
        let moved = Operand::typed(arithmetic(operator, &key, &offset, &offset.span)?, &offset.span);
        let values = unify(&[key, moved])?;
        Ok(Edge::Value { key: values[0].clone(), value: values[1].clone() })
    }
}
