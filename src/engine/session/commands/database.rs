//! CREATE, ALTER and DROP DATABASE, and USE.

use combdb_hiveql::ast::{AlterDatabase, CreateDatabase, Ident};
use combdb_metastore::{Change, DEFAULT_DATABASE, Database, TableName};

use super::definition::location;
use crate::base::settings;
use crate::session::Context;
use crate::table::removal;
use crate::{Error, Outcome, Result};

pub(super) fn existing(context: &Context, name: &str) -> Result<Database> {
    let missing = || Error::semantic(format!("Database does not exist: {name}")).with_code(10072);
    context.metastore.database(name)?.ok_or_else(missing)
}

pub(super) fn create(context: &Context, statement: CreateDatabase) -> Result<Outcome> {
    let CreateDatabase { name: Ident { name, .. }, if_not_exists, comment, location: path, properties } = statement;
    let metastore = &context.metastore;
    // Of two sessions that create one database, the second must find it there.
    context.transaction.lock_for_write(&[TableName::new(&name, "")])?;
    if if_not_exists && metastore.database(&name)?.is_some() {
        return Ok(Outcome::Done);
    }
    let mut database = Database { comment, properties: properties.into_iter().collect(), ..blank(context, &name)? };
    if let Some(path) = path {
        database.location = location(context, &path)?;
    }
    context.commit(vec![Change::CreateDatabase(database)])?;
    Ok(Outcome::Done)
}

/// A database of this session's user, in its usual place.
pub(super) fn blank(context: &Context, name: &str) -> Result<Database> {
    Ok(Database {
        name: name.to_owned(),
        location: context.placed(context.metastore.default_database_location(name)?),
        owner: settings::user_name(),
        owner_type: "USER".to_owned(),
        ..Database::default()
    })
}

pub(super) fn alter(context: &Context, name: &Ident, change: AlterDatabase) -> Result<Outcome> {
    context.transaction.lock_for_write(&[TableName::new(&name.name, "")])?;
    let mut database = existing(context, &name.name)?;
    match change {
        AlterDatabase::SetProperties(properties) => database.properties.extend(properties),
        AlterDatabase::SetOwner(owner) => (database.owner, database.owner_type) = (owner.name, owner.kind),
        AlterDatabase::SetLocation(path) => database.location = location(context, &path)?,
    }
    context.commit(vec![Change::AlterDatabase(database)])?;
    Ok(Outcome::Done)
}

pub(super) fn drop(context: &mut Context, name: &Ident, if_exists: bool, cascade: bool) -> Result<Outcome> {
    let (metastore, name) = (&context.metastore, &name.name);
    if name == DEFAULT_DATABASE {
        return Err(Error::semantic("The default database cannot be dropped"));
    }
    let tables: Vec<_> = metastore.table_names(name)?.iter().map(|table| TableName::new(name, table)).collect();
    context.transaction.lock_for_write(&[tables.as_slice(), &[TableName::new(name, "")]].concat())?;
    if if_exists && metastore.database(name)?.is_none() {
        return Ok(Outcome::Done);
    }
    existing(context, name)?;
    if !cascade && let Some(table) = tables.first() {
        return Err(Error::execution(format!(
            "Database {name} is not empty: it holds {}. Add CASCADE to drop its tables too",
            table.table
        )));
    }
    let mut changes = Vec::new();
    for table in &tables {
        changes.extend(context.transaction.read(table)?.map(|table| removal::drop_table(&table, false)));
    }
    changes.push(Change::DropDatabase(name.clone()));
    context.commit(changes)?;
    if context.session.database == *name {
        DEFAULT_DATABASE.clone_into(&mut context.session.database);
    }
    Ok(Outcome::Done)
}

pub(super) fn switch(context: &mut Context, name: &Ident) -> Result<Outcome> {
    context.session.database = existing(context, &name.name)?.name;
    Ok(Outcome::Done)
}
