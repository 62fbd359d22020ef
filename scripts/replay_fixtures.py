"""Starts a server and runs a protocol checker against it: replay_fixtures.py CHECKER FIXTURE..."""

import os
import subprocess
import sys

from support.servers import start_server

checker, *fixtures = sys.argv[1:]
with start_server(warm_up="full") as server:
    environment = os.environ | {"NUCLEI_KERNEL_TOKEN": server.token}
    status = subprocess.call([sys.executable, checker, server.ws_url, *fixtures], env=environment)
sys.exit(status)
