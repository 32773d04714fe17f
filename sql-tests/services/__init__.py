"""Checks combdb against a real Hive metastore and a real HDFS."""
