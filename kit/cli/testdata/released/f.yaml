name: nightly
timezone: Asia/Tokyo
schedule: "0 3 * * *"
params: {WHO: nobody}
jobs:
  - {name: fetch, sh: echo fetch >> ran; echo "$WHO" > work}
  - {name: build, sh: echo build >> ran; echo built > out, outputs: [out]}
  - {name: send, sh: 'echo "send:$WHO:$JUNBAN_DATE" >> ran; echo no route; test -e fixed'}
edges: [[fetch, send], [build, send]]
