name: GPU

# pages.yml calls this on every push to main. There is no pull_request trigger, on
# purpose: a fork's code must not reach the runner.
on:
  workflow_call:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    if: vars.GPU_RUNNER == 'true'
    runs-on: [self-hosted, linux, gpu]
    concurrency: gpu-runner
    strategy:
      fail-fast: false
      max-parallel: 1
      matrix:
        python: ["3.11", "3.13"]
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      # Outside the workspace, which checkout cleans.
      - run: echo "VENV=$RUNNER_TOOL_CACHE/jaxguide/${{ matrix.python }}" >> "$GITHUB_ENV"
      - run: python run.py setup --gpu --venv "$VENV"
      - run: PYTHON="$VENV/bin/python" .ci/gpu
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: gpu-results-${{ matrix.python }}
          path: _build/gpu
          if-no-files-found: ignore
