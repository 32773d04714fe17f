//! Matches by backtracking, in Java's order. The choices that are left wait on a stack of their own, so a long text
//! needs no deep recursion.

use std::ops::Range;

use super::class::{Case, Set, ends_line};
use super::syntax::{Anchor, Node, Pattern};
use crate::{Error, Result};

/// How often a match that starts at one place may go back, besides once for each byte of the text.
const MAX_RETRIES: usize = 10_000_000;
const UNSET: usize = usize::MAX;
/// A group's slots are its start, its end, and the start of the attempt that is under way.
const GROUP_SLOTS: usize = 3;

#[derive(Debug)]
pub struct Program {
    steps: Vec<Step>,
    groups: usize,
    slots: usize,
}

/// A step that succeeds goes on to the next, unless it names another.
#[derive(Debug)]
enum Step {
    Char(char),
    Class(Box<Set>),
    /// A greedy repetition of one class.
    Run {
        set: Box<Set>,
        min: usize,
        max: usize,
    },
    Anchor(Anchor),
    WordBoundary {
        word: Box<Set>,
        mark: Box<Set>,
        is_negated: bool,
    },
    /// Tries the next step, and then this one.
    Or(usize),
    Jump(usize),
    Open(usize),
    Close(usize),
    Backreference(usize, Case),
    /// A loop has two slots: the rounds that it has begun, and where it began the last.
    EnterLoop {
        slot: usize,
    },
    Loop {
        slot: usize,
        min: usize,
        max: usize,
        is_greedy: bool,
        exit: usize,
    },
    BeginRound {
        slot: usize,
    },
    /// The steps up to the next `Accept` match by themselves, and leave no choices behind.
    Atomic {
        exit: usize,
    },
    /// As `Atomic`. A look-behind has the fewest and most characters that it matches.
    Look {
        behind: Option<(usize, usize)>,
        is_negated: bool,
        exit: usize,
    },
    Accept,
}

enum Choice {
    Retry {
        step: usize,
        at: usize,
    },
    /// A run that reached `at` gives back a character, as long as it is beyond `least`.
    GiveBack {
        step: usize,
        at: usize,
        least: usize,
    },
    Restore {
        slot: usize,
        value: usize,
    },
}

impl Program {
    pub fn new(pattern: &Pattern) -> Result<Self, regex::Error> {
        let groups = pattern.groups.len() + 1;
        let mut program = Self { steps: vec![], groups, slots: groups * GROUP_SLOTS };
        program.add(&pattern.root)?;
        program.steps.push(Step::Accept);
        Ok(program)
    }

    /// Holds the place of a step that needs to know a later one.
    fn reserve(&mut self) -> usize {
        self.steps.push(Step::Accept);
        self.steps.len() - 1
    }

    fn add(&mut self, node: &Node) -> Result<(), regex::Error> {
        match *node {
            Node::Char(c) => self.steps.push(Step::Char(c)),
            Node::Class(ref class) => self.steps.push(Step::Class(Set::new(class)?.into())),
            Node::WordBoundary { is_negated, unicode } => {
                let word = Set::new(if unicode { r"\w" } else { r"[\p{L}\d_]" })?.into();
                self.steps.push(Step::WordBoundary { word, mark: Set::new(r"\p{Mn}")?.into(), is_negated });
            }
            Node::Anchor(anchor) => self.steps.push(Step::Anchor(anchor)),
            Node::Sequence(ref parts) => parts.iter().try_for_each(|part| self.add(part))?,
            Node::Choice(ref parts) => {
                let Some((last, others)) = parts.split_last() else { return Ok(()) };
                let mut jumps = vec![];
                for part in others {
                    let fork = self.reserve();
                    self.add(part)?;
                    jumps.push(self.reserve());
                    self.steps[fork] = Step::Or(self.steps.len());
                }
                self.add(last)?;
                for jump in jumps {
                    self.steps[jump] = Step::Jump(self.steps.len());
                }
            }
            Node::Group(group, ref body) => {
                self.steps.push(Step::Open(group));
                self.add(body)?;
                self.steps.push(Step::Close(group));
            }
            Node::Repeat { ref body, min, max, is_greedy: true } if let Node::Class(class) = &**body => {
                self.steps.push(Step::Run { set: Set::new(class)?.into(), min, max });
            }
            Node::Repeat { ref body, min, max, is_greedy } => {
                let slot = self.slots;
                self.slots += 2;
                self.steps.push(Step::EnterLoop { slot });
                let head = self.reserve();
                self.steps.push(Step::BeginRound { slot });
                self.add(body)?;
                self.steps.push(Step::Jump(head));
                self.steps[head] = Step::Loop { slot, min, max, is_greedy, exit: self.steps.len() };
            }
            Node::Atomic(ref body) => self.add_enclosed(body, |exit| Step::Atomic { exit })?,
            Node::Look { ref body, is_behind, is_negated } => {
                let behind = is_behind.then(|| body.lengths());
                self.add_enclosed(body, |exit| Step::Look { behind, is_negated, exit })?;
            }
            Node::Backreference(group, case) => self.steps.push(Step::Backreference(group, case)),
        }
        Ok(())
    }

