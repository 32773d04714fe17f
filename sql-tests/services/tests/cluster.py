"""A cluster's executors read and write HDFS."""

from s3.cluster import cluster
from services.harness import Test


class OnCluster(Test):
    def test_executors_use_the_name_service_of_the_session(self) -> None:
        self.create_database()
        self.flags += self.stack.enter_context(cluster(self.folder / "cluster", {})).flags
        self.sql(
            "SET combdb.execution.partitions=4",
            "CREATE TABLE a STORED AS ORC AS SELECT posexplode(split(space(99999), ' ')) AS (n, blank)",
            "CREATE TABLE b PARTITIONED BY (p) STORED AS PARQUET AS SELECT n, n % 3 AS p FROM a GROUP BY n",
        )
        self.assertRows("SELECT count(*), sum(a.n), max(p) FROM a JOIN b ON a.n = b.n", "100000 4999950000 2")
