//! ALTER DATABASE, ALTER TABLE and ALTER VIEW.

use super::{Parser, Result};
use crate::ParseError;
use crate::ast::{AlterDatabase, AlterTable, ColumnChange, ColumnPlace, Ident, Owner, Statement, TableChange};
use crate::lexer::TokenKind;

impl Parser<'_, '_> {
    pub(super) fn alter(&mut self) -> Result<Statement> {
        if self.eat_any(&["database", "schema"]) {
            return Ok(Statement::AlterDatabase { name: self.ident()?, change: self.database_change()? });
        }
        let view = self.choose(&[("table", false), ("view", true)]);
        let view = view.ok_or_else(|| self.expected("TABLE, VIEW or DATABASE"))?;
        let name = self.table_name()?;
        if !view && self.eat("recover partitions") {
            return Ok(Statement::Msck { table: name, partition: vec![], repair: true, add: true, drop: false });
        }
        let touch = !view && self.eat("touch");
        let partition = if !view && self.at("partition (") { self.partition()? } else { vec![] };
        let change = if touch {
            TableChange::Touch
        } else if view {
            self.view_change()?
        } else if partition.is_empty() {
            self.table_change()?
        } else if self.eat("rename to") {
            TableChange::RenamePartition(self.required_partition()?)
        } else {
            self.storage_change()?
        };
        Ok(Statement::AlterTable(Box::new(AlterTable { name, view, partition, change })))
    }

    /// What follows OPTIMIZE TABLE.
    pub(super) fn optimize(&mut self) -> Result<Statement> {
        let name = self.table_name()?;
        self.expect("rewrite data")?;
        self.refuse_compaction_filter()?;
        let change = TableChange::Compact { major: true, properties: Vec::new() };
        Ok(Statement::AlterTable(Box::new(AlterTable { name, view: false, partition: Vec::new(), change })))
    }

    fn database_change(&mut self) -> Result<AlterDatabase> {
        self.expect("set")?;
        self.refuse(&["managedlocation"])?;
        if self.eat("dbproperties") {
            self.properties().map(AlterDatabase::SetProperties)
        } else if self.eat("owner") {
            self.owner().map(AlterDatabase::SetOwner)
        } else if self.eat("location") {
            self.string().map(AlterDatabase::SetLocation)
        } else {
            Err(self.expected("DBPROPERTIES, OWNER or LOCATION"))
        }
    }

    fn owner(&mut self) -> Result<Owner> {
        if !self.at_any(&["user", "role", "group"]) {
            return Err(self.expected("USER, ROLE or GROUP"));
        }
        Ok(Owner { kind: self.advance().to_uppercase(), name: self.word()?.to_owned() })
    }

    fn view_change(&mut self) -> Result<TableChange> {
        self.eat("as");
        match self.shared_change()? {
            Some(change) => Ok(change),
            None => Ok(TableChange::SetQuery(Box::new(self.with_text(Self::query)?))),
        }
    }

    /// The changes that both tables and views take.
    fn shared_change(&mut self) -> Result<Option<TableChange>> {
        Ok(Some(if self.eat("rename to") {
            TableChange::Rename(self.table_name()?)
        } else if self.eat("set tblproperties") {
            TableChange::SetProperties(self.properties()?)
        } else if self.eat("unset tblproperties") {
            TableChange::UnsetProperties { if_exists: self.eat("if exists"), keys: self.property_keys()? }
        } else if self.eat("set owner") {
            TableChange::SetOwner(self.owner()?)
        } else if self.at_any(&["add partition", "add if"]) {
            self.add_partitions()?
        } else if self.at_any(&["drop partition", "drop if"]) {
            self.drop_partitions()?
        } else {
            return Ok(None);
        }))
    }

    /// `('a', 'b')`. Hive lets a value follow each key.
    fn property_keys(&mut self) -> Result<Vec<String>> {
        self.parenthesized_list(|parser| {
            let key = parser.string()?;
            parser.after("=", Self::string)?;
            Ok(key)
        })
    }

    fn add_partitions(&mut self) -> Result<TableChange> {
        self.expect("add")?;
        let if_not_exists = self.eat("if not exists");
        let mut partitions = Vec::new();
        while partitions.is_empty() || self.eat(",") || self.at("partition") {
            partitions.push((self.required_partition()?, self.after("location", Self::string)?));
        }
        Ok(TableChange::AddPartitions { partitions, if_not_exists })
    }

    fn drop_partitions(&mut self) -> Result<TableChange> {
        self.expect("drop")?;
        let if_exists = self.eat("if exists");
        let partitions = self.list(|parser| {
            parser.expect("partition")?;
            parser.parenthesized_list(Self::partition_filter)
        })?;
        let purge = self.eat("purge");
        self.refuse(&["ignore protection", "for replication", "for metadata replication"])?;
        Ok(TableChange::DropPartitions { partitions, if_exists, purge })
    }

    fn table_change(&mut self) -> Result<TableChange> {
        if let Some(change) = self.iceberg_change()? {
            Ok(change)
        } else if self.eat("set tblproperties") {
            self.properties().map(Self::properties_change)
        } else if let Some(change) = self.shared_change()? {
            Ok(change)
        } else if self.eat("skewed by") {
            Ok(TableChange::SetSkew(Some(self.skew()?)))
        } else if self.eat("not skewed") {
            Ok(TableChange::SetSkew(None))
        } else if self.eat("not stored as directories") {
            Ok(TableChange::NotStoredAsDirectories)
        } else if self.eat("exchange") {
            let partition = self.required_partition()?;
            self.expect("with table")?;
            Ok(TableChange::ExchangePartition { partition, from: self.table_name()? })
        } else if self.eat("partition column") {
            self.parenthesized(Self::column_def).map(TableChange::ChangePartitionColumn)
        } else if self.eat("drop constraint") {
            self.ident().map(TableChange::DropConstraint)
        } else if !self.at_any(&["add columns", "add column"]) && self.eat("add") {
            self.table_constraint().map(TableChange::AddConstraint)
        } else {
            self.storage_change()
        }
    }

