name: f
jobs:
  - {name: current, sh: echo current >> ran; echo 1 > current, outputs: [current]}
  - {name: edited, sh: echo edited >> ran; echo new > edited, outputs: [edited]}
  - {name: check, sh: test ! -e closed}
  - {name: due, sh: echo due >> ran; echo 1 > due, outputs: [due]}
edges: [[check, due]]
