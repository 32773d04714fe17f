//! Which type two types meet in, and which conversions need no CAST.

use combdb_hiveql::HiveType;

/// The type of CASE, IF, COALESCE and `array` over values of both types.
pub fn common_type(left: &HiveType, right: &HiveType) -> Option<HiveType> {
    (left == right).then(|| left.clone())
}

/// The type in which two values are compared.
pub fn comparison_type(left: &HiveType, right: &HiveType) -> Option<HiveType> {
    common_type(left, right)
}

/// The type of a column of UNION, INTERSECT or EXCEPT.
pub fn union_type(left: &HiveType, right: &HiveType) -> Option<HiveType> {
    common_type(left, right)
}

/// Whether a value of `from` is accepted, without a CAST, where `to` is wanted.
pub fn converts_implicitly(from: &HiveType, to: &HiveType) -> bool {
    from == to
}
