# Two jobs run side by side, and a third follows both.
name: three-jobs
timezone: Asia/Tokyo
jobs:
  - name: ジョブ１
    sh: echo 顧客を取り込みました
  - name: ジョブ２
    sh: echo 注文を取り込みました
  - name: ジョブ３
    sh: echo セグメントを作りました
edges: [[START, ジョブ１], [START, ジョブ２], [ジョブ１, ジョブ３], [ジョブ２, ジョブ３]]
on_success: echo 完了しました
