//! Whose files a folder holds. A metastore cannot be asked that, so these answers cover the tables and partitions that
//! the statement has seen, and the tables that a path names, as in `sales.db/orders`. For a table's own folder, which
//! may be about to go, they cover all the tables of its database.

use combdb_fs::Location;

use super::calls::PAGE;
use super::catalog::is_usual;
use super::{HiveCatalog, convert};
use crate::catalog::{Definitions, Tenant};
use crate::{DEFAULT_DATABASE, Result, TableName, check_table_name};

impl HiveCatalog {
    /// The database whose folder this would usually be.
    fn database_named_by<'a>(&self, folder: &'a Location) -> Option<&'a str> {
        let named = folder.name().to_str()?.strip_suffix(".db").filter(|name| check_table_name(name).is_ok());
        if folder == self.metastore.warehouse() { Some(DEFAULT_DATABASE) } else { named }
    }

    /// Each with whether it is a partition in its usual folder.
    fn known_tenants(&self, path: &Location) -> Result<Vec<(Tenant, bool)>> {
        for folder in path.ancestors() {
            if let Some((database, table)) = self.database_named_by(&folder.folder()).zip(folder.name().to_str())
                && check_table_name(table).is_ok()
            {
                self.table(&TableName::new(database, table))?;
            }
        }
        let (seen, mut tenants) = (self.seen.borrow(), Vec::new());
        let tenant = |table: &TableName, partition, location: &Location| Tenant {
            table: table.clone(),
            partition,
            location: location.clone(),
        };
        for table in seen.tables.values().flatten().filter(|table| !table.location.is_nowhere()) {
            tenants.push((tenant(&table.name, None, &table.location), false));
            let partitions =
                seen.partitions.get(&table.name).into_iter().flat_map(|it| it.by_values.values().flatten());
            for partition in partitions.filter(|it| it.location.is_within(path) || path.is_within(&it.location)) {
                let name = Some(table.partition_name(&partition.values));
                tenants.push((tenant(&table.name, name, &partition.location), is_usual(table, partition)));
            }
        }
        tenants.extend(seen.folders.values().flatten().map(|(table, location)| (tenant(table, None, location), false)));
        Ok(tenants)
    }

    fn learn_folders(&self, database: &str) -> Result<()> {
        if self.seen.borrow().folders.contains_key(database) {
            return Ok(());
        }
        let mut folders = Vec::new();
        for page in self.table_names(database)?.chunks(PAGE) {
            let records = self.answered(self.client.get_tables(database, page))?;
            let tables = records.iter().map(|record| convert::table(record, self.metastore.spark_formats));
            folders
                .extend(tables.filter(|table| !table.location.is_nowhere()).map(|table| (table.name, table.location)));
        }
        self.seen.borrow_mut().folders.insert(database.to_owned(), folders);
        Ok(())
    }

    pub(super) fn tenants_inside(&self, folder: &Location) -> Result<Vec<Tenant>> {
        for (owner, _) in self.known_tenants(folder)? {
            if owner.partition.is_none() && owner.location == *folder {
                self.learn_folders(&owner.table.database)?;
            }
        }
        let known = self.known_tenants(folder)?.into_iter().map(|(tenant, _)| tenant);
        Ok(known.filter(|tenant| tenant.location.is_within(folder)).collect())
    }

    pub(super) fn tenants_above(&self, path: &Location) -> Result<Vec<Tenant>> {
        let known = self.known_tenants(path)?.into_iter().filter(|(_, is_usual)| !is_usual).map(|(tenant, _)| tenant);
        Ok(known.filter(|tenant| path.is_within(&tenant.location) && *path != tenant.location).collect())
    }

    pub(super) fn databases_at(&self, folder: &Location) -> Result<Vec<String>> {
        if self.metastore.warehouse().is_within(folder) {
            return Ok(vec![DEFAULT_DATABASE.to_owned()]);
        }
        let named = self.database_named_by(folder).map_or(Ok(None), |name| self.database(&name.to_lowercase()))?;
        Ok(Vec::from_iter(named.filter(|database| database.location == *folder).map(|database| database.name)))
    }
}
