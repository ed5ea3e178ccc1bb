"""A registry for list_peers.py to call when it is given none."""
import http.server
import threading


class Registry(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'[{"name": "beta"}]')

    def log_message(self, *args):
        pass


def start():
    server = http.server.HTTPServer(("127.0.0.1", 0), Registry)
    server.handle_error = lambda *args: None  # a client that leaves is no news
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"
