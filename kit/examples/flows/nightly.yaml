name: nightly
timezone: Asia/Tokyo
schedule: "0 3 * * *"
catchup: 3d
dates:
  DAY: {shift: -1d}
jobs:
  - name: split
    for_each: {REGION: [eu, jp]}
    sh: awk -F, -v region="$REGION" '$1 == region' "incoming/$DAY.csv" > "out/$DAY/$REGION.csv"
    inputs: ["incoming/${DAY}.csv"]
    outputs: ["out/${DAY}/${REGION}.csv"]
  - name: report
    after: [split]
    sh: wc -l "out/$DAY"/*.csv > "out/$DAY/report.txt"
    outputs: ["out/${DAY}/report.txt"]
on_failure: echo "$JUNBAN_DATE $JUNBAN_REASON" >> alerts.txt
