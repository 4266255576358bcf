#!/bin/sh
# Prints the orders of one region.
exec awk -F, -v region="$1" '$1 == region'
