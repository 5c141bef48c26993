//! What SQL does to a database, as far as its words tell. In doubt, it changes it.

use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};

use crate::functions;

/// What may stand before a bracket in a query that only reads, besides the names of Thalweg's own functions.
const HARMLESS: &str = "all and any array as between by case cast distinct else except exists filter from group having \
    in intersect join lateral like not on or over row select some then top union using values when where with \
    cube rollup sets char decimal numeric nvarchar varchar to_regclass \
    array_agg avg bool_and bool_or count dense_rank group_concat lag lead max min rank row_number string_agg sum \
    convert date datetime extract generate_series getdate isnull julianday len now position strftime substring trim unnest";
const WRITING: [&str; 6] = ["insert", "update", "delete", "merge", "into", "nextval"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Reads,
    /// Run again at once, it changes nothing more, or fails.
    Settles,
    Changes,
}

impl Effect {
    pub fn of(sql: &str) -> Self {
        let Ok(mut tokens) = Tokenizer::new(&GenericDialect, sql).tokenize() else { return Self::Changes };
        tokens.retain(|token| !matches!(token, Token::Whitespace(_)));
        tokens.split(|token| *token == Token::SemiColon).map(Self::of_one).max().unwrap_or(Self::Reads)
    }

    fn of_one(tokens: &[Token]) -> Self {
        let words: Vec<String> = tokens.iter().filter_map(word).collect();
        let writes = words.iter().any(|word| WRITING.contains(&word.as_str())) || tokens.windows(3).any(may_write);
        match words.first().map_or("", String::as_str) {
            "" | "show" => Self::Reads,
            "select" | "with" | "values" if !writes => Self::Reads,
            "create" | "drop" | "truncate" | "analyze" | "vacuum" | "refresh" | "reindex" | "grant" | "revoke" => {
                Self::Settles
            }
            _ => Self::Changes,
        }
    }
}

fn word(token: &Token) -> Option<String> {
    if let Token::Word(word) = token { Some(word.value.to_lowercase()) } else { None }
}

/// Whether the second of three tokens calls a function that is not known to only read.
fn may_write(tokens: &[Token]) -> bool {
    let [before, name, Token::LParen] = tokens else { return false };
    let is_type_or_alias =
        *before == Token::DoubleColon || word(before).is_some_and(|word| word == "as" || word == "with");
    let is_known = |name: &str| HARMLESS.split(' ').any(|known| known == name) || functions::exists(name);
    !is_type_or_alias && word(name).is_some_and(|name| *before == Token::Period || !is_known(&name))
}
