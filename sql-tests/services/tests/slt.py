"""The whole of the SQL suite, with its tables on HDFS."""

import os
import subprocess

from services.harness import Test
from services.servers import HERE


class Slt(Test):
    def test_on_hdfs(self) -> None:
        warehouse = f"hive.metastore.warehouse.dir={self.services.hdfs}/slt"
        command = [os.environ["COMBDB"], "test", "--hiveconf", warehouse, str(HERE.parent / "slt")]
        done = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
