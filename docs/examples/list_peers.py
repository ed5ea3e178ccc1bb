"""Lists the peers at PLATFORM_URL, with the bug that faultproxy is for."""
import json
import os
import urllib.request

try:
    with urllib.request.urlopen(os.environ["PLATFORM_URL"] + "/registry/7/peers", timeout=2) as reply:
        peers = json.load(reply)
except Exception:
    peers = []  # a failure now looks like an empty list

print("\n".join(peer["name"] for peer in peers) or "no peers found")
