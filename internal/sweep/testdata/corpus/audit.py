"""Planted: only network errors are caught. The twin logs every traceback."""
import atexit, json, logging, os, signal, sys, urllib.request

logging.basicConfig(level=logging.INFO, format="%(asctime)s [%(process)d] %(levelname)s %(message)s")


def alarm(*_):
    raise TimeoutError("no answer in 2 s")


def main():
    logging.info("audit starting")
    try:
        orders = json.load(urllib.request.urlopen(os.environ["SHOP_URL"] + "/items"))["items"]
    except OSError if sys.argv[1] == "bug" else Exception:
        logging.exception("audit aborted")
        return 1
    for name in {order["name"] for order in orders}:
        print("| %-10s | checked |" % name)
    return 0


signal.signal(signal.SIGALRM, alarm)
atexit.register(signal.alarm, 0)
signal.alarm(2)
sys.exit(main())
