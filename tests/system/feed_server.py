# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""An HTTP server on loopback that answers each path as a test scripts it."""

import hashlib
import socket
import threading
import time
from collections import namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

Request = namedtuple("Request", "path headers time")


def as_bytes(text):
    return text.encode() if isinstance(text, str) else text


def raw(data):
    """Sends exactly these bytes and closes."""
    return lambda handler: handler.wfile.write(as_bytes(data))


def answer(body="", status=200, **headers):
    body = as_bytes(body)
    headers = {"Content_Length": len(body), "Connection": "close", **headers}
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    return raw(f"HTTP/1.1 {status} X\r\n{lines}\r\n".encode() + body)


def tagged(body):
    """Has an ETag, and answers 304 to a client that holds it."""
    tag = f'"{hashlib.sha256(as_bytes(body)).hexdigest()[:16]}"'

    def respond(handler):
        fresh = handler.headers["If-None-Match"] == tag
        (answer(status=304, ETag=tag) if fresh else answer(body, ETag=tag))(handler)
    return respond


def stall(handler):
    """Says nothing until the client leaves."""
    handler.rfile.read(1)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        respond = self.server.routes.get(self.path, answer("no such route", 404))
        self.server.requests.append(Request(self.path, self.headers, time.monotonic()))
        try:
            respond(self)
        except OSError:
            pass


class FeedServer(ThreadingHTTPServer):
    block_on_close = False
    # With the default of 5, the sixth download at once waits a second to connect.
    request_queue_size = 128

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.routes, self.requests = {}, []
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_address[1]}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def server_bind(self):
        # The base class would also look the host's name up.
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()

    def __exit__(self, *_):
        stopper = threading.Thread(target=self.shutdown)
        stopper.start()
        self.socket.shutdown(socket.SHUT_RDWR)
        stopper.join()
        self.server_close()

    def serve(self, path, respond):
        """Sets the answer for a path, and returns its URL."""
        self.routes[path] = respond
        return self.origin + path

    def requests_for(self, path):
        return [request for request in self.requests if request.path == path]


def serve_in(host, tls=None):
    """A server on the loopback of a lab's host, which ends with the lab."""
    with host.inside():
        return host.lab.cleanup.enter_context(FeedServer(tls))
