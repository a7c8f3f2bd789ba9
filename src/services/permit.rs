//! Checks a Wasm hook's request to skip the agent's permission prompt. The pipeline decides what becomes of it.

use super::{
    access::Access,
    refusal::{Refusal, Reply},
};

impl Access {
    pub fn permit(&self) -> Reply<()> {
        if !self.grants.permit {
            return Err(Refusal::not_granted("permit"));
        }
        if !self.is_pending_call {
            return Err(Refusal::Failed(
                "only `pre_tool_call` and `permission_request` can be permitted".to_owned(),
            ));
        }
        self.world.permit()
    }
}
