#!/bin/sh
# Planted: it waits for ever.
until curl -fsS -m 2 -o /dev/null "$SHOP_URL/rates"; do
	[ "$1" = bug ] || { echo "Le service ne répond pas, abandon." >&2; exit 1; }
	sleep 1
done
echo "Service prêt le $(date '+%d/%m/%Y à %Hh%M') (processus $$)"
