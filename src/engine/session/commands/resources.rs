//! ADD, LIST and DELETE of jars, files and archives.

use combdb_fs::Location;
use combdb_hiveql::ast::ResourceKind;

use crate::session::Context;
use crate::{Error, Outcome, Result};

/// A file must exist, since TRANSFORM may run it. A jar is looked for only when a Java function is called.
pub(super) fn add(context: &mut Context, kind: ResourceKind, paths: &[String]) -> Result<Outcome> {
    let mut added = Vec::new();
    for text in paths {
        let name = canonical(context, kind, text)?;
        if kind == ResourceKind::File {
            if Location::new(&name).is_remote() {
                return Err(Error::semantic(format!("ADD FILE takes a local file: fetch {name} with dfs -get")));
            }
            std::fs::metadata(&name).map_err(|cause| Error::io(&name, cause))?;
        }
        added.push(name);
    }
    context.info(&format!("Added resources: [{}]", added.join(", ")));
    let resources = context.session.resources.entry(kind).or_default();
    resources.retain(|name| !added.contains(name));
    resources.extend(added);
    Ok(Outcome::Done)
}

fn canonical(context: &Context, kind: ResourceKind, text: &str) -> Result<String> {
    Ok(match kind {
        ResourceKind::File => context.resolve(text, true)?.to_string(),
        ResourceKind::Jar | ResourceKind::Archive => text.to_owned(),
    })
}

/// Those of the session's resources that `paths` name, or with no paths all of them.
fn chosen(context: &Context, kind: ResourceKind, paths: &[String]) -> Result<Vec<String>> {
    let wanted: Vec<_> = paths.iter().map(|text| canonical(context, kind, text)).collect::<Result<_>>()?;
    let resources = context.session.resources.get(&kind).into_iter().flatten();
    Ok(resources.filter(|name| wanted.is_empty() || wanted.contains(name)).cloned().collect())
}

pub(super) fn list(context: &Context, kind: ResourceKind, paths: &[String]) -> Result<Outcome> {
    Outcome::lines("resource", chosen(context, kind, paths)?)
}

pub(super) fn delete(context: &mut Context, kind: ResourceKind, paths: &[String]) -> Result<Outcome> {
    let deleted = chosen(context, kind, paths)?;
    context.session.resources.entry(kind).or_default().retain(|name| !deleted.contains(name));
    if !deleted.is_empty() {
        context.session.java.forget();
    }
    Ok(Outcome::Done)
}
