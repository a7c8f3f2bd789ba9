//! Remembers which steps have been played, in a temporary file, so that memory does not grow with the transcripts.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek},
    os::unix::fs::FileExt,
};

use crate::types::digest::Digest;

const FIRST_SLOTS: u64 = 1 << 12;

/// A hash set with open addressing. Each slot has eight bytes of a digest, and an empty one is zero.
pub struct Seen {
    file: File,
    slots: u64,
    used: u64,
}

impl Seen {
    pub fn new() -> io::Result<Self> {
        Self::with_slots(FIRST_SLOTS)
    }

    fn with_slots(slots: u64) -> io::Result<Self> {
        let file = tempfile::tempfile()?;
        file.set_len(slots * 8)?;
        Ok(Self { file, slots, used: 0 })
    }

    /// Adds a key, and returns whether it is new.
    pub fn insert(&mut self, key: &Digest) -> io::Result<bool> {
        if self.used >= self.slots / 2 {
            self.grow()?;
        }
        self.put(u64::from_le_bytes(std::array::from_fn(|index| key.0[index])).max(1))
    }

    fn put(&mut self, key: u64) -> io::Result<bool> {
        let (mut slot, mut bytes) = (key % self.slots, [0; 8]);
        loop {
            self.file.read_exact_at(&mut bytes, slot * 8)?;
            match u64::from_le_bytes(bytes) {
                0 => break,
                found if found == key => return Ok(false),
                _ => slot = (slot + 1) % self.slots,
            }
        }
        self.used += 1;
        self.file.write_all_at(&key.to_le_bytes(), slot * 8).map(|()| true)
    }

    fn grow(&mut self) -> io::Result<()> {
        let mut old = std::mem::replace(self, Self::with_slots(self.slots * 4)?);
        old.file.rewind()?;
        let (mut reader, mut bytes) = (BufReader::new(old.file), [0; 8]);
        for _ in 0..old.slots {
            reader.read_exact(&mut bytes)?;
            if bytes != [0; 8] {
                self.put(u64::from_le_bytes(bytes))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_new_only_once_however_often_the_set_has_grown() {
        let mut seen = Seen::with_slots(4).unwrap();
        for is_new in [true, false] {
            for number in 0..1000 {
                assert_eq!(seen.insert(&Digest::of(number.to_string())).unwrap(), is_new, "{number}");
            }
        }
    }
}
