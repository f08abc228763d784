name: Python with CPU PyTorch
description: Installs Python and, on Linux, puts PyTorch's CPU build in .venv for run.py to keep.
inputs:
  python:
    description: The Python version.
    required: true
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python }}
    - if: runner.os == 'Linux'
      shell: bash
      run: |
        python -m venv .venv
        .venv/bin/pip install "$(grep '^torch==' src/jaxguide/versions/tested.txt)" --index-url https://download.pytorch.org/whl/cpu
