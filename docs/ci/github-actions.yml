# Save as .github/workflows/specifications.yml
name: Specifications
on: [push, pull_request]

permissions:
  contents: read
  security-events: write

jobs:
  verify:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    env:
      SHARD: ${{ matrix.shard }}/2
      STATELIFT_GIT: ${{ vars.STATELIFT_GIT }}
    steps:
      - uses: actions/checkout@v4
      - name: Install
        run: |
          sudo apt-get update && sudo apt-get install -y spin
          cargo install --locked --git "$STATELIFT_GIT" statelift
      - name: Check
        run: statelift check specs/ --shard "$SHARD" --timeout 10m --sarif check.sarif --picture counterexamples/
      - name: Check snapshots
        if: ${{ !cancelled() }}
        run: statelift snapshot specs/ --check --shard "$SHARD" --markdown "$GITHUB_STEP_SUMMARY"
      - name: Generate SPIN models
        if: ${{ !cancelled() }}
        run: statelift promela specs/ -o models/ --shard "$SHARD"
      - name: Verify with SPIN
        if: ${{ !cancelled() }}
        run: statelift check specs/ --with spin --shard "$SHARD" --timeout 10m
      - uses: github/codeql-action/upload-sarif@v3
        if: ${{ !cancelled() }}
        with:
          sarif_file: check.sarif
          category: statelift-${{ matrix.shard }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: results-${{ matrix.shard }}
          path: |
            models/
            counterexamples/
