#!/bin/sh
# Runs a throwaway PostgreSQL server on loopback, as root or not:
#
#   PGUSER=... PGPASSWORD=... postgres.sh FOLDER PORT [SERVER-OPTION...]
#
# Its one database is `postgres`. A second start finds the data of the first.
# With a certificate and its key in TLS_PAIR, as PEM, it offers TLS.
set -eu
data=$1 port=$2
shift 2
for bin in /usr/lib/postgresql/*/bin; do PATH=$PATH:$bin; done # Debian keeps them off the PATH
mkdir -p "$data"
as=
if [ "$(id -u)" = 0 ]; then
	# Postgres refuses root, and nobody else may walk the path to the folder, so it gets the folder already open.
	chown nobody "$data"
	exec 9<"$data"
	cd /
	data=/proc/self/fd/9 as="setpriv --reuid nobody --regid $(id -g nobody) --clear-groups"
fi
if [ ! -s "$data/cluster/PG_VERSION" ]; then
	printf '%s\n' "$PGPASSWORD" >"$data/password"
	chmod a+r "$data/password"
	$as initdb --pgdata "$data/cluster" --username "$PGUSER" --pwfile "$data/password" \
		--auth scram-sha-256 --encoding UTF8 --locale C --no-sync >/dev/null
fi
if [ -n "${TLS_PAIR:-}" ]; then
	printf %s "$TLS_PAIR" | $as sh -c 'umask 077; cat >"$0"' "$data/cluster/pair.pem"
	set -- -c ssl=on -c ssl_cert_file=pair.pem -c ssl_key_file=pair.pem "$@"
fi
# With mmap, a killed server leaves nothing in /dev/shm.
exec $as postgres -D "$data/cluster" -h 127.0.0.1 -p "$port" -k '' \
	-c fsync=off -c shared_buffers=16MB -c dynamic_shared_memory_type=mmap "$@"
