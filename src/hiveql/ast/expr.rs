//! Expressions.

use combdb_types::HiveType;

use super::{Ident, Position, Query, WithText};

/// An expression. Parentheses leave no node.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    Literal(Literal),
    /// A bare name. `t.a` is a `Field` of the column `t`: only the binder can tell a table from a struct.
    ///
    /// A regex column name (`` `(ds|hr)?+.+` ``) is one of these too. Lower-casing spares the letter after a backslash.
    Column(Ident),
    /// `base.name`
    Field {
        base: Box<Expr>,
        name: Ident,
    },
    /// `base[index]`
    Index {
        base: Box<Expr>,
        index: Box<Expr>,
    },
    /// A whole select item or a whole argument, as in `count(*)` and `hash(t.*)`.
    Star(Box<Star>),
    /// Two or more terms, none of them an `And`.
    And(Vec<Expr>),
    /// Two or more terms, none of them an `Or`.
    Or(Vec<Expr>),
    /// A function or an operator.
    Call(Box<Call>),
    /// Also a type's name as a function: `int(a)`.
    Cast {
        value: Box<Expr>,
        ty: HiveType,
        position: Position,
    },
    /// `CASE [operand] WHEN .. THEN .. [ELSE ..] END`
    Case {
        operand: Option<Box<Expr>>,
        branches: Vec<(Expr, Expr)>,
        otherwise: Option<Box<Expr>>,
    },
    /// `value IN (list)`. NOT IN is `not` of this.
    InList {
        value: Box<Expr>,
        list: Vec<Expr>,
    },
    /// `value IN (query)`. NOT IN is `not` of this; `(a, b) IN` has a `struct` call as its value.
    InSubquery {
        value: Box<Expr>,
        query: Box<Query>,
    },
    /// `value <operator> ANY | SOME | ALL (query)`, with the operator named as in [`Call`].
    Quantified {
        value: Box<Expr>,
        operator: Ident,
        all: bool,
        query: Box<Query>,
    },
    Exists(Box<Query>),
    /// A scalar subquery.
    Subquery(Box<Query>),
    /// `INTERVAL value unit`, `(value) unit` or `1 unit`, where the value is any expression: `'1-2'`, `3`, a column.
    Interval {
        value: Box<Expr>,
        unit: IntervalUnit,
    },
    /// `x -> body` or `(x, i) -> body`, as a whole argument.
    Lambda {
        parameters: Vec<Ident>,
        body: Box<Expr>,
    },
    /// `DEFAULT`, as a whole cell of VALUES or the whole right side of an assignment.
    Default(Position),
}

/// `[table.]* [EXCEPT (columns)]`
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Star {
    pub table: Option<Ident>,
    pub except: Option<WithText<Vec<Ident>>>,
    pub position: Position,
}

