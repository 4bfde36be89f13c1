name: test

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
        os: [ubuntu-24.04, macos-14, macos-15, macos-latest]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: make setup
        id: setup
      - name: Load the AppArmor profile that doctor recommends
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install -y apparmor-profiles
          sudo install -m 644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/
          sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict
      - name: Prove the boundary
        run: .venv/bin/enclave doctor
      - run: make test
        if: ${{ !cancelled() && steps.setup.outcome == 'success' }}
      - name: Tests as root, whom AppArmor lets use unshare
        if: ${{ !cancelled() && steps.setup.outcome == 'success' && runner.os == 'Linux' }}
        run: |
          # Root without its capabilities must be able to reach the checkout.
          chmod o+x "$HOME"
          sudo .venv/bin/pytest -n auto -q -p no:cacheprovider \
            tests/boundary tests/doctor/test_unavailable.py tests/stress/test_full_disk.py
