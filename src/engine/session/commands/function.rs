//! Macros, declared Java functions, SHOW FUNCTIONS and DESCRIBE FUNCTION.

use std::collections::BTreeSet;

use combdb_hiveql::ast::{self, CreateFunction, CreateMacro, Ident};
use combdb_metastore::{Change, Function};
use combdb_types::Column;

use super::definition::check_distinct;
use super::show::matching;
use crate::session::Context;
use crate::{Error, Outcome, Result};

pub(super) fn create_macro(context: &mut Context, definition: CreateMacro) -> Result<Outcome> {
    let CreateMacro { name, parameters, body } = &definition;
    check_distinct(parameters.iter().map(|parameter| parameter.name.name.as_str()))?;
    let columns: Vec<_> = parameters.iter().map(|p| Column::new(&p.name.name, p.ty.clone())).collect();
    context.plan(|planner| planner.expression(&body.node, &columns))?;
    context.session.macros.insert(name.name.clone(), definition);
    Ok(Outcome::Done)
}

pub(super) fn drop_macro(context: &mut Context, name: &Ident, if_exists: bool) -> Result<Outcome> {
    let existed = context.session.macros.remove(&name.name).is_some();
    dropped(context, existed || if_exists, name)
}

fn dropped(context: &Context, succeeded: bool, name: &Ident) -> Result<Outcome> {
    if succeeded || context.config.drops_what_is_missing {
        return Ok(Outcome::Done);
    }
    Err(Error::semantic(format!("Invalid function {name}")).with_code(10011).at(name.position))
}

/// The class is not looked for, so that a script can declare functions that it never calls.
pub(super) fn create(context: &mut Context, statement: CreateFunction) -> Result<Outcome> {
    let CreateFunction { name, temporary, class, resources } = statement;
    if temporary {
        for (kind, path) in resources {
            if let Err(error) = super::resources::add(context, kind, &[path]) {
                context.warn(error.message());
            }
        }
        context.session.java_functions.insert(name.name.name, class);
    } else {
        let combdb_metastore::TableName { database, table: name } = context.qualify(&name);
        let resource = |(kind, path): (_, String)| (format!("{kind:?}").to_uppercase(), lasting_path(context, path));
        let resources: Vec<_> = resources.into_iter().map(resource).collect();
        let digest = |(_, path): &(String, String)| {
            Some((path.clone(), combdb_java::digest_of(&context.resource_path(path).ok()?).ok()?))
        };
        let digests = (!context.session.is_confined()).then(|| resources.iter().filter_map(digest).collect());
        context.commit(vec![Change::CreateFunction(Function { database, name, class, resources, digests })])?;
    }
    Ok(Outcome::Done)
}

/// A later session may run in another folder.
fn lasting_path(context: &Context, text: String) -> String {
    let is_relative = !text.starts_with('/') && !text.contains(":/");
    let full = is_relative.then(|| context.resolve(&text, true).ok()).flatten();
    full.map_or(text, |path| path.to_string())
}

pub(super) fn drop(context: &mut Context, name: &ast::TableName, temporary: bool, if_exists: bool) -> Result<Outcome> {
    let existed = if temporary {
        context.session.java_functions.remove(&name.name.name).is_some()
    } else {
        let combdb_metastore::TableName { database, table: name } = context.qualify(name);
        let exists = context.metastore.function(&database, &name)?.is_some();
        if exists {
            context.commit(vec![Change::DropFunction { database, name }])?;
        }
        exists
    };
    dropped(context, existed || if_exists, &name.name)
}

pub(super) fn show(context: &Context, pattern: Option<&str>) -> Result<Outcome> {
    let session = &context.session;
    let mut names: BTreeSet<_> = combdb_functions::functions().flat_map(|f| f.names()).map(str::to_owned).collect();
    names.extend(session.macros.keys().chain(session.java_functions.keys()).chain(session.functions.keys()).cloned());
    names.extend(session.metastore.functions()?.iter().map(|f| format!("{}.{}", f.database, f.name)));
    Outcome::lines("tab_name", matching(names, pattern)?)
}

pub(super) fn describe(context: &Context, name: &str, extended: bool) -> Result<Outcome> {
    let (session, name) = (&context.session, name.to_lowercase());
    let (database, simple_name) = name.split_once('.').unwrap_or((&session.database, &name));
    let permanent = session.metastore.function(database, simple_name)?.map(|function| function.class);
    let mut lines = Vec::new();
    if let Some(CreateMacro { name, parameters, body }) = session.macros.get(&name) {
        let parameters: Vec<_> = parameters.iter().map(|p| format!("{} {}", p.name, p.ty)).collect();
        lines.push(format!("{name}({}) - A macro for {}", parameters.join(", "), body.text));
    } else if let Some(function) = session.functions.get(&name) {
        lines
            .push(format!("{name} - A function of the program around this session, which returns {}", function.result));
    } else if let Some(class) = session.java_functions.get(&name) {
        lines.push(format!("{name} - The Java class {class}"));
    } else if let Some(function) = combdb_functions::lookup(&name) {
        lines.push(format!("{} - {}", function.usage, function.description));
        let synonyms: Vec<_> = function.names().filter(|other| *other != name).collect();
        if extended {
            lines.extend((!synonyms.is_empty()).then(|| format!("Synonyms: {}", synonyms.join(", "))));
            lines.push("Function type:BUILTIN".to_owned());
        }
    } else if let Some(class) = permanent {
        lines.push(format!("{name} - The Java class {class}"));
    } else {
        lines.push(format!("Function '{name}' does not exist."));
    }
    Outcome::lines("tab_name", lines)
}
