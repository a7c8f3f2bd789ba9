//! Defines [`Access`], through which a hook call uses services. Each grant's module adds its checks to it.

use std::{path::PathBuf, sync::Arc};

use super::world::World;
use crate::types::grant::Grants;

/// A hook's grants, and the [`World`] that serves the permitted requests during one call.
pub struct Access {
    pub(super) grants: Arc<Grants>,
    pub(super) world: Arc<dyn World>,
    pub(super) workspace: PathBuf,
    /// The files of `[secrets]`, by their written and their real paths.
    pub(super) secret_files: Vec<PathBuf>,
}

impl Access {
    pub fn new(
        grants: Arc<Grants>,
        world: Arc<dyn World>,
        workspace: PathBuf,
        secret_files: Vec<PathBuf>,
    ) -> Self {
        Self { grants, world, workspace, secret_files }
    }
}
