//! Tells a prompt that asks about something from one that asks for work.

/// The words that open a question even if it has no question mark.
const ASKING: &str = "what what's whats why how where where's which who whose is are does did was were \
    explain describe summarize summarise tell";

/// The words that open a polite request, as in "Can you fix it?".
const POLITE: &str =
    "can could would will you please pls just also now ok okay so and hey hi quickly briefly";

/// The verbs that ask for work, whatever mark follows them.
const WORKING: &str = "fix finish complete implement continue proceed resume go work make add write update get \
    push commit handle take start keep";

/// Whether every line or sentence that says what to do asks for an answer. A prompt that is not clearly a
/// question counts as work.
pub fn is_question(prompt: &str) -> bool {
    let prompt = prompt.trim().trim_start_matches("[[PLAN]]");
    let mut asks = false;
    for sentence in prompt.split_inclusive(['.', '!', '?', '？', '؟', '\n']).take(200) {
        let words =
            sentence.split([' ', '\t', ',', ':', '.', '!', '?', '\r', '\n']).filter(|word| !word.is_empty());
        let (mut is_polite, mut first) = (false, "");
        for word in words.take(8) {
            if !is_among(word, POLITE) {
                first = word;
                break;
            }
            is_polite |= is_among(word, "you");
        }
        if is_among(first, WORKING) {
            return false;
        }
        asks |= is_among(first, ASKING) || !is_polite && sentence.ends_with(['?', '？', '؟']);
    }
    asks
}

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prompt_that_asks_for_an_answer_is_a_question() {
        for prompt in [
            "What does main.rs do?",
            "why is the build slow",
            "Can you explain the parser?",
            "I am new here. Do we use tabs?\r\n",
            "Please summarize the design.",
            "这个函数是做什么的？",
        ] {
            assert!(is_question(prompt), "{prompt}");
        }
    }

    #[test]
    fn a_prompt_that_asks_for_work_is_none_even_with_a_question_mark() {
        for prompt in [
            "",
            "Do the tasks in TODO.md.",
            "Could you please tidy the project?",
            "Why is CI red? Fix it.",
            "continue?",
        ] {
            assert!(!is_question(prompt), "{prompt}");
        }
    }
}
