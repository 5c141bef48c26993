//! From the parts of a parsed text back to their places in the flow file.

use std::ops::Range;

use datafusion::sql::sqlparser::ast::{self, Expr, Spanned};
use datafusion::sql::sqlparser::tokenizer::{self, Location, Token, TokenWithSpan};
use thalweg_dsl::{Name, Span, Text};

pub struct Sql {
    pub whole: Span,
    /// Without blanks and comments.
    pub(super) tokens: Vec<TokenWithSpan>,
    /// For each token, the innermost bracket that is open before it.
    opened: Vec<Option<usize>>,
    /// For each opening bracket, the position after its closing one. For any other token, that after itself.
    ends: Vec<usize>,
    /// For each line, the offset of each of its characters and of its end.
    offsets: Vec<Vec<usize>>,
    locate: Box<dyn Fn(Range<usize>) -> Span>,
}

impl Sql {
    pub(super) fn new(text: &Text, tokens: Vec<TokenWithSpan>) -> Self {
        let mut start = 0;
        let offsets = text.value.split('\n').map(|line| {
            let own = line.char_indices().map(|(offset, _)| offset).chain([line.len()]);
            let offsets = own.map(|offset| start + offset).collect();
            start += line.len() + 1;
            offsets
        });
        let (mut open, mut opened, mut ends) = (Vec::new(), Vec::new(), Vec::from_iter(1..=tokens.len()));
        for (position, token) in tokens.iter().enumerate() {
            opened.push(open.last().copied());
            match token.token {
                Token::LParen | Token::LBracket => open.push(position),
                Token::RParen | Token::RBracket => open.pop().into_iter().for_each(|start| ends[start] = position + 1),
                _ => {}
            }
        }
        let locate = Box::new(text.locator());
        Self { whole: text.span.clone(), tokens, opened, ends, offsets: offsets.collect(), locate }
    }

    /// The place of a name or another single token.
    pub fn at(&self, span: tokenizer::Span) -> Span {
        let offset = |at: Location| {
            let line = self.offsets.get((at.line as usize).checked_sub(1)?)?;
            line.get((at.column as usize).checked_sub(1)?).or(line.last()).copied()
        };
        let bytes = offset(span.start).zip(offset(span.end));
        bytes.map_or_else(|| self.whole.clone(), |(start, end)| (self.locate)(start..end))
    }

    pub fn name(&self, name: &ast::Ident) -> Name {
        Name { value: name.value.clone(), span: self.at(name.span) }
    }

    pub fn first_word(&self, span: tokenizer::Span) -> Span {
        let first = self.tokens_in(span).start;
        self.place(first..first + 1)
    }

    /// Where these words next stand from `start` on, outside any further brackets.
    pub fn words_from(&self, start: Location, words: &str) -> Span {
        let (first, words) =
            (self.tokens.partition_point(|token| token.span.start < start), Vec::from_iter(words.split(' ')));
        let is_at = |position: &usize| {
            let same = |(word, token): (&&str, &TokenWithSpan)| token.token.to_string().eq_ignore_ascii_case(word);
            self.tokens.get(*position..).is_some_and(|tokens| words.iter().zip(tokens).all(same))
        };
        let found = self.onward(first).find(is_at);
        self.place(found.map_or(first..first + 1, |position| position..position + words.len()))
    }

    pub fn span(&self, expression: &Expr) -> Span {
        self.place(self.extent(expression))
    }

    fn place(&self, tokens: Range<usize>) -> Span {
        match self.tokens.get(tokens.start..tokens.end.min(self.tokens.len())) {
            Some(tokens @ [first, ..]) => self.at(first.span.union(&tokens[tokens.len() - 1].span)),
            _ => self.whole.clone(),
        }
    }

    fn tokens_in(&self, span: tokenizer::Span) -> Range<usize> {
        let start = self.tokens.partition_point(|token| token.span.start < span.start);
        start..self.tokens.partition_point(|token| token.span.end <= span.end)
    }

