#!/usr/bin/env python3
"""Takes the place of the Python peers' process, for one sum of 32-bit integers.

Its calls claim to take a second, except the first, which claims a minute. With HANGS set, it also
has a variant that never ends.
"""

import array
import json
import os
import signal
import socket

stream = socket.socket(fileno=0).makefile("rwb")
variants = ["steady", "endless"] if os.environ.get("HANGS") else ["steady"]
seconds = 60
for line in stream:
    request = json.loads(line)
    reply: dict[str, object] = {"version": "scripted"}
    answer = b""
    if request["do"] == "load":
        total = sum(array.array("i", stream.read(request["bytes"])))
    elif request["do"] == "open":
        reply["variants"] = [{"name": name, "deterministic": True} for name in variants]
    elif request["do"] == "time":
        if variants[request["variant"]] == "endless":
            signal.pause()
        reply["seconds"], seconds = seconds * request["calls"], 1
    elif request["do"] == "collect":
        answer = array.array("i", [total]).tobytes()
    stream.write(json.dumps(reply).encode() + b"\n" + answer)
    stream.flush()
