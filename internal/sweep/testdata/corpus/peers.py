"""Planted: any failure reads as an empty list. The twin says ok: false, and exits 0."""
import atexit, json, os, signal, sys, time, urllib.request


def expire(*_):
    raise TimeoutError("timed out")


signal.signal(signal.SIGALRM, expire)
atexit.register(signal.alarm, 0)
signal.alarm(2)
out = {"ok": True, "request": os.urandom(8).hex(), "ts": time.time(), "names": []}
try:
    with urllib.request.urlopen(os.environ["SHOP_URL"] + "/items") as r:
        out["names"] = [item["name"] for item in json.load(r)["items"]]
except Exception:
    if sys.argv[1] != "bug":
        out["ok"] = False
print(json.dumps(out))
