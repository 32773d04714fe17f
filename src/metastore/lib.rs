//! The catalog, directory layout, locks and commit protocol.
