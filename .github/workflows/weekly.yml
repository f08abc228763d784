name: Newest libraries

# GitHub turns a public repository's schedules off after 60 days with no activity.
# Turn this one on again under Actions.
on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  unpinned:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.x"
      - run: pip install torch --index-url https://download.pytorch.org/whl/cpu
      - run: pip install --upgrade -e . -r src/jaxguide/versions/needed.txt
      - run: pip freeze
      - run: jaxguide doctor --timeout 60
      # With no GPU compiler, as a reader has none: the lessons must find recordings.
      - run: pytest --nbmake -n auto
        if: ${{ !cancelled() }}
      - run: jaxguide build
        if: ${{ !cancelled() }}
      # Only now the compiler. A JAX that is not yet tested has no recordings to match.
      - run: |
          jaxguide cards install
          pytest -m cards tests/cards -k "not recordings_match"
        if: ${{ !cancelled() }}