/// A constant. Text is as written, after escapes; a minus sign is a call of `negative`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Literal {
    Null,
    Boolean(bool),
    /// `text` has the digits, point and exponent as written (`007`, `1.50`, `1e3`), without the suffix.
    Number {
        text: String,
        suffix: NumberSuffix,
    },
    String(String),
    /// `DATE '...'`, `TIMESTAMP '...'` or `TIMESTAMPLOCALTZ '...'`. The text is not checked.
    Typed {
        ty: HiveType,
        text: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NumberSuffix {
    None,
    /// `Y`
    TinyInt,
    /// `S`
    SmallInt,
    /// `L`
    BigInt,
    /// `F`
    Float,
    /// `D`
    Double,
    /// `BD`
    Decimal,
}

impl NumberSuffix {
    pub fn letters(self) -> &'static str {
        match self {
            Self::None => "",
            Self::TinyInt => "Y",
            Self::SmallInt => "S",
            Self::BigInt => "L",
            Self::Float => "F",
            Self::Double => "D",
            Self::Decimal => "BD",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntervalUnit {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
    YearToMonth,
    DayToSecond,
}

/// A call of a function, or an operator under Hive's name for it.
///
/// | written | name and arguments |
/// |---|---|
/// | `+ - * / % div & \| ^ = <> < <= > >= <=>` | the same, of two; `==` is `=`, `!=` is `<>` |
/// | `-a`, `+a`, `~a`, `NOT a` or `!a` | `negative`, `positive`, `~`, `not` |
/// | `a \|\| b \|\| c` | `concat(a, b, c)` |
/// | `IS [NOT] NULL`, `TRUE`, `FALSE` | `isnull`, `isnotnull`, `istrue`, `isnottrue`, `isfalse`, `isnotfalse` |
/// | `a IS [NOT] DISTINCT FROM b` | `not(a <=> b)`, `a <=> b` |
/// | `LIKE`, `RLIKE` or `REGEXP` | `like`, `rlike`; their NOT forms are `not` of these |
/// | `a ILIKE b` | `like(lower(a), lower(b))` |
/// | `TRY_CAST(a AS type)` | `try_cast(a, CAST(NULL AS type))` |
/// | `a LIKE ANY (p, q)`, `ALL` | `likeany(a, p, q)`, `likeall` |
/// | `a BETWEEN b AND c` | `between(a, b, c)`; NOT BETWEEN is `not` of it |
/// | `(a, b)` | `struct(a, b)` |
/// | `struct(a AS x, b)` | `named_struct('x', a, 'b', b)` |
/// | `EXTRACT(unit FROM a)` | `year`, `quarter`, `month`, `weekofyear`, `day`, `dayofweek`, `hour`, `minute`, `second` |
/// | `FLOOR(a TO unit)` | `floor_year`, `floor_quarter`, ... `floor_second` |
/// | `TRIM(LEADING c FROM a)`, `TRAILING`, `BOTH` | `ltrim(a, c)`, `rtrim`, `trim`; `c` only if written |
/// | `SUBSTRING(a FROM b FOR c)` | `substring(a, b, c)` |
/// | `CURRENT_DATE`, `CURRENT_TIMESTAMP` | the same, of none |
/// | `CAST(a AS type FORMAT 'p')` | `cast_format(a, 'p', 'type')` |
/// | `db.f(a)` | `db.f` |
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub name: Ident,
    pub args: Vec<Expr>,
    pub distinct: bool,
    /// IGNORE NULLS, inside or after the parentheses.
    pub ignore_nulls: bool,
    /// `WITHIN GROUP (ORDER BY ...)`, or an ORDER BY after the arguments.
    pub within_group: Vec<OrderItem>,
    /// `FILTER (WHERE ...)`
    pub filter: Option<Expr>,
    pub over: Option<Window>,
}

/// What follows OVER, or a definition in the WINDOW clause.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Window {
    /// The named window that gives the parts which are not written here.
    pub base: Option<Ident>,
    /// PARTITION BY, DISTRIBUTE BY or CLUSTER BY.
    pub partition_by: Vec<Expr>,
    /// ORDER BY, SORT BY or CLUSTER BY.
    pub order_by: Vec<OrderItem>,
    pub frame: Option<Frame>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub units: FrameUnits,
    pub start: FrameBound,
    /// CURRENT ROW if it is not written.
    pub end: FrameBound,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FrameUnits {
    Rows,
    Range,
}

/// An offset of `None` is UNBOUNDED.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FrameBound {
    Preceding(Option<u64>),
    CurrentRow,
    Following(Option<u64>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OrderItem {
    pub expr: Expr,
    pub descending: bool,
    /// `None` unless NULLS FIRST or NULLS LAST is written.
    pub nulls_first: Option<bool>,
}

impl Call {
    /// A call with no DISTINCT and no window.
    pub fn plain(name: Ident, args: Vec<Expr>) -> Self {
        Self { name, args, distinct: false, ignore_nulls: false, within_group: vec![], filter: None, over: None }
    }
}

impl Expr {
    /// Whether this very node has a query: a scalar subquery, or a test of a query's rows.
    pub fn is_subquery(&self) -> bool {
        matches!(self, Self::Subquery(_) | Self::Exists(_) | Self::InSubquery { .. } | Self::Quantified { .. })
    }

    pub fn call(name: Ident, args: Vec<Expr>) -> Self {
        Self::Call(Box::new(Call::plain(name, args)))
    }

    /// The expressions directly under this one, those of a call's window included. Subqueries are not entered.
    pub fn children(&self) -> Vec<&Expr> {
        match self {
            Self::Literal(_) | Self::Column(_) | Self::Star(_) | Self::Default(_) => vec![],
            Self::Exists(_) | Self::Subquery(_) => vec![],
            Self::Field { base: value, .. }
            | Self::Cast { value, .. }
            | Self::InSubquery { value, .. }
            | Self::Quantified { value, .. }
            | Self::Lambda { body: value, .. }
            | Self::Interval { value, .. } => vec![value],
            Self::Index { base, index } => vec![base, index],
            Self::And(terms) | Self::Or(terms) => terms.iter().collect(),
            Self::Call(call) => {
                let partition = call.over.iter().flat_map(|window| &window.partition_by);
                let order = call.over.iter().flat_map(|window| &window.order_by).chain(&call.within_group);
                call.args.iter().chain(&call.filter).chain(partition).chain(order.map(|item| &item.expr)).collect()
            }
            Self::Case { operand, branches, otherwise } => {
                let branches = branches.iter().flat_map(|(when, then)| [when, then]);
                operand.as_deref().into_iter().chain(branches).chain(otherwise.as_deref()).collect()
            }
            Self::InList { value, list } => std::iter::once(&**value).chain(list).collect(),
        }
    }

    /// The name of the column or the field that this is.
    pub fn own_name(&self) -> Option<&Ident> {
        match self {
            Self::Column(name) | Self::Field { name, .. } => Some(name),
            _ => None,
        }
    }

    /// Where an error about this expression points. Constants and subqueries have no position.
    pub fn position(&self) -> Option<Position> {
        match self {
            Self::Column(name) | Self::Quantified { operator: name, .. } => Some(name.position),
            Self::Call(call) => Some(call.name.position),
            Self::Star(star) => Some(star.position),
            Self::Cast { position, .. } | Self::Default(position) => Some(*position),
            _ => self.children().into_iter().find_map(Self::position),
        }
    }
}
