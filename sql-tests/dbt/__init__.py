"""Runs a dbt project against `combdb serve`."""
