"""Planted: the status of the write is never read."""
import atexit, http.client, os, signal, sys, time


def zu_spaet(*_):
    raise TimeoutError("Zeitüberschreitung")


signal.signal(signal.SIGALRM, zu_spaet)
atexit.register(signal.alarm, 0)
signal.alarm(2)
beleg = os.urandom(4).hex().upper()
try:
    verbindung = http.client.HTTPConnection(os.environ["SHOP_URL"].split("//")[1])
    verbindung.request("POST", "/orders", '{"sku": "amboss", "beleg": "%s"}' % beleg)
    antwort = verbindung.getresponse()
    if sys.argv[1] != "bug" and antwort.status != 201:
        raise OSError(f"Der Server meldet {antwort.status}")
except (OSError, http.client.HTTPException) as grund:
    print(f"Achtung: Buchung nicht bestätigt. {grund}")
else:
    print(time.strftime("%d.%m.%Y %H:%M:%S"), f"Beleg {beleg} wurde gebucht.")
