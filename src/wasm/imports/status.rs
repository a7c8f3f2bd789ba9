//! Implements the `status` import.

use super::{HostImports, Reply, bindings::hookcage::hook::status};
use crate::services::status::report::{Kind, Paths, Question};

impl HostImports {
    async fn status(&mut self, question: Question, path: &str) -> Reply<status::Report> {
        let report = self.access.status(question, path).await?;
        self.replies.count("status", report.paths());
        let report = report.map(|Paths { first, count }| status::Paths { first, count });
        Ok(status::Report {
            kind: match report.kind {
                Kind::Missing => status::Kind::Missing,
                Kind::File => status::Kind::File,
                Kind::Link => status::Kind::Link,
                Kind::Folder => status::Kind::Folder,
            },
            root: report.root,
            is_ignored: report.is_ignored,
            committed: report.committed,
            unstaged: report.unstaged,
            staged: report.staged,
            untracked: report.untracked,
            ignored: report.ignored,
            repositories: report.repositories,
        })
    }
}

impl status::Host for HostImports {
    async fn kind_of(&mut self, path: String) -> Reply<status::Kind> {
        Ok(self.status(Question::Kind, &path).await?.kind)
    }

    async fn of_path(&mut self, path: String) -> Reply<status::Report> {
        self.status(Question::Path, &path).await
    }

    async fn of_glob(&mut self, glob: String) -> Reply<status::Report> {
        self.status(Question::Glob, &glob).await
    }
}