    /// The tokens from this one on, without what is in brackets.
    fn onward(&self, start: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(start), |position| self.ends.get(*position).copied())
            .take_while(|position| *position < self.tokens.len())
    }

    /// The position after the next pair of brackets.
    fn past_brackets(&self, start: usize) -> usize {
        self.onward(start).find(|position| self.ends[*position] > position + 1).map_or(start, |open| self.ends[open])
    }

    /// The brackets around a token, and some words before them.
    fn around(&self, inside: usize, words: usize) -> Range<usize> {
        let open = self.opened.get(inside).copied().flatten();
        open.map_or(inside..inside + 1, |open| open.saturating_sub(words)..self.ends[open])
    }

    /// An expression's tokens. The parser's own spans leave out keywords, signs and brackets.
    fn extent(&self, expression: &Expr) -> Range<usize> {
        let grown = |inner: &Expr, before: usize, after: usize| {
            let inner = self.extent(inner);
            inner.start.saturating_sub(before)..inner.end + after
        };
        let query = |query: &ast::Query, words| {
            let mut start = self.tokens_in(query.span()).start;
            let mut first = &*query.body;
            while let (None, ast::SetExpr::SetOperation { left, .. }) = (&query.with, first) {
                first = left;
            }
            start -= usize::from(start > 0 && query.with.is_none() && matches!(first, ast::SetExpr::Query(_)));
            self.around(start, words)
        };
        match expression {
            Expr::BinaryOp { left, right, .. }
            | Expr::IsDistinctFrom(left, right)
            | Expr::IsNotDistinctFrom(left, right)
            | Expr::Between { expr: left, high: right, .. }
            | Expr::AtTimeZone { timestamp: left, time_zone: right } => self.extent(left).start..self.extent(right).end,
            Expr::Like { expr, pattern, escape_char, .. }
            | Expr::ILike { expr, pattern, escape_char, .. }
            | Expr::SimilarTo { expr, pattern, escape_char, .. } => {
                self.extent(expr).start..self.extent(pattern).end + 2 * escape_char.iter().len()
            }
            Expr::Nested(inner) => grown(inner, 1, 1),
            Expr::UnaryOp { expr, .. } => grown(expr, 1, 0),
            Expr::IsNull(inner) | Expr::IsTrue(inner) | Expr::IsFalse(inner) | Expr::IsUnknown(inner) => {
                grown(inner, 0, 2)
            }
            Expr::IsNotNull(inner) | Expr::IsNotTrue(inner) | Expr::IsNotFalse(inner) | Expr::IsNotUnknown(inner) => {
                grown(inner, 0, 3)
            }
            Expr::Interval(interval) => grown(&interval.value, 1, interval.leading_field.iter().len()),
            Expr::InList { expr, .. }
            | Expr::InSubquery { expr, .. }
            | Expr::AnyOp { left: expr, .. }
            | Expr::AllOp { left: expr, .. } => {
                let value = self.extent(expr);
                value.start..self.past_brackets(value.end)
            }
            Expr::Cast { kind: ast::CastKind::DoubleColon, expr, data_type, .. } => {
                let (value, written) = (self.extent(expr), data_type.to_string());
                let last_word = value.end + written.split('(').next().unwrap_or_default().split(' ').count();
                value.start..if written.contains('(') { self.past_brackets(last_word) } else { last_word + 1 }
            }
            Expr::Cast { expr, .. }
            | Expr::Convert { expr, .. }
            | Expr::Extract { expr, .. }
            | Expr::Ceil { expr, .. }
            | Expr::Floor { expr, .. }
            | Expr::Position { expr, .. }
            | Expr::Substring { expr, .. }
            | Expr::Trim { expr, .. }
            | Expr::Overlay { expr, .. } => self.around(self.extent(expr).start, 1),
            Expr::Tuple(values) if !values.is_empty() => self.around(self.extent(&values[0]).start, 0),
            Expr::Array(array) if !array.elem.is_empty() => {
                self.around(self.extent(&array.elem[0]).start, array.named.into())
            }
            Expr::Rollup(lists) | Expr::Cube(lists) if lists.first().is_some_and(|list| list.len() == 1) => {
                self.around(self.extent(&lists[0][0]).start, 1)
            }
            Expr::Subquery(inner) => query(inner, 0),
            Expr::Exists { subquery, negated } => query(subquery, 1 + usize::from(*negated)),
            Expr::Case { case_token, end_token, .. } => self.tokens_in(case_token.0.span.union(&end_token.0.span)),
            Expr::TypedString(typed) => {
                let value = self.tokens_in(typed.value.span);
                value.start.saturating_sub(1)..value.end
            }
            Expr::Function(call) => {
                let Range { start, end } = self.tokens_in(call.name.span());
                let has_list = call.args != ast::FunctionArguments::None;
                let brackets = [has_list, !call.within_group.is_empty(), call.filter.is_some()];
                let end = brackets.into_iter().filter(|has| *has).fold(end, |end, _| self.past_brackets(end));
                start..match &call.over {
                    Some(ast::WindowType::NamedWindow(name)) => self.tokens_in(name.span).end,
                    Some(ast::WindowType::WindowSpec(_)) => self.past_brackets(end),
                    None => end + 2 * call.null_treatment.iter().len(),
                }
            }
            _ => self.tokens_in(expression.span()),
        }
    }
}
