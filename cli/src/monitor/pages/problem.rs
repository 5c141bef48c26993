//! Why a request was not answered.

use askama::Template;

use super::{Pace, Page};
use crate::monitor::request::{Problem, Result};
use crate::monitor::show::Text;

#[derive(Template)]
#[template(path = "problem.html")]
struct View<'a> {
    title: &'a str,
    message: &'a str,
}

pub fn show(problem: &Problem) -> Result<Page> {
    let title = match problem.status.as_u16() {
        404 => "Not found",
        500.. => "Something went wrong",
        _ => "That cannot be done",
    };
    Page::new("", title, Pace::Still, View { title, message: &problem.message })
}
