name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
          cache: pip
      - run: python -m pip install --upgrade pip
      - name: Install PyTorch without CUDA
        if: runner.os == 'Linux'
        run: python -m pip install --constraint constraints.txt torch --index-url https://download.pytorch.org/whl/cpu
      - run: python -m pip install --constraint constraints.txt --editable ".[all]" --group test
      - run: python -m pip install --constraint constraints.txt --no-deps gymnax
      - run: python -m playwright install --with-deps chromium
      - run: python -m pytest --numprocesses auto --dist loadfile
        env:
          NEEDS_BROWSER: "true"
