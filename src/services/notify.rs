//! Implements the `notify` grant, which lets a hook show the user one-line messages at a limited rate.

use std::path::Path;

use super::{
    access::Access,
    record_lock,
    refusal::{Refusal, Reply, blocking},
};
use crate::{store::file, types::text};

const PER_MINUTE: usize = 6;
const LINE_LIMIT: usize = 500;

impl Access {
    pub async fn notify(&self, message: &str) -> Reply<()> {
        if !self.grants.notify {
            return Err(Refusal::not_granted("notify"));
        }
        self.world.notify(&text::one_line(&text::clip(message, LINE_LIMIT))).await
    }
}

/// Counts one notification against the rate limit. The count is kept in a file, since each event may run in
/// its own process.
pub async fn count_notification(record: &Path) -> Reply<()> {
    let lock = record_lock::acquire(record).await?;
    let record = record.to_owned();
    blocking(move || {
        let _lock = lock;
        count(&record)
    })
    .await
}

fn count(record: &Path) -> Reply<()> {
    let now = file::now();
    let mut sent: Vec<u64> = file::load(record).unwrap_or_default().unwrap_or_default();
    sent.retain(|at| at.abs_diff(now) < 60);
    if sent.len() >= PER_MINUTE {
        return Err(Refusal::OverLimit(format!("more than {PER_MINUTE} notifications in a minute")));
    }
    sent.push(now);
    Ok(file::save_quickly(record, &sent)?)
}
