//! Finds the place of a value in TOML text by its keys.

use std::{cell::RefCell, ops::Range};

use toml::de::{DeTable, DeValue};

use super::{keyword, toml_depth};

thread_local! {
    /// The index of the last text. A config may have thousands of invalid entries, and to parse it again for
    /// each would take hours.
    static LAST: RefCell<Option<Index>> = const { RefCell::new(None) };
}

struct Index {
    text: String,
    root: Node,
    newlines: Vec<usize>,
}

#[derive(Default)]
struct Node {
    span: Range<usize>,
    fields: Vec<(String, Node)>,
    items: Vec<Node>,
}

impl Index {
    fn new(text: &str) -> Self {
        let table = toml_depth::first_too_deep(text).is_none().then(|| DeTable::parse(text).ok()).flatten();
        let root = table.map(|table| Node::new(&DeValue::Table(table.into_inner()), 0..0));
        let newlines = text.match_indices('\n').map(|(at, _)| at).collect();
        Self { text: text.to_owned(), root: root.unwrap_or_default(), newlines }
    }
}

impl Node {
    fn new(value: &DeValue<'_>, span: Range<usize>) -> Self {
        let mut node = Self { span, ..Self::default() };
        match value {
            DeValue::Table(table) => {
                for (name, field) in table {
                    node.fields.push((name.get_ref().to_string(), Self::new(field.get_ref(), field.span())));
                }
            }
            DeValue::Array(items) => {
                node.items.extend(items.iter().map(|item| Self::new(item.get_ref(), item.span())));
            }
            _ => {}
        }
        node
    }

    fn get(&self, key: &str) -> Option<&Self> {
        match self.fields.iter().find(|(name, _)| keyword::same_word(name, key)) {
            Some((_, field)) => Some(field),
            None => self.items.get(key.parse::<usize>().ok()?),
        }
    }
}

/// Returns the span and the line number of the value at the deepest of `keys` that exists.
pub fn find(text: &str, keys: &[String]) -> (Range<usize>, usize) {
    LAST.with_borrow_mut(|last| {
        last.take_if(|index| index.text != text);
        let index = last.get_or_insert_with(|| Index::new(text));
        let mut node = &index.root;
        for key in keys {
            let Some(inner) = node.get(key) else { break };
            node = inner;
        }
        (node.span.clone(), 1 + index.newlines.partition_point(|at| *at < node.span.start))
    })
}
