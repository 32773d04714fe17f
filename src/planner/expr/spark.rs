//! Spark's functions that need more than the values of their arguments.

use std::mem;

use combdb_functions::Typed;
use combdb_hiveql::ast::{self, Call, Ident, Literal};
use combdb_types::HiveType;

use super::lambda::has_lambda;
use crate::binder::Binder;
use crate::block::{Block, Place};
use crate::{Error, Result};

impl Binder<'_> {
    /// Binds any call.
    pub(super) fn call_in_any_form(&mut self, call: &Call, block: &mut Block, place: Place) -> Result<Typed> {
        match call.name.name.as_str() {
            _ if has_lambda(call) => self.call_with_lambdas(call, block, place),
            name @ ("first" | "last") if !self.is_scripts_own(name) => self.first_or_last(call, block, place),
            name @ "to_json" if !self.is_scripts_own(name) => {
                let outer = mem::replace(&mut block.is_in_to_json, true);
                let bound = self.call(call, block, place);
                block.is_in_to_json = outer;
                bound
            }
            name @ "arrays_zip" if !self.is_scripts_own(name) => self.with_spark_names(call, block, place),
            name @ ("struct" | "named_struct") if block.is_in_to_json && !self.is_scripts_own(name) => {
                self.with_spark_names(call, block, place)
            }
            _ => self.call(call, block, place),
        }
    }

    /// Whether a macro or a function of the user's has taken the name.
    pub(super) fn is_scripts_own(&self, name: &str) -> bool {
        let catalog = self.catalog;
        catalog.find_macro(name).is_some()
            || catalog.find_function(name).is_some()
            || !matches!(catalog.find_declared(&self.names.database, name), Ok(None))
    }

    /// Leaves a call whose second argument says whether it skips NULLs.
    fn first_or_last(&mut self, call: &Call, block: &mut Block, place: Place) -> Result<Typed> {
        let (value, skips_nulls) = match call.args.as_slice() {
            [value] => (value.clone(), call.ignore_nulls),
            [value, ast::Expr::Literal(Literal::Boolean(skips))] => (value.clone(), *skips || call.ignore_nulls),
            _ => return Err(Error::new(format!("{} takes a value, and perhaps TRUE or FALSE", call.name))),
        };
        // FILTER makes the value NULL in the rows that it drops. A struct tells a NULL that counts from those.
        let is_wrapped = call.filter.is_some() && !skips_nulls;
        let name = Ident { name: "struct".to_owned(), position: call.name.position };
        let value = if is_wrapped { ast::Expr::call(name, vec![value]) } else { value };
        let args = vec![value, ast::Expr::Literal(Literal::Boolean(skips_nulls || is_wrapped))];
        let bound = self.call(&Call { args, ignore_nulls: false, ..call.clone() }, block, place)?;
        match &bound.ty {
            HiveType::Struct(fields) if is_wrapped => Ok(combdb_functions::field(bound.clone(), &fields[0].name)?),
            _ => Ok(bound),
        }
    }

    /// Spark names a field after the column that fills it, and keeps the case of a name that is given.
    fn with_spark_names(&mut self, call: &Call, block: &mut Block, place: Place) -> Result<Typed> {
        let bound = self.call(call, block, place)?;
        let mut names = vec![];
        for argument in call.args.iter().step_by(if call.name.name == "named_struct" { 2 } else { 1 }) {
            match (call.name.name.as_str(), argument) {
                ("named_struct", ast::Expr::Literal(Literal::String(name))) => names.push(Some(name.clone())),
                ("named_struct", _) => names.push(None),
                (_, ast::Expr::Star(star)) => names.extend(self.star(star, block)?.into_iter().map(|it| Some(it.name))),
                (_, argument) => names.push(argument.own_name().map(|name| name.name.clone())),
            }
        }
        let mut ty = bound.ty.clone();
        let holder = if let HiveType::Array(element) = &mut ty { &mut **element } else { &mut ty };
        if let HiveType::Struct(fields) = holder {
            for (field, name) in fields.iter_mut().zip(names) {
                field.name = name.unwrap_or_else(|| mem::take(&mut field.name));
            }
        }
        self.cast(bound, &ty)
    }
}
