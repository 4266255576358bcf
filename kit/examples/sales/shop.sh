#!/bin/sh
# Stands in for the shop: it delivers the orders of each day that it is given.
set -eu
mkdir -p incoming
for day; do
	n=${day##*-}
	printf 'eu,%s\njp,%s\njp,-5\nus,%s\n' "1$n" "2$n" "3$n" > "incoming/.$day"
	mv "incoming/.$day" "incoming/$day.csv"
done
