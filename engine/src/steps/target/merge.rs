//! What a keyed mode or a `scope` needs to know of the target's columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray};
use datafusion::logical_expr::Operator;
use thalweg_connectors::datastore::{ObjectColumn, Spellings};
use thalweg_connectors::value::{Rounding, convert};
use thalweg_dsl::flow::{self as syntax, Missing, Mode};
use thalweg_dsl::{Code, Diagnostic, Name, Span, Spanned, Text, Type};

use super::automap;
use super::columns::{Filled, Layout};
use crate::Filling;
use crate::bind::Binder;
use crate::compile::{Checked, Compiler, Mistakes, all, both};
use crate::expression::Expression;
use crate::plan::{Field, Plan, Slot};
use crate::typing::{Operand, typed_constant};

const OPEN_END: &str = "9999-12-31";

/// How a load's rows meet the old ones. Every number is a position in the target's columns.
#[derive(Debug, Clone)]
pub struct Merge {
    /// One for each of the target's columns, as its old rows have them.
    pub old: Vec<Slot>,
    /// The columns of the flow's rows, ascending.
    pub written: Vec<usize>,
    /// Empty for `replace`.
    pub key: Vec<usize>,
    /// The columns in which a known key's row takes the flow's values.
    pub updated: Vec<usize>,
    /// The columns that hold numbers as text.
    pub numbers: Vec<usize>,
    /// For each part of the key.
    pub spellings: Vec<Option<Spellings>>,
    /// In terms of `old`. Rows outside it are not seen.
    pub scope: Option<Expression>,
    /// Whether a row that the input lacks is deleted, or its version closed.
    pub ends_missing: bool,
    pub surrogate: Option<usize>,
    pub versions: Option<Versions>,
    /// For a stream of changes: a hidden boolean that is true in the rows that delete their key.
    pub deletes: Option<Slot>,
    /// In terms of `old`, and never failing: the only rows that such a delete may end.
    pub deletable: Option<Expression>,
}

/// The times are arrays of one value.
#[derive(Debug, Clone)]
pub struct Versions {
    pub from: usize,
    pub to: usize,
    /// With its value in a closed version, and then in an open one.
    pub current: Option<(usize, ArrayRef)>,
    /// Among [`Merge::updated`].
    pub compare: Vec<usize>,
    pub open_end: ArrayRef,
    /// When the version of a key that the input lacks ends.
    pub missing_at: ArrayRef,
}

/// The columns that the mode gives a part to.
pub struct Roles {
    pub key: Vec<usize>,
    pub surrogate: Option<usize>,
    /// `valid_from` and `valid_to`.
    validity: Option<(usize, usize)>,
    current: Option<usize>,
}

impl Roles {
    pub fn find(target: &syntax::Target, layout: &Layout) -> Checked<Self> {
        let mut taken = Vec::new();
        let mut find = |name: &Name, fits: &dyn Fn(&Type) -> bool, wanted: &str| {
            let position = layout.position(name)?;
            let error = |message: String| Mistakes::from(Diagnostic::error(Code::BadTarget, &name.span, message));
            let ty = &layout.columns[position].ty;
            if taken.contains(&position) {
                return Err(error(format!("`{}` already has another part in this load", name.value)));
            }
            taken.push(position);
            if fits(ty) { Ok(position) } else { Err(error(format!("`{}` is {ty}, but {wanted}", name.value))) }
        };
        let is_whole = |ty: &Type| ty.digits().is_some_and(|(_, scale)| scale == 0);
        let surrogate = target.surrogate_key.as_ref().map(|name| find(name, &is_whole, "must hold whole numbers"));
        let (mut validity, mut current) = (None, None);
        if let Some(history) = &target.history {
            let is_time = |ty: &Type| ty.is_moment() || ty.is_text();
            let from = find(&history.valid_from, &is_time, "must be a date or a timestamp")?;
            let same = |ty: &Type| *ty == layout.columns[from].ty;
            validity = Some((from, find(&history.valid_to, &same, "must be of the same type as `valid_from`")?));
            let is_flag = |ty: &Type| *ty == Type::Boolean || is_whole(ty) || ty.is_text();
            current = history.current.as_ref().map(|name| find(name, &is_flag, "must be a boolean")).transpose()?;
        }
        let key = all(target.key.iter().map(|name| find(name, &|ty| !ty.is_nested(), "a key must be a plain value")));
        let (surrogate, key) = both(surrogate.transpose(), key)?;
        let mut roles = Self { key: Vec::new(), surrogate, validity, current };
        if target.mode().is_keyed() {
            roles.key = if key.is_empty() { roles.primary_key(target, layout)? } else { key };
        }
        Ok(roles)
    }

