//! The binder: HiveQL syntax trees to DataFusion logical plans.
