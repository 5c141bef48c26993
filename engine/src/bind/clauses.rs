//! The parts of a call to an aggregate or a window function.

use datafusion::sql::sqlparser::ast::{self, Expr, FunctionArg, FunctionArgExpr, FunctionArgumentClause};
use thalweg_dsl::{Code, Diagnostic, Span};

use super::unsupported;
use crate::compile::Checked;

/// A call, with all that may stand in and after its brackets but `over`.
pub struct Clauses<'e> {
    /// In lower case.
    pub name: &'e str,
    pub span: &'e Span,
    pub list: &'e [FunctionArg],
    pub distinct: bool,
    pub skips_nulls: bool,
    pub order: &'e [ast::OrderByExpr],
    pub within_group: &'e [ast::OrderByExpr],
    pub filter: Option<&'e Expr>,
}

impl<'e> Clauses<'e> {
    pub fn of(name: &'e str, call: &'e ast::Function, span: &'e Span) -> Checked<Self> {
        let (ast::FunctionArguments::List(list), ast::FunctionArguments::None) = (&call.args, &call.parameters) else {
            return Err(unsupported(span));
        };
        let (mut order, mut nulls) = (&[][..], call.null_treatment);
        for clause in &list.clauses {
            match clause {
                FunctionArgumentClause::OrderBy(keys) => order = keys,
                FunctionArgumentClause::IgnoreOrRespectNulls(treatment) => nulls = Some(*treatment),
                _ => return Err(unsupported(span)),
            }
        }
        Ok(Self {
            name,
            span,
            list: &list.args,
            distinct: list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct),
            skips_nulls: nulls == Some(ast::NullTreatment::IgnoreNulls),
            order,
            within_group: &call.within_group,
            filter: call.filter.as_deref(),
        })
    }

    pub fn arguments(&self) -> Checked<Vec<&'e Expr>> {
        let plain = |argument: &'e FunctionArg| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Ok(value),
            _ => Err(unsupported(self.span)),
        };
        self.list.iter().map(plain).collect()
    }

    pub fn has_only_arguments(&self) -> bool {
        !self.distinct && !self.skips_nulls && self.filter.is_none() && self.order.len() + self.within_group.len() == 0
    }

    pub fn error(&self, message: &str) -> Diagnostic {
        Diagnostic::error(Code::BadArgument, self.span, format!("`{}` {message}", self.name))
    }
}