    /// The changes that may be made to one partition.
    fn storage_change(&mut self) -> Result<TableChange> {
        self.refuse(&["archive", "unarchive", "set skewed location", "set partition spec", "enable", "disable"])?;
        let plain = [
            ("concatenate", TableChange::Concatenate),
            ("not clustered", TableChange::SetBuckets(None)),
            ("not sorted", TableChange::NotSorted),
        ];
        if let Some(change) = self.choose(&plain) {
            Ok(change)
        } else if self.eat("set fileformat") {
            self.file_format().map(TableChange::SetFileFormat)
        } else if self.eat("set location") {
            self.string().map(TableChange::SetLocation)
        } else if self.eat("set serde") {
            Ok(TableChange::SetSerde {
                class: self.string()?,
                properties: self.properties_after("with serdeproperties")?,
            })
        } else if self.eat("set serdeproperties") {
            self.properties().map(TableChange::SetSerdeProperties)
        } else if self.eat("unset serdeproperties") {
            self.property_keys().map(TableChange::UnsetSerdeProperties)
        } else if self.eat("clustered by") {
            Ok(TableChange::SetBuckets(Some(self.buckets()?)))
        } else if self.at("into") {
            self.bucket_count().map(TableChange::SetBucketCount)
        } else if self.eat("compact") {
            self.compact()
        } else if self.eat("update statistics") {
            self.update_statistics()
        } else {
            self.column_change()
        }
    }

    fn compact(&mut self) -> Result<TableChange> {
        let position = self.position();
        let major = match self.string()?.to_lowercase().as_str() {
            "major" => true,
            "minor" => false,
            other => return Err(ParseError::new(position, format!("COMPACT takes 'minor' or 'major', not '{other}'"))),
        };
        // Every compaction is over when its statement returns.
        self.eat("and wait");
        self.refuse_compaction_filter()?;
        Ok(TableChange::Compact { major, properties: self.properties_after("with overwrite tblproperties")? })
    }

    fn refuse_compaction_filter(&self) -> Result<()> {
        match self.at_any(&["where", "order by"]) {
            true => Err(self.error("a compaction with WHERE or ORDER BY is not supported: name a PARTITION instead")),
            false => Ok(()),
        }
    }

    fn update_statistics(&mut self) -> Result<TableChange> {
        let column = if self.eat_any(&["for column", "for"]) { Some(self.ident()?) } else { None };
        self.expect("set")?;
        let statistics = self.properties()?;
        Ok(match column {
            Some(column) => TableChange::SetColumnStatistics { column, statistics },
            None => TableChange::SetProperties(statistics),
        })
    }

    fn alter_column(&mut self, name: Ident) -> Result<TableChange> {
        let change = if self.eat("type") {
            ColumnChange::SetType(self.column_type()?)
        } else if self.eat("comment") {
            ColumnChange::SetComment(self.string()?)
        } else if self.eat("set not null") {
            ColumnChange::SetNotNull
        } else {
            return Err(self.expected("TYPE, COMMENT or SET NOT NULL"));
        };
        Ok(TableChange::AlterColumn { name, change, cascade: self.cascade() })
    }

    fn column_change(&mut self) -> Result<TableChange> {
        if self.eat_any(&["add columns", "add column"]) {
            let columns =
                if self.at("(") { self.parenthesized_list(Self::column_def)? } else { self.list(Self::column_def)? };
            Ok(TableChange::AddColumns { columns, cascade: self.cascade() })
        } else if self.eat("replace columns") {
            Ok(TableChange::ReplaceColumns {
                columns: self.parenthesized_list(Self::column_def)?,
                cascade: self.cascade(),
            })
        } else if self.eat("update columns") {
            Ok(TableChange::UpdateColumns { cascade: self.cascade() })
        } else if self.eat("drop column") {
            Ok(TableChange::DropColumn {
                if_exists: self.eat("if exists"),
                name: self.ident()?,
                cascade: self.cascade(),
            })
        } else if self.eat("rename column") {
            let name = self.ident()?;
            self.expect("to")?;
            Ok(TableChange::AlterColumn { name, change: ColumnChange::Rename(self.ident()?), cascade: self.cascade() })
        } else if self.eat_any(&["alter column", "alter"]) {
            let name = self.ident()?;
            self.alter_column(name)
        } else if self.eat_any(&["change column", "change"]) {
            let old = self.ident()?;
            // In Hive's form, `comment` would be the column's new name, and a type would follow it.
            if self.at("set not null") || self.at("comment") && matches!(self.kind(1), TokenKind::String(_)) {
                return self.alter_column(old);
            }
            let mut constraints = Vec::new();
            let new = self.constrained_column(&mut constraints)?;
            let place = match self.eat("first") {
                true => Some(ColumnPlace::First),
                false => self.after("after", Self::ident)?.map(ColumnPlace::After),
            };
            Ok(TableChange::ChangeColumn { old, new, constraints, place, cascade: self.cascade() })
        } else {
            Err(self.expected("a change such as ADD, CHANGE, DROP, RENAME or SET"))
        }
    }
}
