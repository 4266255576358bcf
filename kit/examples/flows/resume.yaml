# The job `check` fails until the file out/approved exists. Run the flow, `touch out/approved`, and run it with --resume.
name: resume
params: {REGION: eu}
jobs:
  - name: fetch
    sh: sleep 1; echo "$REGION,42" > out/sales.csv
    outputs: [out/sales.csv]
  - name: check
    sh: test -e out/approved || { echo "out/approved is missing"; exit 1; }
  - name: archive
    sh: gzip -c out/sales.csv > out/sales.csv.gz
  - name: publish
    flow: three-jobs.yaml
edges:
  - [fetch, check]
  - [fetch, archive]
  - [check, publish]
on_failure: echo "failed in $JUNBAN_FLOW - $JUNBAN_FAILED_JOBS"
