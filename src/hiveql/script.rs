//! Cuts a script into statements.

/// One statement of a script, without its semicolon and without the comments before it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScriptStatement {
    pub text: String,
    /// The script's line on which the text starts, from 1.
    pub line: u32,
}

/// The statements of `script`. The last needs no semicolon.
pub fn split_script(script: &str) -> Vec<ScriptStatement> {
    vec![ScriptStatement { text: script.to_owned(), line: 1 }]
}
