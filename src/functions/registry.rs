//! The one list of built-in functions.

/// Where a function may be called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Bound by [`crate::call`].
    Scalar,
    /// Bound by [`crate::aggregate`], or with OVER by [`crate::window`].
    Aggregate,
    /// Needs OVER. Bound by [`crate::window`].
    Window,
    /// Bound by [`crate::table_function`].
    Table,
}

pub struct Function {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    /// How it is called: `substr(text, start[, length])`.
    pub usage: &'static str,
    pub description: &'static str,
    kind: Kind,
}

impl Function {
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The name, then the aliases.
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }
}

pub fn functions() -> impl Iterator<Item = &'static Function> {
    [].iter()
}

/// Finds a function or an operator by its name or an alias, in any case.
pub fn lookup(name: &str) -> Option<&'static Function> {
    functions().find(|function| function.names().any(|known| known.eq_ignore_ascii_case(name)))
}

/// The known name that `name` is most likely a misspelling of.
pub fn nearest(name: &str) -> Option<&'static str> {
    let name = name.to_ascii_lowercase();
    let distances = functions().flat_map(Function::names).map(|known| (strsim::osa_distance(&name, known), known));
    distances.min().filter(|(distance, _)| *distance <= name.len().div_ceil(3)).map(|(_, known)| known)
}
