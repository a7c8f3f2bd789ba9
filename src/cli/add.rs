//! Implements `hookcage add`, which shows a hook, asks for consent and adds the hook to a config.

use super::{
    console,
    install_flags::{self, PlaceFlags, TermFlags},
    progress::Step,
    proposal,
    status::Status,
};
use crate::{
    config::lock,
    install::{add, target::Target},
    types::{manifest::Name, text::ShowPath},
};

/// Show what a hook may do and, if you agree, add it to the config, pinned to what was shown
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hookcage add builtin:command-guard --user\n  \
    hookcage add oci://ghcr.io/team/hook:1.0 --key minisign.pub\n  hookcage add github:team/plugin@v1 --grant write=logs")]
pub struct Args {
    /// builtin:NAME, a .wasm file, an https:// address or an oci:// reference; or a plugin's folder, git URL,
    /// github:OWNER/REPO[/PATH][@REF] or npm:NAME[@VERSION]
    source: String,
    /// The hook's name in messages and the log [default: its own name]
    #[arg(long)]
    name: Option<Name>,
    #[command(flatten)]
    place: PlaceFlags,
    #[command(flatten)]
    terms: TermFlags,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<Status> {
        let host = self.place.host()?;
        let mut target =
            if self.place.user { Target::own(host.context())? } else { Target::nearest(host.context())? };
        let proposals =
            add::plan(host.context(), &target, &self.source, self.name, &self.terms.into(), Step::download)
                .await?;
        for (index, proposal) in proposals.iter().enumerate() {
            if index > 0 {
                console::say("");
            }
            proposal::show(proposal, &target);
        }
        let (config, them) = (target.layer.path.shown(), if proposals.len() > 1 { "them" } else { "it" });
        if !console::confirm_change(&format!("Add {them} to {config}?"), self.place.yes).await {
            return Ok(Status::Failure);
        }
        for proposal in &proposals {
            target = proposal::commit(&host, proposal, &target).await?;
            let lock = lock::path(&target.layer.path).shown();
            console::say(format!("Added {} to {config}, pinned in {lock}.", proposal.name));
        }
        proposal::warn_of_untrusted_changes(&target);
        Ok(Status::passing(install_flags::prepare_managed(&host).await?))
    }
}
