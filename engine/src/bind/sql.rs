//! SQL text: parsed, and mapped back to its place in the flow file.

use std::any::TypeId;
use std::rc::Rc;

use datafusion::sql::sqlparser::ast::{self, Spanned};
use datafusion::sql::sqlparser::dialect::{Dialect, PostgreSqlDialect, Precedence};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{self, Location, Token, TokenWithSpan, Tokenizer};
use thalweg_dsl::{Code, Diagnostic, Span, Text};

use crate::compile::Checked;

/// Words and operators in one text. Constants and commas are free, so that an `in` list can be long.
const MAX_WORDS: usize = 10_000;

pub struct Sql {
    pub text: Text,
    /// Without blanks and comments.
    tokens: Vec<TokenWithSpan>,
    /// For each line, the offset of each of its characters and of its end.
    offsets: Vec<Vec<usize>>,
}

/// An expression, with the text that it stands in.
#[derive(Clone)]
pub struct Term {
    pub sql: Rc<Sql>,
    pub ast: ast::Expr,
}

impl Term {
    pub fn parse(text: &Text) -> Checked<Self> {
        let (sql, ast) = Sql::parse(text, |parser| parser.parse_expr())?;
        Ok(Self { sql, ast })
    }

    pub fn span(&self) -> Span {
        self.sql.span(&self.ast)
    }
}

impl Sql {
    /// `rule` must take the whole text.
    pub fn parse<T>(text: &Text, rule: impl FnOnce(&mut Parser) -> Result<T, ParserError>) -> Checked<(Rc<Self>, T)> {
        let mut start = 0;
        let offsets = text.value.split('\n').map(|line| {
            let offsets = line
                .char_indices()
                .map(|(offset, _)| offset)
                .chain([line.len()])
                .map(|offset| start + offset)
                .collect();
            start += line.len() + 1;
            offsets
        });
        let mut sql = Self { text: text.clone(), tokens: Vec::new(), offsets: offsets.collect() };
        let tokens = Tokenizer::new(&Language, &text.value).tokenize_with_location();
        sql.tokens = tokens.map_err(|error| sql.syntax_error(&error.message, error.location))?;
        sql.tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
        let is_free = |token: &&TokenWithSpan| {
            matches!(token.token, Token::Comma | Token::Number(..) | Token::SingleQuotedString(_))
        };
        if sql.tokens.len() - sql.tokens.iter().filter(is_free).count() > MAX_WORDS {
            let message = format!("this has more than {MAX_WORDS} names and operators");
            return Err(Diagnostic::error(Code::PastLimit, &text.span, message)
                .help("spread it over several steps")
                .into());
        }

        let mut parser = Parser::new(&Language).with_tokens_with_locations(as_plain_calls(&sql.tokens));
        let parsed = rule(&mut parser).and_then(|parsed| match parser.peek_token() {
            TokenWithSpan { token: Token::EOF, .. } => Ok(parsed),
            surplus => parser.expected("the end of the expression", surplus),
        });
        match parsed {
            Ok(parsed) => Ok((Rc::new(sql), parsed)),
            Err(ParserError::RecursionLimitExceeded) => Err(too_deep(&text.span).into()),
            Err(ParserError::ParserError(message) | ParserError::TokenizerError(message)) => {
                // The parser gives its position only as words.
                let (message, position) = message.rsplit_once(" at Line: ").unwrap_or((&message, ""));
                let position = position
                    .split_once(", Column: ")
                    .and_then(|(line, column)| line.parse().ok().zip(column.parse().ok()));
                let end = sql.tokens.last().map_or(Location::new(1, 1), |token| token.span.start);
                Err(sql
                    .syntax_error(message, position.map_or(end, |(line, column)| Location::new(line, column)))
                    .into())
            }
        }
    }

    fn syntax_error(&self, message: &str, at: Location) -> Diagnostic {
        let token = self.tokens.iter().find(|token| token.span.start == at);
        let span = self.between(at, token.map_or(Location::new(at.line, at.column + 1), |token| token.span.end));
        let message = message
            .replacen("Expected: ", "expected ", 1)
            .replacen("found: EOF", "but it ends here", 1)
            .replacen("found: ", "found ", 1);
        let error = Diagnostic::error(Code::BadExpression, &span, message);
        match token.map(|token| &token.token) {
            Some(Token::Word(word)) if word.keyword == Keyword::AS => {
                error.help("a column is named in YAML: `name: expression`")
            }
            _ => error.help(
                "this is SQL: text stands in 'single quotes', and a name with blanks or signs in \"double quotes\"",
            ),
        }
    }

    fn between(&self, start: Location, end: Location) -> Span {
        let offset = |at: Location| {
            let line = self.offsets.get((at.line as usize).checked_sub(1)?)?;
            line.get((at.column as usize).checked_sub(1)?).or(line.last()).copied()
        };
        offset(start)
            .zip(offset(end))
            .map_or_else(|| self.text.span.clone(), |(start, end)| self.text.span_of(start..end))
    }

