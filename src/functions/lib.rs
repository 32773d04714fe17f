//! Hive's type rules, casts and built-in functions.
