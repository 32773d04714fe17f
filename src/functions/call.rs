//! A call that is being bound, and the checks on its arguments.

use std::borrow::Cow;
use std::ops::RangeBounds;
use std::sync::Arc;

use combdb_types::HiveType;
use datafusion_common::tree_node::{TreeNode, TreeNodeRecursion};

use crate::aggregate::Aggregation;
use crate::error::bail;
use crate::recipe::{Entry, Origin};
use crate::registry::{self, Binder};
use crate::{Environment, Error, Function, Result, Typed, canonical, cast, rules};

const MAX_REPEATED_NODES: usize = 20_000;

/// Binds a scalar function or an operator.
///
/// | syntax | name | arguments |
/// |---|---|---|
/// | `a + b` | `+ - * / % div & \| ^ \|\| = == != <> < <= > >= <=>` | `a, b` |
/// | `-a`, `+a`, `~a`, `NOT a` | `-`, `+`, `~`, `not` | `a` |
/// | `a AND b AND c` | `and`, `or` | two or more |
/// | `a IS [NOT] NULL`, `TRUE`, `FALSE` | `isnull isnotnull istrue isnottrue isfalse isnotfalse` | `a` |
/// | `a IN (b, c)` | `in` | `a, b, c`; a row `(a, b)` is a call of `struct` |
/// | `a BETWEEN b AND c` | `between` | `a, b, c` |
/// | `a LIKE b`, `a RLIKE b` | `like`, `rlike` | `a, b` |
/// | `a LIKE ANY (b, c)` | `likeany`, `likeall` | `a, b, c` |
/// | `CASE a WHEN b THEN c ELSE d END` | `case` | `a, b, c[, ...][, d]` |
/// | `CASE WHEN a THEN b ELSE c END` | `when` | `a, b[, ...][, c]` |
/// | `a[b]` | `index` | `a, b` |
/// | `INTERVAL a DAY TO SECOND` | `internal_interval` | the unit as a string (`day`, `year to month`, ...), `a` |
/// | `EXTRACT(day FROM a)`, `FLOOR(a TO day)` | `day`, `floor_day` | `a` |
///
/// A negated form (`NOT IN`, `IS DISTINCT FROM`) is `not` of the plain one.
pub fn call(name: &str, arguments: Vec<Typed>, environment: &Environment) -> Result<Typed> {
    let function = registry::find(name)?;
    let Binder::Scalar(bind) = function.binder else { return Err(function.misplaced()) };
    Call::bind(function, None, arguments, environment, bind)
}

pub(crate) struct Call<'a> {
    /// With the arguments, it tells one kernel from another.
    pub name: Cow<'static, str>,
    usage: &'static str,
    pub arguments: Vec<Typed>,
    pub environment: &'a Environment,
    pub origin: Arc<Origin>,
}

impl<'a> Call<'a> {
    /// Binding `origin` again must lead to this call.
    pub fn new(
        origin: Arc<Origin>,
        name: impl Into<Cow<'static, str>>,
        arguments: Vec<Typed>,
        environment: &'a Environment,
    ) -> Self {
        Self { name: name.into(), usage: "", arguments, environment, origin }
    }

    /// A part of this call that has no entry in the registry.
    pub fn step(&self, name: &'static str, arguments: Vec<Typed>) -> Self {
        Self::new(self.origin.clone(), name, arguments, self.environment)
    }

    /// Runs a function's binder, and puts the function's name on any error.
    pub fn bind(
        function: &Function,
        rows: Option<Aggregation>,
        arguments: Vec<Typed>,
        environment: &'a Environment,
        bind: impl FnOnce(Self) -> Result<Typed>,
    ) -> Result<Typed> {
        let (distinct, is_windowed) = rows.map_or((false, false), |rows| (rows.distinct, rows.over.is_some()));
        let origin = Origin::new(Entry::Named { name: function.name.into(), distinct, is_windowed }, &arguments);
        let call = Self { usage: function.usage, ..Self::new(origin, function.name, arguments, environment) };
        bind(call).map_err(|cause| cause.within(function.name))
    }

    pub fn expect_count(&self, allowed: impl RangeBounds<usize>) -> Result<()> {
        if allowed.contains(&self.arguments.len()) { Ok(()) } else { Err(self.wrong_count()) }
    }

    /// Checks that the first argument may be written so many times. Calls that do so multiply when they nest.
    pub fn expect_repeatable(&self, copies: usize) -> Result<()> {
        let mut nodes = 0;
        self.argument(0)?.expr.apply(|_| {
            nodes += 1;
            Ok(TreeNodeRecursion::Continue)
        })?;
        if nodes > MAX_REPEATED_NODES || (nodes - 1).saturating_mul(copies) > 100 * MAX_REPEATED_NODES {
            bail!("argument 1 is too large to be repeated; compute it in a subquery");
        }
        Ok(())
    }

