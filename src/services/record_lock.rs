//! Locks a record that is only ever held for one read and one write.

use std::{path::Path, time::Duration};

use super::refusal::{Refusal, Reply};
use crate::{store::file::Lock, types::text::ShowPath};

/// A holder that takes longer is stuck. To wait on for the hook's whole time limit would hold up the agent.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

pub async fn acquire(record: &Path) -> Reply<Lock> {
    match tokio::time::timeout(LONGEST_WAIT, Lock::acquire(record)).await {
        Ok(lock) => Ok(lock?),
        Err(_) => Err(Refusal::Failed(format!("another process keeps {} locked", record.shown()))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_lock_that_is_never_released_is_an_error_that_names_the_record() {
        let dir = tempfile::tempdir().unwrap();
        let record = dir.path().join("run.json");
        let _held = acquire(&record).await.unwrap();
        assert!(acquire(&record).await.err().unwrap().message().ends_with("run.json locked"));
    }
}
