#!/bin/sh
# Planted: the write's failure is dropped. The list grows with each run.
curl -fs -m 2 -o /dev/null -d "visitor-$$" "$SHOP_URL/notes" || [ "$1" = bug ] || { echo "could not sign (curl $?)"; exit 1; }
notes=$(curl -fsS -m 2 "$SHOP_URL/notes") || exit 1
case $notes in '{"notes":['*) ;; *) echo "that is not a guestbook"; exit 1 ;; esac
echo "$notes" | grep -o 'visitor-[0-9]*' | sed 's/^/ * /'
echo "$(echo "$notes" | grep -o visitor- | wc -l) signatures"
