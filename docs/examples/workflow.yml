# For a repository whose package offers the policy `mine`. Copy it to .github/workflows/cachebench.yml.
name: cachebench

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  cachebench:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
      - name: Install
        # requirements.txt names edge-cachebench by the git URL and commit that made the baseline.
        run: |
          pip install torch==2.13.0 --index-url https://download.pytorch.org/whl/cpu
          pip install --requirement requirements.txt .
      - name: No worse than the baseline
        run: cachebench check baseline
      - name: Better than FIFO
        if: ${{ !cancelled() }}
        run: >-
          cachebench compare mine fifo capacity=10%,20% --trace traces/requests.csv --out results
          --expect 'mine.hit_ratio > fifo.hit_ratio'
      - name: Show the table
        if: ${{ !cancelled() && hashFiles('results/comparison.md') != '' }}
        run: cat results/comparison.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: cachebench-results
          path: results
