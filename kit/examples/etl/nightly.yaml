# Run it with this directory's program, which knows the task types: go run . run nightly.yaml
name: nightly
timezone: Asia/Tokyo
schedule: "0 3 * * *"
jobs:
  - name: report
    task: Report
    with: {Day: "${JUNBAN_DATE}", Regions: [eu, jp]}
  - name: announce
    sh: echo "the report for $JUNBAN_DATE is ready"
edges: [[report, announce]]
