"""Passes HTTP on to the S3 server, with one fault. Prints its own URL.

relay.py URL drop REGEX COUNT     closes the connection halfway through the first COUNT requests that match REGEX
relay.py URL mute REGEX COUNT     passes those requests on, and closes the connection in place of the reply
relay.py URL before REGEX SCRIPT  runs SCRIPT before the first request that matches REGEX
"""

import re
import subprocess
import sys
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

upstream, fault, pattern, argument = sys.argv[1:]
matches = count()


class Relay(BaseHTTPRequestHandler):
    def relay(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        earlier = next(matches) if re.search(pattern, self.requestline) else sys.maxsize
        if fault == "drop" and earlier < int(argument):
            self.rfile.read(length // 2)
            return
        if fault == "before" and earlier == 0:
            subprocess.run(["bash", "-c", argument], check=True)
        connection = HTTPConnection(upstream.removeprefix("http://"))
        connection.request(self.command, self.path, self.rfile.read(length), dict(self.headers))
        reply = connection.getresponse()
        if fault == "mute" and earlier < int(argument):
            return
        self.send_response_only(reply.status)
        for name, value in reply.getheaders():
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.read())

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay


server = ThreadingHTTPServer(("127.0.0.1", 0), Relay)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
