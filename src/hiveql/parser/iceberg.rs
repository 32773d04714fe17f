//! The clauses of Iceberg tables, as Hive 4 and Spark have them.

use super::{Parser, Result};
use crate::ParseError;
use crate::ast::{AsOf, CreateTable, Expr, PartitionTransform, Procedure, Properties, RowFormat, TableChange};

const STORAGE_HANDLER: &str = "org.apache.iceberg.mr.hive.HiveIcebergStorageHandler";
const WRITE_ORDERS: [&str; 4] =
    ["write ordered by", "write locally ordered by", "write distributed by", "write unordered"];
const SERDE: &str = "org.apache.iceberg.mr.hive.HiveIcebergSerDe";

impl Parser<'_, '_> {
    /// STORED BY ICEBERG, if that comes next. Its SERDEPROPERTIES are the table's.
    pub(super) fn stored_by_iceberg(&mut self, table: &mut CreateTable) -> Result<()> {
        let position = self.position();
        if !self.eat("stored by") {
            return Ok(());
        }
        let handler = if self.at_string() { self.string()? } else { self.word()?.to_owned() };
        if handler != STORAGE_HANDLER && !handler.eq_ignore_ascii_case("iceberg") {
            return Err(ParseError::new(
                position,
                format!("STORED BY is not supported for {handler}, but only for ICEBERG"),
            ));
        }
        table.is_iceberg = true;
        table.properties.extend(self.properties_after("with serdeproperties")?);
        Ok(())
    }

    /// Once all the clauses are known, puts those of an Iceberg table in one form.
    pub(super) fn settle_iceberg(&self, table: &mut CreateTable) -> Result<()> {
        self.refuse(&WRITE_ORDERS)?;
        let is_marked = |(key, value): &(String, String)| key == "table_type" && value.eq_ignore_ascii_case("iceberg");
        table.is_iceberg |= table.using.as_ref().is_some_and(|using| using.provider.name == "iceberg")
            || table.properties.iter().any(is_marked);
        if !table.is_iceberg {
            return Ok(());
        }
        match table.row_format.take() {
            Some(RowFormat::Serde { class, properties }) if class == SERDE => table.properties.extend(properties),
            Some(_) => return Err(self.error("an Iceberg table takes no ROW FORMAT")),
            None => {}
        }
        if table.buckets.is_some() || table.skew.is_some() {
            return Err(self
                .error("an Iceberg table cannot be CLUSTERED or SKEWED: use PARTITIONED BY SPEC (bucket(n, column))"));
        }
        Ok(())
    }

    pub(super) fn partition_spec(&mut self) -> Result<Vec<PartitionTransform>> {
        self.possibly_empty_list(Self::partition_transform)
    }

    fn partition_transform(&mut self) -> Result<PartitionTransform> {
        if !self.ahead_is(1, &["("]) {
            return self.ident().map(PartitionTransform::identity);
        }
        let name = Some(self.any_ident()?);
        self.parenthesized(|parser| {
            let number = |parser: &mut Self| parser.size("a transform's number", 1, i32::MAX.unsigned_abs());
            // Spark also has the number last.
            if parser.is_name(0) {
                return Ok(PartitionTransform { name, column: parser.ident()?, argument: parser.after(",", number)? });
            }
            let argument = Some(number(parser)?);
            parser.expect(",")?;
            Ok(PartitionTransform { name, argument, column: parser.ident()? })
        })
    }

    pub(super) fn as_of(&mut self) -> Result<Option<AsOf>> {
        if self.eat_any(&["for system_time as of", "for timestamp as of", "timestamp as of"]) {
            self.expression().map(AsOf::Time).map(Some)
        } else if self.eat_any(&["for system_version as of", "for version as of", "version as of"]) {
            self.expression().map(AsOf::Version).map(Some)
        } else {
            Ok(None)
        }
    }

    pub(super) fn iceberg_change(&mut self) -> Result<Option<TableChange>> {
        self.refuse(&[
            "create branch",
            "create tag",
            "create or replace",
            "drop branch",
            "drop tag",
            "replace branch",
            "set identifier fields",
            "drop identifier fields",
            "execute cherry",
            "execute delete orphan",
            "execute fast",
        ])?;
        self.refuse(&WRITE_ORDERS)?;
        Ok(Some(if self.eat("convert to iceberg") {
            TableChange::ConvertToIceberg(self.properties_after("tblproperties")?)
        } else if self.eat("set partition spec") {
            TableChange::SetPartitionSpec(self.partition_spec()?)
        } else if self.eat("add partition field") {
            TableChange::ChangePartitionField { dropped: None, added: Some(self.partition_transform()?) }
        } else if self.eat("drop partition field") {
            TableChange::ChangePartitionField { dropped: Some(self.partition_transform()?), added: None }
        } else if self.eat("replace partition field") {
            let dropped = Some(self.partition_transform()?);
            self.expect("with")?;
            TableChange::ChangePartitionField { dropped, added: Some(self.partition_transform()?) }
        } else if self.eat("execute") {
            TableChange::Execute(self.procedure()?)
        } else {
            return Ok(None);
        }))
    }

    /// As in Hive, giving a table Iceberg's storage handler converts it.
    pub(super) fn properties_change(mut properties: Properties) -> TableChange {
        match properties.extract_if(.., |(key, value)| key == "storage_handler" && value == STORAGE_HANDLER).count() {
            0 => TableChange::SetProperties(properties),
            _ => TableChange::ConvertToIceberg(properties),
        }
    }

    fn procedure(&mut self) -> Result<Procedure> {
        let argument = |parser: &mut Self| parser.parenthesized(Self::expression);
        if self.eat("rollback") {
            argument(self).map(Procedure::Rollback)
        } else if self.eat("set_current_snapshot") {
            argument(self).map(Procedure::SetCurrentSnapshot)
        } else if self.eat("expire_snapshots between") {
            let first = self.time_bound()?;
            self.expect("and")?;
            Ok(Procedure::ExpireBetween(Box::new([first, self.time_bound()?])))
        } else if self.eat("expire_snapshots retain last") {
            self.size("the number of snapshots to retain", 1, u32::MAX).map(Procedure::RetainLast)
        } else if self.eat("expire_snapshots") {
            let has_none = self.eat("( )") || !self.at("(");
            Ok(Procedure::ExpireSnapshots((!has_none).then(|| argument(self)).transpose()?))
        } else {
            Err(self.expected("ROLLBACK, SET_CURRENT_SNAPSHOT or EXPIRE_SNAPSHOTS"))
        }
    }

    /// A whole expression would take the AND of BETWEEN.
    fn time_bound(&mut self) -> Result<Expr> {
        if self.at("(") { self.parenthesized(Self::expression) } else { self.signed_literal().map(Expr::Literal) }
    }
}
