//! Builds a flow in code, with a source, a function and a target of the program's own.
//!
//! ```sh
//! cargo run --example extend
//! ```

use std::sync::{Arc, OnceLock};

use thalweg::arrow::array::{ArrayRef, AsArray, BooleanArray, Int32Array, RecordBatch, StringArray};
use thalweg::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use thalweg::{Batches, BoxError, Flow, Input, Keys, Load, Options, Source, Target, Type, UserFunction};

/// Stands for a system that gives its rows page by page.
struct Payments {
    pages: Vec<Vec<(&'static str, i32)>>,
}

impl Source for Payments {
    fn schema(&self) -> SchemaRef {
        let fields = [Field::new("card", DataType::Utf8, false), Field::new("amount", DataType::Int32, false)];
        Arc::new(Schema::new(fields.to_vec()))
    }

    fn read(&self, _columns: &[usize]) -> Result<Batches, BoxError> {
        let schema = self.schema();
        Ok(Box::new(self.pages.clone().into_iter().map(move |page| {
            let (cards, amounts): (Vec<_>, Vec<_>) = page.into_iter().unzip();
            let columns: Vec<ArrayRef> = vec![Arc::new(StringArray::from(cards)), Arc::new(Int32Array::from(amounts))];
            Ok(RecordBatch::try_new(schema.clone(), columns)?)
        })))
    }
}

/// Luhn's check of a card's number.
fn is_card(arguments: &[ArrayRef]) -> Result<ArrayRef, BoxError> {
    let holds = |number: &str| {
        let weighted = |(at, digit): (usize, char)| digit.to_digit(10).map(|digit| digit << (at % 2));
        let digits: Option<Vec<u32>> = number.chars().rev().enumerate().map(weighted).collect();
        digits.is_some_and(|digits| digits.iter().map(|value| value / 10 + value % 10).sum::<u32>() % 10 == 0)
    };
    Ok(Arc::new(arguments[0].as_string_view().iter().map(|number| number.map(holds)).collect::<BooleanArray>()))
}

/// Shows its lines only once all of them are there.
#[derive(Clone, Default)]
struct Board(Arc<OnceLock<Vec<String>>>);

struct Draft {
    lines: Vec<String>,
    board: Board,
}

impl Target for Board {
    fn begin(&self, _schema: SchemaRef) -> Result<Box<dyn Load>, BoxError> {
        Ok(Box::new(Draft { lines: Vec::new(), board: self.clone() }))
    }
}

impl Load for Draft {
    fn write(&mut self, batch: RecordBatch) -> Result<(), BoxError> {
        self.lines.extend(batch.column(0).as_string_view().iter().flatten().map(str::to_owned));
        Ok(())
    }

    fn commit(self: Box<Self>) -> Result<(), BoxError> {
        self.board.0.set(self.lines).map_err(|_| "the board is taken".into())
    }
}

async fn doubtful_payments() -> Result<Vec<String>, BoxError> {
    let flow = Flow::builder("doubtful_payments")
        .variable("LEAST", "int")
        .source("payments", Keys::new("input", "payments"))
        .step(
            Keys::new("query", "doubtful")
                .with("where", "amount >= $LEAST and not is_card(card)")
                .with("select", [Keys::new("line", "card || ': ' || amount")]),
        )
        .step(Keys::new("target", "report").with("output", "board"))
        .build();

    let pages = vec![vec![("79927398713", 500), ("79927398710", 120)], vec![("1234", 5), ("none", 900)]];
    let board = Board::default();
    let options = Options::default()
        .variable("LEAST", 100)
        .input("payments", Input::source(Payments { pages }))
        .function(UserFunction::new("is_card", [Type::Text], Type::Boolean, is_card))
        .output("board", board.clone());

    flow.run(&options).await?;
    Ok(board.0.get().cloned().unwrap_or_default())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    println!("{}", doubtful_payments().await?.join("\n"));
    Ok(())
}

#[tokio::test]
async fn it_finds_the_large_payments_without_a_card() -> Result<(), BoxError> {
    assert_eq!(doubtful_payments().await?, ["79927398710: 120", "none: 900"]);
    Ok(())
}
