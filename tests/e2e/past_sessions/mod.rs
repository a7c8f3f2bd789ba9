//! `replay --sessions` on the transcripts of agents.
