"""A webhook's receiver. It writes each request's path, Authorization header and body as a line of hook.log."""

from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        with Path("hook.log").open("a") as log:
            print(self.path, self.headers["Authorization"], body, file=log)
        self.send_response(404 if "gone" in self.path else 204)
        self.send_header("Content-Length", "0")
        self.end_headers()


server = HTTPServer(("127.0.0.1", 0), Hook)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
