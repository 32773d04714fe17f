-- A location is relative to the warehouse, unless it lies outside. A definition is JSON; see model.rs.

CREATE TABLE databases (
    name       TEXT PRIMARY KEY,
    location   TEXT NOT NULL,
    definition TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE trash (
    id       TEXT PRIMARY KEY,
    expires  INTEGER NOT NULL,  -- seconds since 1970
    contents TEXT NOT NULL      -- JSON: the folders to delete then, and where each thing in them came from
) STRICT, WITHOUT ROWID;
CREATE INDEX trash_by_expiry ON trash (expires);

CREATE TABLE tables (
    id         INTEGER PRIMARY KEY,
    database   TEXT NOT NULL,
    name       TEXT NOT NULL,
    location   TEXT,            -- NULL for a view
    trash      TEXT REFERENCES trash ON DELETE CASCADE,  -- set while the table is dropped
    definition TEXT NOT NULL
) STRICT;
CREATE UNIQUE INDEX tables_by_name ON tables (database, name) WHERE trash IS NULL;
CREATE INDEX tables_by_location ON tables (location) WHERE trash IS NULL;
CREATE INDEX tables_by_trash ON tables (trash) WHERE trash IS NOT NULL;

-- Each distinct storage descriptor among a table's partitions, once.
CREATE TABLE storages (
    id         INTEGER PRIMARY KEY,
    table_id   INTEGER NOT NULL REFERENCES tables ON DELETE CASCADE,
    definition TEXT NOT NULL
) STRICT;
CREATE INDEX storages_by_table ON storages (table_id);

CREATE TABLE partitions (
    table_id   INTEGER NOT NULL REFERENCES tables ON DELETE CASCADE,
    name       TEXT NOT NULL,   -- escaped, as in country=jp/m=10
    location   TEXT,            -- NULL for the folder of that name below the table's
    storage_id INTEGER NOT NULL,
    created    INTEGER NOT NULL,
    properties TEXT NOT NULL,   -- JSON
    PRIMARY KEY (table_id, name)
) STRICT, WITHOUT ROWID;
CREATE INDEX partitions_by_location ON partitions (location) WHERE location IS NOT NULL;

CREATE TABLE functions (
    database   TEXT NOT NULL REFERENCES databases ON DELETE CASCADE,
    name       TEXT NOT NULL,
    definition TEXT NOT NULL,
    PRIMARY KEY (database, name)
) STRICT, WITHOUT ROWID;

-- The committed statements whose journals may still exist.
CREATE TABLE commits (id TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

INSERT INTO databases
VALUES ('default', '', '{"comment":"Default Hive database","owner":"public","owner_type":"ROLE"}');
