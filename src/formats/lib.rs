//! Hive's codecs, SerDes and file containers.
