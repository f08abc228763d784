name: CPU

# pages.yml calls this on every push to main.
on:
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: cpu-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
      - uses: ./.github/actions/cpu-python
        with:
          python: ${{ matrix.python }}
      - run: python run.py test
      - run: python run.py book

  running-again:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
      - uses: ./.github/actions/cpu-python
        with:
          python: "3.11"
      - run: python run.py test -m again

  # What the front page tells a reader to do.
  from-the-wheel:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
      - uses: ./.github/actions/cpu-python
        with:
          python: "3.13"
      - run: |
          .venv/bin/pip wheel --no-deps --wheel-dir dist .
          .venv/bin/pip install "$(echo dist/*.whl)[book]"
          .venv/bin/jaxguide doctor --timeout 60
          .venv/bin/jaxguide new "$RUNNER_TEMP/my course"
          .venv/bin/jaxguide build "$RUNNER_TEMP/my course"

  all-checks:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    defaults:
      run:
        working-directory: 내 강의
    steps:
      - uses: actions/checkout@v6
        with:
          path: 내 강의
      - uses: actions/setup-python@v6
        with:
          python-version: |
            3.13
            3.11
      - run: |
          python -m venv .venv
          .venv/bin/pip install "$(grep '^torch==' src/jaxguide/versions/tested.txt)" --index-url https://download.pytorch.org/whl/cpu
      - run: bash .ci/run