    fn add_enclosed(&mut self, body: &Node, head: impl FnOnce(usize) -> Step) -> Result<(), regex::Error> {
        let place = self.reserve();
        self.add(body)?;
        self.steps.push(Step::Accept);
        self.steps[place] = head(self.steps.len());
        Ok(())
    }

    /// Appends the groups of the first match that starts at or after `from`, if there is one.
    pub fn search(&self, text: &str, from: usize, last_end: usize, out: &mut Vec<Option<Range<usize>>>) -> Result<()> {
        let slots = vec![UNSET; self.slots];
        let mut search = Search { program: self, text, last_end, slots, choices: vec![], retries_left: 0 };
        for start in text[from..].char_indices().map(|(offset, _)| from + offset).chain([text.len()]) {
            search.retries_left = MAX_RETRIES + text.len();
            if let Some(end) = search.run(0, start, None)? {
                out.push(Some(start..end));
                out.extend((1..self.groups).map(|group| search.group(group)));
                break;
            }
        }
        Ok(())
    }
}

struct Search<'a> {
    program: &'a Program,
    text: &'a str,
    last_end: usize,
    slots: Vec<usize>,
    choices: Vec<Choice>,
    retries_left: usize,
}

/// A step, and a place in the text.
type State = (usize, usize);

impl Search<'_> {
    /// Where the steps from `step` on reach their `Accept`. If they do not, the slots are left as they were.
    fn run(&mut self, mut step: usize, mut at: usize, wanted_end: Option<usize>) -> Result<Option<usize>> {
        let floor = self.choices.len();
        loop {
            if matches!(self.program.steps[step], Step::Accept) && wanted_end.is_none_or(|end| end == at) {
                self.choices.extract_if(floor.., |choice| !matches!(choice, Choice::Restore { .. })).for_each(drop);
                return Ok(Some(at));
            }
            if let Some(next) = self.advance(step, at)? {
                (step, at) = next;
                continue;
            }
            let Some(next) = self.go_back(floor) else { return Ok(None) };
            (step, at) = next;
            self.retries_left = self
                .retries_left
                .checked_sub(1)
                .ok_or_else(|| Error::invalid("a regular expression could not be matched: it backtracks too much"))?;
        }
    }

    /// `None` if the step fails.
    #[inline]
    fn advance(&mut self, step: usize, at: usize) -> Result<Option<State>> {
        let (text, next) = (self.text, step + 1);
        let ahead = &text[at..];
        let stay_if = |holds: bool| holds.then_some((next, at));
        Ok(match self.program.steps[step] {
            Step::Char(c) => ahead.starts_with(c).then_some((next, at + c.len_utf8())),
            Step::Class(ref set) => {
                ahead.chars().next().filter(|c| set.contains(*c)).map(|c| (next, at + c.len_utf8()))
            }
            Step::Run { ref set, min, max } => {
                let (mut count, mut end, mut least) = (0, at, at);
                for c in ahead.chars().take(max).take_while(|c| set.contains(*c)) {
                    (count, end) = (count + 1, end + c.len_utf8());
                    if count <= min {
                        least = end;
                    }
                }
                if end > least {
                    self.choices.push(Choice::GiveBack { step: next, at: end, least });
                }
                (count >= min).then_some((next, end))
            }
            Step::Anchor(anchor) => stay_if(self.holds(anchor, at)),
            Step::WordBoundary { ref word, ref mark, is_negated } => {
                // An accent belongs to the word of the letter that it is on.
                let ends_in_word = |text: &str| match text.chars().next_back() {
                    Some(c) if word.contains(c) => true,
                    _ => text.trim_end_matches(|c| mark.contains(c)).ends_with(|c| c != '_' && word.contains(c)),
                };
                let is_before_word = ahead.chars().next().is_some_and(|c| ends_in_word(&text[..at + c.len_utf8()]));
                stay_if((ends_in_word(&text[..at]) != is_before_word) != is_negated)
            }
            Step::Or(other) => self.fork(next, other, at),
            Step::Jump(to) => Some((to, at)),
            Step::Open(group) => {
                self.set(group * GROUP_SLOTS + 2, at);
                Some((next, at))
            }
            Step::Close(group) => {
                self.set(group * GROUP_SLOTS, self.slots[group * GROUP_SLOTS + 2]);
                self.set(group * GROUP_SLOTS + 1, at);
                Some((next, at))
            }
            Step::Backreference(group, case) => self.repeat_group(group, case, at).map(|end| (next, end)),
            Step::EnterLoop { slot } => {
                self.set(slot, 0);
                self.set(slot + 1, UNSET);
                Some((next, at))
            }
            Step::Loop { slot, min, max, is_greedy, exit } => match self.slots[slot] {
                rounds if rounds == max || self.slots[slot + 1] == at => Some((exit, at)),
                rounds if rounds < min => Some((next, at)),
                _ if is_greedy => self.fork(next, exit, at),
                _ => self.fork(exit, next, at),
            },
            Step::BeginRound { slot } => {
                self.set(slot, self.slots[slot] + 1);
                self.set(slot + 1, at);
                Some((next, at))
            }
            Step::Atomic { exit } => self.run(next, at, None)?.map(|end| (exit, end)),
            Step::Look { behind, is_negated, exit } => {
                let is_found = match behind {
                    None => self.run(next, at, None)?.is_some(),
                    Some(lengths) => self.matches_behind(next, at, lengths)?,
                };
                (is_found != is_negated).then_some((exit, at))
            }
            Step::Accept => None,
        })
    }

    fn fork(&mut self, first: usize, second: usize, at: usize) -> Option<State> {
        self.choices.push(Choice::Retry { step: second, at });
        Some((first, at))
    }

    fn set(&mut self, slot: usize, value: usize) {
        self.choices.push(Choice::Restore { slot, value: std::mem::replace(&mut self.slots[slot], value) });
    }

    /// The latest choice above `floor`.
    fn go_back(&mut self, floor: usize) -> Option<State> {
        while self.choices.len() > floor {
            match self.choices.pop()? {
                Choice::Retry { step, at } => return Some((step, at)),
                Choice::GiveBack { step, at, least } => {
                    let at = self.text.floor_char_boundary(at - 1);
                    if at > least {
                        self.choices.push(Choice::GiveBack { step, at, least });
                    }
                    return Some((step, at));
                }
                Choice::Restore { slot, value } => self.slots[slot] = value,
            }
        }
        None
    }

    /// Java tries the nearest start first.
    fn matches_behind(&mut self, step: usize, at: usize, (fewest, most): (usize, usize)) -> Result<bool> {
        let starts = std::iter::once(at).chain(self.text[..at].char_indices().rev().map(|(start, _)| start));
        for start in starts.take(most.saturating_add(1)).skip(fewest) {
            if self.run(step, start, Some(at))?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `None` if the group has not matched, or does not exist.
    fn group(&self, group: usize) -> Option<Range<usize>> {
        let slot = group * GROUP_SLOTS;
        (group < self.program.groups && self.slots[slot] != UNSET).then(|| self.slots[slot]..self.slots[slot + 1])
    }

    /// The end of the group's text, if that comes again at `at`.
    fn repeat_group(&self, group: usize, case: Case, at: usize) -> Option<usize> {
        let mut ahead = self.text[at..].chars();
        let mut wanted = self.text[self.group(group)?].chars();
        let is_repeated = wanted.all(|wanted| ahead.next().is_some_and(|c| case.fold(c) == case.fold(wanted)));
        is_repeated.then(|| self.text.len() - ahead.as_str().len())
    }

    fn holds(&self, anchor: Anchor, at: usize) -> bool {
        let (behind, ahead) = self.text.split_at(at);
        let splits_line_end = |unix: bool| !unix && behind.ends_with('\r') && ahead.starts_with('\n');
        let is_at_line_end = |unix| ahead.starts_with(|c| ends_line(c, unix)) && !splits_line_end(unix);
        match anchor {
            Anchor::Start => behind.is_empty(),
            Anchor::End => ahead.is_empty(),
            Anchor::LastLineEnd { unix } => {
                ahead.is_empty() || (is_at_line_end(unix) && (ahead == "\r\n" || ahead.chars().nth(1).is_none()))
            }
            // No line starts at the end, even of an empty text.
            Anchor::LineStart { unix } => {
                let follows_line_end = behind.ends_with(|c| ends_line(c, unix)) && !splits_line_end(unix);
                !ahead.is_empty() && (behind.is_empty() || follows_line_end)
            }
            Anchor::LineEnd { unix } => ahead.is_empty() || is_at_line_end(unix),
            Anchor::LastMatchEnd => at == self.last_end,
        }
    }
}
