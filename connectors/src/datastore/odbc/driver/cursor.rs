//! Fetches rows in blocks where a driver can do so without cutting a value, and else one by one.

use arrow::array::{LargeBinaryArray, LargeBinaryBuilder};
use odbc_api::sys::{self, Pointer, StatementAttribute};

use super::{Answer, Buffer, Fault, Statement, Wire};

const BLOCK_ROWS: usize = 2048;
const BLOCK_BYTES: usize = 2 << 20;
/// The room for a value of unknown length. One that is longer is asked for again.
const USUAL_BYTES: usize = 512;
/// The most room for a value of known length, and the size of the pieces of a longer one.
const PIECE_BYTES: usize = 32 << 10;

/// How one column is fetched.
#[derive(Debug, Clone, Copy)]
pub struct Output {
    pub wire: Wire,
    /// The most that a value takes, if that is known.
    pub bytes: Option<usize>,
}

pub struct Cursor {
    /// It is freed before the memory that it points to.
    statement: Statement,
    wires: Vec<Wire>,
    /// None if each value is asked for by itself.
    buffers: Vec<Buffer>,
    fetched: Vec<usize>,
    can_refetch: bool,
    piece: Buffer,
    is_done: bool,
}

impl Statement {
    pub fn cursor(self, outputs: &[Output]) -> Answer<Cursor> {
        let [alone, in_blocks] = self.connection.can_refetch()?;
        let is_bounded = outputs.iter().all(|output| output.bytes.is_some_and(|bytes| bytes <= PIECE_BYTES));
        let can_refetch = in_blocks || alone && !is_bounded;
        let room =
            |output: &Output| output.bytes.filter(|bytes| !can_refetch || *bytes < USUAL_BYTES).unwrap_or(USUAL_BYTES);
        let mut cursor = Cursor {
            statement: self,
            wires: outputs.iter().map(|output| output.wire).collect(),
            buffers: Vec::new(),
            fetched: vec![1],
            can_refetch,
            piece: Buffer::new(Wire::Binary, PIECE_BYTES, 1),
            is_done: false,
        };
        if can_refetch || is_bounded {
            cursor.bind(
                &Vec::from_iter(outputs.iter().map(room)),
                if in_blocks || is_bounded { BLOCK_ROWS } else { 1 },
            )?;
        }
        Ok(cursor)
    }

    /// A short result, such as a catalog's. NULL is empty text.
    pub fn texts(self, wire: Wire) -> Answer<Vec<Vec<String>>> {
        let filled = |row: Vec<Option<String>>| row.into_iter().map(Option::unwrap_or_default).collect();
        Ok(self.cells(wire, usize::MAX)?.into_iter().map(filled).collect())
    }

    /// The first rows of a result, as text.
    pub fn cells(self, wire: Wire, wanted: usize) -> Answer<Vec<Vec<Option<String>>>> {
        let outputs = vec![Output { wire, bytes: None }; self.width()?.into()];
        let (mut cursor, mut rows) = (self.cursor(&outputs)?, Vec::new());
        let text = |bytes: &[u8]| match wire {
            Wire::Utf16 => String::from_utf16_lossy(&Vec::from_iter(
                bytes.as_chunks().0.iter().map(|unit| u16::from_ne_bytes(*unit)),
            )),
            _ => String::from_utf8_lossy(bytes).into_owned(),
        };
        while rows.len() < wanted
            && let Some((columns, count)) = cursor.block()?
        {
            let cell = |column: &LargeBinaryArray, row| {
                arrow::array::Array::is_valid(column, row).then(|| text(column.value(row)))
            };
            let cells = |row| columns.iter().map(|column| cell(column, row)).collect();
            rows.extend((0..count).take(wanted - rows.len()).map(cells));
        }
        Ok(rows)
    }
}

