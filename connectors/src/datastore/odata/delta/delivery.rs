//! One run's request: an initial load, or the batches after the stored token.

use std::sync::Arc;

use parking_lot::Mutex;

use super::fetch::Pages;
use super::images::Reader;
use super::stage::Stage;
use super::totals::Totals;
use super::{Bookmark, Cursor, FORMAT, Tracked};
use crate::changes::{Delivery, Position, Receipt, Start, Tally};
use crate::datastore::odata::page::Page;
use crate::{Result, Unit, Units, crash_point};

type Received = Box<dyn Iterator<Item = Result<Page>> + Send>;

pub struct Request {
    set: Tracked,
    stage: Stage,
    start: Start,
    /// Of a later run, until they are read.
    staged: Option<Received>,
    /// Once all is read.
    end: Arc<Mutex<Option<Cursor>>>,
    totals: Option<Arc<Mutex<Totals>>>,
    /// Their file, once it is written.
    totals_file: Option<String>,
    tally: Tally,
}

impl Request {
    /// An initial load cancels the subscription before it, so it waits until it is read and the run has its target's turn.
    pub fn open(set: Tracked, stage: Stage, start: &Start) -> Result<Self> {
        let stored = if let Start::After(position) = start { Some(set.bookmark(position)?) } else { None };
        let totals = (!set.additive.is_empty()).then(|| Totals::new(&set, &stage, stored.as_ref())).transpose()?;
        let (start, totals, tally) = (start.clone(), totals.map(Mutex::new).map(Arc::new), Tally::default());
        let request = Self { set, stage, start, staged: None, end: Arc::default(), totals, totals_file: None, tally };
        Ok(Self { staged: stored.map(|stored| request.deltas(&stored.cursor)).transpose()?, ..request })
    }

    /// It can be made again at any time, so it is not staged.
    fn initial_load(&self, reset: bool) -> Result<Received> {
        let mut turn = Some(self.set.take_turn()?);
        if !reset && !self.stage.has_subscribed() && self.set.is_subscribed()? {
            return Err(self.set.lost(
                "this user already has a subscription, which an initial load would cancel; if another reader needs it, \
                 give this flow a user or a service of its own",
            ));
        }
        self.stage.subscribe()?;
        let (mut pages, end) = (Pages::new(&self.set, None, self.set.tokens()?)?, self.end.clone());
        Ok(Box::new(std::iter::from_fn(move || {
            turn.as_ref()?;
            let page = pages.next().or_else(|| pages.cursor().map(|cursor| *end.lock() = Some(cursor)).err().map(Err));
            turn.take_if(|_| !matches!(page, Some(Ok(_))));
            page
        })))
    }

    /// First what earlier runs staged and did not load, then what is new.
    fn deltas(&self, stored: &Cursor) -> Result<Received> {
        let (_turn, has_begun) = (self.set.take_turn()?, self.stage.has_begun(stored));
        let (mut batches, mut at) = (Vec::new(), stored.clone());
        while let Some(next) = self.stage.next(&at).filter(|next| !batches.contains(next)) {
            batches.push(std::mem::replace(&mut at, next));
        }
        loop {
            let known = self.set.tokens()?;
            known.as_ref().map(|tokens| self.set.check_token(tokens, &at, has_begun)).transpose()?;
            let is_known = |cursor: &Cursor| known.iter().flatten().any(|token| token.name == cursor.token);
            let next = self.fetch(&at, Pages::new(&self.set, Some(&at), known.clone())?, &batches)?;
            // Asked again, a service may give only the batch that it gave before, and not all since.
            let is_repeat = next != at && is_known(&next);
            batches.push(std::mem::replace(&mut at, next));
            if !is_repeat {
                break;
            }
        }
        crash_point("odp-staged");
        *self.end.lock() = Some(at);
        let (set, stage) = (self.set.clone(), self.stage.clone());
        let texts = batches.into_iter().flat_map(move |after| match stage.pages(&after) {
            Ok(pages) => Box::new(pages) as Box<dyn Iterator<Item = _> + Send>,
            Err(error) => Box::new(std::iter::once(Err(error))),
        });
        Ok(Box::new(texts.map(move |text| Page::new(text?).map_err(|cause| set.failure(cause)))))
    }

    fn fetch(&self, after: &Cursor, mut pages: Pages, earlier: &[Cursor]) -> Result<Cursor> {
        let (mut writer, mut has_rows) = (self.stage.begin(after)?, false);
        for page in pages.by_ref() {
            let page = page?;
            crash_point("odp-page-fetched");
            if !page.rows.is_empty() {
                has_rows = true;
                writer.add(page.document.text())?;
            }
        }
        let next = pages.cursor()?;
        if earlier.contains(&next) {
            return Err(self
                .set
                .failure(format!("its tokens form a loop: {} leads back to {}", after.token, next.token)));
        }
        if next == *after && has_rows && !self.set.additive.is_empty() {
            return Err(self.set.failure("the service gave changes and no new token, so they would be added twice"));
        }
        writer.close()?;
        if next != *after {
            self.stage.end(after, &next)?;
        }
        Ok(next)
    }
}

impl Delivery for Request {
    fn read(&mut self, columns: &[usize]) -> Result<Units> {
        let (pages, is_wanted) = match self.start {
            // A subscription cannot be had without its rows.
            Start::First { full, reset } => (self.initial_load(reset)?, full),
            Start::After(_) => {
                (self.staged.take().ok_or_else(|| self.set.failure("the changes were read before"))?, true)
            }
        };
        let is_delta = matches!(self.start, Start::After(_));
        let reader = Arc::new(Reader::new(&self.set, columns, is_delta, self.totals.clone()));
        let (tally, is_summed, mut rows) = (self.tally.clone(), self.totals.is_some(), 0);
        Ok(Box::new(pages.map(move |page| {
            let (page, before) = (page?, rows);
            rows += page.rows.len() as u64;
            tally.add(1, page.document.text().len());
            let mut blocks = reader.blocks(page, before);
            // Sums need the pages one after the other.
            if is_summed {
                blocks = Box::new(blocks.collect::<Result<Vec<_>>>()?.into_iter().map(Ok));
            }
            Ok(if is_wanted { blocks } else { Box::new(std::iter::empty()) as Unit })
        })))
    }

    fn finish(&mut self) -> Result<Receipt> {
        let cursor =
            self.end.lock().clone().ok_or_else(|| self.set.failure("the changes were not read to their end"))?;
        self.totals_file = self.totals.as_ref().map(|totals| totals.lock().save(&self.stage)).transpose()?;
        let bookmark = Bookmark { totals: self.totals_file.clone(), cursor };
        Ok(self.tally.receipt(Position::new(bookmark.cursor.token.clone(), FORMAT, &bookmark)))
    }

    /// The service learns of it from the next request.
    fn confirm(self: Box<Self>) -> Result<()> {
        self.stage.clear(self.totals_file.as_deref())
    }
}
