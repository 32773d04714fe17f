"""Stands before a NameNode or a metastore, to see each call and to bring about faults."""

import re
import socket
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from s3.daemons import HOST

Moment = Literal["before", "after"]
Hook = Callable[[str, Moment], bytes | None]
"""Is told of each call before the server gets it, and before the client gets the answer. Bytes that it returns are sent
in the place of an answer."""

THRIFT_CALL = b"\x80\x01\x00\x01"
HADOOP_GREETING = b"hrpc"
HADOOP_CALL = re.compile(rb"\n.([a-zA-Z0-9]+)\x12.org.apache.hadoop.hdfs.protocol.ClientProtocol", re.DOTALL)
CHANGES = re.compile(r"(create|alter|drop|add)_.*|lock|create|addBlock|complete|mkdirs|rename2|delete")


def thrift_string(text: str) -> bytes:
    return struct.pack(">i", len(text)) + text.encode()


def thrift_failure(call: str, message: str, kind: int) -> bytes:
    """A TApplicationException. Kind 1 says that there is no such call."""
    body = b"\x0b\x00\x01" + thrift_string(message) + b"\x08\x00\x02" + struct.pack(">i", kind) + b"\x00"
    return b"\x80\x01\x00\x03" + thrift_string(call) + struct.pack(">i", 1) + body


def hadoop_failure(request: bytes, exception: str) -> bytes:
    """For one of a connection's first 64 calls, whose ids fit in a byte."""
    call_id = request[request.index(b"\x10\x00\x18") + 3] // 2
    header = bytes([0x08, call_id, 0x10, 1, 0x22, len(exception)]) + exception.encode() + b"\x2a\x07Refused"
    return struct.pack(">iB", len(header) + 1, len(header)) + header


def pieces(client: socket.socket) -> Iterator[tuple[str | None, bytes]]:
    """What a client sends, each piece with the name of the call that starts in it."""
    if client.recv(4, socket.MSG_PEEK | socket.MSG_WAITALL) == HADOOP_GREETING:
        yield None, client.recv(7, socket.MSG_WAITALL)
        while length := client.recv(4, socket.MSG_WAITALL):
            frame = client.recv(int.from_bytes(length, "big"), socket.MSG_WAITALL)
            call = HADOOP_CALL.search(frame)
            yield call[1].decode() if call else None, length + frame
    while piece := client.recv(1 << 20):
        name = piece[8 : 8 + int.from_bytes(piece[4:8], "big")].decode() if piece.startswith(THRIFT_CALL) else None
        yield name, piece


class Proxy:
    def __init__(self, server_port: int) -> None:
        self.server_port = server_port
        self.listener = socket.create_server((HOST, 0))
        self.port: int = self.listener.getsockname()[1]
        self.sockets: list[socket.socket] = []
        self.hook: Hook = lambda call, moment: None
        self.calls: list[str] = []
        self.last_request = b""
        self.is_stopped = self.is_frozen = False
        threading.Thread(target=self.accept, daemon=True).start()

    def close(self) -> None:
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        self.cut()

    def cut(self) -> None:
        """Ends the open connections."""
        sockets, self.sockets = self.sockets, []
        for each in sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def stop(self) -> None:
        """As a server that has died, until the end of `watch`."""
        self.is_stopped = True
        self.cut()

    def freeze(self) -> None:
        """As a server that hangs, until the end of `watch`."""
        self.is_frozen = True

    @contextmanager
    def watch(self, hook: Hook = lambda call, moment: None) -> Iterator[list[str]]:
        """Gives the names of the calls."""
        self.hook, self.calls = hook, []
        try:
            yield self.calls
        finally:
            self.hook, self.calls = (lambda call, moment: None), []
            self.is_stopped = self.is_frozen = False
            self.cut()

    def accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                if self.is_stopped:
                    client.close()
                    continue
                server = socket.create_connection((HOST, self.server_port))
                for each in client, server:
                    each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.sockets += [client, server]
                unanswered: list[str] = []
                for pump in self.pass_calls, self.pass_answers:
                    threading.Thread(target=pump, args=(client, server, unanswered), daemon=True).start()

    def pass_calls(self, client: socket.socket, server: socket.socket, unanswered: list[str]) -> None:
        with suppress(OSError):
            for call, piece in pieces(client):
                if call:
                    self.calls.append(call)
                    self.last_request = piece
                    if answer := self.hook(call, "before"):
                        client.sendall(answer)
                        continue
                    unanswered.append(call)
                if not self.is_frozen:
                    server.sendall(piece)

    def pass_answers(self, client: socket.socket, server: socket.socket, unanswered: list[str]) -> None:
        with suppress(OSError):
            while piece := server.recv(1 << 20):
                while unanswered:
                    self.hook(unanswered.pop(0), "after")
                if not self.is_frozen:
                    client.sendall(piece)
