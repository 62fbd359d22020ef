"""Acts as the desktop app's own kernel: its launch contract, its handshake, and an echo."""

import asyncio
import hashlib
import hmac
import json
import os
import signal
import socket
import subprocess
import sys

from websockets.asyncio.server import serve


async def talk(client):
    greeting = json.loads(await client.recv())
    assert greeting["token"] == TOKEN
    proof = hmac.new(TOKEN.encode(), greeting["nonce"].encode(), hashlib.sha256).hexdigest()
    await client.send(json.dumps({"type": "authenticated", "proof": proof}))
    async for frame in client:
        match json.loads(frame).get("code"):
            case "describe":
                await client.send(json.dumps(describe(client)))
            case "large":
                await client.send("x" * 3_000_000)
                await client.send(b"\x00\x01")
            case "hang":
                await asyncio.Future()
            case "die":
                await client.send("last words")
                os._exit(1)
            case "dig in":
                await client.send(json.dumps(dig_in()))
            case _:
                await client.send(frame)


def dig_in():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    return os.getpid(), subprocess.Popen(["sleep", "99"]).pid


def describe(client):
    return {
        "pid": os.getpid(),
        "port": client.local_address[1],
        "socket": str(client.id),
        "origin": client.request.headers.get("Origin"),
        "token": TOKEN,
        "environment": {k: v for k, v in os.environ.items() if k.startswith(("NUC", "QAS", "PY"))},
    }


async def main():
    try:
        listener = socket.create_server(("127.0.0.1", 9743))  # The first port that it falls to.
    except OSError:
        listener = socket.create_server(("127.0.0.1", 0))
    async with serve(talk, sock=listener):
        print("Starting up.")
        print(f"Nuclei kernel ready on ws://localhost:{listener.getsockname()[1]}", flush=True)
        await asyncio.Future()


if __name__ == "__main__":
    assert os.environ["NUCLEI_KERNEL_TOKEN_STDIN"] == "1"
    TOKEN = sys.stdin.readline().strip()
    asyncio.run(main())
