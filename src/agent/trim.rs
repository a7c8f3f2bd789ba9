//! Makes a smaller copy of a conversation, for a request that would not fit the context window.

use serde_json::{Value, json};

use crate::{
    provider::conversation::{Original, Turn},
    types::{json, text::clip_middle},
};

/// No text is cut to fewer bytes than this.
const SHORTEST: usize = 512;

const GAP: &str = "\n\n[Some turns after this one are left out, because the context is full.]";

pub fn size(turns: &[Turn]) -> usize {
    turns.iter().map(Turn::size).sum()
}

/// Cuts the middle out of the longest texts, until the turns fit `budget` bytes or all texts are short. Tool
/// results go first. The turn at `prompt` stays whole.
pub fn shortened(turns: &[Turn], budget: usize, prompt: usize) -> Vec<Turn> {
    let longest = turns.iter().map(Turn::size).max().unwrap_or(0);
    let caps =
        || std::iter::successors(Some(longest), |cap| Some(cap / 8 * 7)).take_while(|cap| *cap > SHORTEST);
    let steps = caps().map(|cap| (cap, usize::MAX)).chain(caps().map(|cap| (SHORTEST, cap)));
    let capped = |(results, messages)| {
        let cap = |(index, turn): (usize, &Turn)| {
            if index == prompt { turn.clone() } else { cap(turn, results, messages) }
        };
        turns.iter().enumerate().map(cap).collect::<Vec<_>>()
    };
    let steps: Vec<_> = steps.collect();
    let first_that_fits = steps.partition_point(|step| size(&capped(*step)) > budget);
    capped(steps.get(first_that_fits).copied().unwrap_or((SHORTEST, SHORTEST)))
}

/// Shortens the turns, and then leaves out the oldest until they fit. The first and last turns and the prompt stay.
pub fn fitted(turns: &[Turn], budget: usize, prompt: usize) -> Vec<Turn> {
    let short = shortened(turns, budget, prompt);
    let (mut excess, count) = (size(&short).saturating_sub(budget), short.len());
    let mut kept = Vec::new();
    for (index, turn) in short.into_iter().enumerate() {
        if excess == 0 || [0, prompt, count - 1].contains(&index) {
            kept.push(turn);
        } else {
            excess = excess.saturating_sub(turn.size());
        }
    }
    if kept.len() < count
        && let Some(Turn::User(first)) = kept.first_mut()
    {
        first.push_str(GAP);
    }
    kept
}

fn cap(turn: &Turn, results: usize, messages: usize) -> Turn {
    let mut turn = match turn {
        Turn::User(said) => return Turn::User(clip_middle(said, messages).into_owned()),
        Turn::Assistant(turn) => turn.clone(),
    };
    // A signed message cannot be edited, so a long one gives up its reasoning and signatures.
    let is_long = turn.message_size() > messages;
    if is_long {
        turn.original = Original::None;
        turn.text = clip_middle(&turn.text, messages).into_owned();
    }
    for exchange in &mut turn.exchanges {
        exchange.result = clip_middle(&exchange.result, results).into_owned();
        let arguments: &mut Value = &mut exchange.call.arguments;
        if is_long && json::size(arguments) > messages {
            *arguments = json!({ "shortened": clip_middle(&arguments.to_string(), messages) });
        }
    }
    Turn::Assistant(turn)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::conversation::{AssistantTurn, Reply, ToolCall};

    fn working(result: &str) -> Turn {
        let calls = vec![ToolCall::new(&Value::Null, "work", json!({}))];
        let reply =
            Reply { calls, original: Original::Message(json!({ "signed": true })), ..Reply::default() };
        Turn::Assistant(AssistantTurn::of(&reply, result))
    }

    #[test]
    fn long_results_are_cut_first_and_no_more_than_needed() {
        let turns = [Turn::User("p".repeat(5000)), working(&"a".repeat(50_000)), working(&"b".repeat(2000))];
        let short = shortened(&turns, 30_000, usize::MAX);
        assert!((25_000..=30_000).contains(&size(&short)), "{}", size(&short));
        assert_eq!([short[0].size(), short[2].size()], [turns[0].size(), turns[2].size()]);
        assert!(matches!(&short[1], Turn::Assistant(turn) if matches!(turn.original, Original::Message(_))));
    }

    #[test]
    fn the_oldest_turns_go_last_and_the_prompt_stays_whole() {
        let prompt = "p".repeat(5000);
        let turns = [
            Turn::User("task".into()),
            working("old"),
            Turn::User(prompt.clone()),
            working("mid"),
            working("new"),
        ];
        let kept = format!("{:?}", fitted(&turns, 0, 2));
        let has = ["task", "left out", &prompt, "new", "old", "mid"].map(|part| kept.contains(part));
        assert_eq!(has, [true, true, true, true, false, false]);
    }
}
