#!/bin/sh
exec awk -F, '{ sum += $2 } END { print "total", sum }' "$@"
