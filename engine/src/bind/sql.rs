//! Parses SQL text.

use std::any::TypeId;
use std::cell::Cell;
use std::rc::Rc;

use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::dialect::{Dialect, PostgreSqlDialect, Precedence};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{self, Location, Token, TokenWithSpan, Tokenizer};
use thalweg_dsl::{Code, Diagnostic, Span, Text};

use super::{MAX_DEPTH, Sql};
use crate::compile::Checked;

/// Words and operators in one text. Constants, commas and brackets are free, so that a list can be long.
const MAX_WORDS: usize = 10_000;
/// Enough for the deepest tree that [`MAX_WORDS`] can make, in a debug build. Only the pages in use take memory.
const STACK_BYTES: usize = 256 << 20;

/// Runs work that parses and binds SQL, on a stack that is deep enough whatever the thread's own.
pub fn with_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_BYTES / 2, STACK_BYTES, work)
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
        let language = Language::default();
        let mut tokens = Tokenizer::new(&language, &text.value)
            .tokenize_with_location()
            .map_err(|error| Self::new(text, Vec::new()).syntax_error(&error.message, error.location))?;
        tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
        let sql = Self::new(text, tokens);
        let is_free = |token: &&TokenWithSpan| {
            matches!(
                token.token,
                Token::Comma | Token::LParen | Token::RParen | Token::Number(..) | Token::SingleQuotedString(_)
            )
        };
        if sql.tokens.len() - sql.tokens.iter().filter(is_free).count() > MAX_WORDS {
            let message = format!("this has more than {MAX_WORDS} names and operators");
            return Err(Diagnostic::error(Code::PastLimit, &text.span, message)
                .help("spread it over several steps")
                .into());
        }

        language.attempts_left.set(4 * sql.tokens.len() + MAX_WORDS);
        let mut parser = Parser::new(&language)
            .with_recursion_limit(MAX_DEPTH)
            .with_tokens_with_locations(nulls_outside(as_plain_calls(&sql.tokens)));
        let parsed = rule(&mut parser).and_then(|parsed| match parser.peek_token() {
            TokenWithSpan { token: Token::EOF, .. } => Ok(parsed),
            surplus => parser.expected("the end", surplus),
        });
        match parsed {
            _ if language.attempts_left.get() == 0 => Err(too_deep(&text.span).into()),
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
        let span =
            self.at(token.map_or(tokenizer::Span::new(at, Location::new(at.line, at.column + 1)), |token| token.span));
        let message = message
            .replacen("Expected: ", "expected ", 1)
            .replacen("found: EOF", "but it ends here", 1)
            .replacen("found: ", "found ", 1);
        let error = Diagnostic::error(Code::BadExpression, &span, &message);
        match token.map(|token| &token.token) {
            Some(Token::Word(word)) if word.keyword == Keyword::AS && message.contains("the end") => {
                error.help("a column is named in YAML: `name: expression`")
            }
            _ => error.help(
                "this is SQL: text stands in 'single quotes', and a name with blanks or signs in \"double quotes\"",
            ),
        }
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

/// Turns `lag(f(x) ignore nulls)` into `lag(f(x)) ignore nulls`, since the parser would give the clause to `f`.
fn nulls_outside(mut tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    for start in 0..tokens.len().saturating_sub(3) {
        let is = |offset: usize, keyword| matches!(&tokens[start + offset].token, Token::Word(word) if word.keyword == keyword);
        let closes = |offset: usize| tokens[start + offset].token == Token::RParen;
        if closes(0) && (is(1, Keyword::IGNORE) || is(1, Keyword::RESPECT)) && is(2, Keyword::NULLS) && closes(3) {
            tokens[start + 1..start + 4].rotate_right(1);
        }
    }
    tokens
}

/// PostgreSQL's syntax and precedence.
#[derive(Debug, Default)]
struct Language {
    /// The parser tries a keyword's two readings one after the other, which nesting makes exponential.
    attempts_left: Cell<usize>,
}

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

    fn parse_prefix(&self, _: &mut Parser) -> Option<Result<ast::Expr, ParserError>> {
        self.attempts_left.update(|left| left.saturating_sub(1));
        (self.attempts_left.get() == 0).then_some(Err(ParserError::RecursionLimitExceeded))
    }

    /// The library would read `a is distinct from b and c` as `a is distinct from (b and c)`.
    fn parse_infix(
        &self,
        parser: &mut Parser,
        left: &ast::Expr,
        precedence: u8,
    ) -> Option<Result<ast::Expr, ParserError>> {
        use Keyword::{DISTINCT, FROM, IS, NOT};
        // `left` is copied, so a chain of these must stay short.
        let chain = std::iter::successors(Some(left), |link| match link {
            ast::Expr::IsDistinctFrom(left, _) | ast::Expr::IsNotDistinctFrom(left, _) => Some(left),
            _ => None,
        });
        if chain.count() > MAX_DEPTH {
            return Some(Err(ParserError::RecursionLimitExceeded));
        }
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

    fn supports_select_wildcard_replace(&self) -> bool {
        true
    }

    fn supports_group_by_expr(&self) -> bool {
        true
    }

    fn supports_nested_comments(&self) -> bool {
        true
    }

    fn supports_numeric_literal_underscores(&self) -> bool {
        true
    }

    fn supports_window_function_null_treatment_arg(&self) -> bool {
        true
    }

    fn supports_window_clause_named_window_reference(&self) -> bool {
        true
    }

    fn supports_string_escape_constant(&self) -> bool {
        true
    }
}
