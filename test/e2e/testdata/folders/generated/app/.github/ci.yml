on: push
jobs: {}
