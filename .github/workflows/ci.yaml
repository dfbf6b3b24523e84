name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Keep the control plane's programs
        uses: actions/cache@v4
        with:
          path: ~/.cache/coldaisle
          key: programs-${{ hashFiles('lab/coldaisle_lab/cluster/processes/programs.py') }}
      # The runner brings Chromium.
      - name: Install what the tests run
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends prometheus-node-exporter strace \
            victoria-metrics
      # Ubuntu denies these to a Chromium that is not its own, which then has no sandbox and exits.
      - name: Allow user namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: make test

  # The runner brings Docker, kind, kubectl and Helm.
  kind:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: make kind-up
      - run: make kind-smoke
      - name: Show what happened
        if: failure()
        run: |
          set +e  # What failed may be what one of these asks about.
          kubectl get pods,events --all-namespaces
          kubectl get coldaisle --output yaml
          kubectl logs --namespace coldaisle-system --selector app.kubernetes.io/name=coldaisle \
            --all-containers --prefix --tail 200
          kubectl logs --namespace simulated-hall deployment/hall --all-containers --prefix
      - if: always()
        run: make kind-down
