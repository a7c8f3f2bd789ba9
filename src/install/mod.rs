//! Installing hooks: getting their bytes, checking them, and pinning what the person was shown.
//! Nothing else in hookcage downloads a hook.

pub mod change;
mod download;
pub mod edit;
pub mod fetch;
pub mod grant_table;
pub mod registry;
pub mod target;

/// Is told how many bytes have come, and how many are expected.
pub type Progress<'a> = &'a (dyn Fn(u64, Option<u64>) + Sync);
