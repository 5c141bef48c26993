//! Scripts in the forms of SAP Data Services. This finds their statements; the expressions in them are SQL.

mod scan;
#[cfg(test)]
mod tests;

use std::ops::Range;

use self::scan::scan;
use crate::read::{JsonSchema, Read, Reader, json_schema};
use crate::yaml::Node;
use crate::{Code, Diagnostic, Name, Span, Text};

/// How deep blocks may be nested.
const MAX_DEPTH: usize = 64;

#[derive(Debug, Clone)]
pub struct Script {
    pub text: Text,
    pub statements: Vec<Statement>,
}

#[derive(Debug, Clone)]
pub enum Statement {
    Assign {
        variable: Name,
        value: Text,
    },
    Call(Text),
    /// The first branch whose condition is true runs.
    If {
        branches: Vec<(Text, Vec<Statement>)>,
        otherwise: Vec<Statement>,
    },
    While {
        condition: Text,
        body: Vec<Statement>,
    },
}

impl Statement {
    /// Itself and all statements within it.
    pub fn walk(&self) -> impl Iterator<Item = &Statement> {
        let mut open = vec![self];
        std::iter::from_fn(move || {
            open.pop().inspect(|statement| match statement {
                Self::If { branches, otherwise } => {
                    open.extend(branches.iter().flat_map(|(_, body)| body).chain(otherwise).rev());
                }
                Self::While { body, .. } => open.extend(body.iter().rev()),
                Self::Assign { .. } | Self::Call(_) => {}
            })
        })
    }
}

type Parsed<T> = Result<T, Box<Diagnostic>>;

pub fn parse_script(text: &Text) -> Parsed<Vec<Statement>> {
    let (sql, tokens) = scan(text)?;
    let mut parser = Parser { sql, tokens, next: 0, locate: Box::new(text.locator()) };
    let statements = parser.statements(0)?;
    match parser.peek() {
        "" => Ok(statements),
        _ => Err(parser.error("this `end` has no `begin`", "several statements stand between `begin` and `end`")),
    }
}

/// An expression in a script's notation, as SQL.
pub fn parse_expression(text: &Text) -> Parsed<Text> {
    Ok(Text { value: scan(text)?.0, span: text.span.clone() })
}

struct Parser {
    sql: String,
    tokens: Vec<Range<usize>>,
    next: usize,
    locate: Box<dyn Fn(Range<usize>) -> Span>,
}

impl Parser {
    /// Empty past the end.
    fn token(&self, position: usize) -> &str {
        self.tokens.get(position).map_or("", |token| &self.sql[token.clone()])
    }

    fn peek(&self) -> &str {
        self.token(self.next)
    }

    fn is(&self, word: &str) -> bool {
        self.peek().eq_ignore_ascii_case(word)
    }

    fn take(&mut self, word: &str) -> bool {
        let found = self.is(word);
        self.next += usize::from(found);
        found
    }

    fn error(&self, message: &str, help: &str) -> Box<Diagnostic> {
        let token = self.tokens.get(self.next).or(self.tokens.last()).cloned().unwrap_or_default();
        Diagnostic::error(Code::BadExpression, &(self.locate)(token), message).help(help).into()
    }

    /// Up to an `end`, or the script's.
    fn statements(&mut self, depth: usize) -> Parsed<Vec<Statement>> {
        let mut statements = Vec::new();
        while !self.is("") && !self.is("end") {
            statements.extend(self.statement(depth)?);
        }
        Ok(statements)
    }

    /// One statement, or those of a block.
    fn statement(&mut self, depth: usize) -> Parsed<Vec<Statement>> {
        if depth > MAX_DEPTH {
            let error = self.error(&format!("blocks can be nested {MAX_DEPTH} deep"), "split the script");
            return Err(Diagnostic { code: Code::PastLimit, ..*error }.into());
        }
        let start = self.next;
        let statement = if self.take(";") {
            return Ok(Vec::new());
        } else if self.take("begin") {
            let block = self.statements(depth + 1)?;
            if !self.take("end") {
                self.next = start;
                return Err(self.error("this `begin` has no `end`", "add one after the block's last statement"));
            }
            self.take(";");
            return Ok(block);
        } else if self.take("if") {
            self.choice(depth + 1)?
        } else if self.take("while") {
            Statement::While { condition: self.condition()?, body: self.statement(depth + 1)? }
        } else if self.peek().starts_with('$') && self.token(start + 1) == "=" {
            let variable = Name { value: self.peek()[1..].to_owned(), span: (self.locate)(self.tokens[start].clone()) };
            self.next += 2;
            Statement::Assign { variable, value: self.expression()? }
        } else if self.is("else") {
            return Err(self.error("this `else` has no `if`", "several statements stand between `begin` and `end`"));
        } else if self.peek().starts_with(char::is_alphabetic) && self.token(start + 1) == "(" {
            Statement::Call(self.expression()?)
        } else {
            let help = "write `$NAME = value;`, a call such as `print('text');`, `if (...)` or `while (...)`";
            return Err(self.error("a statement is needed here", help));
        };
        Ok(vec![statement])
    }

    fn choice(&mut self, depth: usize) -> Parsed<Statement> {
        let mut branches = Vec::new();
        loop {
            branches.push((self.condition()?, self.statement(depth)?));
            if !self.take("else") {
                return Ok(Statement::If { branches, otherwise: Vec::new() });
            }
            if !self.take("if") {
                return Ok(Statement::If { branches, otherwise: self.statement(depth)? });
            }
        }
    }

    /// `(a)`, or `(a) and (b)`.
    fn condition(&mut self) -> Parsed<Text> {
        let start = self.next;
        loop {
            self.take("not");
            if !self.is("(") {
                return Err(self.error("a condition stands in brackets", "write `if ($N > 0) print('some');`"));
            }
            self.skip_brackets()?;
            if !self.take("and") && !self.take("or") {
                let condition = self.text_from(start);
                self.take("then");
                return Ok(condition);
            }
        }
    }

    fn skip_brackets(&mut self) -> Parsed<()> {
        let (start, mut open) = (self.next, 0);
        loop {
            match self.peek() {
                "(" => open += 1,
                ")" => open -= 1,
                "" | ";" => {
                    self.next = start;
                    return Err(self.error("this bracket is never closed", "add a `)`"));
                }
                _ => {}
            }
            self.next += 1;
            if open == 0 {
                return Ok(());
            }
        }
    }

    /// Up to its `;`, which may be left out before an `else`, an `end` or the script's end.
    fn expression(&mut self) -> Parsed<Text> {
        let (start, mut cases) = (self.next, 0);
        while !self.is("") && !self.is(";") && (cases > 0 || !self.is("end") && !self.is("else")) {
            cases += i32::from(self.is("case")) - i32::from(self.is("end"));
            if self.is("(") { self.skip_brackets()? } else { self.next += 1 }
        }
        if self.next == start {
            return Err(self.error("a value is needed here", "write `$NAME = value;`"));
        }
        let expression = self.text_from(start);
        self.take(";");
        Ok(expression)
    }

    /// The tokens from `start` to here, of which there is at least one.
    fn text_from(&self, start: usize) -> Text {
        let bytes = self.tokens[start].start..self.tokens[self.next - 1].end;
        Text { value: self.sql[bytes.clone()].to_owned(), span: (self.locate)(bytes) }
    }
}

impl Read for Script {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let text = Text::read(node, reader)?;
        let statements = parse_script(&text).map_err(|mistake| reader.report(*mistake)).ok()?;
        Some(Self { text, statements })
    }

    fn schema() -> JsonSchema {
        json_schema!({"type": "string"})
    }
}
