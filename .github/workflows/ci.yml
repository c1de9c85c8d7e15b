name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # Everything, with the virtual sound card and the browser, at the newest and at the lowest
  # versions of the dependencies. Network namespaces need root.
  full:
    strategy:
      fail-fast: false
      matrix:
        targets: [lint test, test-lowest]
    runs-on: ubuntu-latest
    container:
      image: python:3.11-bookworm
      options: --privileged
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: bash .ci/run ${{ matrix.targets }}

  # What needs no virtual card. CI is unset, so that the tests that do need one may skip.
  portable:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install -e ".[test]"
      - run: lipcmd-collect demo --headless
      - run: env -u CI pytest

  # An Intel Mac has no PyTorch, and so no test suite. All else must install with no compiler.
  intel-mac:
    runs-on: macos-15-intel
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: python -m pip install --only-binary ":all:" ".[recognize,video]"
      - run: lipcmd-collect demo --headless
