//! The three key types.

use std::{
    hash::{Hash, Hasher},
    str,
    sync::Arc,
};

use crate::inputs::{Digest, mix};

/// A key in a table. Tables last as long as the process, so a row that copies no key schedules
/// these as they are.
pub trait Key: Copy + Eq + Hash + Send + Sync + Words + 'static {
    const NAME: &'static str;
    /// A key with its own copy of the bytes. The scheduler clones each key, and clones share it.
    type Owned: Clone + Eq + Hash + Send + Words;

    /// The keys with these indices, with their bytes end to end.
    fn table(indices: impl ExactSizeIterator<Item = usize>) -> Vec<Self>;
    /// Each name as a key: its text, or else the generated key with its index.
    fn named(names: impl Iterator<Item = (String, usize)>) -> Vec<Self>;
    fn generate(index: usize) -> Self::Owned;
    fn owned(self) -> Self::Owned;
    /// A copy that is never freed, for a row that goes on to add the key without copying.
    fn leaked(self) -> Self;
    fn fold(self, digest: Digest) -> Digest;
}

pub trait Words {
    /// A cheap summary, for checksums: a string's last eight bytes.
    fn word(&self) -> u64;
    /// Tells generated keys apart. `word` cannot: it holds only half of a string's digits.
    fn fingerprint(&self) -> u64;
}

pub fn digest<K: Key>(keys: &[K]) -> Digest {
    keys.iter().fold(Digest::default(), |digest, key| key.fold(digest))
}

impl Words for u64 {
    fn word(&self) -> u64 {
        *self
    }

    fn fingerprint(&self) -> u64 {
        *self
    }
}

impl Plain for u64 {
    const NAME: &'static str = "uint64";

    fn at(index: usize) -> Self {
        mix(index as u64)
    }
}

/// A key of a user's own type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ObjectId {
    kind: u64,
    tenant: u64,
    uid: u64,
}

/// The same as bench/inputs.hpp's. The hasher then takes one word, where a derived hash has three.
impl Hash for ObjectId {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        let combine = |hash: u64, field| hash.wrapping_mul(ODD).wrapping_add(field);
        hasher.write_u64(combine(combine(self.kind, self.tenant), self.uid));
    }
}

impl Words for ObjectId {
    fn word(&self) -> u64 {
        (self.kind + self.tenant).wrapping_add(self.uid)
    }

    fn fingerprint(&self) -> u64 {
        self.uid
    }
}

impl Plain for ObjectId {
    const NAME: &'static str = "struct";

    fn at(index: usize) -> Self {
        let index = index as u64;
        Self { kind: index % 7, tenant: index % 1000, uid: mix(index) }
    }
}

/// A key that holds all of its bytes, so that a copy of it needs no allocation.
pub trait Plain: Copy + Eq + Hash + Send + Sync + Words + 'static {
    const NAME: &'static str;

    fn at(index: usize) -> Self;
}

impl<K: Plain> Key for K {
    const NAME: &'static str = <K as Plain>::NAME;
    type Owned = Self;

    fn table(indices: impl ExactSizeIterator<Item = usize>) -> Vec<Self> {
        indices.map(Self::generate).collect()
    }

    fn named(names: impl Iterator<Item = (String, usize)>) -> Vec<Self> {
        names.map(|(_, index)| Self::generate(index)).collect()
    }

    fn generate(index: usize) -> Self {
        Self::at(index)
    }

    fn owned(self) -> Self {
        self
    }

    fn leaked(self) -> Self {
        self
    }

    fn fold(self, digest: Digest) -> Digest {
        digest.with(self.word())
    }
}

pub type Text = &'static str;

const LENGTH: usize = 32;

/// Lends out a key like "tenant-0042/pod-5f0c3a9be1d27c44". `format!` would slow the churn row.
fn with_text<T>(index: usize, borrow: impl FnOnce(&str) -> T) -> T {
    fn write_digits(digits: &mut [u8], mut value: u64, base: u64) {
        for digit in digits.iter_mut().rev() {
            *digit = b"0123456789abcdef"[(value % base) as usize];
            value /= base;
        }
    }
    let mut text: [u8; LENGTH] = *b"tenant-0000/pod-0000000000000000";
    write_digits(&mut text[7..11], index as u64 % 1000, 10);
    write_digits(&mut text[16..], mix(index as u64), 16);
    borrow(str::from_utf8(&text).expect("digits are ASCII"))
}

fn last_word(bytes: &[u8]) -> u64 {
    u64::from_le_bytes(*bytes.last_chunk().expect("a key has eight bytes or more"))
}

macro_rules! words_of_text {
    ($($text:ty),*) => {$(
        impl Words for $text {
            fn word(&self) -> u64 {
                last_word(self.as_bytes())
            }

            fn fingerprint(&self) -> u64 {
                self.word() ^ mix(last_word(&self.as_bytes()[..LENGTH - 8]))
            }
        }
    )*};
}
words_of_text!(Text, Arc<str>);

impl Key for Text {
    const NAME: &'static str = "string";
    type Owned = Arc<str>;

    fn table(indices: impl ExactSizeIterator<Item = usize>) -> Vec<Self> {
        let mut text = String::with_capacity(indices.len() * LENGTH);
        indices.for_each(|index| with_text(index, |key| text.push_str(key)));
        let text = &*text.leak();
        (0..text.len()).step_by(LENGTH).map(|at| &text[at..at + LENGTH]).collect()
    }

    fn named(names: impl Iterator<Item = (String, usize)>) -> Vec<Self> {
        names.map(|(name, _)| name + "\n").collect::<String>().leak().lines().collect()
    }

    fn generate(index: usize) -> Arc<str> {
        with_text(index, |key| key.into())
    }

    fn owned(self) -> Arc<str> {
        self.into()
    }

    fn leaked(self) -> Self {
        self.to_owned().leak()
    }

    fn fold(self, digest: Digest) -> Digest {
        self.as_bytes().chunks(8).map(last_word).fold(digest, Digest::with)
    }
}