    fn primary_key(&self, target: &syntax::Target, layout: &Layout) -> Checked<Vec<usize>> {
        let position = |name: &String| layout.columns.iter().position(|column| column.name == *name);
        let key: Vec<usize> =
            layout.primary_key.iter().filter_map(position).filter(|at| !self.is_managed(*at)).collect();
        if key.is_empty() {
            let message =
                format!("`mode: {}` needs a key, and the target has no primary key to serve as one", target.mode());
            return Err(Diagnostic::error(Code::MissingKey, &target.name.span, message)
                .help("add `key: [COLUMN]`")
                .into());
        }
        Ok(key)
    }

    /// Whether the mode fills this column.
    pub fn is_managed(&self, column: usize) -> bool {
        [self.surrogate, self.current, self.validity.map(|(_, to)| to)].contains(&Some(column))
            || self.starts_version(column)
    }

    pub fn starts_version(&self, column: usize) -> bool {
        self.validity.is_some_and(|(from, _)| from == column)
    }

    /// For a column that the mode fills alike in all new rows: that value, unless the datastore gives one.
    pub fn managed_value(&self, at: usize, column: &Spanned<ObjectColumn>) -> Checked<Option<Option<Expression>>> {
        // A row number would hand a new row the surrogate key of one that this load deletes.
        let has_sequence = column.fills_itself() && column.default.as_deref() != Some(ObjectColumn::ROW_NUMBER);
        let written = match Some(at) {
            at if at == self.surrogate && has_sequence => return Ok(Some(None)),
            // Stands in until the row is known to be new.
            at if at == self.surrogate => "0",
            at if at == self.current => flag_words(&column.ty)[1],
            at if at == self.validity.map(|(_, to)| to) => OPEN_END,
            _ => return Ok(None),
        };
        Ok(Some(Some(constant(written, column)?)))
    }

    /// When a new version starts: `at`, or else now.
    pub fn start(&self, compiler: &Compiler, column: &Spanned<ObjectColumn>, at: Option<Operand>) -> Checked<Operand> {
        match at {
            // Text sorts as time does only in the plain spelling of a moment.
            Some(at) if column.ty.is_text() => Ok(Operand { value: at.moment()?, untyped: false, ..at }),
            Some(at) => Ok(at),
            None => {
                Ok(Operand { value: now(compiler, column)?, span: Text::detached("at", "now").span, untyped: false })
            }
        }
    }

