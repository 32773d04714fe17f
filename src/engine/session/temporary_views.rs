//! Spark's temporary views. They belong to no database, and hide a table only where its name has none.

use combdb_hiveql::ast;
use combdb_metastore::{Field, Table, TableKind};
use combdb_planner::View;

use crate::Session;

pub(super) struct TemporaryView {
    pub definition: Table,
    /// The temporary views that it reads. One that is made later does not change what its names mean.
    pub reads: Vec<String>,
}

impl Session {
    pub(super) fn temporary_view(&self, name: &ast::TableName) -> Option<&Table> {
        let view = self.temporary_views.get(&name.name.name)?;
        name.database.is_none().then_some(&view.definition)
    }
}

/// What the binder needs of a table that is a view.
pub(super) fn to_bind(table: &Table, temporary_views: &[String]) -> Option<View> {
    let TableKind::View { expanded_text, database, .. } = &table.kind else { return None };
    Some(View {
        text: expanded_text.clone(),
        database: database.clone(),
        temporary_views: temporary_views.to_vec(),
        columns: table.fields().map(Field::column).collect(),
    })
}
