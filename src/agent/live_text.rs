//! Shows a reply while it arrives. If the request is made again after a lost connection, text that the person has
//! already read is not repeated.

use std::sync::{Arc, Mutex};

use super::view::{Progress, View};
use crate::{
    provider::conversation::{Delta, Reply},
    types::mutex::locked,
};

const STARTED_AGAIN: &str = "The reply broke off, so the model started it again.";

pub struct LiveText {
    view: Arc<dyn View>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    shown: String,
    /// How many bytes of `shown` the current attempt has written too.
    matched: usize,
    has_thought: bool,
}

impl LiveText {
    pub fn new(view: Arc<dyn View>) -> Self {
        Self { view, state: Mutex::default() }
    }

    pub fn show(&self, delta: Delta<'_>) {
        let mut state = locked(&self.state);
        match delta {
            Delta::Start => state.matched = 0,
            Delta::Reasoning("") => {}
            Delta::Reasoning(piece) => {
                state.has_thought = true;
                self.view.show(Progress::Thought(piece));
            }
            Delta::Text(piece) => self.add(&mut state, piece),
        }
    }

    /// Shows what the stream left out, which is the whole reply if there was no stream.
    pub fn finish(self, reply: &Reply) {
        let mut state = locked(&self.state);
        if !state.has_thought && !reply.reasoning.is_empty() {
            self.view.show(Progress::Thought(&reply.reasoning));
        }
        // Some servers strip the blanks around a text only when it is whole.
        if state.shown.trim() == reply.text.trim() {
            return;
        }
        state.matched = 0;
        self.add(&mut state, &reply.text);
        if state.matched < state.shown.len() {
            self.start_again(&mut state, "");
        }
    }

    fn add(&self, state: &mut State, piece: &str) {
        let ahead = &state.shown[state.matched..];
        if ahead.starts_with(piece) {
            state.matched += piece.len();
        } else if let Some(new) = piece.strip_prefix(ahead) {
            self.view.show(Progress::Said(new));
            state.shown.push_str(new);
            state.matched = state.shown.len();
        } else {
            self.start_again(state, piece);
        }
    }

    fn start_again(&self, state: &mut State, piece: &str) {
        self.view.show(Progress::EndOfText);
        self.view.tell(STARTED_AGAIN);
        let text = format!("{}{piece}", &state.shown[..state.matched]);
        (state.shown, state.matched) = (String::new(), 0);
        self.add(state, &text);
    }
}

/// The text also ends if the request fails or the prompt is cancelled.
impl Drop for LiveText {
    fn drop(&mut self) {
        if !locked(&self.state).shown.is_empty() {
            self.view.show(Progress::EndOfText);
        }
    }
}