    /// The rows that the mode can take, and what it does with them.
    pub fn merge(
        &self,
        compiler: &mut Compiler,
        target: &syntax::Target,
        layout: &Layout,
        filled: &Filled,
    ) -> Checked<(Plan, Option<Merge>)> {
        let (mut plan, step) = (filled.plan.clone(), compiler.step);
        if self.key.is_empty() && target.scope.is_none() {
            return Ok((plan, None));
        }
        let old: Vec<Slot> =
            layout.columns.iter().map(|column| Slot::derived(&column.name, column.ty.clone(), [])).collect();
        let from_flow = |column: &usize| {
            matches!(filled.mapping[*column].filling, Filling::Map | Filling::Name | Filling::LooseName)
        };
        let new = |column: usize| {
            filled.written.iter().find(|(at, _)| *at == column).map(|(_, slot)| Expression::column(slot))
        };
        let updated: Vec<usize> =
            (0..old.len()).filter(from_flow).filter(|at| !self.key.contains(at) && !self.is_managed(*at)).collect();

        let scope = target.scope.as_ref().map(|scope| bind_scope(compiler, scope, &old, from_flow)).transpose()?;
        if let Some((scope, written)) = scope.as_ref().zip(target.scope.as_ref()) {
            let on_new = scope.replace(&|part| new(old.iter().position(|slot| Some(slot) == part.as_column())?));
            let reason = format!("the row is outside the target's scope, `{}`", written.value.trim());
            plan = plan.filter(step, &automap::demanded(on_new, reason));
        }

        let mut versions = None;
        if let Some(((from, to), history)) = self.validity.zip(target.history.as_ref()) {
            let compared = |name: &Name| {
                let message = format!("`{}` is not among the values that the flow fills beside the key", name.value);
                let other = || Diagnostic::error(Code::BadTarget, &name.span, message).help("leave it out").into();
                Some(layout.position(name)?).filter(|column| updated.contains(column)).ok_or_else(other)
            };
            let compare =
                if history.compare.is_empty() { updated.clone() } else { all(history.compare.iter().map(compared))? };
            let open_end = constant(OPEN_END, &layout.columns[to])?;
            if let Some(at) = new(from) {
                let reason = format!("`at` must lie before the open end, {OPEN_END}");
                plan = plan.filter(step, &automap::demanded(at.compare(Operator::Lt, &open_end), reason));
            }
            let missing_at = filled.constant_at.clone().map_or_else(|| now(compiler, &layout.columns[from]), Ok)?;
            let current = self.current.map(|at| (at, flags(&layout.columns[at].ty)));
            versions = Some(Versions {
                from,
                to,
                current,
                compare,
                open_end: array(open_end)?,
                missing_at: array(missing_at)?,
            });
        }

        let closes = target.history.as_ref().is_some_and(|history| history.missing == Missing::Close);
        let merge = Merge {
            old,
            written: filled.written.iter().map(|(column, _)| *column).collect(),
            key: self.key.clone(),
            updated,
            numbers: (0..layout.columns.len()).filter(|at| layout.columns[*at].is_number_as_text()).collect(),
            spellings: self.key.iter().map(|at| Spellings::of(&layout.columns[*at])).collect(),
            scope,
            ends_missing: closes || matches!(target.mode(), Mode::Mirror | Mode::Replace),
            surrogate: self.surrogate.filter(|column| new(*column).is_some()),
            versions,
            deletes: None,
            deletable: None,
        };
        Ok((plan, Some(merge)))
    }
}

fn bind_scope(
    compiler: &mut Compiler,
    scope: &Text,
    old: &[Slot],
    from_flow: impl Fn(&usize) -> bool,
) -> Checked<Expression> {
    let fields: Vec<Field> = old.iter().cloned().map(Field::new).collect();
    let condition = Binder::new(compiler, &fields).row_wise(scope)?.condition()?;
    let (read, span): (_, &Span) = (condition.slots(), &scope.span);
    let error = |message, help| Err(Diagnostic::error(Code::BadTarget, span, message).help(help).into());
    // A check takes a variable without a value for NULL, which may leave nothing of the condition.
    if read.is_empty() && !condition.is_null_constant() {
        return error("the scope names no column".to_owned(), "write a condition such as `period = $PERIOD`");
    }
    match old.iter().enumerate().find(|(at, slot)| read.contains(slot) && (!from_flow(at) || slot.ty().is_nested())) {
        Some((_, slot)) => error(
            format!("the scope reads `{}`, which is not a plain value that the flow fills", slot.name()),
            "fill it in `map`, so that each loaded row lies in the scope",
        ),
        None => Ok(condition),
    }
}

/// For a closed version, and for an open one.
fn flag_words(ty: &Type) -> [&'static str; 2] {
    match ty {
        Type::Boolean => ["false", "true"],
        _ if ty.is_text() => ["N", "Y"],
        _ => ["0", "1"],
    }
}

fn flags(ty: &Type) -> ArrayRef {
    convert(&(Arc::new(StringViewArray::from_iter_values(flag_words(ty))) as ArrayRef), ty, Rounding::Refuse).values
}

fn now(compiler: &Compiler, column: &Spanned<ObjectColumn>) -> Checked<Expression> {
    let is_day = matches!(column.ty.plain(), Type::Date | Type::Varchar(..26));
    constant(&compiler.now.format(if is_day { "%F" } else { "%F %T%.6f" }).to_string(), column)
}

/// A moment is taken as UTC.
fn constant(written: &str, column: &Spanned<ObjectColumn>) -> Checked<Expression> {
    let zoned = if written.contains(' ') { format!("{written}Z") } else { format!("{written} 00:00:00Z") };
    typed_constant(if column.ty == Type::TimestampTz { &zoned } else { written }, &column.ty, &column.span)
}

fn array(constant: Expression) -> Checked<ArrayRef> {
    constant.as_constant().cloned().ok_or_else(Mistakes::reported)
}
