#!/bin/sh
# Planted: curl repeats a POST after any error.
[ "$1" = bug ] && retry="--retry 1 --retry-all-errors"
echo "==> submitting build $(od -An -N4 -tx4 /dev/urandom | tr -d ' ')"
if curl -fsS -m 2 $retry -o /dev/null -d '{"sku":"release"}' "$SHOP_URL/orders"; then
	echo "==> submitted, $(date +%T)"
else
	echo "==> FAILED" >&2
	exit 1
fi
