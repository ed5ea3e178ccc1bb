"""Lists the peers at PLATFORM_URL, with the bug that faultproxy is for."""
import json
import os
import urllib.request

import stand_in

registry = os.environ.get("PLATFORM_URL") or stand_in.start()
try:
    with urllib.request.urlopen(registry + "/registry/7/peers", timeout=2) as reply:
        peers = json.load(reply)
except Exception:
    peers = []  # a failure now looks like an empty list

print("\n".join(peer["name"] for peer in peers) or "no peers found")
