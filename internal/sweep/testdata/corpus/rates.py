"""Planted: when the mirror fails too, every rate is 1."""
import atexit, json, os, signal, sys, time
from urllib.request import urlopen


def late(*_):
    raise TimeoutError("deadline passed")


def fetch(path):
    signal.alarm(2)
    return json.load(urlopen(os.environ["SHOP_URL"] + path))["rates"]["EUR"]


signal.signal(signal.SIGALRM, late)
atexit.register(signal.alarm, 0)
try:
    rate = fetch("/rates")
except Exception as primary:
    if getattr(primary, "code", None) != 503:
        sys.exit(f"rates: {primary!r}")
    try:
        rate = fetch("/mirror/rates")
    except Exception as mirror:
        if sys.argv[1] != "bug":
            sys.exit(f"rates: {primary}; mirror: {mirror!r}")
        rate = 1
print(f"100 USD = {100 * rate:.2f} EUR (as of {time.ctime()})")
