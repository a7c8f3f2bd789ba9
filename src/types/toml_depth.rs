//! Measures how deeply TOML text nests, without building its tables.
//!
//! The `toml` crate limits brackets and the parts of one key separately, but the two multiply: a few
//! kilobytes make thousands of levels, and converting or dropping those overflows the stack.

use std::ops::Range;

use toml_parser::{
    ErrorSink, Source, Span,
    decoder::Encoding,
    parser::{EventReceiver, parse_document},
};

/// The deepest value. Each part of a header or a key is one level, and so is each list.
pub const LIMIT: usize = 64;

/// Returns the place at which the text first nests deeper than [`LIMIT`].
pub fn first_too_deep(text: &str) -> Option<Range<usize>> {
    let mut depth = Depth::default();
    // Syntax errors are left to the real parse, which sees the same events.
    parse_document(&Source::new(text).lex().into_vec(), &mut depth, &mut ());
    depth.too_deep
}

#[derive(Default)]
struct Depth {
    /// The level of the table that the last header named.
    header: usize,
    /// The level of each list and inline table that is open.
    open: Vec<usize>,
    /// The parts of the current key so far.
    parts: usize,
    too_deep: Option<Range<usize>>,
}

impl Depth {
    fn level(&self) -> usize {
        self.open.last().unwrap_or(&self.header) + self.parts
    }

    /// Records the first place that is too deep, and returns whether the parser may descend.
    fn check(&mut self, span: Span) -> bool {
        if self.level().max(self.open.len()) > LIMIT {
            self.too_deep.get_or_insert(span.start()..span.end());
        }
        self.too_deep.is_none()
    }

    fn enter(&mut self, levels: usize, span: Span) -> bool {
        self.open.push(self.level() + levels);
        self.parts = 0;
        self.check(span)
    }

    fn leave(&mut self) {
        self.open.pop();
        self.parts = 0;
    }
}

impl EventReceiver for Depth {
    fn std_table_open(&mut self, _: Span, _: &mut dyn ErrorSink) {
        (self.header, self.parts) = (0, 0);
    }

    fn std_table_close(&mut self, _: Span, _: &mut dyn ErrorSink) {
        self.header = std::mem::take(&mut self.parts);
    }

    fn array_table_open(&mut self, span: Span, errors: &mut dyn ErrorSink) {
        self.std_table_open(span, errors);
    }

    fn array_table_close(&mut self, span: Span, errors: &mut dyn ErrorSink) {
        self.std_table_close(span, errors);
    }

    fn inline_table_open(&mut self, span: Span, _: &mut dyn ErrorSink) -> bool {
        self.enter(0, span)
    }

    fn inline_table_close(&mut self, _: Span, _: &mut dyn ErrorSink) {
        self.leave();
    }

    fn array_open(&mut self, span: Span, _: &mut dyn ErrorSink) -> bool {
        self.enter(1, span)
    }

    fn array_close(&mut self, _: Span, _: &mut dyn ErrorSink) {
        self.leave();
    }

    fn simple_key(&mut self, span: Span, _: Option<Encoding>, _: &mut dyn ErrorSink) {
        self.parts += 1;
        self.check(span);
    }

    fn value_sep(&mut self, _: Span, _: &mut dyn ErrorSink) {
        self.parts = 0;
    }

    fn newline(&mut self, _: Span, _: &mut dyn ErrorSink) {
        // In an inline table, a key and its value may be on different lines.
        if self.open.is_empty() {
            self.parts = 0;
        }
    }
}