impl Cursor {
    fn bind(&mut self, rooms: &[usize], most_rows: usize) -> Answer<()> {
        let rows = (BLOCK_BYTES / rooms.iter().sum::<usize>().max(1)).clamp(1, most_rows);
        self.buffers = self.wires.iter().zip(rooms).map(|(wire, room)| Buffer::new(*wire, *room, rows)).collect();
        let statement = &self.statement;
        // SAFETY: the cursor keeps this memory for as long as the statement, and each buffer has so many rows.
        unsafe {
            statement.set(StatementAttribute::RowArraySize, rows as Pointer)?;
            statement.set(StatementAttribute::RowsFetchedPtr, self.fetched.as_mut_ptr().cast())?;
            for ((number, wire), buffer) in (1..=u16::MAX).zip(&self.wires).zip(&mut self.buffers) {
                let (words, lengths) = (buffer.words.as_mut_ptr().cast(), buffer.lengths.as_mut_ptr());
                statement.handle.check(sys::SQLBindCol(
                    statement.raw(),
                    number,
                    wire.c_type(),
                    words,
                    buffer.stride as sys::Len,
                    lengths,
                ))?;
            }
        }
        Ok(())
    }

    /// The next rows by column, and their number.
    pub fn block(&mut self) -> Answer<Option<(Vec<LargeBinaryArray>, usize)>> {
        let mut columns: Vec<_> = self.wires.iter().map(|_| LargeBinaryBuilder::new()).collect();
        let bytes =
            |columns: &[LargeBinaryBuilder]| columns.iter().map(|column| column.values_slice().len()).sum::<usize>();
        let mut rows = 0;
        while rows < BLOCK_ROWS && bytes(&columns) < BLOCK_BYTES && self.fetch()? {
            for (at, column) in columns.iter_mut().enumerate() {
                (0..self.fetched[0]).try_for_each(|row| self.take(at, row, column))?;
            }
            rows += self.fetched[0];
        }
        Ok((rows > 0).then(|| (columns.iter_mut().map(LargeBinaryBuilder::finish).collect(), rows)))
    }

    fn fetch(&mut self) -> Answer<bool> {
        const ROW_FAILED: &str = "01S01";
        // SAFETY: whatever is bound is alive.
        self.is_done = self.is_done
            || !self.statement.handle.check_rows(unsafe { sys::SQLFetch(self.statement.raw()) }, &[ROW_FAILED])?;
        Ok(!self.is_done)
    }

    fn take(&mut self, at: usize, row: usize, column: &mut LargeBinaryBuilder) -> Answer<()> {
        if let Some(buffer) = self.buffers.get_mut(at) {
            let (length, room) = (buffer.lengths[row], buffer.stride - self.wires[at].terminator());
            let whole = usize::try_from(length).ok().filter(|length| *length <= room);
            if whole.is_some() || length == sys::NULL_DATA {
                column.append_option(whole.map(|length| &buffer.value(row)[..length]));
                return Ok(());
            }
            if !self.can_refetch {
                return Err(Fault::new(format!(
                    "a value in column {} of the result is longer than its driver declares; \
                     read it with `sql` and a cast to a long type",
                    at + 1
                )));
            }
            if buffer.lengths.len() > 1 {
                let (raw, position) = (self.statement.raw(), (row + 1) as sys::SetPosIRow);
                // SAFETY: the row is one of those that were fetched.
                let code = unsafe { sys::SQLSetPos(raw, position, sys::Operation::POSITION, sys::Lock::NO_CHANGE) };
                self.statement.handle.check(code)?;
            }
        }
        self.take_in_pieces(at, column)
    }

    fn take_in_pieces(&mut self, at: usize, column: &mut LargeBinaryBuilder) -> Answer<()> {
        let (raw, wire, mut start) = (self.statement.raw(), self.wires[at], Vec::new());
        let last = loop {
            // Some drivers fill all the room that they are given.
            let bytes = if start.is_empty() { USUAL_BYTES } else { PIECE_BYTES };
            let room = bytes - wire.terminator();
            let (words, mut left) = (self.piece.words.as_mut_ptr().cast(), 0);
            // SAFETY: the piece has at least the stated length.
            let code =
                unsafe { sys::SQLGetData(raw, at as u16 + 1, wire.c_type(), words, bytes as sys::Len, &mut left) };
            match usize::try_from(left) {
                _ if !self.statement.handle.check(code)? => break Some(0),
                _ if left == sys::NULL_DATA => break None,
                Ok(last) if last <= room => break Some(last),
                _ => start.extend_from_slice(&self.piece.value(0)[..room]),
            }
        };
        match last.map(|last| &self.piece.value(0)[..last]) {
            Some(last) if !start.is_empty() => column.append_value([&start, last].concat()),
            whole => column.append_option(whole),
        }
        Ok(())
    }
}
