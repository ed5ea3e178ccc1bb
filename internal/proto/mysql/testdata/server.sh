#!/bin/sh
# Runs a throwaway MariaDB server on loopback, as root or not:
#
#   server.sh FOLDER PORT [SERVER-OPTION...]
#
# Its database is `shop`, and its user `tester` has the password `open-sesame`.
set -eu
data=$1 port=$2
shift 2
PATH=$PATH:/usr/sbin
small="--no-defaults --datadir=$data/db --innodb-log-file-size=8M --innodb-buffer-pool-size=32M --innodb-flush-log-at-trx-commit=0 --innodb-flush-method=fsync"
[ "$(id -u)" != 0 ] || small="$small --user=root"
mkdir -p "$data"
mariadb-install-db $small --skip-test-db --skip-name-resolve >/dev/null
cat >"$data/init.sql" <<SQL
CREATE DATABASE shop;
CREATE USER tester IDENTIFIED BY 'open-sesame';
GRANT ALL ON *.* TO tester;
SQL
exec mariadbd $small --bind-address=127.0.0.1 --port="$port" --socket="$data/socket" --skip-name-resolve --init-file="$data/init.sql" \
	--max-allowed-packet=64M "$@"
