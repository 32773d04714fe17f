//! Calls that take lambdas.

use combdb_functions::{LambdaCall, Typed};
use combdb_hiveql::ast::{self, Call, Ident};
use datafusion_expr::Expr;

use super::call::refuse_modifiers;
use crate::binder::Binder;
use crate::block::{Block, Deferred, Place};
use crate::{Error, Result};

pub(super) fn has_lambda(call: &Call) -> bool {
    call.args.iter().any(|argument| matches!(argument, ast::Expr::Lambda { .. }))
}

impl Binder<'_> {
    pub(super) fn call_with_lambdas(&mut self, call: &Call, block: &mut Block, place: Place) -> Result<Typed> {
        let name = call.name.name.as_str();
        if self.is_scripts_own(name) {
            return Err(Error::new(format!("{name} does not take a lambda")));
        }
        self.function_kind(name)?;
        refuse_modifiers(call)?;
        let (mut values, mut lambdas) = (vec![], vec![]);
        for argument in &call.args {
            match argument {
                ast::Expr::Lambda { parameters, body } => lambdas.push((parameters, body)),
                _ if lambdas.is_empty() => values.push(self.expr(argument, block, place)?),
                _ => return Err(Error::new(format!("The lambdas of {name} must be its last arguments"))),
            }
        }
        let mut bound =
            LambdaCall::new(name, values, lambdas.len(), self.environment()).map_err(Error::wrong_arguments)?;
        for (names, body) in lambdas {
            self.lambda(&mut bound, names, body, block, place)?;
        }
        Ok(bound.finish()?)
    }

    fn lambda(
        &mut self,
        call: &mut LambdaCall,
        names: &[Ident],
        body: &ast::Expr,
        block: &mut Block,
        place: Place,
    ) -> Result<()> {
        if let Some((_, name)) = names.iter().enumerate().find(|(index, name)| names[..*index].contains(name)) {
            return Err(Error::new(format!("The lambda has two parameters named {name}")).at(name.position));
        }
        let types = call.parameter_types(names.len()).map_err(Error::wrong_arguments)?;
        let columns: Vec<_> = names.iter().map(|name| Expr::Column(self.fresh(&name.name))).collect();
        let outer = block.parameters.len();
        for ((name, column), ty) in names.iter().zip(&columns).zip(types) {
            block.parameters.push((name.name.clone(), Typed::new(column.clone(), ty)));
        }
        // A subquery would not see the parameters, and rand() is drawn for each element.
        let body = self.expr(body, block, Place { clause: "a lambda", subqueries: false, draws: false, ..place });
        block.parameters.truncate(outer);
        let body = body?;
        if let Some((name, _)) = names.iter().zip(&columns).find(|(_, column)| is_read_across_rows(column, block)) {
            let message = format!("An aggregate or a window function cannot use the lambda's parameter {name}");
            return Err(Error::new(message).at(name.position));
        }
        call.add(&columns, body).map_err(Error::wrong_arguments)
    }
}

fn is_read_across_rows(parameter: &Expr, block: &Block) -> bool {
    let aggregates = block.groups.aggregates.iter().map(|(function, _)| Expr::AggregateFunction(function.clone()));
    let deferred = block.deferred.iter().filter_map(|(_, source)| match source {
        Deferred::Computed(expr) | Deferred::Window(expr) => Some(expr.clone()),
        Deferred::Subquery(_) => None,
    });
    aggregates.chain(deferred).any(|expr| parameter.try_as_col().is_some_and(|it| expr.column_refs().contains(it)))
}
