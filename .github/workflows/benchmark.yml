name: benchmark
on:
  workflow_dispatch:
  schedule:
    - cron: "17 3 * * 1"
permissions:
  contents: read
jobs:
  benchmark:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: scripts/setup --conda
      - run: scripts/benchmark
      - uses: actions/upload-artifact@v4
        with:
          name: results
          path: benches/results.json