    /// The place of a name or another single token.
    pub fn at(&self, span: tokenizer::Span) -> Span {
        self.between(span.start, span.end)
    }

    /// The place of an expression. The parser leaves out leading signs and keywords, and brackets.
    pub fn span(&self, expression: &ast::Expr) -> Span {
        let inner = expression.span();
        let mut first = self.tokens.partition_point(|token| token.span.start < inner.start);
        let mut last = self.tokens.partition_point(|token| token.span.end <= inner.end);
        if first >= last {
            return self.text.span.clone();
        }
        let mut leftmost = expression;
        loop {
            let (before, inside) = match leftmost {
                ast::Expr::BinaryOp { left, .. } => (0, left),
                ast::Expr::Nested(expr) | ast::Expr::UnaryOp { expr, .. } => (1, expr),
                ast::Expr::Cast { kind, expr, .. } if *kind != ast::CastKind::DoubleColon => (2, expr),
                ast::Expr::TypedString(_) | ast::Expr::Interval(_) => break first = first.saturating_sub(1),
                _ => break,
            };
            (first, leftmost) = (first.saturating_sub(before), inside);
        }
        let depth =
            |token: &TokenWithSpan| i32::from(token.token == Token::LParen) - i32::from(token.token == Token::RParen);
        let mut open: i32 = self.tokens[first..last].iter().map(depth).sum();
        while open > 0 && last < self.tokens.len() {
            open += depth(&self.tokens[last]);
            last += 1;
        }
        self.between(self.tokens[first].span.start, self.tokens[last - 1].span.end)
    }
}

pub fn too_deep(span: &Span) -> Diagnostic {
    Diagnostic::error(Code::PastLimit, span, "this expression is nested too deeply")
        .help("spread it over several steps")
}

/// Takes the grammar of its own from a function that is called with commas, as Data Services' `cast(x, 'int')` is.
fn as_plain_calls(tokens: &[TokenWithSpan]) -> Vec<TokenWithSpan> {
    let mut tokens = tokens.to_vec();
    let mut open: Vec<Option<usize>> = Vec::new();
    for index in 0..tokens.len() {
        match (&tokens[index].token, open.last()) {
            (Token::LParen | Token::LBracket, _) => open.push(index.checked_sub(1)),
            (Token::RParen | Token::RBracket, _) => drop(open.pop()),
            (Token::Comma, Some(&Some(callee))) => {
                if let Token::Word(word) = &mut tokens[callee].token
                    && matches!(
                        word.keyword,
                        Keyword::CAST | Keyword::SUBSTR | Keyword::SUBSTRING | Keyword::TRIM | Keyword::OVERLAY
                    )
                {
                    word.keyword = Keyword::NoKeyword;
                }
            }
            _ => {}
        }
    }
    tokens
}

/// PostgreSQL's syntax and precedence.
#[derive(Debug)]
struct Language;

impl Dialect for Language {
    fn dialect(&self) -> TypeId {
        TypeId::of::<PostgreSqlDialect>()
    }

    fn is_identifier_start(&self, c: char) -> bool {
        c.is_alphabetic() || c == '_'
    }

    fn is_identifier_part(&self, c: char) -> bool {
        c.is_alphanumeric() || c == '_'
    }

    fn is_delimited_identifier_start(&self, c: char) -> bool {
        c == '"'
    }

    fn is_reserved_for_identifier(&self, keyword: Keyword) -> bool {
        PostgreSqlDialect {}.is_reserved_for_identifier(keyword)
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        PostgreSqlDialect {}.get_next_precedence(parser)
    }

    fn prec_value(&self, precedence: Precedence) -> u8 {
        PostgreSqlDialect {}.prec_value(precedence)
    }

    /// The library would read `a is distinct from b and c` as `a is distinct from (b and c)`.
    fn parse_infix(
        &self,
        parser: &mut Parser,
        left: &ast::Expr,
        precedence: u8,
    ) -> Option<Result<ast::Expr, ParserError>> {
        use Keyword::{DISTINCT, FROM, IS, NOT};
        let negated = parser.parse_keywords(&[IS, NOT, DISTINCT, FROM]);
        let make = if negated { ast::Expr::IsNotDistinctFrom } else { ast::Expr::IsDistinctFrom };
        (negated || parser.parse_keywords(&[IS, DISTINCT, FROM]))
            .then(|| Ok(make(Box::new(left.clone()), Box::new(parser.parse_subexpr(precedence)?))))
    }

    fn supports_filter_during_aggregation(&self) -> bool {
        true
    }

    fn supports_select_wildcard_except(&self) -> bool {
        true
    }

    fn supports_select_wildcard_exclude(&self) -> bool {
        true
    }

    fn supports_string_escape_constant(&self) -> bool {
        true
    }
}
