# Each night: wait for yesterday's orders, split them by region, load them, and report. On Mondays, sum up the week.
#
#   ./shop.sh 2027-01-01 2027-01-02 2027-01-03
#   junban run --at 2027-01-02..2027-01-04 sales.yaml
#   junban serve
name: sales
timezone: Asia/Tokyo
schedule: "0 3 * * *"
catchup: 3d
late_after: 2h
keep: 14d
grace: 30s
env_file: [demo.env]
secrets: [WAREHOUSE_TOKEN]
resources: {warehouse: 1}
dates:
  DAY: {shift: -1d}
  WEEKDAY: {format: "%u"}
params:
  OUT: out/${DAY}
jobs:
  - name: arrive
    wait: {sh: 'test -s "incoming/$DAY.csv"', every: 5m, timeout: 4h}

  - name: split
    after: [arrive]
    for_each: {REGION: [eu, jp, us]}
    sh: ./split.sh "$REGION" < "incoming/$DAY.csv" > "$OUT/$REGION.csv"
    inputs: [split.sh, "incoming/${DAY}.csv"]
    outputs: ["${OUT}/${REGION}.csv"]

  - name: load
    after: [split]
    for_each: {REGION: [eu, jp, us]}
    sh: ./load.sh "$OUT/$REGION.csv" > "$OUT/$REGION.receipt"
    outputs: ["${OUT}/${REGION}.receipt"]
    resources: {warehouse: 1}
    retries: 2
    backoff: 1m

  - name: report
    after: [split, load]
    sh: ./report.sh "$OUT"/*.csv > "$OUT/report.txt"
    inputs: [report.sh]
    outputs: ["${OUT}/report.txt"]

  - name: weekly
    after: [report]
    if: test "$WEEKDAY" = 1
    sh: |
      find out -name report.txt | sort | awk -v last="$OUT/report.txt" '$0 <= last' | tail -n 7 | xargs grep total > "$OUT/week.txt"
    outputs: ["${OUT}/week.txt"]
on_failure: ./page.sh