    pub fn wrong_count(&self) -> Error {
        Error(format!("wrong number of arguments ({}); the usage is {}", self.arguments.len(), self.usage))
    }

    pub fn wrong_type(&self, index: usize, wanted: &str) -> Error {
        match self.arguments.get(index) {
            Some(argument) => Error(format!("argument {} must be {wanted}, not {}", index + 1, argument.ty)),
            None => self.wrong_count(),
        }
    }

    pub fn argument(&self, index: usize) -> Result<&Typed> {
        self.arguments.get(index).ok_or_else(|| self.wrong_count())
    }

    pub fn ty(&self, index: usize) -> Result<HiveType> {
        Ok(self.argument(index)?.ty.clone())
    }

    /// Takes out the arguments, which must be `N`.
    pub fn take<const N: usize>(&mut self) -> Result<[Typed; N]> {
        self.expect_count(N..=N)?;
        std::mem::take(&mut self.arguments).try_into().map_err(|_| self.wrong_count())
    }

    /// Supplies argument `index`, if the call stops just short of it.
    pub fn or_default(mut self, index: usize, value: Typed) -> Self {
        if self.arguments.len() == index {
            self.arguments.push(value);
        }
        self
    }

    /// Moves the arguments from `first` on, which are constants that have been read, into the name.
    pub fn absorb_constants(&mut self, first: usize) {
        for constant in self.arguments.split_off(first) {
            self.name = format!("{} {}", self.name, constant.expr).into();
        }
    }

    pub fn convert(&mut self, index: usize, to: &HiveType) -> Result<()> {
        if self.argument(index)?.ty != *to {
            let argument = std::mem::replace(&mut self.arguments[index], Typed::boolean(false));
            self.arguments[index] = cast(argument, to, self.environment)
                .map_err(|cause| cause.within(&format!("argument {}", index + 1)))?;
        }
        Ok(())
    }

    /// Replaces each argument by its canonical form.
    pub fn make_canonical(&mut self) -> Result<()> {
        let arguments = self.arguments.drain(..).map(|argument| canonical(argument, self.environment));
        self.arguments = arguments.collect::<Result<_>>()?;
        Ok(())
    }

    /// Converts the chosen arguments to their common type, which is returned.
    pub fn unify(&mut self, indexes: impl Iterator<Item = usize> + Clone) -> Result<HiveType> {
        self.unify_by(indexes, rules::common_type)
    }

    pub fn unify_by(
        &mut self,
        mut indexes: impl Iterator<Item = usize> + Clone,
        rule: fn(&HiveType, &HiveType) -> Option<HiveType>,
    ) -> Result<HiveType> {
        let mut common = HiveType::Void;
        for index in indexes.clone() {
            let ty = &self.argument(index)?.ty;
            let Some(wider) = rule(&common, ty) else { bail!("{common} and {ty} have no common type") };
            common = wider;
        }
        indexes.try_for_each(|index| self.convert(index, &common))?;
        Ok(common)
    }

    /// The type of a numeric argument. Text and NULL are converted to DOUBLE.
    pub fn number(&mut self, index: usize) -> Result<HiveType> {
        match self.ty(index)? {
            ty if ty.is_numeric() => Ok(ty),
            ty if ty.is_text() || ty == HiveType::Void => {
                self.convert(index, &HiveType::Double).map(|()| HiveType::Double)
            }
            _ => Err(self.wrong_type(index, "a number")),
        }
    }

    /// The element type of an array argument. A NULL is converted to an array.
    pub fn element(&mut self, index: usize) -> Result<HiveType> {
        match self.ty(index)? {
            HiveType::Array(element) => Ok(*element),
            HiveType::Void => self.convert(index, &HiveType::array(HiveType::String)).map(|()| HiveType::String),
            _ => Err(self.wrong_type(index, "an array")),
        }
    }

    pub fn constant_text(&self, index: usize) -> Result<&str> {
        let text = self.argument(index)?.constant_text();
        text.ok_or_else(|| Error(format!("argument {} must be a constant string", index + 1)))
    }

    pub fn constant_integer(&self, index: usize) -> Result<i64> {
        let integer = self.argument(index)?.constant_integer();
        integer.ok_or_else(|| Error(format!("argument {} must be a constant integer", index + 1)))
    }

    /// A constant argument that is at least 1.
    pub fn constant_count(&self, index: usize) -> Result<usize> {
        match self.constant_integer(index)? {
            count @ 1.. => Ok(count as usize),
            count => bail!("argument {} must be at least 1, not {count}", index + 1),
        }
    }
}
