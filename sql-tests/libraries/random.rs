//! Random inputs that are the same on every run.

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

/// A generator for each case. A test that fails shows its case's number last.
pub fn cases(count: u64) -> impl Iterator<Item = StdRng> {
    (0..count).inspect(|case| println!("case {case}")).map(StdRng::seed_from_u64)
}

pub fn pick<T: Copy>(random: &mut StdRng, choices: &[T]) -> T {
    *choices.choose(random).unwrap()
}

/// Each rule's mark, such as `<value>`, and its forms, which may hold marks. The first form never leads back to its rule.
pub type Grammar = [(&'static str, &'static [&'static str])];

/// Replaces the marks in `text`. Below `depth` levels, a rule that can nest takes its first form.
pub fn expand(grammar: &Grammar, text: &str, depth: usize, random: &mut StdRng) -> String {
    let Some((before, forms, after)) = first_mark(grammar, text) else { return text.to_owned() };
    let can_nest = forms.iter().any(|form| first_mark(grammar, form).is_some());
    let form = if depth == 0 && can_nest { forms[0] } else { pick(random, forms) };
    let inner = expand(grammar, form, depth.saturating_sub(1), random);
    format!("{before}{inner}{}", expand(grammar, after, depth, random))
}

fn first_mark<'a>(grammar: &Grammar, text: &'a str) -> Option<(&'a str, &'static [&'static str], &'a str)> {
    text.match_indices('<').find_map(|(at, _)| {
        grammar.iter().find_map(|&(mark, forms)| Some((&text[..at], forms, text[at..].strip_prefix(mark)?)))
    })
}
