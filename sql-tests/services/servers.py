"""Starts HDFS, a metastore and Trino on loopback."""

import json
import os
import subprocess
import urllib.request
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from s3.daemons import HOST, daemon, free_ports

HERE = Path(__file__).parent
NAME_SERVICE = "pair"
USER = "tester"


def write_site_file(file: Path, properties: dict[str, str]) -> None:
    lines = (f"<property><name>{name}</name><value>{value}</value></property>" for name, value in properties.items())
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"<configuration>{''.join(lines)}</configuration>")


def name_service(*ports: int) -> dict[str, str]:
    """The settings of a name service whose NameNodes have these ports."""
    provider = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
    return {
        "dfs.nameservices": NAME_SERVICE,
        f"dfs.client.failover.proxy.provider.{NAME_SERVICE}": provider,
        f"dfs.ha.namenodes.{NAME_SERVICE}": ",".join(f"n{number}" for number in range(len(ports))),
    } | {f"dfs.namenode.rpc-address.{NAME_SERVICE}.n{number}": f"{HOST}:{port}" for number, port in enumerate(ports)}


def launch(folder: Path, name: str, port: int, *more: str, **variables: str) -> AbstractContextManager[object]:
    log = folder / f"{name}.out"
    # A daemon has a home of its own, and the jars are in the user's.
    variables |= {"XDG_CACHE_HOME": str(Path(os.environ["COMBDB_CACHE"]).parents[1])}
    command = [str(HERE / name), str(port), str(folder / name), *more]
    return daemon(command, variables, log, lambda: "ready at" in log.read_text())


@dataclass(frozen=True)
class Trino:
    port: int

    def sql(self, statement: str, schema: str = "default", catalog: str = "hive") -> list[list[object]]:
        headers = {"X-Trino-User": USER, "X-Trino-Catalog": catalog, "X-Trino-Schema": schema}
        request = urllib.request.Request(f"http://{HOST}:{self.port}/v1/statement", statement.encode(), headers)
        rows: list[list[object]] = []
        while True:
            with urllib.request.urlopen(request) as response:
                page = json.load(response)
            if "error" in page:
                raise RuntimeError(f"Trino: {page['error']['message']}")
            rows += page.get("data", [])
            if "nextUri" not in page:
                return rows
            request = urllib.request.Request(page["nextUri"], headers=headers)


@dataclass(frozen=True)
class Services:
    folder: Path
    hdfs_port: int
    metastore_port: int

    @property
    def hdfs(self) -> str:
        return f"hdfs://{HOST}:{self.hdfs_port}"

    @property
    def metastore(self) -> str:
        return f"thrift://{HOST}:{self.metastore_port}"

    @contextmanager
    def trino(self, **variables: str) -> Iterator[Trino]:
        [port] = free_ports(1)
        with launch(self.folder, "trino", port, str(self.metastore_port), **variables):
            yield Trino(port)


@contextmanager
def start(folder: Path) -> Iterator[Services]:
    """All run as one user, who is the superuser of HDFS."""
    os.environ["HADOOP_USER_NAME"] = USER
    # Installing may take longer than a daemon has to start.
    subprocess.run([HERE / "trino", "--install"], stdout=subprocess.DEVNULL, check=True)
    hive = [str(HERE.parent / "interop/hive"), "-H"]
    subprocess.run(hive, capture_output=True, env=os.environ | {"HIVE_REF_HOME": str(folder / "hive")}, check=False)
    services = Services(folder, *free_ports(2))
    write_site_file(folder / "metastore/conf/hdfs-site.xml", name_service(services.hdfs_port))
    with ExitStack() as stack:
        stack.enter_context(launch(folder, "hdfs", services.hdfs_port))
        stack.enter_context(launch(folder, "metastore", services.metastore_port, f"{services.hdfs}/warehouse"))
        yield services
