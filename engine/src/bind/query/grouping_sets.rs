//! `group by`, with `all`, `rollup`, `cube` and `grouping sets`.

use datafusion::sql::sqlparser::ast::{self, Expr, GroupByExpr};
use thalweg_dsl::{Code, Diagnostic};

use super::Reader;
use crate::bind::Term;
use crate::bind::select::GroupBy;
use crate::compile::Checked;

/// The rows are grouped once for each set. This allows a cube of eight keys.
const MAX_SETS: usize = 256;

impl Reader<'_, '_> {
    pub(super) fn group_by(&self, select: &ast::Select) -> Checked<(Vec<Term>, GroupBy)> {
        let (GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers)) = &select.group_by;
        self.refuse(select, [(!modifiers.is_empty(), "with")])?;
        let GroupByExpr::Expressions(entries, _) = &select.group_by else { return Ok((Vec::new(), GroupBy::All)) };
        let (mut keys, mut sets) = (Vec::new(), vec![Vec::new()]);
        for entry in entries {
            let mut list = |listed: &[Expr]| -> Vec<usize> {
                keys.extend(listed.iter().map(|key| self.term(key)));
                (keys.len() - listed.len()..keys.len()).collect()
            };
            let mut lists = |lists: &[Vec<Expr>]| lists.iter().map(|listed| list(listed)).collect::<Vec<_>>();
            let choices = match entry {
                Expr::GroupingSets(listed) => lists(listed),
                Expr::Rollup(levels) => {
                    let levels = lists(levels);
                    (0..=levels.len().min(MAX_SETS)).rev().map(|depth| levels[..depth].concat()).collect()
                }
                Expr::Cube(sides) => {
                    let sides = lists(sides).into_iter().take(MAX_SETS.ilog2() as usize + 1);
                    sides.fold(vec![Vec::new()], |sets, side| product(&sets, &[side, Vec::new()]))
                }
                Expr::Tuple(listed) => vec![list(listed)],
                key => vec![list(std::slice::from_ref(key))],
            };
            if sets.len() * choices.len() > MAX_SETS {
                let message = format!("this makes more than {MAX_SETS} grouping sets");
                return Err(Diagnostic::error(Code::PastLimit, &self.sql.span(entry), message).into());
            }
            sets = product(&sets, &choices);
        }
        let plain = sets.len() == 1 && (entries.is_empty() || !keys.is_empty());
        Ok((keys, if plain { GroupBy::Listed } else { GroupBy::Sets(sets) }))
    }
}

fn product(sets: &[Vec<usize>], choices: &[Vec<usize>]) -> Vec<Vec<usize>> {
    sets.iter().flat_map(|set| choices.iter().map(move |choice| [&set[..], choice].concat())).collect()
}
