#!/bin/sh
# Planted: the PUT of a read-modify-write has no -f.
set -e
old=$(curl -fsS -m 2 "$SHOP_URL/settings")
case $old in *'"theme":"light"'*) ;; *) echo "toggle: cannot parse the settings" >&2; exit 1 ;; esac
[ "$1" = bug ] || check=-f
echo "$old" | sed s/light/dark/ | curl $check -sS -m 2 -o /dev/null -X PUT -d @- "$SHOP_URL/settings"
echo "theme=dark saved=$(date +%s%N)"
