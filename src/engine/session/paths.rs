//! The tables that a statement has made of paths. It looks at each path once, however often it names it.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use combdb_formats::Guess;
use combdb_hiveql::ast::Properties;

use crate::Result;
use crate::base::Statement;
use crate::table::undeclared::{Depth, Undeclared};

#[derive(Default)]
pub(super) struct PathTables {
    /// Whether types may come from a sample. Then the statement must be ready to start again.
    pub may_guess: Cell<bool>,
    found: RefCell<Vec<(String, Properties, Arc<Undeclared>)>>,
    warned: RefCell<Vec<String>>,
}

impl PathTables {
    pub fn at(&self, statement: &Statement, path: &str, properties: &Properties) -> Result<Arc<Undeclared>> {
        if let Some((.., found)) =
            self.found.borrow().iter().find(|(known, given, _)| known == path && given == properties)
        {
            return Ok(found.clone());
        }
        let depth = if self.may_guess.get() { Depth::Sample } else { Depth::Whole };
        let found = self.look(statement, path, properties, depth)?;
        self.found.borrow_mut().push((path.to_owned(), properties.clone(), found.clone()));
        Ok(found)
    }

    fn look(
        &self,
        statement: &Statement,
        path: &str,
        properties: &Properties,
        depth: Depth,
    ) -> Result<Arc<Undeclared>> {
        let (found, mut warned) = (Undeclared::at(statement, path, properties, depth)?, self.warned.borrow_mut());
        for warning in &found.warnings {
            if !warned.contains(warning) {
                statement.warn(warning);
                warned.push(warning.clone());
            }
        }
        Ok(Arc::new(found))
    }

    pub fn guesses(&self) -> Vec<Arc<Guess>> {
        self.found.borrow().iter().filter_map(|(.., found)| found.guess.clone()).collect()
    }

    /// The statement's meaning may rest on the type of any column of this name.
    pub fn watch(&self, name: &str) {
        for (.., found) in self.found.borrow().iter() {
            if let Some(guess) = &found.guess
                && let Some(column) = found.table.storage.columns.iter().position(|column| column.name == name)
            {
                guess.watch(column);
            }
        }
    }

    /// Replaces each guess by what all the rows show. Returns whether every guess was right.
    pub fn confirm(&self, statement: &Statement) -> Result<bool> {
        let mut were_right = true;
        self.may_guess.set(false);
        for (path, properties, found) in self.found.borrow_mut().iter_mut() {
            if let Some(guess) = found.guess.clone() {
                *found = self.look(statement, path, properties, Depth::Whole)?;
                were_right &= found.inferred.as_ref().is_some_and(|whole| whole.has_types_of(&guess.inference));
            }
        }
        Ok(were_right)
    }
}
