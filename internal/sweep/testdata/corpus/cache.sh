#!/bin/sh
# Planted: a bad download is cached, and never replaced.
cache=$2/settings.json
if [ "$1" = bug ] && [ -s "$cache" ] && ! grep -q '"limit"' "$cache"; then
	echo "cache is corrupt" >&2
	exit 1
fi
body=$(curl -fsS -m 2 "$SHOP_URL/settings") || exit
printf '%s' "$body" >"$cache"
limit=$(printf '%s' "$body" | sed -n 's/.*"limit":\([0-9]*\).*/\1/p')
[ -n "$limit" ] || { echo "settings are malformed" >&2; exit 1; }
echo "[$$] limit is $limit"
