"""Runs the Python peers for segfold-sweep, which starts it with a socket as its input.

Each request is a line of JSON and gets one back. `load` is followed by a block of input bytes, and
the reply to `collect` by the bytes of the outputs.
"""

import ctypes
import json
import socket
import sys
from typing import Any

import numpy as np
from allocator import keep_temporaries_cheap
from protocol import POISON, Array, Call, Operand, Peer, Variant

Message = dict[str, Any]


class Server:
    def __init__(self, device: str) -> None:
        self.device = device
        self.stream = socket.socket(fileno=sys.stdin.fileno()).makefile("rwb")
        self.blocks: dict[str, Array] = {}
        self.peers: dict[str, Peer[Any]] = {}
        # Of the current case, by peer.
        self.outputs: dict[str, list[Any]] = {}
        self.variants: dict[str, list[Variant]] = {}
        self.last: dict[str, Variant] = {}

    def serve(self) -> None:
        for line in self.stream:
            request = json.loads(line)
            action = request.pop("do")
            try:
                reply = getattr(self, action)(**request)
            except Exception as error:  # the sweep shows it as the peer's failure
                reply = {"error": f"{type(error).__name__}: {error}"}
            if reply is not None:
                self.send(reply)
            self.stream.flush()

    def send(self, reply: Message) -> None:
        self.stream.write(json.dumps(reply).encode() + b"\n")

    def start(self, peer: str) -> Message:
        if peer == "numpy":
            from numpy_peer import NumPy

            self.peers[peer] = NumPy()
        elif peer in ("polars", "duckdb"):
            from table_peers import DuckDB, Polars

            self.peers[peer] = Polars() if peer == "polars" else DuckDB()
        else:
            from torch_peer import Torch

            self.peers[peer] = Torch(self.device, compiled=peer == "torch-compile")
        return {"version": self.peers[peer].version}

    def load(self, key: str, bytes: int) -> Message:
        # Aligned as the sweep's own copy is.
        memory = np.empty(bytes + 4096, np.uint8)
        self.blocks[key] = memory[-memory.ctypes.data % 4096 :][:bytes]
        self.stream.readinto(self.blocks[key].data)
        return {}

    def drop(self, key: str) -> Message:
        self.close()
        del self.blocks[key]
        for peer in self.peers.values():
            peer.drop(key)
        ctypes.CDLL(None).malloc_trim(0)  # or the holes in a heap that never shrinks add up
        return {}

    def close(self) -> None:
        self.outputs.clear()
        self.variants.clear()
        self.last.clear()

    def open(
        self,
        peer: str,
        op: str,
        axes: list[int],
        length: int,
        offsets: Message | None,
        inputs: list[Message],
        outputs: list[Message],
    ) -> Message:
        if peer in self.outputs:  # a new case has begun
            self.close()
        library = self.peers[peer]
        views = [
            operand and library.view(self.blocks[operand["key"]], Operand(**operand))
            for operand in [offsets, *inputs]
        ]
        self.outputs[peer] = [library.poisoned(Operand(**operand)) for operand in outputs]
        call = Call(op, tuple(axes), length, views[0], views[1:], self.outputs[peer])
        variants = self.variants[peer] = library.variants(call)
        return {"variants": [{"name": v.name, "deterministic": v.deterministic} for v in variants]}

    def time(self, peer: str, variant: int, calls: int) -> Message:
        self.last[peer] = self.variants[peer][variant]
        run = self.last[peer].run

        def work() -> None:
            for _ in range(calls):
                run()

        return {"seconds": self.peers[peer].seconds(work)}

    def collect(self, peer: str) -> None:
        self.last[peer].finish()
        results = [self.peers[peer].on_host(output) for output in self.outputs[peer]]
        self.send({})
        for result in results:
            self.stream.write(result.reshape(-1).view(np.uint8).data)
        if len(self.variants[peer]) > 1:
            for output in self.outputs[peer]:
                output[...] = POISON


if __name__ == "__main__":
    keep_temporaries_cheap()
    Server(sys.argv[1]).serve()
