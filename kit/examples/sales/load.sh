#!/bin/sh
# Stands in for a warehouse's client, which prints its token, and fails while out/down exists.
set -eu
echo "connecting with token $WAREHOUSE_TOKEN" >&2
if test -e out/down; then
	echo "the warehouse does not answer" >&2
	exit 1
fi
echo "loaded $(grep -c . "$1") rows"
