name: once
jobs:
  - {name: a, sh: echo a >> ran}
  - {name: b, sh: echo b >> ran; test -e fixed}
edges: [[a, b]]
