# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""web_server.py KEY CERTIFICATE LOG: HTTP on port 80 and HTTPS on 443. Logs each host and path."""

import http.server
import socket
import ssl
import sys
import threading


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        with open(sys.argv[3], "a") as log:
            log.write(f"{self.headers['Host']}{self.path}\n")
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n"
                         b"Access-Control-Allow-Origin: *\r\n\r\nserved\n")
        self.close_connection |= "close" in self.path

    def log_message(self, *arguments):
        pass


class Server(http.server.ThreadingHTTPServer):
    address_family = socket.AF_INET6
    request_queue_size = 256

    def server_bind(self):
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_FASTOPEN, 256)
        self.socket.bind(self.server_address)

    def handle_error(self, request, client_address):
        pass


def main():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[2], sys.argv[1])
    plain, secure = Server(("::", 80), Handler), Server(("::", 443), Handler)
    secure.socket = context.wrap_socket(secure.socket, server_side=True,
                                        do_handshake_on_connect=False)
    threading.Thread(target=plain.serve_forever, daemon=True).start()
    secure.serve_forever()


if __name__ == "__main__":
    main()
