package org.apache.hadoop.hive.llap.security;

/**
 * Hive's registry of functions, which chooses overloads, does not load without this name, and Spark's copy of Hive lacks
 * it. The real class comes earlier on the class path.
 */
public interface LlapSigner {
    interface Signable {}
}
