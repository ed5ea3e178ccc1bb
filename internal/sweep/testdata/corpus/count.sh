#!/bin/sh
# Planted: the pipe loses curl's status, and jq's complaints are dropped.
if [ "$1" = bug ]; then
	n=$(curl -s -m 2 "$SHOP_URL/items" | jq '.items | length' 2>/dev/null)
else
	body=$(curl -fsS -m 2 "$SHOP_URL/items") || exit 1
	n=$(printf '%s' "$body" | jq '.items | if type == "array" then length else error("no item list") end') || exit 1
fi
echo "$(date -u) -- ${n:-0} products on the shelf"
