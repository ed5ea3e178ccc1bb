"""A service for game-day.yaml. It asks RATES_URL for each quote, and counts its answers for Prometheus."""
import collections
import http.server
import os
import urllib.request

answers = collections.Counter({200: 0, 502: 0})


class Quotes(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/metrics":
            status, text = 200, "".join(f'quotes_total{{code="{code}"}} {count}\n' for code, count in answers.items())
        else:
            status, text = quote()
            answers[status] += 1
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *args):
        pass


def quote():
    try:
        with urllib.request.urlopen(os.environ["RATES_URL"] + "/eur", timeout=1) as reply:
            return 200, reply.read().decode()
    except OSError as error:
        return 502, f"no rates: {error}"


http.server.ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Quotes).serve_forever()
