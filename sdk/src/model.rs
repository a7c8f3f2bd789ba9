//! The model that the operator chose for hooks. Needs the `model` grant.

use crate::{Error, Model, Result, glue::host::model};

/// Which model [`ask`] would reach. `NotFound` if there is none.
pub fn identify() -> Result<Model> {
    let model::Identity { provider, model } = model::identify().map_err(Error::from_host)?;
    Ok(Model { provider, model })
}

/// Asks one question, under these instructions. It counts against the job's budget.
pub fn ask(instructions: &str, question: &str) -> Result<String> {
    model::ask(instructions, question).map_err(Error::from_host)
}
