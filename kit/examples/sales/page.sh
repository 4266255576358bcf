#!/bin/sh
# Stands in for a pager.
mkdir -p out
echo "$JUNBAN_EVENT $JUNBAN_DATE: $JUNBAN_REASON" >> out/pages
